// The analysis in order: outline the statement, collect its accesses, take
// loops of the spine while they are parallel, and bound what they touch.
#include "pemap/Analysis/Nest.h"

#include "Captures.h"
#include "Cost.h"
#include "Dependences.h"
#include "Footprints.h"
#include "Scalars.h"
#include "pemap/Frontend/Survey.h"

#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace pemap {
namespace {

/// An innermost loop this short is better unrolled in each thread.
constexpr int64_t ShortLoop = 8;

class NestBuilder {
public:
  explicit NestBuilder(Outline &Source) : M(Source), Memory(M) {
    const Survey &Facts = Source.Context.Surveys.of(Source.Statement);
    Start.Statement = &Source.Statement;
    Start.HostOnly = Facts.HostOnly;
    Start.KeepsErrno = Facts.KeepsErrno;
  }

  Verdict buildSerial() {
    if (auto Why = collect())
      return *Why;
    Candidate Whole{Start, Needs};
    planSerialScalars(M, Whole.Result);
    if (auto Why = checkHoisted(Whole))
      return *Why;
    return finish(std::move(Whole), {M.Table.everything(), std::nullopt});
  }

  Verdict buildParallel() {
    ScalarPlanner Scalars(M);
    std::vector<Candidate> ByDepth;
    std::optional<Refusal> Stop;
    for (unsigned Level = 0; Level < M.Nest.Spine.size() && !Stop; ++Level) {
      Stop = addLoop(Level);
      if (!Stop)
        Stop = Scalars.checkLevel(Level);
      if (!Stop && Level == 0)
        Stop = collect();
      if (!Stop)
        Stop = checkMemory(Level);
      Candidate Next{Start, Needs};
      if (!Stop)
        Stop = complete(Next, Scalars);
      if (!Stop)
        ByDepth.push_back(std::move(Next));
    }
    if (ByDepth.empty())
      return *Stop;
    if (Stop)
      ByDepth.back().Result.InnerRefusal = {
          M.Nest.Spine[ByDepth.size()].Syntax.Loop, *Stop};
    while (ByDepth.size() > 1 && IsShort[ByDepth.size() - 1] && !IsShort[0])
      ByDepth.pop_back();

    Candidate Chosen = std::move(ByDepth.back());
    const unsigned Depth = ByDepth.size();
    Chosen.Result.Axes = orderAxes(
        M, Start.KeepsErrno ? ArrayRef<Access>() : ArrayRef(Accesses), Depth);
    const Loop *Slowest = M.Nest.Spine[Chosen.Result.Axes.front()].Loop;
    return finish(
        std::move(Chosen),
        {M.Table.inputsOf(M.Table.loosened(iterationsOf(M, Depth - 1))),
         M.Values.shapeOf(Slowest).Counter, Scalars.speculative()});
  }

private:
  struct Candidate {
    Nest Result;
    Guards Needs;
  };

  std::optional<Refusal> collect() {
    auto Collected = collectAccesses(M);
    if (auto *Why = std::get_if<Refusal>(&Collected))
      return *Why;
    Accesses = std::get<0>(std::move(Collected));
    for (const Access &A : Accesses)
      ByBase[A.Base].push_back(&A);
    Start.Captures = chooseCaptures(M, ByBase);
    return std::nullopt;
  }

