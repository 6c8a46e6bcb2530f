// One check before a loop that launches nothing, in place of one for each
// element:
//
//   for (int i = 0; i < n; ++i)    { expect(Write, p, below(0, n) * 4, 4);
//     p[i] = 0;                      for (...) p[i] = 0; }
#include "Translation.h"

#include "clang/AST/ASTLambda.h"
#include "clang/AST/StmtCXX.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;

namespace pemap::variables {
namespace {

/// So few accesses are checked where they are, and move only their own bytes.
constexpr uint64_t FewTrips = 16;

using Text = std::optional<std::string>;

bool isLoop(const Stmt *S) { return asLoop(S) || isa<CXXForRangeStmt>(S); }

const VarDecl *canonicalVariableOf(const Expr *E) {
  const auto *Name = dyn_cast<DeclRefExpr>(E->IgnoreParenImpCasts());
  const auto *Variable = Name ? dyn_cast<VarDecl>(Name->getDecl()) : nullptr;
  return Variable ? Variable->getCanonicalDecl() : nullptr;
}

std::optional<int64_t> constantOf(const Expr *E, const ASTContext &AST) {
  Expr::EvalResult Result;
  if (!E->getType()->isIntegralOrEnumerationType() ||
      !E->EvaluateAsInt(Result, AST))
    return std::nullopt;
  return Result.Val.getInt().tryExtValue();
}

using Search = llvm::function_ref<bool(const Stmt *)>;

/// Looks into lambdas' bodies, default arguments and fields' initialisers.
bool mayRun(const Stmt *Scope, Search IsWanted) {
  return contains(Scope, [&](const Stmt *S) {
    return IsWanted(S) || (isa<CXXDefaultArgExpr, CXXDefaultInitExpr>(S) &&
                           mayRun(evaluatedChildren(S).front(), IsWanted));
  });
}

bool mayRun(const FunctionDecl *Function, Search IsWanted) {
  return llvm::any_of(codeOf(*Function),
                      [&](const Stmt *Code) { return mayRun(Code, IsWanted); });
}

bool assigns(const auto *Scope, const VarDecl *Variable) {
  return mayRun(Scope, [&](const Stmt *S) {
    const Expr *Target = assignedBy(S);
    return Target && canonicalVariableOf(Target) == Variable;
  });
}

/// for (Counter = First; Counter < Bound; Counter += Step), or downwards.
struct CountedLoop {
  static std::optional<CountedLoop> of(const Stmt *S, const ASTContext &AST);

  const VarDecl *Counter;
  const Expr *First;
  const BinaryOperator *Test;
  const Stmt *Body;
  int64_t Step;

  const Expr *bound() const { return Test->getRHS(); }
  bool isInclusive() const {
    return Test->getOpcode() == BO_LE || Test->getOpcode() == BO_GE;
  }
};

std::optional<CountedLoop> CountedLoop::of(const Stmt *S,
                                           const ASTContext &AST) {
  const auto *For = dyn_cast<ForStmt>(S);
  const auto *Test =
      For ? dyn_cast_or_null<BinaryOperator>(For->getCond()) : nullptr;
  if (!Test || !For->getInit() || !For->getInc())
    return std::nullopt;
  CountedLoop Loop{canonicalVariableOf(Test->getLHS()), nullptr, Test,
                   For->getBody(), 0};
  const Expr *Stepped = assignedBy(For->getInc());
  if (!Loop.Counter || !Loop.Counter->getType()->isIntegerType() || !Stepped ||
      canonicalVariableOf(Stepped) != Loop.Counter ||
      assigns(Loop.Body, Loop.Counter))
    return std::nullopt;

  if (const auto *Declared = dyn_cast<DeclStmt>(For->getInit());
      Declared && llvm::is_contained(Declared->decls(), Loop.Counter))
    Loop.First = Loop.Counter->getInit();
  else if (const auto *Set = dyn_cast<BinaryOperator>(For->getInit());
           Set && Set->getOpcode() == BO_Assign &&
           canonicalVariableOf(Set->getLHS()) == Loop.Counter)
    Loop.First = Set->getRHS();

  if (const auto *Unary = dyn_cast<UnaryOperator>(For->getInc()))
    Loop.Step = Unary->isIncrementOp() ? 1 : -1;
  else if (const auto *Update = dyn_cast<BinaryOperator>(For->getInc());
           Update && llvm::is_contained({BO_AddAssign, BO_SubAssign},
                                        Update->getOpcode()))
    Loop.Step = constantOf(Update->getRHS(), AST).value_or(0) *
                (Update->getOpcode() == BO_AddAssign ? 1 : -1);
  const BinaryOperatorKind Relation = Test->getOpcode();
  const bool Ends = Loop.Step > 0 ? Relation == BO_LT || Relation == BO_LE
                                  : Relation == BO_GT || Relation == BO_GE;
  if (!Loop.First || Loop.Step == 0 || !Ends)
    return std::nullopt;
  return Loop;
}

/// What can be said of one access from before one statement around it.
class Scope {
public:
  /// \p Path starts with that statement.
  Scope(ArrayRef<const Stmt *> Path, const Access &Use, const Translation &Unit)
      : Path(Path), Use(Use), Whole(Unit.Whole), AST(Whole.AST),
        Callees(Unit.Risks.mayRunIn(Path.front())),
        Declared(declaredIn(Path.front())) {}

