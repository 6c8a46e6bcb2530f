// Host code that may move a pointer back out of its object tells the runtime,
// which could not otherwise know whose pointer it is:
//
//   p = a - 1;    p = shifted(from(a) - 1);
//   --p;          --Step(p).pointer;
#include "Translation.h"

using namespace clang;

namespace pemap::variables {
namespace {

class ShiftFinder {
public:
  ShiftFinder(Translation &Unit, bool IsHostOnly)
      : Unit(Unit), AST(Unit.Whole.AST), IsHostOnly(IsHostOnly) {}

  /// Returns whether it made an edit.
  bool run(ArrayRef<const Stmt *> Code);

private:
  bool mayBeNegative(const Expr *Offset) const;
  const Expr *originOf(const Expr *E, bool &MayGoBack) const;
  bool isKept(const Stmt *S) const;
  void noteStep(const Expr *E);
  void noteSum(const Expr *E);
  void visit(const Stmt *S);

  Translation &Unit;
  const ASTContext &AST;
  const bool IsHostOnly;
  Ancestors Path;
  /// Variables whose values go further than to an access or a comparison.
  llvm::DenseSet<const VarDecl *> Kept;
  /// Those that get a subscript, which may lead into the object from outside.
  llvm::DenseSet<const VarDecl *> Indexed;
  /// The pointers that are stepped, with their variables if they are local.
  SmallVector<std::pair<const Expr *, const VarDecl *>> Stepped;
  llvm::DenseSet<const Expr *> InSums;
  bool HasEdited = false;
};

bool isDataPointer(QualType Type) {
  return Type->isObjectPointerType() && !Type->isVoidPointerType() &&
         !Type->isVariablyModifiedType();
}

bool ShiftFinder::mayBeNegative(const Expr *Offset) const {
  Expr::EvalResult Constant;
  return Offset->EvaluateAsInt(Constant, AST)
             ? Constant.Val.getInt().isNegative()
             : Offset->getType()->isSignedIntegerOrEnumerationType();
}

/// The pointer that \p E adds to and subtracts from.
const Expr *ShiftFinder::originOf(const Expr *E, bool &MayGoBack) const {
  const Expr *Inner = E->IgnoreParens();
  if (const auto *Sum = dyn_cast<BinaryOperator>(Inner);
      Sum && Sum->isAdditiveOp()) {
    const bool OnLeft = Sum->getLHS()->getType()->isPointerType();
    MayGoBack |= Sum->getOpcode() == BO_Sub ||
                 mayBeNegative(OnLeft ? Sum->getRHS() : Sum->getLHS());
    return originOf(OnLeft ? Sum->getLHS() : Sum->getRHS(), MayGoBack);
  }
  const auto *Address = dyn_cast<UnaryOperator>(Inner);
  const auto *Element =
      Address && Address->getOpcode() == UO_AddrOf
          ? dyn_cast<ArraySubscriptExpr>(Address->getSubExpr()->IgnoreParens())
          : nullptr;
  if (!Element || Element->getBase() != Element->getLHS())
    return E;
  MayGoBack |= mayBeNegative(Element->getIdx());
  return originOf(Element->getBase(), MayGoBack);
}

/// Of a pointer below the path.
bool ShiftFinder::isKept(const Stmt *S) const {
  bool IsLValue = false;
  for (const Stmt *Parent : llvm::reverse(Path)) {
    const auto *Unary = dyn_cast<UnaryOperator>(Parent);
    const auto *Binary = dyn_cast<BinaryOperator>(Parent);
    const auto Made = Call::of(Parent);
    if (IsLValue && accessedBy(Parent) == S)
      return false;
    if (Binary &&
        (Binary->isComparisonOp() ||
         (Binary->isAdditiveOp() && !Binary->getType()->isPointerType())))
      return false;
    if (Made)
      return Unit.Whole.kindOf(*Made) != CallKind::Library ||
             isa<CXXMethodDecl>(Made->Callee) ||
             holdsPointers(Made->E->getType());
    if (!isa<Expr>(Parent))
      return isa<DeclStmt, ReturnStmt>(Parent);
    if (isa<ArraySubscriptExpr, MemberExpr>(Parent) ||
        (Unary && Unary->getOpcode() == UO_Deref))
      IsLValue = true;
    else if (!isa<ParenExpr, CastExpr>(Parent) &&
             !(Binary && Binary->isAdditiveOp()))
      return true;
    S = Parent;
  }
  return true;
}

void ShiftFinder::noteStep(const Expr *E) {
  const Expr *Target = assignedBy(E);
  const auto *Binary = dyn_cast<BinaryOperator>(E);
  const auto *Loop = Path.empty() ? nullptr : dyn_cast<ForStmt>(Path.back());
  const bool MayGoBack = Binary ? Binary->getOpcode() == BO_SubAssign ||
                                      (Binary->getOpcode() == BO_AddAssign &&
                                       mayBeNegative(Binary->getRHS()))
                                : cast<UnaryOperator>(E)->isDecrementOp();
  const VarDecl *Variable = namedVariable(Target);
  if (Variable && !(Binary && Binary->getOpcode() == BO_Assign) && isKept(E))
    Kept.insert(Variable);
  // No reference binds to a packed member, and OpenMP fixes a loop's form.
  const auto *Member = dyn_cast<MemberExpr>(Target->IgnoreParens());
  const auto *Field =
      Member ? dyn_cast<FieldDecl>(Member->getMemberDecl()) : nullptr;
  if (!MayGoBack)
    return;
  if (!IsHostOnly || (Loop && Loop->getInc() == E) ||
      (Field && (Field->hasAttr<PackedAttr>() ||
                 Field->getParent()->hasAttr<PackedAttr>()))) {
    Unit.MayShiftUnseen |= !Binary || Binary->getOpcode() == BO_SubAssign;
    return;
  }
  const bool IsOwn = Variable && !Member && Variable->hasLocalStorage() &&
                     !Unit.Whole.Aliased.contains(Variable);
  Stepped.push_back({Target, IsOwn ? Variable : nullptr});
}

void ShiftFinder::noteSum(const Expr *E) {
  bool MayGoBack = false;
  const Expr *Origin = originOf(E, MayGoBack);
  if (Origin == E || !InSums.insert(Origin).second || !MayGoBack ||
      targetOf(E, AST).What == Place::Nowhere || !isKept(E))
    return;
  // The compiler would fold such an initialiser, and leave no record.
  const bool LeavesConstant =
      IsHostOnly && E->isEvaluatable(AST) && !E->isCXX11ConstantExpr(AST);
  Unit.Edits.add(Rewrites::Shift, E->getSourceRange(),
                 LeavesConstant ? "pemap::host::shiftedAtRunTime("
                                : "pemap::host::shifted(",
                 ")");
  Unit.Edits.add(Rewrites::Origin, Origin->getSourceRange(),
                 "pemap::host::from(", ")");
  HasEdited = true;
}

void ShiftFinder::visit(const Stmt *S) {
  if (Unit.Nests.contains(S))
    return;
  if (const auto *E = dyn_cast<Expr>(S); E && isDataPointer(E->getType())) {
    if (assignedBy(E))
      noteStep(E);
    else if (const Expr *Loaded = accessedBy(E); Loaded && isKept(E))
      Kept.insert(namedVariable(Loaded));
    else if (!isa<ParenExpr>(E))
      noteSum(E);
  } else if (const auto *Binary = dyn_cast<BinaryOperator>(S)) {
    Unit.MayShiftUnseen |=
        Binary->getType()->isPointerType() &&
        llvm::is_contained({BO_Sub, BO_SubAssign}, Binary->getOpcode());
  }
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(S))
    Indexed.insert(namedVariable(Element->getBase()->IgnoreParenImpCasts()));
  // Another file's initialiser may have moved it.
  if (const auto *Name = dyn_cast<DeclRefExpr>(S))
    if (const auto *Variable = dyn_cast<VarDecl>(Name->getDecl()))
      Unit.MayShiftUnseen |=
          isDataPointer(Variable->getType()) && !annotationOf(*Variable) &&
          !Variable->hasDefinition() && !Unit.IsWholeProgram &&
          Unit.Whole.isUsers(Variable->getLocation());
  Path.push_back(S);
  for (const Stmt *Child : evaluatedChildren(S))
    visit(Child);
  Path.pop_back();
}

bool ShiftFinder::run(ArrayRef<const Stmt *> Code) {
  for (const Stmt *S : Code)
    visit(S);
  for (const auto &[Target, Variable] : Stepped) {
    if (Variable && !Kept.contains(Variable) && !Indexed.contains(Variable))
      continue;
    Unit.Edits.add(Rewrites::Origin, Target->getSourceRange(),
                   "pemap::host::Step(", ").pointer");
    HasEdited = true;
  }
  return HasEdited;
}

} // namespace

void recordShifts(Translation &Unit) {
  const Program &Whole = Unit.Whole;
  for (const Expr *Initializer : Whole.Initializers)
    ShiftFinder(Unit, true).run({Initializer});
  for (const FunctionDecl *Function : Whole.Functions)
    if (Whole.runsOnHost(Function) &&
        ShiftFinder(Unit, Whole.isHostOnly(Function)).run(codeOf(*Function)))
      Unit.Shifting.insert(Function);
}

} // namespace pemap::variables