  /// Counts the iterations of spine loop \p Level.
  std::optional<Refusal> addLoop(unsigned Level) {
    Symbols &Table = M.Table;
    const SpineLoop &Own = M.Nest.Spine[Level];
    for (const clang::Stmt *Jump : jumpsOut(Own.Syntax.Body))
      if (isa<clang::BreakStmt>(Jump))
        return Refusal{Reason::LeavesEarly, Jump->getBeginLoc(), "break"};
    const Refusal Uncounted{Reason::NotCounted,
                            Own.Syntax.Condition->getBeginLoc()};
    const LoopShape Shape = M.Values.shapeOf(Own.Loop);
    if (!Shape.Counted || (Level == 0 && !Shape.Header.Exact) ||
        any_of(Table.symbolsOf(Shape.Passing),
               [&](SymbolId Id) { return Table[Id].Kind == Symbol::Unknown; }))
      return Uncounted;
    const Set Iterations = iterationsOf(M, Level);
    const Set Outer = Level ? iterationsOf(M, Level - 1) : Table.everything();
    const Set Loose = Table.loosened(Iterations);
    const std::optional<Range> Trips =
        Table.range(Polynomial::symbol(Shape.Counter), Loose,
                    Table.inputsOf(Table.loosened(Outer)));
    if (!Trips)
      return Uncounted;

    const Set Longest = Table.forget(Loose, [&](SymbolId Id) {
      return Table.varies(Id) && Id != Shape.Counter;
    });
    const auto OnlyCounters = [&](const Set &S) {
      return Table.forget(
          S, [&](SymbolId Id) { return Table[Id].Kind > Symbol::Counter; });
    };
    const bool Ragged =
        Level > 0 &&
        (!Shape.Header.Exact || !OnlyCounters(Outer.intersect(Longest))
                                     .is_subset(OnlyCounters(Iterations)));
    if (Ragged && !(Shape.StaysEnded && Own.Syntax.testsFirst()))
      return Uncounted;
    if (Level > 0)
      Start.Loops.back().Prologue = M.Nest.Spine[Level - 1].Prologue;
    Start.Loops.push_back(
        {Own.Syntax, {}, Trips->Count.str(), Ragged, false, false, {}});
    IsShort.push_back(
        Trips->Count.constant().value_or(Integer(ShortLoop + 1)) <= ShortLoop);
    return std::nullopt;
  }

  /// The capture of a small array variable at \p Base, if that is what it is.
  Capture *scratchAt(InputId Base) {
    const auto Found = find_if(
        Start.Captures, [&](const Capture &C) { return C.Address == Base; });
    if (Found == Start.Captures.end() ||
        !Found->Variable->getType()->isArrayType())
      return nullptr;
    const auto Size =
        constantSize(M.Nest.Context.AST, Found->Variable->getType());
    return Size && *Size <= MaxPrivateBytes ? &*Found : nullptr;
  }

  std::optional<Refusal> checkMemory(unsigned Level) {
    const SpineLoop &Own = M.Nest.Spine[Level];
    SmallVector<BasicBlock *> Exiting;
    Own.Loop->getExitingBlocks(Exiting);
    const DominatorTree &Dominators = M.Nest.get<DominatorTreeAnalysis>();
    for (const Access &A : Accesses) {
      if (!A.Writes || A.Origin != Access::InLoop)
        continue;
      // Threads repeat what precedes the body, and skip the final test.
      const bool InCondition =
          Own.Syntax.testsFirst() && any_of(Exiting, [&](BasicBlock *Exit) {
            return Dominators.dominates(A.Instruction->getParent(), Exit);
          });
      if (!Own.Loop->contains(A.Instruction) || InCondition)
        return Refusal{Reason::WritesOutside, locate(A), describe(A, M)};
    }

    for (const auto &[Base, OneBase] : ByBase) {
      Capture *Scratch = scratchAt(Base);
      const bool WasPrivate = Scratch && Scratch->Mode != Capture::Memory;
      Dependences::Outcome Tested = Memory.test(OneBase, Level);
      if (!Tested.Conflict && !WasPrivate) {
        // If such a guard failed, the outer loop would be lost too.
        if (Level > 0 && !Tested.Distances.empty())
          return Refusal{Reason::MayCollide, locate(*OneBase.front()),
                         describe(*OneBase.front(), M), "writes"};
        unite(Needs, Tested.Shapes);
        unite(Needs, Tested.Distances);
        continue;
      }
      const Refusal Why = Tested.Conflict.value_or(
          Refusal{Reason::Carried, locate(*OneBase.front()),
                  describe(*OneBase.front(), M)});
      if (!Scratch || !Memory.isPrivate(OneBase, Level))
        return Why;
      const bool Live = M.Nest.Variables[Scratch - Start.Captures.data()].Live;
      if (Live &&
          (any_of(Start.Loops,
                  [](const ParallelLoop &L) { return L.Ragged; }) ||
           !Memory.writesAreUniform(OneBase, iterationsOf(M, Level), Level)))
        return Refusal{Reason::HiddenLastValue, Why.Where,
                       Scratch->Variable->getNameAsString()};
      Scratch->Mode = Live ? Capture::PrivateUntilLast : Capture::Private;
    }
    return std::nullopt;
  }

