#include "Effects.h"

#include "pemap/Frontend/Library.h"
#include "pemap/Frontend/Survey.h"

using namespace clang;

namespace pemap {
namespace {

/// Helpers nested deeper than this count as touching anything.
constexpr unsigned MaxCallDepth = 4;

class EffectFinder {
public:
  EffectFinder(const FunctionDecl &Owner, unsigned Depth)
      : Owner(Owner), Depth(Depth) {}

  Effects find(const Stmt &Root) {
    collect(Root);
    return std::move(Found);
  }

private:
  void collect(const Stmt &Root) {
    walk(&Root, [&](const Stmt *S) { return visit(*S); });
  }

  bool visit(const Stmt &S) {
    if (S.getStmtClass() == Stmt::CallExprClass) {
      const auto &Call = cast<CallExpr>(S);
      addCall(Call);
      for (const Expr *Argument : Call.arguments())
        collect(*Argument);
      return false;
    }
    // A literal is storage that a nest may be given, and that has no name.
    Found.Opaque =
        Found.Opaque || !isPrintable(S) || isa<CompoundLiteralExpr>(S);
    if (const Expr *Accessed = accessedBy(&S)) {
      if (namedVariable(Accessed))
        Found.Named.push_back(Accessed);
      else
        Found.Indirect.emplace_back(Accessed, assignedBy(&S) != nullptr);
    }
    return true;
  }

  /// Whether a library call can reach only a named variable through it.
  bool isHarmlessArgument(const Expr &Argument) {
    const Expr *E = Argument.IgnoreParenCasts();
    if (!E->getType()->isPointerType() && !E->getType()->isArrayType())
      return true;
    const auto *Address = dyn_cast<UnaryOperator>(E);
    if (Address && Address->getOpcode() == UO_AddrOf &&
        namedVariable(Address->getSubExpr())) {
      Found.Named.push_back(Address->getSubExpr());
      return true;
    }
    const QualType File = Owner.getASTContext().getFILEType();
    return isa<StringLiteral, PredefinedExpr>(E) ||
           (!File.isNull() && E->getType()->isPointerType() &&
            ASTContext::hasSameType(E->getType()->getPointeeType(), File));
  }

  /// Whether \p Callee is a plain computation on variables, which Owner can
  /// name where they are not the callee's own.
  bool isHarmlessCallee(const FunctionDecl &Callee) {
    if (Depth == MaxCallDepth || contains(Callee.getBody(), [](const Stmt *S) {
          return asLoop(S).has_value();
        }))
      return false;
    const Effects Inner =
        EffectFinder(Callee, Depth + 1).find(*Callee.getBody());
    if (Inner.Opaque || !Inner.Indirect.empty() || !Inner.Calls.empty())
      return false;
    return llvm::all_of(Inner.Named, [&](const Expr *Name) {
      const VarDecl &Variable = *namedVariable(Name);
      if (Variable.hasLocalStorage())
        return !Variable.getType()->isReferenceType();
      if (Variable.isStaticLocal())
        return !takesAddress(
            cast<FunctionDecl>(Variable.getDeclContext())->getBody(), Variable);
      const bool Visible = isVisibleIn(Variable, Owner);
      if (Visible)
        Found.Named.push_back(Name);
      return Visible;
    });
  }

  void addCall(const CallExpr &Call) {
    const FunctionDecl *Callee = Call.getDirectCallee();
    if (const FunctionDecl *Definition = userCallee(Call)) {
      if (!isHarmlessCallee(*Definition))
        Found.Calls.push_back(&Call);
    } else if (const auto Known =
                   Callee ? libraryFunction(*Callee) : std::nullopt) {
      for (const Expr *Argument : Call.arguments())
        Found.Opaque = !isHarmlessArgument(*Argument) || Found.Opaque;
    } else if (!foldsToConstant(Call, Owner.getASTContext())) {
      Found.Opaque = true;
    }
  }

  const FunctionDecl &Owner;
  unsigned Depth;
  Effects Found;
};

} // namespace

Effects effectsOf(const Stmt &S, const FunctionDecl &Owner) {
  return EffectFinder(Owner, 0).find(S);
}

bool isVisibleIn(const VarDecl &Variable, const FunctionDecl &Function) {
  const auto Hides = [&](const VarDecl *Local) {
    return Local->getDeclName() == Variable.getDeclName();
  };
  return Variable.isFileVarDecl() &&
         Function.getASTContext().getSourceManager().isBeforeInTranslationUnit(
             Variable.getLocation(), Function.getLocation()) &&
         llvm::none_of(Function.parameters(), Hides) &&
         llvm::none_of(declaredIn(Function.getBody()), Hides);
}

const FunctionDecl *userCallee(const CallExpr &Call) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  Callee = Callee ? Callee->getDefinition() : nullptr;
  if (!Callee || !Callee->doesThisDeclarationHaveABody() || Callee->isWeak() ||
      Call.getStmtClass() != Stmt::CallExprClass ||
      Callee->getASTContext().getSourceManager().isInSystemHeader(
          Callee->getLocation()))
    return nullptr;
  return Callee;
}

} // namespace pemap
