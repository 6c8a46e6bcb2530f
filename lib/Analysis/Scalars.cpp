#include "Scalars.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Survey.h"

#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;

namespace pemap {
namespace {

Scalar scalarOf(Model &M, const Slot &S) {
  Scalar New{S};
  if (!S.Variable && !S.Mirrors)
    New.At = M.Host.placeOf(S.Address,
                            *constantSize(M.Nest.Context.AST, S.Member.Type),
                            S.Member.Type);
  return New;
}

bool assigns(const clang::Stmt *Scope, const Slot &S) {
  return contains(Scope, [&](const clang::Stmt *Inner) {
    return S.isUsedBy(assignedBy(Inner));
  });
}

bool callsWriter(const clang::Stmt *Scope, const Outline &Nest) {
  return contains(Scope, [&](const clang::Stmt *Inner) {
    return !assignedBy(Inner) && Nest.Context.Surveys.mayAssign(*Inner);
  });
}

/// Whether generated code can add something to each assignment of \p S.
bool isAssignedByName(const Outline &Nest, const Slot &S) {
  if (!S.Variable)
    return true;
  const auto &Callees = Nest.Context.Surveys.of(Nest.Statement).Callees;
  return S.Member.Path.empty() && !takesAddress(&Nest.Statement, *S.Variable) &&
         none_of(Callees, [&](const clang::FunctionDecl *Callee) {
           return Nest.Context.Surveys.of(*Callee).Captured.contains(
               S.Variable);
         });
}

/// Whether, by its syntax, \p Root reads \p S only after it has assigned it,
/// and so never copies what an earlier iteration left.
bool readsOnlyOwnValue(const clang::Stmt *Root, const Slot &S,
                       ArrayRef<Slot> All) {
  bool Safe = true;
  walk(Root, [&](const clang::Stmt *Inner) {
    const auto IsMirror = [&](const Slot &Other) {
      return Other.Mirrors && Other.isUsedBy(dyn_cast<clang::Expr>(Inner));
    };
    if (any_of(All, IsMirror))
      return false;
    if (const auto [Choice, New] = asConditionalAssignment(*Inner, S); Choice) {
      Safe = Safe && readsOnlyOwnValue(Choice->getCond(), S, All) &&
             readsOnlyOwnValue(New, S, All);
      return false;
    }
    const auto IsPlainAssignment = [&](const clang::Stmt *Own) {
      const auto *Op = dyn_cast_if_present<clang::BinaryOperator>(Own);
      return Op && Op->getOpcode() == clang::BO_Assign &&
             S.isUsedBy(Op->getLHS()) && !asConditionalAssignment(*Op, S).first;
    };
    Safe = Safe && (IsPlainAssignment(Inner) || !S.isUsedBy(accessedBy(Inner)));
    const auto *For = dyn_cast<clang::ForStmt>(Inner);
    if (!isa<clang::CompoundStmt>(Inner) &&
        !(For && IsPlainAssignment(For->getInit())))
      return Safe;
    for (const clang::Stmt *Child : Inner->children()) {
      Safe = Safe && readsOnlyOwnValue(Child, S, All);
      const auto *Loop = dyn_cast_if_present<clang::ForStmt>(Child);
      if ((IsPlainAssignment(Child) ||
           (Loop && IsPlainAssignment(Loop->getInit()))) &&
          !contains(Inner, IsaPred<clang::LabelStmt, clang::SwitchCase>))
        break;
    }
    return false;
  });
  return Safe;
}

} // namespace

std::pair<const clang::ConditionalOperator *, const clang::Expr *>
asConditionalAssignment(const clang::Stmt &S, const ScalarSource &Target) {
  const auto *Op = dyn_cast<clang::BinaryOperator>(&S);
  if (!Op || Op->getOpcode() != clang::BO_Assign ||
      !Target.isUsedBy(Op->getLHS()))
    return {};
  const auto *Choice =
      dyn_cast<clang::ConditionalOperator>(Op->getRHS()->IgnoreParenImpCasts());
  if (Choice && Target.isUsedBy(Choice->getFalseExpr()->IgnoreParenImpCasts()))
    return {Choice, Choice->getTrueExpr()};
  if (Choice && Target.isUsedBy(Choice->getTrueExpr()->IgnoreParenImpCasts()))
    return {Choice, Choice->getFalseExpr()};
  return {};
}

std::string ScalarSource::describe(const clang::ASTContext &Context) const {
  if (!Variable)
    return sourceText(Uses.front(), Context);
  const std::string Path = spokenPath(Member);
  return isThis(*Variable) && !Path.empty() ? Path.substr(1)
                                            : plainName(*Variable) + Path;
}

bool ScalarSource::isUsedBy(const clang::Expr *Lvalue) const {
  return Lvalue &&
         (Variable ? namedObject(Lvalue) == Variable
                   : any_of(Uses, [&](const clang::Expr *Use) {
                       return Use->IgnoreParens() == Lvalue->IgnoreParens();
                     }));
}

Set iterationsOf(Model &M, unsigned Level) {
  const SpineLoop &Loop = M.Nest.Spine[Level];
  const LoopShape Shape = M.Values.shapeOf(Loop.Loop);
  return Loop.Syntax.testsFirst()
             ? Shape.Header.Points.intersect(Shape.Passing).coalesce()
             : Shape.Header.Points;
}

void planSerialScalars(Model &M, Nest &Result) {
  for (const Slot &S : M.Nest.Slots) {
    Scalar &New = Result.Scalars.emplace_back(scalarOf(M, S));
    New.Result = S.Live ? Scalar::Final : Scalar::Dead;
    if (S.Live && S.Member.Type->isPointerType() && !Result.HostOnly)
      Result.HostOnly = {Reason::HostAddress, {}};
  }
}

Refusal ScalarPlanner::refuse(Reason Why, unsigned SlotIndex) const {
  const Slot &S = M.Nest.Slots[SlotIndex];
  clang::SourceLocation Where;
  const LoopSyntax &Loop = M.Nest.Spine[Levels.size() - 1].Syntax;
  for (const clang::Stmt *Part :
       {cast_if_present<clang::Stmt>(Loop.Increment), Loop.Body})
    contains(Part, [&](const clang::Stmt *Inner) {
      const bool Found = S.isUsedBy(assignedBy(Inner));
      if (Found)
        Where = Inner->getBeginLoc();
      return Found;
    });
  return {Why, Where, S.describe(M.Nest.Context.AST)};
}

std::optional<Refusal> ScalarPlanner::checkLevel(unsigned Level) {
  const Loop &L = *M.Nest.Spine[Level].Loop;
  std::vector<Recurrence> &Own = Levels.emplace_back();
  for (unsigned Index = 0; Index < M.Nest.Slots.size(); ++Index) {
    const Recurrence &R = Own.emplace_back(Flow.classify(Index, Level));
    if (R.Kind == Recurrence::Carried)
      return refuse(R.Why, Index);
    const bool Rounds = R.Reduces &&
                        M.Nest.Slots[Index].Member.Type->isRealFloatingType() &&
                        (R.Reduces->Operator == Reduction::Sum ||
                         R.Reduces->Operator == Reduction::Product);
    if (R.Kind == Recurrence::Reduced && Rounds &&
        M.Nest.Context.StrictFloatingPoint)
      return refuse(Reason::StrictOrder, Index);
    if (R.Kind == Recurrence::Scanned &&
        M.Nest.Slots[Index].Member.Type->isRealFloatingType() &&
        M.Nest.Context.StrictFloatingPoint)
      return refuse(Reason::StrictOrder, Index);
    // Threads skip the last test, or repeat it.
    const SpineLoop &Shape = M.Nest.Spine[Level];
    const bool TestMayAssign =
        assigns(Shape.Syntax.Condition, M.Nest.Slots[Index]) ||
        callsWriter(Shape.Syntax.Condition, M.Nest);
    if (TestMayAssign &&
        (R.Kind == Recurrence::Reduced || R.Kind == Recurrence::Scanned ||
         R.Kind == Recurrence::SometimesAssigned))
      return refuse(Reason::Carried, Index);
    if (Level == 0)
      continue;

    // Each thread repeats the outer loop's own statements, so those may not
    // accumulate, nor use what the inner loop accumulates.
    const Recurrence &Outer = Levels[Level - 1][Index];
    const bool Agrees =
        Outer.Kind == Recurrence::Reduced
            ? R.Kind == Recurrence::Reduced &&
                  all_of(Outer.Updates,
                         [&](const Instruction *I) { return L.contains(I); })
            : R.Kind != Recurrence::Reduced &&
                  (Outer.Kind != Recurrence::Induction ||
                   R.Kind == Recurrence::Induction ||
                   R.Kind == Recurrence::Unchanged);
    if (!Agrees || Outer.Kind == Recurrence::Scanned)
      return refuse(Reason::Carried, Index);
  }
  return std::nullopt;
}

/// Whether the slot still has its value from outside when the loop starts.
bool ScalarPlanner::startsAsCaptured(unsigned SlotIndex) {
  const Slot &S = M.Nest.Slots[SlotIndex];
  const SpineLoop &Outermost = M.Nest.Spine.front();
  const Value *Start = Outermost.Slots[SlotIndex];
  if (!Outermost.Loop->isLoopInvariant(Start))
    Start = cast<PHINode>(Start)->getIncomingValueForBlock(
        Outermost.Loop->getLoopPreheader());
  if (!S.Variable)
    return !S.Mirrors && !assigns(Outermost.Syntax.Init, S);
  const auto *Load = dyn_cast<LoadInst>(Start);
  if (!Load || !M.Nest.isFixed(Load))
    return false;
  const std::optional<Place> From =
      M.Host.placeOf(Load->getPointerOperand(), 1, S.Member.Type);
  return From && From->Offset == std::to_string(S.Member.Offset) &&
         M.Table.inputs().at(From->Base).Variable == S.Variable;
}

bool ScalarPlanner::needsCapturedValue(unsigned SlotIndex) const {
  const Slot &S = M.Nest.Slots[SlotIndex];
  SmallPtrSet<const clang::Stmt *, 4> Targets;
  bool Assigned = false, Branches = false;
  const bool Read =
      contains(M.Nest.Spine.front().Syntax.Init, [&](const clang::Stmt *Inner) {
        const auto *Op = dyn_cast<clang::BinaryOperator>(Inner);
        if (Op && Op->getOpcode() == clang::BO_Assign &&
            S.isUsedBy(Op->getLHS())) {
          Targets.insert(Op->getLHS()->IgnoreParens());
          Assigned = true;
        }
        Branches = Branches || (Op && Op->isLogicalOp()) ||
                   isa<clang::ConditionalOperator>(Inner);
        const auto *Name = dyn_cast<clang::DeclRefExpr>(Inner);
        return (isa<clang::CallExpr>(Inner) &&
                S.Variable->hasGlobalStorage()) ||
               (S.isUsedBy(Name) && !Targets.contains(Name));
      });
  const auto Kind = Levels.front()[SlotIndex].Kind;
  return Read || !S.Member.Path.empty() ||
         !Levels.front()[SlotIndex].Opposites.empty() ||
         ((Kind == Recurrence::Induction || Kind == Recurrence::Unchanged ||
           Kind == Recurrence::Scanned) &&
          (!Assigned || Branches));
}

std::optional<Refusal> ScalarPlanner::planResult(unsigned SlotIndex,
                                                 const Nest &Result,
                                                 Scalar &Into) {
  const Slot &S = M.Nest.Slots[SlotIndex];
  const SpineLoop &Outermost = M.Nest.Spine.front();
  const size_t Depth = Result.Loops.size();
  const Recurrence &Outer = Levels.front()[SlotIndex];
  if ((!S.Live && Outer.Kind != Recurrence::Scanned &&
       !(Outer.Reduces &&
         (Outer.Reduces->HasFollowers || Outer.Reduces->KeepsStart))) ||
      (Outer.Kind == Recurrence::Unchanged && startsAsCaptured(SlotIndex)))
    return std::nullopt;

  const bool Ragged =
      any_of(Result.Loops, [](const ParallelLoop &L) { return L.Ragged; });
  // The last iteration leaves the right value if the innermost loop that
  // changes the slot always does.
  auto Innermost = Recurrence::Unchanged;
  for (size_t Level = 0; Level < Depth; ++Level)
    if (Levels[Level][SlotIndex].Kind != Recurrence::Unchanged)
      Innermost = Levels[Level][SlotIndex].Kind;
  if (Outer.Kind == Recurrence::Reduced) {
    Into.Result = Scalar::Reduced;
    Into.Reduces = Outer.Reduces;
    if (Outer.Reduces->RestartsAtNaN &&
        (S.Mirrors || !isAssignedByName(M.Nest, S)))
      return refuse(Reason::ForgetsNaN, SlotIndex);
  } else if (Outer.Kind == Recurrence::Scanned) {
    Into.Result = Scalar::Scanned;
  } else if (Innermost != Recurrence::SometimesAssigned && !Ragged) {
    Into.Result = Scalar::Final;
  } else {
    const bool OnlyInBody =
        all_of(enumerate(Result.Loops), [&](const auto &Entry) {
          const ParallelLoop &L = Entry.value();
          return !assigns(L.Syntax.Condition, S) &&
                 !assigns(L.Syntax.Increment, S) &&
                 (Entry.index() == 0 || !assigns(L.Syntax.Init, S)) &&
                 none_of(L.Prologue,
                         [&](const clang::Stmt *P) { return assigns(P, S); });
        });
    if (!OnlyInBody || !isAssignedByName(M.Nest, S) ||
        !readsOnlyOwnValue(Result.Loops.back().Syntax.Body, S, M.Nest.Slots) ||
        Outer.Kind == Recurrence::Induction)
      return refuse(Reason::HiddenLastValue, SlotIndex);
    Into.Result = Scalar::LastAssigned;
  }

  const Value *Start = Outermost.Slots[SlotIndex], *Final = Start;
  if (const auto *Phi = dyn_cast<PHINode>(Start);
      Phi && Outermost.Loop->contains(Phi)) {
    Start = Phi->getIncomingValueForBlock(Outermost.Loop->getLoopPreheader());
    Final = Phi->getIncomingValueForBlock(Outermost.Loop->getLoopLatch());
  }
  if (Into.Result != Scalar::Final && !startsAsCaptured(SlotIndex)) {
    if (!M.Nest.isFixed(Start) || Start->getType()->isX86_FP80Ty())
      return refuse(Reason::Carried, SlotIndex);
    Into.Start = Start->getType()->isFloatingPointTy()
                     ? M.Host.real(Start)
                     : M.Host.valueOf(Start, true).str();
  }
  if (S.Member.Type->isPointerType()) {
    SmallVector<const Value *> Objects;
    getUnderlyingObjects(Final, Objects, nullptr, 0);
    // What an earlier iteration left is not among the values that get kept.
    if (Into.Result == Scalar::LastAssigned || Innermost == Recurrence::Private)
      erase(Objects, Start);
    if (Objects.size() != 1 || !M.Nest.isFixed(Objects[0]) ||
        isa<Constant>(Objects[0]))
      return refuse(Reason::UnknownPointer, SlotIndex);
    Into.PointsInto = baseOf(M.Host.valueOf(Objects[0], false), M.Table);
  }
  return std::nullopt;
}

std::optional<Refusal> ScalarPlanner::planInduction(unsigned SlotIndex,
                                                    unsigned Level,
                                                    ParallelLoop &Into,
                                                    Guards &Needs) {
  const clang::QualType Type = M.Nest.Slots[SlotIndex].Member.Type;
  const auto *Phi = cast<PHINode>(M.Nest.Spine[Level].Slots[SlotIndex]);
  Polynomial Step =
      M.Host.valueOf(M.Nest.Inductions.find(Phi)->second.Step, true);
  if (Type->isPointerType()) {
    const int64_t Size =
        constantSize(M.Nest.Context.AST, Type->getPointeeType()).value_or(0);
    if (Size == 0)
      return refuse(Reason::Carried, SlotIndex);
    if (Step.content() % Size == 0) {
      Step = Step.dividedBy(Integer(Size));
    } else {
      const Formula Bytes = "(" + Step.str() + ")";
      unite(Needs, {Bytes + " % " + std::to_string(Size) + " == 0"});
      Step = Polynomial::symbol(
          M.Table.computed(Bytes + " / " + std::to_string(Size)));
    }
  } else if (const uint64_t Bits = M.Nest.Context.AST.getTypeSize(Type);
             Bits < 32 ||
             (Bits == 32 && Type->isSignedIntegerOrEnumerationType())) {
    // Threads multiply the step in int, which lets compilers vectorise.
    const SymbolId Counter = M.Values.shapeOf(M.Nest.Spine[Level].Loop).Counter;
    const auto Fits = M.Values.within(
        {M.Table.everything(), Step * Polynomial::symbol(Counter)},
        Integer(-INT32_MAX), Integer(INT32_MAX), iterationsOf(M, Level));
    if (!Fits)
      return refuse(Reason::Carried, SlotIndex);
    unite(Needs, *Fits);
  }
  Into.Inductions.push_back({SlotIndex, Step.str()});
  return std::nullopt;
}

/// All else that an extreme's comparison chooses must be scalars that nothing
/// else assigns, such as the index of a minimum.
std::optional<Refusal> ScalarPlanner::findFollowers(Nest &Result) {
  for (const auto [Leader, Extreme] : enumerate(Levels.front()))
    for (const auto &[Choice, Kept] : Extreme.Choices) {
      const auto Own = find_if(Levels.front(), [&](const Recurrence &R) {
        return is_contained(R.Copies, Choice) && is_contained(R.Copies, Kept);
      });
      const auto OnlyPassesOn = [&](const Value *Copy) {
        const auto *I = cast<Instruction>(Copy);
        return count_if(
                   drop_begin(I->operand_values(), isa<SelectInst>(I) ? 1 : 0),
                   [&](const Value *V) {
                     return !is_contained(Own->Copies, V);
                   }) <= (I == Choice ? 1 : 0);
      };
      Scalar *Follower = Own == Levels.front().end()
                             ? nullptr
                             : &Result.Scalars[Own - Levels.front().begin()];
      if (!Follower || Follower->Result != Scalar::LastAssigned ||
          !all_of(drop_begin(Own->Copies), OnlyPassesOn))
        return refuse(Reason::CarriedAndRead, Leader);
      Follower->Result = Scalar::Follows;
      Follower->Leader = Leader;
    }
  return std::nullopt;
}

/// Nothing below the least is above the greatest, if they start in order.
std::optional<Refusal> ScalarPlanner::orderOpposites(Guards &Needs) {
  const SpineLoop &Outermost = M.Nest.Spine.front();
  const auto StartOf = [&](unsigned Index) {
    const Value *Start =
        cast<PHINode>(Outermost.Slots[Index])
            ->getIncomingValueForBlock(Outermost.Loop->getLoopPreheader());
    const clang::QualType Type = M.Nest.Slots[Index].Member.Type;
    return Type->isRealFloatingType()
               ? M.Host.real(Start)
               : M.Host.valueOf(Start, Type->isSignedIntegerType()).str();
  };
  const auto IsPlain = [&](unsigned Index) {
    const Recurrence &Own = Levels.front()[Index];
    const Slot &S = M.Nest.Slots[Index];
    return Own.Reduces && !Own.Reduces->HasFollowers && S.Variable &&
           M.Nest.Context.AST.getTypeSize(S.Member.Type) <= 64 &&
           startsAsCaptured(Index);
  };
  for (const auto [First, Extreme] : enumerate(Levels.front()))
    for (const Instruction *Step : Extreme.Opposites) {
      const unsigned Second = find_if(Levels.front(),
                                      [&](const Recurrence &R) {
                                        return is_contained(R.Updates, Step);
                                      }) -
                              Levels.front().begin();
      if (Second == Levels.front().size() || !IsPlain(First) ||
          !IsPlain(Second) ||
          !clang::ASTContext::hasSameUnqualifiedType(
              M.Nest.Slots[First].Member.Type,
              M.Nest.Slots[Second].Member.Type))
        return refuse(Reason::CarriedAndRead, First);
      unite(Needs,
            {StartOf(First) +
             (Extreme.Reduces->Operator == Reduction::Least ? " <= " : " >= ") +
             StartOf(Second)});
    }
  return std::nullopt;
}

std::optional<Refusal> ScalarPlanner::mergeInOrder(Nest &Result) const {
  for (auto [Index, S] : enumerate(Result.Scalars)) {
    if (!S.Reduces || !S.Reduces->RestartsAtNaN)
      continue;
    Refusal Why = refuse(Reason::ForgetsNaN, Index);
    if (Result.Skew || Result.isScan() || S.Reduces->HasFollowers ||
        M.Nest.Context.AST.getTypeSize(S.Member.Type) > 64)
      return Why;
    S.Reduces->RestartsAtNaN = false;
    S.Reduces->InOrder = true;
    Result.HostOnly = Result.HostOnly.value_or(Why);
  }
  return std::nullopt;
}

std::vector<unsigned> ScalarPlanner::scanned() const {
  std::vector<unsigned> Indices;
  for (const auto [Index, R] : enumerate(Levels.front()))
    if (R.Kind == Recurrence::Scanned)
      Indices.push_back(Index);
  return Indices;
}

std::optional<Refusal> ScalarPlanner::plan(Nest &Result, Guards &Needs) {
  for (const auto [Index, S] : enumerate(M.Nest.Slots)) {
    Scalar New = scalarOf(M, S);
    if (!S.Variable && !S.Mirrors && !New.At)
      return refuse(Reason::UnknownPointer, Index);
    if (auto Why = planResult(Index, Result, New))
      return Why;
    Result.Scalars.push_back(std::move(New));
    for (auto [Level, Loop] : enumerate(Result.Loops))
      if (Levels[Level][Index].Kind == Recurrence::Induction)
        if (auto Why = planInduction(Index, Level, Loop, Needs))
          return Why;
    for (Capture &C : Result.Captures)
      if (C.Variable == S.Variable && !needsCapturedValue(Index))
        C.Mode = Capture::Private;
  }

  // A thread starts from its own inductions, so the condition and increment
  // matter only for what else they do.
  for (auto [Level, Loop] : enumerate(Result.Loops)) {
    const auto HasOtherEffects = [&](const clang::Stmt *S) {
      const clang::Expr *Target = assignedBy(S);
      return (!Target && M.Nest.Context.Surveys.mayAssign(*S)) ||
             (Target &&
              none_of(Loop.Inductions, [&](const ParallelLoop::Induction &I) {
                const Slot &Counter = M.Nest.Slots[I.Scalar];
                return Counter.Member.Path.empty() && Counter.isUsedBy(Target);
              }));
    };
    Loop.RunsCondition =
        Loop.Ragged ||
        contains(Loop.Syntax.Condition, [&](const clang::Stmt *S) {
          return M.Nest.Context.Surveys.mayAssign(*S);
        });
    Loop.RunsIncrement = contains(Loop.Syntax.Increment, HasOtherEffects);
  }
  if (auto Why = orderOpposites(Needs))
    return Why;
  return findFollowers(Result);
}

SmallPtrSet<const Instruction *, 4> ScalarPlanner::speculative() const {
  SmallPtrSet<const Instruction *, 4> Loads;
  for (const Recurrence &R : Levels.front())
    Loads.insert_range(R.Speculative);
  return Loads;
}

} // namespace pemap