  std::optional<Refusal> checkHoisted(Candidate &C) {
    for (const auto &OneBase : make_second_range(ByBase)) {
      const Dependences::Outcome Tested = Memory.test(OneBase, std::nullopt);
      if (Tested.Conflict)
        return Tested.Conflict;
      unite(C.Needs, Tested.Shapes);
      unite(C.Needs, Tested.Distances);
    }
    return std::nullopt;
  }

  /// Whether running the nest again would give the same result.
  bool isRepeatable() const {
    return all_of(make_second_range(ByBase), [](const auto &OneBase) {
      const auto InLoop = make_filter_range(
          OneBase, [](const Access *A) { return A->Origin == Access::InLoop; });
      return all_equal(
          map_range(InLoop, [](const Access *A) { return A->Writes; }));
    });
  }

  static const Scalar *findRestarting(const Nest &Result) {
    const auto Found = find_if(Result.Scalars, [](const Scalar &S) {
      return S.Reduces && S.Reduces->RestartsAtNaN;
    });
    return Found == Result.Scalars.end() ? nullptr : &*Found;
  }

  std::optional<Refusal> complete(Candidate &C, ScalarPlanner &Scalars) {
    if (auto Why = Scalars.plan(C.Result, C.Needs))
      return Why;
    // If a NaN turns up, the user's loop runs after the parallel one.
    if (const Scalar *S = findRestarting(C.Result); S && !isRepeatable())
      return Refusal{Reason::ForgetsNaN, {}, S->describe(M.Nest.Context.AST)};
    return checkHoisted(C);
  }

  /// Whether the caller may well pass one array for both.
  bool mayCoincide(InputId First, InputId Second, unsigned Depth) {
    const auto IsArgument = [&](InputId Base) {
      const Input *In = &M.Table.inputs().at(Base);
      const bool IsPointer = In->From.has_value();
      while (In->From)
        In = &M.Table.inputs().at(In->From->Base);
      return IsPointer && In->Variable->hasLocalStorage();
    };
    bool Writes = false;
    return IsArgument(First) && IsArgument(Second) &&
           all_of(ByBase.lookup(First),
                  [&](const Access *A) {
                    return all_of(ByBase.lookup(Second), [&](const Access *B) {
                      Writes = Writes || A->Writes || B->Writes;
                      return Memory.harmlessIfSameBase(*A, *B, Depth);
                    });
                  }) &&
           Writes;
  }

  Verdict finish(Candidate Chosen, const FootprintContext &Context) {
    Nest &Result = Chosen.Result;
    const unsigned Depth = Result.Loops.size();
    M.Values.require(Chosen.Needs);
    for (const auto &[Base, OneBase] : ByBase) {
      const auto Owner = find_if(
          Result.Captures, [&](const Capture &C) { return C.Address == Base; });
      const auto Mode =
          Owner == Result.Captures.end() ? Capture::Memory : Owner->Mode;
      if (Mode == Capture::Private)
        continue;
      if (Mode == Capture::PrivateUntilLast) {
        Result.Arrays.push_back(
            {Base,
             *constantSize(M.Nest.Context.AST, Owner->Variable->getType()),
             {{true, true, false, false, {}, {"0"}}},
             {}});
        continue;
      }
      auto Covered = footprintOf(M, OneBase, Context);
      if (auto *Why = std::get_if<Refusal>(&Covered))
        return *Why;
      Array &New = std::get<Array>(Covered);
      if (Depth > 0 && !findRestarting(Result))
        for (const Array &Earlier : Result.Arrays)
          if (mayCoincide(Earlier.Base, Base, Depth))
            New.MayCoincide.push_back(Earlier.Base);
      Result.Arrays.push_back(std::move(New));
    }
    addHostAccesses(M, Result);

    std::vector<const Instruction *> Skipped;
    for (const auto [Loop, Own] : zip(Result.Loops, M.Nest.Spine))
      if (!Loop.RunsCondition)
        append_range(Skipped, M.Values.shapeOf(Own.Loop).Tests);
    if (!Result.HostOnly)
      Result.HostOnly = findAddressUse(M, Skipped);
    Result.Cost = estimateCycles(
        M, Depth ? M.Nest.Spine[Depth - 1].Loop : nullptr, Context.Running);
    Result.HasScratch =
        any_of(instructions(*M.Nest.Function), IsaPred<AllocaInst>) ||
        any_of(Result.Captures, [](const Capture &C) {
          return C.Mode != Capture::Memory &&
                 C.Variable->getType()->isArrayType();
        });
    Result.Guards = M.Values.guards();
    Result.Inputs = M.Table.inputs();
    return std::move(Result);
  }

