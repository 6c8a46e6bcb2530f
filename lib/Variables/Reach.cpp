#include "Reach.h"

#include "clang/AST/StmtCXX.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;

namespace pemap::variables {

static const VarDecl *variableOf(const Expr *E) {
  const auto *Name = E ? dyn_cast<DeclRefExpr>(bare(E)) : nullptr;
  return Name ? dyn_cast<VarDecl>(Name->getDecl()) : nullptr;
}

void ReachFinder::escape(Value Lost) {
  if (Lost.Root)
    Escaped.insert(Lost.Root);
}

/// For code that is not followed.
void ReachFinder::escapeNamed() {
  Escaped.insert_range(llvm::make_first_range(Named));
}

void ReachFinder::access(Value Where, QualType Type, bool Writes) {
  if (!Where.Root || !Where.Formula || Type->isIncompleteType())
    return escape(Where);
  Uses.push_back({Where.Root, *Where.Formula,
                  AST.getTypeSizeInChars(Type).getQuantity(), Writes});
}

ReachFinder::Value ReachFinder::joined(Value First, const State &AtFirst,
                                       Value Second, const State &AtSecond) {
  if (First == Second)
    return First;
  if (First.Root != Second.Root || !First.Formula || !Second.Formula) {
    escape(First);
    escape(Second);
    return {};
  }
  return {Made.fresh("either($, $)",
                     {Formulas::refined(*First.Formula, AtFirst.Known),
                      Formulas::refined(*Second.Formula, AtSecond.Known)}),
          First.Root};
}

void ReachFinder::join(State &Into, State Other) {
  if (!Other.IsReached)
    return;
  if (!Into.IsReached) {
    Into = std::move(Other);
    return;
  }
  for (const auto &[Variable, Given] : Other.Variables) {
    const auto [Entry, IsNew] = Into.Variables.try_emplace(Variable, Given);
    if (!IsNew)
      Entry->second = joined(Entry->second, Into, Given, Other);
  }
  std::erase_if(Into.Known, [&](const auto &Fact) {
    const auto Found = Other.Known.find(Fact.first);
    return Found == Other.Known.end() || Found->second != Fact.second;
  });
}

void ReachFinder::enter(const FunctionDecl &Function, Value This) {
  Frame &Entered = Frames.emplace_back(Frame{&Function, This});
  llvm::DenseSet<const Expr *> Direct;
  const auto NoteLoad = [&](const auto &Self, const Expr *E) -> void {
    Direct.insert(bare(E));
    if (const auto *Choice = dyn_cast<ConditionalOperator>(bare(E))) {
      Self(Self, Choice->getTrueExpr());
      Self(Self, Choice->getFalseExpr());
    }
  };
  walkEvaluated(Function.getBody(), [&](const Stmt *S) {
    if (const Expr *Assigned = assignedBy(S))
      Direct.insert(bare(Assigned));
    else if (const Expr *Loaded = accessedBy(S))
      NoteLoad(NoteLoad, Loaded);
    else if (const auto *Name = dyn_cast<DeclRefExpr>(S);
             Name && !Direct.contains(Name))
      Entered.Untracked.insert(variableOf(Name));
  });
}

bool ReachFinder::isTracked(const VarDecl *Variable) const {
  return Variable && Variable->hasLocalStorage() &&
         !Frames.back().Untracked.contains(Variable) &&
         (Variable->getType()->isPointerType() ||
          !integerName(Variable->getType(), AST).empty());
}

void ReachFinder::bind(const VarDecl &Variable, Value Given) {
  const QualType Type = Variable.getType();
  if (isTracked(&Variable) && !Type->isPointerType())
    Now.Variables[&Variable] = {integer(Given, Type)};
  else if (isTracked(&Variable) ||
           (Type->isReferenceType() && Variable.hasLocalStorage() &&
            !isa<DecompositionDecl>(Variable)))
    Now.Variables[&Variable] = Given;
  else
    escape(Given);
}

/// The result is kept like a variable that has no declaration.
ReachFinder::Value ReachFinder::inlineCall(const FunctionDecl &Callee,
                                           Value This,
                                           ArrayRef<Value> Arguments) {
  auto Outer = std::exchange(Now.Variables, {});
  enter(Callee, This);
  for (const auto [Parameter, Given] :
       llvm::zip(Callee.parameters(), Arguments))
    bind(*Parameter, Given);
  execute(Callee.getBody());
  Now.Variables.clear();
  join(Now, std::move(Frames.back().Returned));
  Frames.pop_back();
  const Value Result = Now.Variables[nullptr];
  Now.Variables = std::move(Outer);
  return Result;
}

void ReachFinder::compare(BinaryOperatorKind Relation, Id Left, Id Right,
                          State &Where) {
  if (Relation == BO_GT || Relation == BO_GE)
    return compare(BinaryOperator::reverseComparisonOp(Relation), Right, Left,
                   Where);
  if (Relation == BO_EQ) {
    compare(BO_LE, Left, Right, Where);
    compare(BO_LE, Right, Left, Where);
  }
  if (Relation != BO_LT && Relation != BO_LE)
    return;
  Id Low = Formulas::refined(Left, Where.Known);
  Id High = Formulas::refined(Right, Where.Known);
  if (Relation == BO_LT) {
    Low = Made.apply("($ + $)", {Low, Made.constant(1)});
    High = Made.apply("($ - $)", {High, Made.constant(1)});
  }
  Made.bound(Left, "atMost", High, Where.Known);
  Made.bound(Right, "atLeast", Low, Where.Known);
}

ReachFinder::State ReachFinder::branch(const Expr *Condition) {
  const Expr *E = bare(Condition);
  if (const auto *Not = dyn_cast<UnaryOperator>(E);
      Not && Not->getOpcode() == UO_LNot)
    return std::exchange(Now, branch(Not->getSubExpr()));
  const auto Test = Frames.back().Tests.find(variableOf(accessedBy(E)));
  if (Test != Frames.back().Tests.end() && !assignedBy(E)) {
    State Fails = Now;
    Now.Known.insert(Test->second[0].begin(), Test->second[0].end());
    Fails.Known.insert(Test->second[1].begin(), Test->second[1].end());
    return Fails;
  }
  const auto *Binary = dyn_cast<BinaryOperator>(E);
  if (Binary && Binary->isLogicalOp()) {
    const bool IsOr = Binary->getOpcode() == BO_LOr;
    State Decided = branch(Binary->getLHS());
    if (IsOr)
      std::swap(Now, Decided);
    State Fails = branch(Binary->getRHS());
    join(IsOr ? Now : Fails, std::move(Decided));
    return Fails;
  }
  if (!Binary || !(Binary->isRelationalOp() || Binary->isEqualityOp())) {
    evaluate(E);
    return Now;
  }
  const QualType Type = Binary->getLHS()->getType();
  const Value Left = evaluate(Binary->getLHS());
  const Value Right = evaluate(Binary->getRHS());
  State Fails = Now;
  if (!integerName(Type, AST).empty()) {
    const Id First = integer(Left, Type), Second = integer(Right, Type);
    compare(Binary->getOpcode(), First, Second, Now);
    compare(BinaryOperator::negateComparisonOp(Binary->getOpcode()), First,
            Second, Fails);
  }
  return Fails;
}

bool ReachFinder::keepsItsTest(const VarDecl &Variable) const {
  const Frame &Current = Frames.back();
  return Variable.getType()->isBooleanType() && Variable.hasLocalStorage() &&
         Variable.hasInit() && !Current.Untracked.contains(&Variable) &&
         !contains(Current.Function->getBody(), [&](const Stmt *S) {
           return variableOf(assignedBy(S)) == &Variable;
         });
}

void ReachFinder::declare(const DeclStmt &Declarations) {
  for (const Decl *Declared : Declarations.decls()) {
    const auto *Variable = dyn_cast<VarDecl>(Declared);
    if (!Variable)
      continue;
    if (destructorOf(Variable->getType()) || isa<DecompositionDecl>(Variable))
      escapeNamed();
    Now.Variables.erase(Variable);
    if (keepsItsTest(*Variable)) {
      State Fails = branch(Variable->getInit());
      Frames.back().Tests[Variable] = {Now.Known, Fails.Known};
      join(Now, std::move(Fails));
    } else if (Variable->getInit()) {
      bind(*Variable, evaluate(Variable->getInit()));
    }
  }
}

/// 1 if \p S looks as if it raises its variable, -1 if it lowers it, or else 0.
static int directionOf(const Stmt *S) {
  if (const auto *Unary = dyn_cast<UnaryOperator>(S))
    return Unary->isIncrementOp() ? 1 : -1;
  const auto *Binary = cast<BinaryOperator>(S);
  BinaryOperatorKind Operation = Binary->getOpcode();
  if (Binary->isCompoundAssignmentOp())
    Operation = BinaryOperator::getOpForCompoundAssignment(Operation);
  else if (const auto *Update = dyn_cast<BinaryOperator>(
               Binary->getRHS()->IgnoreParenImpCasts());
           Update && variableOf(Update->getLHS()->IgnoreParenImpCasts()) ==
                         variableOf(Binary->getLHS()))
    Operation = Update->getOpcode();
  if (llvm::is_contained({BO_Add, BO_Mul, BO_Shl}, Operation))
    return 1;
  return llvm::is_contained({BO_Sub, BO_Div, BO_Shr}, Operation) ? -1 : 0;
}

/// Gives the variables that the loop assigns their values in any iteration.
SmallVector<const VarDecl *> ReachFinder::widen(const LoopSyntax &Loop) {
  llvm::MapVector<const VarDecl *, int> Directions;
  const SmallVector<const VarDecl *> Inner = declaredIn(Loop.Body);
  for (const Stmt *Part : std::initializer_list<const Stmt *>{
           Loop.Condition, Loop.Increment, Loop.Body})
    walkEvaluated(Part, [&](const Stmt *S) {
      const VarDecl *Variable = variableOf(assignedBy(S));
      if (!isTracked(Variable) || llvm::is_contained(Inner, Variable))
        return;
      int &Direction =
          Directions.try_emplace(Variable, directionOf(S)).first->second;
      Direction = Direction == directionOf(S) ? Direction : 0;
    });
  for (const auto &[Variable, Direction] : Directions) {
    Value &Held = Now.Variables[Variable];
    if (Direction != 0 && Held.Formula) {
      Held.Formula = Made.fresh(Direction > 0 ? "upFrom($)" : "downFrom($)",
                                {Formulas::refined(*Held.Formula, Now.Known)});
    } else {
      escape(Held);
      bind(*Variable, {});
    }
  }
  return llvm::to_vector(llvm::make_first_range(Directions));
}

void ReachFinder::runLoop(const LoopSyntax &Loop, const Stmt *BeforeBody) {
  execute(Loop.Init);
  const SmallVector<const VarDecl *> Assigned = widen(Loop);
  const State AtStart = Now;
  State OuterBroken = std::exchange(Frames.back().Broken, {});
  State OuterContinued = std::exchange(Frames.back().Continued, {});
  State Ended;
  if (Loop.testsFirst() && Loop.Condition)
    Ended = branch(Loop.Condition);
  execute(BeforeBody);
  execute(Loop.Body);
  join(Now, std::exchange(Frames.back().Continued, std::move(OuterContinued)));
  execute(Loop.Increment);
  if (!Loop.testsFirst() && Now.IsReached)
    Ended = branch(Loop.Condition);

  for (const VarDecl *Variable : Assigned) {
    const Value First = AtStart.Variables.at(Variable);
    const Value Last = Now.IsReached ? Now.Variables[Variable] : First;
    if (First.Formula && Last.Formula && First.Root == Last.Root) {
      Made.assume(*First.Formula, Formulas::refined(*Last.Formula, Now.Known));
    } else {
      escape(First);
      escape(Last);
    }
  }
  Now = std::move(Ended);
  join(Now, std::exchange(Frames.back().Broken, std::move(OuterBroken)));
}

void ReachFinder::runSwitch(const SwitchStmt &Switch) {
  execute(Switch.getInit());
  execute(Switch.getConditionVariableDeclStmt());
  evaluate(Switch.getCond());
  const State AtStart = std::exchange(Now, {});
  State OuterBroken = std::exchange(Frames.back().Broken, {});
  size_t Labels = 0;
  for (const Stmt *S : statementsOf(Switch.getBody())) {
    for (; isa<SwitchCase>(S); S = cast<SwitchCase>(S)->getSubStmt(), ++Labels)
      join(Now, AtStart);
    execute(S);
  }
  for (const SwitchCase *Case = Switch.getSwitchCaseList(); Case;
       Case = Case->getNextSwitchCase())
    --Labels;
  HasFailed |= Labels != 0;
  join(Now, AtStart);
  join(Now, std::exchange(Frames.back().Broken, std::move(OuterBroken)));
}

void ReachFinder::execute(const Stmt *S) {
  if (!S || !Now.IsReached || HasFailed || isa<NullStmt>(S))
    return;
  if (const auto *E = dyn_cast<Expr>(S)) {
    discard(E);
  } else if (const auto *Declarations = dyn_cast<DeclStmt>(S)) {
    declare(*Declarations);
  } else if (isa<CompoundStmt, AttributedStmt>(S)) {
    for (const Stmt *Child : S->children())
      execute(Child);
  } else if (const auto *If = dyn_cast<IfStmt>(S); If && If->getCond()) {
    execute(If->getInit());
    execute(If->getConditionVariableDeclStmt());
    State Other = branch(If->getCond());
    execute(If->getThen());
    std::swap(Now, Other);
    execute(If->getElse());
    join(Now, std::move(Other));
  } else if (const auto Loop =
                 isa<CXXForRangeStmt>(S) ? std::nullopt : asLoop(S)) {
    const auto *For = dyn_cast<ForStmt>(S);
    const auto *While = dyn_cast<WhileStmt>(S);
    HasFailed |= (For && For->getConditionVariable()) ||
                 (While && While->getConditionVariable());
    runLoop(*Loop, nullptr);
  } else if (const auto *Each = dyn_cast<CXXForRangeStmt>(S)) {
    for (const Stmt *Part : std::initializer_list<const Stmt *>{
             Each->getInit(), Each->getRangeStmt(), Each->getBeginStmt()})
      execute(Part);
    runLoop({S, Each->getEndStmt(), Each->getCond(), Each->getInc(),
             Each->getBody()},
            Each->getLoopVarStmt());
  } else if (const auto *Switch = dyn_cast<SwitchStmt>(S)) {
    runSwitch(*Switch);
  } else if (const auto *Return = dyn_cast<ReturnStmt>(S)) {
    const Expr *Result = Return->getRetValue();
    const Value Given = Result ? evaluate(Result) : Value();
    Now.Variables = {{nullptr, Given}};
    join(Frames.back().Returned, std::exchange(Now, {}));
  } else if (isa<BreakStmt, ContinueStmt>(S)) {
    join(isa<BreakStmt>(S) ? Frames.back().Broken : Frames.back().Continued,
         std::exchange(Now, {}));
  } else {
    HasFailed = true;
  }
}

KernelReach ReachFinder::run(const FunctionDecl &Kernel) {
  // A statement that is not reached may still have a label in it.
  const auto HasLabel = [](const FunctionDecl *Function) {
    return contains(Function->getBody(), llvm::IsaPred<LabelStmt>);
  };
  if (HasLabel(&Kernel) ||
      llvm::any_of(Whole.reachedFrom({Kernel.getBody()}), HasLabel))
    return {};
  enter(Kernel, {});
  for (const auto [Index, Parameter] : llvm::enumerate(Kernel.parameters())) {
    const std::string Type = integerName(Parameter->getType(), AST);
    if (Parameter->getType()->isPointerType())
      bind(*Parameter, {Made.constant(0), Parameter});
    else if (!Type.empty())
      bind(*Parameter, {Made.convert(Made.argument(Index), Type)});
  }
  execute(Kernel.getBody());
  if (HasFailed)
    return {};

  KernelReach Result;
  std::vector<Formulas::Line> Lines;
  for (const auto [Root, Offset, Bytes, Writes] : Uses) {
    if (Escaped.contains(Root))
      continue;
    const ArrayRef<ParmVarDecl *> Parameters = Kernel.parameters();
    const bool IsParameter = isa<ParmVarDecl>(Root);
    Lines.push_back(
        {llvm::formatv("launch.{0}({1}{2}, $, {3})",
                       Writes ? "writes" : "reads", IsParameter ? "" : "~",
                       IsParameter
                           ? llvm::find(Parameters, Root) - Parameters.begin()
                           : Named.at(Root).Index,
                       Bytes),
         {Offset}});
    if (Writes)
      Made.findArguments(Offset, Result.Written[Root]);
  }
  Result.Text = Made.print(std::move(Lines));
  return Result;
}

KernelReach findReach(const FunctionDecl &Kernel, const NamedSlots &Named,
                      const Program &Whole) {
  // The device's compiler would see other code, or other constants.
  if (!Whole.spellingsOf("__CUDA_ARCH__").empty())
    return {};
  return ReachFinder(Named, Whole).run(Kernel);
}

} // namespace pemap::variables
