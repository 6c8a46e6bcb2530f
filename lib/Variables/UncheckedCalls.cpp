// What precedes calls and destructors that may run code without checks.
#include "Translation.h"

using namespace clang;

namespace pemap::variables {
namespace {

/// The first is valid in constant expressions and in device code. The second
/// also covers launches until the end of its expression.
constexpr StringRef Simple = "pemap::host::beforeInlineCall()",
                    Scoped = "pemap::host::ForeignCall()";

class CallGuard {
public:
  CallGuard(const FunctionDecl &Function, Translation &Unit)
      : Unit(Unit), Whole(Unit.Whole), IsHostOnly(Whole.isHostOnly(&Function)) {
  }

  void guardCall(const PlacedCall &Placed);
  void guardDestructors(const Stmt *S, const Stmt *Parent);

private:
  StringRef checkFor(Exposure Risk, const Stmt *Around) const {
    return IsHostOnly && (Risk == Exposure::Foreign || Whole.mayLaunch(Around))
               ? Scoped
               : Simple;
  }
  void guardConstruction(const PlacedCall &Placed, StringRef Check);
  void guardTemporaries(const Expr *E, StringRef Check);

  Translation &Unit;
  const Program &Whole;
  const bool IsHostOnly;
};

/// The constructor's call, if it is in a declaration, is no expression.
void CallGuard::guardConstruction(const PlacedCall &Placed, StringRef Check) {
  const auto *Made = cast<CXXConstructExpr>(Placed.Made.E);
  const auto Owner =
      llvm::find_if(llvm::reverse(Placed.Path), [](const Stmt *S) {
        return !isa<Expr>(S) || isa<CXXNewExpr, CXXFunctionalCastExpr>(S);
      });
  const Stmt *Around = Owner == Placed.Path.rend() ? nullptr : *Owner;
  if (isa<CXXTemporaryObjectExpr>(Made))
    Unit.Edits.before(Made, Check);
  else if (const auto *E = dyn_cast_or_null<Expr>(Around))
    Unit.Edits.before(E, Check);
  else if (isa_and_nonnull<DeclStmt>(Around) &&
           isa<CompoundStmt>(*std::next(Owner)))
    Unit.Edits.add(Rewrites::InBlock, Around->getSourceRange(), Check + "; ");
  // After a comma, a local would be copied and not moved.
  else if (isa_and_nonnull<ReturnStmt>(Around))
    Unit.Edits.add(Rewrites::LoopChecks, Around->getSourceRange(),
                   Check + "; ");
  else if (Made->getNumArgs() > 0 && !isa<CXXDefaultArgExpr>(Made->getArg(0)) &&
           !isa<InitListExpr>(Made->getArg(0)->IgnoreImplicit()))
    Unit.Edits.before(Made->getArg(0), Check);
}

void CallGuard::guardCall(const PlacedCall &Placed) {
  const Call &Made = Placed.Made;
  const Exposure Risk = Unit.Risks.of(Made);
  const bool FollowsView =
      IsHostOnly && Placed.Kind == CallKind::Library && followsView(Made);
  if (Risk == Exposure::None && !FollowsView)
    return;
  const Stmt *Around = Made.E;
  for (const Stmt *Parent : llvm::reverse(Placed.Path)) {
    if (!isa<Expr>(Parent))
      break;
    Around = Parent;
  }
  std::string Check = checkFor(Risk, Around).str();
  if (FollowsView && Risk != Exposure::Foreign)
    Check = "pemap::host::touchEscaped()";
  else if (Placed.Kind == CallKind::Internal && Made.Callee->isConstexpr())
    Check = Simple;
  else if (IsHostOnly && Made.Callee && Whole.isForeign(Made.Callee) &&
           isa<CallExpr>(Made.E))
    Check = "pemap::host::ForeignCall(" + literal(symbolOf(*Made.Callee)) + ")";
  if (isa<CallExpr>(Made.E))
    Unit.Edits.before(Made.E, Check);
  else
    guardConstruction(Placed, Check);
}

void CallGuard::guardTemporaries(const Expr *E, StringRef Check) {
  E = E->IgnoreImplicit();
  if (isa<CallExpr, ExplicitCastExpr, CXXTemporaryObjectExpr, BinaryOperator,
          UnaryOperator, ConditionalOperator, MemberExpr, ParenExpr,
          CXXNewExpr>(E))
    return Unit.Edits.before(E, Check);
  for (const Stmt *Child : E->children())
    if (const auto *Part = dyn_cast_or_null<Expr>(Child))
      guardTemporaries(Part, Check);
}

void CallGuard::guardDestructors(const Stmt *S, const Stmt *Parent) {
  if (!IsHostOnly)
    return;
  if (const auto *Full = dyn_cast<ExprWithCleanups>(S)) {
    Exposure Risk = Exposure::None;
    walkEvaluated(S, [&](const Stmt *Part) {
      if (isa<CXXBindTemporaryExpr>(Part))
        Risk = std::max(Risk, Unit.Risks.ofDestructorsOf(Part));
    });
    if (Risk != Exposure::None)
      guardTemporaries(Full, checkFor(Risk, S));
    return;
  }
  const Exposure Risk = isa<CXXBindTemporaryExpr>(S)
                            ? Exposure::None
                            : Unit.Risks.ofDestructorsOf(S);
  if (Risk == Exposure::None)
    return;
  if (const auto *Delete = dyn_cast<CXXDeleteExpr>(S))
    return Unit.Edits.before(Delete, checkFor(Risk, S));
  const std::string Name =
      "pemap_" + std::to_string(S->getBeginLoc().getRawEncoding());
  if (isa<CompoundStmt, SwitchCase, LabelStmt>(Parent))
    Unit.Edits.add(Rewrites::InBlock, S->getSourceRange(), "",
                   " const pemap::host::Farewell " + Name + ";");
  else
    Unit.Edits.add(Rewrites::LoopChecks, Parent->getSourceRange(),
                   Whole.mayLaunch(Parent)
                       ? "const pemap::host::ForeignCall " + Name + "; "
                       : Simple.str() + "; ");
}

} // namespace

void guardUncheckedCalls(const FunctionDecl &Function, Translation &Unit) {
  CallGuard Guard(Function, Unit);
  for (const PlacedCall &Placed : Unit.Facts.find(&Function)->second.Calls)
    Guard.guardCall(Placed);
  for (const Stmt *Code : codeOf(Function)) {
    Guard.guardDestructors(Code, Code);
    walkEvaluated(Code, [&](const Stmt *S) {
      for (const Stmt *Child : evaluatedChildren(S))
        Guard.guardDestructors(Child, S);
    });
  }
}

} // namespace pemap::variables