  /// The check, and whether it names exact bounds.
  std::optional<std::pair<std::string, bool>> check(bool MayShiftUnseen,
                                                    bool MayLend);

private:
  bool isVisible(const VarDecl *Variable) const;
  bool isInvariant(const VarDecl *Variable) const;
  bool mayStore(const Expr *LValue) const;
  Text invariant(const Expr *E);
  Text invariantLValue(const Expr *E);
  Text span(const Expr *E);
  Text counterSpan(const VarDecl *Counter);
  Text origin(bool &Moves, bool &MayGoBack);
  Text offsets();
  Text guard();
  bool overwritesDensely() const;

  ArrayRef<const Stmt *> Path;
  const Access &Use;
  const Program &Whole;
  const ASTContext &AST;
  const FunctionSet &Callees;
  SmallVector<const VarDecl *> Declared;
  /// Whether the text loads what only the loop's own run shows to be there.
  bool Speculates = false;
};

bool Scope::isVisible(const VarDecl *Variable) const {
  return !contains(Path.front(), [&](const Stmt *S) {
    const auto *Declarations = dyn_cast<DeclStmt>(S);
    return Declarations && llvm::any_of(Declarations->decls(), [&](Decl *D) {
             return D->getCanonicalDecl() == Variable;
           });
  });
}

/// Other than by an assignment to a variable's name.
bool Scope::mayStore(const Expr *LValue) const {
  const QualType Type = LValue->getType();
  const auto *Field = dyn_cast<MemberExpr>(LValue);
  const VarDecl *Own = canonicalVariableOf(LValue);
  const bool IsIndirect = !Own || Own->getType()->isReferenceType();
  const auto Stores = [&](const Stmt *S) {
    if (isa<AtomicExpr, AsmStmt>(S))
      return true;
    if (const auto Made = Call::of(S);
        Made && Whole.kindOf(*Made) != CallKind::Internal) {
      const auto MayWrite = [](const Expr *E) {
        const QualType Reached =
            !E ? QualType()
               : (E->isGLValue() ? E->getType()
                                 : E->getType()->getPointeeType());
        // An iterator, say, that is passed by value.
        return Reached.isNull() ? E && holdsPointers(E->getType())
                                : !neverChanges(Reached);
      };
      return Made->Callee &&
             Made->Callee->getOverloadedOperator() != OO_Subscript &&
             (MayWrite(Made->Object) ||
              llvm::any_of(Made->Arguments, MayWrite));
    }
    const Expr *Target = assignedBy(S);
    if (!Target || !AST.hasSameUnqualifiedType(Target->getType(), Type))
      return false;
    if (const VarDecl *Variable = canonicalVariableOf(Target))
      return Variable->getType()->isReferenceType() ||
             (IsIndirect && Whole.Aliased.contains(Variable));
    const auto *Other = dyn_cast<MemberExpr>(Target->IgnoreParens());
    return !Other || !Field ||
           Other->getMemberDecl() == Field->getMemberDecl() ||
           Other->getMemberDecl()->getType()->isReferenceType() ||
           Field->getMemberDecl()->getType()->isReferenceType();
  };
  return mayRun(Path.front(), Stores) ||
         llvm::any_of(Callees, [&](const FunctionDecl *Callee) {
           return mayRun(Callee, Stores);
         });
}

bool Scope::isInvariant(const VarDecl *Variable) const {
  return isVisible(Variable) && !assigns(Path.front(), Variable) &&
         !Variable->getType().isVolatileQualified() &&
         llvm::none_of(Callees, [&](const FunctionDecl *Callee) {
           return assigns(Callee, Variable);
         });
}

/// An lvalue that stays in one place.
Text Scope::invariantLValue(const Expr *E) {
  E = E->IgnoreParens();
  if (const VarDecl *Variable = canonicalVariableOf(E);
      Variable && isa<DeclRefExpr>(E))
    return isVisible(Variable) ? Text(sourceName(*cast<DeclRefExpr>(E)))
                               : std::nullopt;
  const auto Pointer = [&](const Expr *Base) {
    const Expr *Inner = Base->IgnoreParenImpCasts();
    Speculates |= !isa<CXXThisExpr>(Inner);
    return Inner->getType()->isArrayType() ? invariantLValue(Inner)
                                           : invariant(Base);
  };
  if (const auto *Member = dyn_cast<MemberExpr>(E);
      Member && isa<FieldDecl>(Member->getMemberDecl()) &&
      !Member->refersToBitField() && Member->getMemberDecl()->getIdentifier())
    if (const Text Base = Member->isArrow()
                              ? Pointer(Member->getBase())
                              : invariantLValue(Member->getBase()))
      return *Base + (Member->isArrow() ? "->" : ".") +
             Member->getMemberDecl()->getNameAsString();
  if (const auto *Subscript = dyn_cast<ArraySubscriptExpr>(E))
    if (const Text Base = Pointer(Subscript->getBase()))
      if (const Text Index = invariant(Subscript->getIdx()))
        return *Base + "[" + *Index + "]";
  return std::nullopt;
}

/// A value that does not change, and that costs nothing to compute early.
Text Scope::invariant(const Expr *E) {
  E = E->IgnoreParens();
  if (const auto Value = constantOf(E, AST))
    return std::to_string(*Value) + (*Value == int32_t(*Value) ? "" : "L");
  if (isa<CXXThisExpr>(E))
    return "this";
  const auto *Cast = dyn_cast<ImplicitCastExpr>(E);
  if (!Cast || Cast->getCastKind() != CK_LValueToRValue)
    return std::nullopt;
  const Expr *LValue = Cast->getSubExpr()->IgnoreParens();
  const VarDecl *Variable = canonicalVariableOf(LValue);
  const bool IsShared = !Variable || Whole.Aliased.contains(Variable) ||
                        Variable->getType()->isReferenceType();
  const Text Name = invariantLValue(LValue);
  if (!Name || (Variable && !isInvariant(Variable)) ||
      (IsShared && mayStore(LValue)))
    return std::nullopt;
  const bool NeedsCheck = !E->getType()->isPointerType() &&
                          placeOf(LValue, AST).What != Place::Nowhere;
  return NeedsCheck ? "pemap::host::reads(" + *Name + ")" : Name;
}

Text Scope::counterSpan(const VarDecl *Counter) {
  for (const auto [Index, S] : llvm::enumerate(Path)) {
    const auto Loop = CountedLoop::of(S, AST);
    if (!Loop || Loop->Counter != Counter)
      continue;
    const Stmt *Below = Index + 1 < Path.size() ? Path[Index + 1] : nullptr;
    if (Below != Loop->Body || Whole.Aliased.contains(Counter) ||
        !Counter->hasLocalStorage())
      return std::nullopt;
    // The bounds are evaluated outside the counter's scope.
    const ArrayRef<const Stmt *> All =
        std::exchange(Path, Path.take_front(Index + 1));
    const Text First = span(Loop->First), Bound = span(Loop->bound());
    Path = All;
    if (!First || !Bound)
      return std::nullopt;
    if (Loop->Step > 0)
      return llvm::formatv("pemap::host::{0}({1}, {2})",
                           Loop->isInclusive() ? "Span" : "below", *First,
                           *Bound)
          .str();
    return llvm::formatv("pemap::host::Span({0}{1}, {2})", *Bound,
                         Loop->isInclusive() ? "" : " + 1L", *First)
        .str();
  }
  return std::nullopt;
}

/// Text for the values of an integer, as a Span or as one number.
Text Scope::span(const Expr *E) {
  E = E->IgnoreParens();
  if (!E->getType()->isIntegerType())
    return std::nullopt;
  if (const Text Fixed = invariant(E))
    return Fixed;
  if (const auto *Cast = dyn_cast<CastExpr>(E);
      Cast && Cast->getCastKind() != CK_LValueToRValue)
    return AST.getTypeSize(E->getType()) >= 32 ? span(Cast->getSubExpr())
                                               : std::nullopt;
  if (const VarDecl *Variable = canonicalVariableOf(E)) {
    if (const Text Counted = counterSpan(Variable))
      return Counted;
    const bool IsAlias =
        llvm::is_contained(Declared, Variable) && Variable->hasLocalStorage() &&
        Variable->hasInit() && !Variable->getType()->isReferenceType() &&
        !Whole.Aliased.contains(Variable) && !assigns(Path.front(), Variable);
    return IsAlias ? span(Variable->getInit()) : std::nullopt;
  }
  const auto *Binary = dyn_cast<BinaryOperator>(E);
  if (!Binary || !(Binary->isAdditiveOp() || Binary->getOpcode() == BO_Mul))
    return std::nullopt;
  const Text Left = span(Binary->getLHS()), Right = span(Binary->getRHS());
  if (!Left || !Right)
    return std::nullopt;
  return llvm::formatv(StringRef(*Left).contains("pemap::host::Span") ||
                               StringRef(*Left).contains("pemap::host::below")
                           ? "({0} {1} {2})"
                           : "(pemap::host::Span({0}) {1} {2})",
                       *Left, Binary->getOpcodeStr(), *Right)
      .str();
}

/// A pointer into the object. One that only steps along stays in it.
Text Scope::origin(bool &Moves, bool &MayGoBack) {
  const Expr *Origin = Use.Where.Origin;
  if (Use.Where.What == Place::Named) {
    const Text Name = invariantLValue(Origin);
    return Name ? "&" + *Name : Name;
  }
  if (isa<CXXThisExpr>(Origin))
    return "this";
  const VarDecl *Variable = canonicalVariableOf(Origin);
  const bool IsShared = !Variable || Whole.Aliased.contains(Variable) ||
                        Variable->getType()->isReferenceType();
  if (IsShared && mayStore(Origin))
    return std::nullopt;
  if (!Variable || isInvariant(Variable))
    return invariantLValue(Origin);

  Moves = true;
  const bool Jumps = contains(Path.front(), [&](const Stmt *S) {
    const Expr *Target = assignedBy(S);
    if (!Target || canonicalVariableOf(Target) != Variable)
      return false;
    const auto *Binary = dyn_cast<BinaryOperator>(S);
    MayGoBack |= Binary || cast<UnaryOperator>(S)->isDecrementOp();
    return Binary && !Binary->isCompoundAssignmentOp();
  });
  return Jumps || !Variable->hasLocalStorage() || !Callees.empty()
             ? std::nullopt
             : invariantLValue(Origin);
}

Text Scope::offsets() {
  if (!Use.Where.HasAllSteps)
    return std::nullopt;
  int64_t Fixed = 0;
  SmallVector<std::string> Terms;
  for (const auto [Index, Bytes] : Use.Where.Steps) {
    const std::optional<int64_t> Value = Index ? constantOf(Index, AST) : 1;
    const Text Values = Value ? Text() : span(Index);
    if (Value)
      Fixed += *Value * Bytes;
    else if (Values)
      Terms.push_back(
          llvm::formatv("{0} * pemap::host::Span({1})", *Values, Bytes));
    else
      return std::nullopt;
  }
  if (Fixed != 0 || Terms.empty())
    Terms.push_back(std::to_string(Fixed));
  return llvm::join(Terms, " + ");
}

/// A condition under which the access is sure to happen.
Text Scope::guard() {
  const auto Loop = CountedLoop::of(Path.front(), AST);
  if (!Loop || llvm::count_if(Path, isLoop) != 1 ||
      !isUnconditional(Path, Use.E))
    return std::nullopt;
  Speculates = false;
  const Text Counted = counterSpan(Loop->Counter);
  return Counted && !Speculates ? Text("if (!" + *Counted + ".isEmpty) ")
                                : std::nullopt;
}

bool Scope::overwritesDensely() const {
  const auto Innermost = llvm::find_if(llvm::reverse(Path), isLoop);
  const auto Loop = Innermost == Path.rend() ? std::nullopt
                                             : CountedLoop::of(*Innermost, AST);
  return Loop && std::abs(Loop->Step) == 1 && isUnconditional(Path, Use.E) &&
         !Use.Where.Steps.empty() && Use.Where.Steps.back().Index &&
         contains(Use.Where.Steps.back().Index,
                  [&](const Stmt *S) {
                    const auto *Name = dyn_cast<DeclRefExpr>(S);
                    return Name && Name->getDecl() == Loop->Counter;
                  }) &&
         !contains(Use.Where.Steps.back().Index, [&](const Stmt *S) {
           const auto *Product = dyn_cast<BinaryOperator>(S);
           return Product && Product->getOpcode() == BO_Mul &&
                  (canonicalVariableOf(Product->getLHS()) == Loop->Counter ||
                   canonicalVariableOf(Product->getRHS()) == Loop->Counter);
         });
}

std::optional<std::pair<std::string, bool>> Scope::check(bool MayShiftUnseen,
                                                         bool MayLend) {
  bool Moves = false, MayGoBack = false;
  Text Origin = origin(Moves, MayGoBack);
  if (!Origin)
    return std::nullopt;
  Origin = pointerCast(*Use.Where.Origin) + *Origin;
  const bool OriginSpeculates = std::exchange(Speculates, false);
  Text Offsets = Moves ? Text() : offsets();
  const bool NeedsGuard = OriginSpeculates || Speculates;
  const Text Guard = NeedsGuard ? guard() : "";
  if (!Guard && OriginSpeculates)
    return std::nullopt;
  if (!Guard || !Use.E->getType()->isConstantSizeType())
    Offsets = std::nullopt;

  Intent Kind = Use.Kind;
  if (Kind == Intent::Write && !(Offsets && overwritesDensely()))
    Kind = Intent::Edit;
  const std::string Start = Guard.value_or("") + "pemap::host::expect";
  // A region need not look after other fields than its nests use.
  const bool Lends = MayLend && Use.E->getType()->isArithmeticType() &&
                     !Use.Where.Steps.empty() &&
                     llvm::all_of(Use.Where.Steps,
                                  [](Place::Step Step) { return Step.Index; });
  if (Offsets)
    return {
        {llvm::formatv("{0}{1}, {2}, {3}, {4});",
                       Lends ? Guard.value_or("") +
                                   "pemap::host::lend(pemap_current, "
                             : Start + "(",
                       spellingOf(Kind), *Origin, *Offsets,
                       AST.getTypeSizeInChars(Use.E->getType()).getQuantity()),
         true}};

  // Any subscript may be negative, and its pointer the end of an object.
  MayGoBack |=
      Use.Where.What == Place::Pointed && !isa<CXXThisExpr>(Use.Where.Origin) &&
      ((!Use.Where.HasAllSteps && !Moves) ||
       llvm::any_of(Use.Where.Steps, [&](Place::Step Step) {
         return Step.Bytes < 0 ||
                (Step.Index && constantOf(Step.Index, AST).value_or(-1) < 0);
       }));
  const auto Expect = [&](StringRef Form) -> std::string {
    return llvm::formatv("{0}{1}({2}, {3});", Start, Form, spellingOf(Kind),
                         *Origin);
  };
  std::string Check = Expect(
      MayGoBack && !(Use.Where.Variable && Use.Where.What == Place::Named)
          ? "Around"
          : "");
  // A pointer that lies before its object does not tell which that is.
  const bool AddsOffset = !Use.Where.HasAllSteps ||
                          llvm::any_of(Use.Where.Steps, [](Place::Step Step) {
                            return Step.Index;
                          });
  if (AddsOffset && Use.Where.What == Place::Pointed &&
      !isa<CXXThisExpr>(Use.Where.Origin))
    Check += MayShiftUnseen ? " pemap::host::touchEscaped();"
                            : " " + Expect("Above");
  return {{Check, false}};
}

/// Whether the only way into \p S is its start, and no kernel starts inside.
bool isQuiet(const Stmt *S, const FunctionDecl &Function,
             const Translation &Unit) {
  const auto MayLaunch = [&](const auto *Code) {
    return Unit.Whole.mayLaunch(Code);
  };
  return !MayLaunch(S) && llvm::none_of(Unit.Risks.mayRunIn(S), MayLaunch) &&
         !entryByJump({S}, Function) && !contains(S, [](const Stmt *Inner) {
           const auto Made = Call::of(Inner);
           return Made && Made->name().ends_with("realloc");
         });
}

} // namespace

std::optional<std::string> repeatable(const Expr *E, const ASTContext &AST) {
  if (const auto Value = constantOf(E, AST))
    return std::to_string(*Value);
  E = E->IgnoreParenImpCasts();
  if (canonicalVariableOf(E) && placeOf(E, AST).What == Place::Nowhere &&
      E->getType()->isIntegerType())
    return "(size_t)" + sourceName(*cast<DeclRefExpr>(E));
  const auto *Binary = dyn_cast<BinaryOperator>(E);
  if (!Binary || !(Binary->isAdditiveOp() || Binary->getOpcode() == BO_Mul))
    return std::nullopt;
  const Text Left = repeatable(Binary->getLHS(), AST),
             Right = repeatable(Binary->getRHS(), AST);
  if (!Left || !Right)
    return std::nullopt;
  return llvm::formatv("({0} {1} {2})", *Left, Binary->getOpcodeStr(), *Right)
      .str();
}

std::optional<uint64_t> constantTrips(ArrayRef<const Stmt *> Path,
                                      const ASTContext &AST) {
  uint64_t Trips = 1;
  for (const Stmt *S : llvm::make_filter_range(Path, isLoop)) {
    const auto Loop = CountedLoop::of(S, AST);
    const auto First = Loop ? constantOf(Loop->First, AST) : std::nullopt;
    const auto Bound = Loop ? constantOf(Loop->bound(), AST) : std::nullopt;
    if (!First || !Bound)
      return std::nullopt;
    const uint64_t Distance = llvm::AbsoluteDifference(*Bound, *First) +
                              (Loop->isInclusive() ? 1 : 0);
    Trips = llvm::SaturatingMultiply(
        Trips, llvm::divideCeil(Distance, uint64_t(std::abs(Loop->Step))));
  }
  return Trips;
}

bool isUnconditional(ArrayRef<const Stmt *> Path, const Stmt *Last) {
  for (const auto [Index, S] : llvm::enumerate(Path)) {
    const Stmt *Below = Index + 1 < Path.size() ? Path[Index + 1] : Last;
    const auto *Binary = dyn_cast<BinaryOperator>(S);
    const auto *If = dyn_cast<IfStmt>(S);
    const auto Loop = asLoop(S);
    if ((If && Below != If->getCond()) || (Binary && Binary->isLogicalOp()) ||
        isa<SwitchStmt, AbstractConditionalOperator, CXXTryStmt>(S) ||
        (Loop && !jumpsOut({Loop->Body}).empty()))
      return false;
  }
  return true;
}

bool hoistCheck(const Access &Use, const FunctionDecl &Function,
                Translation &Unit) {
  const Program &Whole = Unit.Whole;
  if (Use.How != Access::LValue || Use.Where.What == Place::Unknown ||
      (Function.isConstexpr() && !isLambdaCallOperator(&Function)) ||
      llvm::any_of(Use.Path,
                   llvm::IsaPred<CXXDefaultArgExpr, CXXDefaultInitExpr>))
    return false;

  // The outermost place with exact bounds, or else the outermost of all. A
  // nest's checks must not stay inside it.
  const ArrayRef<const Stmt *> Path = Use.Path;
  const auto Nest = llvm::find_if(
      Path, [&](const Stmt *S) { return Unit.Nests.contains(S); });
  const Stmt *Best = nullptr;
  std::string Check;
  bool IsExact = false;
  for (const auto *At = Path.begin(); At != Path.end() && At <= Nest; ++At) {
    const ArrayRef<const Stmt *> Inside(At, Path.end());
    if (At != Nest &&
        (!isLoop(*At) ||
         constantTrips(Inside, Whole.AST).value_or(UINT64_MAX) <= FewTrips ||
         !isQuiet(*At, Function, Unit)))
      continue;
    const bool MayLend = At == Nest && Whole.isHostOnly(&Function) &&
                         !Unit.LoneNests.contains((*At)->getBeginLoc());
    const auto Found =
        Scope(Inside, Use, Unit).check(Unit.MayShiftUnseen, MayLend);
    if (!Found || (Best && !Found->second))
      continue;
    Best = *At;
    Check = Found->first;
    IsExact = Found->second;
    if (IsExact)
      break;
  }
  if (!Best)
    return false;
  Unit.Edits.add(Rewrites::LoopChecks, Best->getSourceRange(),
                 Whole.runsOnDevice(&Function) ? "PEMAP_ON_HOST(" + Check + ") "
                                               : Check + " ");
  return true;
}

} // namespace pemap::variables