  Model M;
  Dependences Memory;
  std::vector<Access> Accesses;
  AccessesByBase ByBase;
  /// What holds for the loops taken so far, whichever is the innermost.
  Nest Start = {};
  Guards Needs;
  std::vector<bool> IsShort;
};

std::optional<Refusal> checkSyntax(const AnalysisContext &Context,
                                   const clang::Stmt &S,
                                   const clang::FunctionDecl &Owner) {
  if (!isAnalysable(Owner))
    return Refusal{Reason::Template, S.getBeginLoc()};
  if (const auto Jumps = jumpsOut(&S); !Jumps.empty()) {
    const StringRef Keyword = isa<clang::ReturnStmt>(Jumps.front())  ? "return"
                              : isa<clang::BreakStmt>(Jumps.front()) ? "break"
                              : isa<clang::ContinueStmt>(Jumps.front())
                                  ? "continue"
                                  : "goto";
    return Refusal{Reason::LeavesEarly, Jumps.front()->getBeginLoc(),
                   Keyword.str()};
  }
  if (const clang::Stmt *Label = entryByJump(&S, Owner))
    return Refusal{Reason::EnteredByJump, Label->getBeginLoc()};
  if (const auto &Obstacle = Context.Surveys.of(S).Obstacle)
    return Obstacle;
  if (!Context.Tags.find(S))
    return Refusal{Reason::Unreachable, S.getBeginLoc()};
  return std::nullopt;
}

Verdict analyze(const AnalysisContext &Context, const clang::Stmt &S,
                Outline::Mode How, bool &HadPlaces) {
  Outline Source(Context, S);
  if (auto Why = Source.build(How))
    return *Why;
  HadPlaces =
      any_of(Source.Slots, [](const Slot &Own) { return !Own.Variable; });
  try {
    NestBuilder Builder(Source);
    return How == Outline::Mode::Serial ? Builder.buildSerial()
                                        : Builder.buildParallel();
  } catch (const isl::exception &) {
    return Refusal{Reason::TooLarge, S.getBeginLoc(),
                   "the effort of its analysis"};
  }
}

} // namespace

Verdict analyzeLoop(const AnalysisContext &Context, const clang::Stmt &Loop,
                    const clang::FunctionDecl &Owner) {
  if (auto Why = checkSyntax(Context, Loop, Owner))
    return *Why;
  bool HadPlaces = false;
  Verdict First =
      analyze(Context, Loop, Outline::Mode::LoopWithPlaces, HadPlaces);
  if (std::holds_alternative<Nest>(First) || !HadPlaces)
    return First;
  // The fixed place may be one iteration's own element, or part of a scratch
  // array.
  Verdict Second = analyze(Context, Loop, Outline::Mode::Loop, HadPlaces);
  return std::holds_alternative<Nest>(Second) ? Second : First;
}

Verdict analyzeSerial(const AnalysisContext &Context, const clang::Stmt &S,
                      const clang::FunctionDecl &Owner) {
  if (auto Why = checkSyntax(Context, S, Owner))
    return *Why;
  bool HadPlaces = false;
  return analyze(Context, S, Outline::Mode::Serial, HadPlaces);
}

} // namespace pemap
