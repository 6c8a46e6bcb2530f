// Leaves that only change one element, which a register can then stand for.
#include "ScopBuilder.h"
#include "Updates.h"
#include "pemap/Frontend/Cxx.h"

using namespace clang;

namespace pemap {
namespace {

/// Least or Greatest, if \p S calls std::min or std::max on two values.
std::optional<decltype(Reduction::Operator)> asStandardChoice(const Stmt *S) {
  const auto *Call = dyn_cast<CallExpr>(S);
  const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
  if (!Callee || !Callee->isInStdNamespace() || !Callee->getIdentifier() ||
      Call->getNumArgs() != 2 ||
      (Callee->getName() != "min" && Callee->getName() != "max"))
    return std::nullopt;
  return Callee->getName() == "min" ? Reduction::Least : Reduction::Greatest;
}

/// "if (x < m) m = x", "m = m < x ? m : x" or "m = std::min(m, x)" of integers,
/// and their kin.
std::optional<Update> asExtreme(const Stmt &S, const ASTContext &Context) {
  const auto *If = dyn_cast<IfStmt>(&S);
  const bool IsPlain = If && !If->getElse() && !If->getInit() &&
                       statementsOf(If->getThen()).size() == 1;
  const auto *Whole =
      dyn_cast<Expr>(IsPlain ? statementsOf(If->getThen())[0] : &S);
  const auto *Op =
      Whole ? dyn_cast<BinaryOperator>(Whole->IgnoreImplicit()) : nullptr;
  if (!Op || Op->getOpcode() != BO_Assign || !Op->getType()->isIntegerType() ||
      Op->getType()->isBooleanType())
    return std::nullopt;
  const Expr *Target = Op->getLHS(),
             *Value = Op->getRHS()->IgnoreParenImpCasts();
  const auto Same = [&](const Expr *A, const Expr *B) {
    return isSameExpression(*A, *B, Context);
  };
  const Expr *Test = If ? If->getCond() : nullptr, *IfTrue = Value,
             *IfFalse = Target;
  auto Operator = If ? std::nullopt : asStandardChoice(Value);
  if (Operator) {
    IfTrue = cast<CallExpr>(Value)->getArg(0);
    IfFalse = cast<CallExpr>(Value)->getArg(1);
  } else if (const auto *Choice = dyn_cast<ConditionalOperator>(Value);
             Choice && !If) {
    Test = Choice->getCond();
    IfTrue = Choice->getTrueExpr();
    IfFalse = Choice->getFalseExpr();
  }
  if (const auto *Order =
          Test ? dyn_cast<BinaryOperator>(Test->IgnoreParenImpCasts())
               : nullptr;
      Order && Order->isRelationalOp()) {
    const bool Rises =
        Order->getOpcode() == BO_LT || Order->getOpcode() == BO_LE;
    if (Same(Order->getLHS(), IfTrue) && Same(Order->getRHS(), IfFalse))
      Operator = Rises ? Reduction::Least : Reduction::Greatest;
    else if (Same(Order->getLHS(), IfFalse) && Same(Order->getRHS(), IfTrue))
      Operator = Rises ? Reduction::Greatest : Reduction::Least;
  }
  const Expr *Offered = Same(IfTrue, Target) ? IfFalse : IfTrue;
  if (!Operator || Same(IfTrue, Target) == Same(IfFalse, Target) ||
      !ASTContext::hasSameUnqualifiedType(Value->getType(),
                                          Target->getType()) ||
      !ASTContext::hasSameUnqualifiedType(
          Offered->IgnoreParenImpCasts()->getType(), Target->getType()) ||
      contains(Offered, assignedBy))
    return std::nullopt;
  return Update{Op, Target, Offered, *Operator};
}

/// The arguments of std::min and std::max that are \p Target again. Their loads
/// are in the callee, so they have no spelling yet.
SmallVector<const Expr *> choicesOf(const Expr &Target, const LeafText &Text,
                                    const ASTContext &Context) {
  SmallVector<const Expr *> Found;
  if (Text.Items.size() > 1 || !isa_and_present<Expr>(Text.Items[0].Statement))
    return Found;
  walk(Text.Items[0].Statement, [&](const Stmt *S) {
    if (asStandardChoice(S))
      for (const Expr *Argument : cast<CallExpr>(S)->arguments())
        if (Argument->IgnoreParenImpCasts()->isLValue() &&
            isSameExpression(*Argument, Target, Context))
          Found.push_back(Argument->IgnoreParenImpCasts());
    return true;
  });
  return Found;
}

/// Whether another subscript may read the cell after \p Write has changed it.
bool readsBackOtherwise(const Leaf &Own, const Reference &Write) {
  const bool Loops = llvm::any_of(Own.Text.Items, [](const Item &Part) {
    return contains(Part.code(),
                    [](const Stmt *S) { return asLoop(S).has_value(); });
  });
  return llvm::any_of(Own.References, [&](const Reference &R) {
    return R.Storage == Write.Storage && (Loops || &R > &Write) &&
           (R.Subscripts.is_null() ||
            !R.Subscripts.plain_is_equal(Write.Subscripts)) &&
           !R.Cells.is_disjoint(Write.Cells);
  });
}

/// The statement of \p Text that has all of \p Spellings, if it is an update.
std::optional<Update> soleUpdate(const LeafText &Text,
                                 ArrayRef<const Expr *> Spellings,
                                 const AnalysisContext &Context) {
  const auto CountIn = [&](const Stmt *Root) {
    return llvm::count_if(Spellings, [&](const Expr *Own) {
      return contains(Root, [&](const Stmt *S) { return S == Own; });
    });
  };
  std::optional<Update> Found;
  const std::function<void(const Stmt *)> Search = [&](const Stmt *S) {
    if (CountIn(S) != std::ssize(Spellings))
      return;
    std::optional<Update> Own = asUpdate(*S, Context.AST, &Context.Surveys);
    if (!Own)
      Own = asExtreme(*S, Context.AST);
    if (Own && CountIn(Own->Target) == 1 && CountIn(Own->Operand) == 0)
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
      Write->Subscripts.is_null() || !Write->StandsAlone ||
      readsBackOtherwise(Own, *Write))
    return;
  // The first spelling is the one that is loaded and stored.
  CellUpdate New{{}, Write->Spellings};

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
  New.Regroups = soleUpdate(Own.Text, New.Spellings, Context);
  if (New.Regroups && Type->isRealFloatingType() &&
      (Context.StrictFloatingPoint || New.Regroups->Operator != Reduction::Sum))
    New.Regroups.reset();
  Own.Updates = std::move(New);
}

} // namespace pemap
