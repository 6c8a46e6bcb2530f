// Leaves that only change one element, which a register can then stand for.
#include "ScopBuilder.h"
#include "Updates.h"
#include "pemap/Frontend/Cxx.h"

using namespace clang;

namespace pemap {
namespace {

/// The arguments of std::min and std::max that are \p Target again. Their loads
/// are in the callee, so they have no spelling yet.
SmallVector<const Expr *> choicesOf(const Expr &Target, const LeafText &Text,
                                    const ASTContext &Context) {
  SmallVector<const Expr *> Found;
  if (Text.Items.size() > 1 || !isa_and_present<Expr>(Text.Items[0].Statement))
    return Found;
  walk(Text.Items[0].Statement, [&](const Stmt *S) {
    const auto *Call = dyn_cast<CallExpr>(S);
    const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
    if (Callee && Callee->isInStdNamespace() && Callee->getIdentifier() &&
        (Callee->getName() == "min" || Callee->getName() == "max"))
      for (const Expr *Argument : Call->arguments())
        if (Argument->IgnoreParenImpCasts()->isLValue() &&
            isSameExpression(*Argument, Target, Context))
          Found.push_back(Argument->IgnoreParenImpCasts());
    return true;
  });
  return Found;
}

/// Whether \p E can only be evaluated in its place in \p Text.
bool usesOwnVariable(const Expr &E, const LeafText &Text) {
  return contains(&E, [&](const Stmt *S) {
    const VarDecl *Named = variableNamedBy(S);
    return Named && (llvm::is_contained(Text.Locals, Named) ||
                     llvm::any_of(Text.Items, [&](const Item &Own) {
                       return Own.Declared == Named ||
                              llvm::is_contained(declaredIn(Own.code()), Named);
                     }));
  });
}

/// The statement of \p Text that has all of \p Spellings, if it is an update.
std::optional<Update> soleUpdate(const LeafText &Text,
                                 ArrayRef<const Expr *> Spellings,
                                 const ASTContext &Context) {
  const auto CountIn = [&](const Stmt *Root) {
    return llvm::count_if(Spellings, [&](const Expr *Own) {
      return contains(Root, [&](const Stmt *S) { return S == Own; });
    });
  };
  std::optional<Update> Found;
  const std::function<void(const Stmt *)> Search = [&](const Stmt *S) {
    if (CountIn(S) != std::ssize(Spellings))
      return;
    if (const std::optional<Update> Own = asUpdate(*S, Context);
        Own && CountIn(Own->Target) == 1 && CountIn(Own->Operand) == 0)
      Found = Own;
    else if (isa<IfStmt, CompoundStmt>(S))
      llvm::for_each(subStatements(S), Search);
  };
  for (const Item &Own : Text.Items)
    if (Own.Statement)
      Search(Own.Statement);
  return Found;
}

} // namespace

bool isSameExpression(const Expr &A, const Expr &B, const ASTContext &Context) {
  llvm::FoldingSetNodeID First, Second;
  A.IgnoreParenImpCasts()->Profile(First, Context, true);
  B.IgnoreParenImpCasts()->Profile(Second, Context, true);
  return First == Second;
}

void findCellUpdate(Leaf &Own, const AnalysisContext &Context) {
  const auto Write = llvm::find_if(Own.References,
                                   [](const Reference &R) { return R.Writes; });
  if (Write == Own.References.end() || Write->Spellings.empty() ||
      Write->Subscripts.is_null() ||
      usesOwnVariable(*Write->Spellings.front(), Own.Text))
    return;
  CellUpdate New;
  size_t Unspelled = 0;
  bool IsRead = false, IsSure = false;
  for (const auto [Index, R] : llvm::enumerate(Own.References)) {
    if (R.Storage != Write->Storage || R.Subscripts.is_null() ||
        !R.Subscripts.plain_is_equal(Write->Subscripts)) {
      if (R.Writes)
        return;
      continue;
    }
    if (R.Writes && R.Spellings.empty())
      return;
    New.References.push_back(Index);
    unite(New.Spellings, R.Spellings);
    Unspelled += R.Spellings.empty() ? 1 : 0;
    IsRead = IsRead || !R.Writes;
    IsSure = IsSure || (R.Always && R.Writes);
  }
  const auto Choices = choicesOf(*New.Spellings.front(), Own.Text, Context.AST);
  if (Unspelled == Choices.size())
    unite(New.Spellings, std::vector(Choices.begin(), Choices.end()));
  const QualType Type = New.Spellings.front()->getType();
  if (!IsRead || (Unspelled != 0 && Unspelled != Choices.size()) ||
      !llvm::all_of(New.Spellings, [&](const Expr *E) {
        return ASTContext::hasSameUnqualifiedType(E->getType(), Type);
      }))
    return;
  New.AlwaysWrites = IsSure;
  New.Regroups = soleUpdate(Own.Text, New.Spellings, Context.AST);
  if (New.Regroups && Type->isRealFloatingType() &&
      (Context.StrictFloatingPoint || New.Regroups->Operator != Reduction::Sum))
    New.Regroups.reset();
  Own.Updates = std::move(New);
}

} // namespace pemap
