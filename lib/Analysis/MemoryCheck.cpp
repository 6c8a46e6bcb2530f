#include "MemoryCheck.h"

#include "Scalars.h"
#include "pemap/Frontend/Survey.h"

using namespace llvm;

namespace pemap {
namespace {
constexpr int MaxSkew = 2;
/// Scratch lives on a CPU thread's stack.
constexpr int64_t MaxScratchBytes = int64_t{1} << 20;

/// Whether the address in \p Pointer matters, beyond what it leads to.
bool showsAddress(const Value &Pointer) {
  SmallSetVector<const Value *, 8> Derived;
  Derived.insert(&Pointer);
  for (size_t Next = 0; Next < Derived.size(); ++Next)
    for (const User *U : Derived[Next]->users())
      if (isa<GetElementPtrInst, PHINode, SelectInst>(U))
        Derived.insert(U);
  return any_of(Derived, [&](const Value *V) {
    return any_of(V->users(), [&](const User *U) {
      const auto IsOwn = [&](const Value *Operand) {
        return Derived.contains(Operand) || isa<ConstantPointerNull>(Operand);
      };
      return isa<PtrToIntInst>(U) ||
             (isa<StoreInst>(U) && U->getOperand(0) == V) ||
             (isa<ICmpInst>(U) && !all_of(U->operand_values(), IsOwn));
    });
  });
}

} // namespace

Capture *ownerOf(InputId Base, Nest &Facts, const Model &M) {
  const std::optional<Place> &From = M.Table.inputs().at(Base).From;
  for (auto [Own, Variable] : zip(Facts.Captures, M.Nest.Variables)) {
    const clang::QualType Type = Own.Variable->getType();
    if (Type->isArrayType() || Type->isRecordType()
            ? Own.Address == Base
            : Type->isPointerType() && Own.Mode == Capture::Value &&
                  !Variable.Promoted && From && From->Base == Own.Address)
      return &Own;
  }
  return nullptr;
}

/// Threads repeat what precedes the body, and skip the final test.
std::optional<Refusal> MemoryCheck::checkStoresAreInBody(unsigned Level) {
  const SpineLoop &Own = M.Nest.Spine[Level];
  SmallVector<BasicBlock *> Exiting;
  Own.Loop->getExitingBlocks(Exiting);
  const DominatorTree &Dominators = M.Nest.get<DominatorTreeAnalysis>();
  std::vector<const Access *> All(Updates.claimed().begin(),
                                  Updates.claimed().end());
  sort(All);
  for (const auto &OneBase : make_second_range(Plain))
    append_range(All, OneBase);
  for (const Access *A : All) {
    if (!A->Writes || A->Origin != Access::InLoop)
      continue;
    const bool InCondition =
        Own.Syntax.testsFirst() && any_of(Exiting, [&](BasicBlock *Exit) {
          return Dominators.dominates(A->Instruction->getParent(), Exit);
        });
    if (!Own.Loop->contains(A->Instruction) || InCondition)
      return Refusal{Reason::WritesOutside, locate(*A), describe(*A, M)};
  }
  return std::nullopt;
}

clang::QualType scratchElement(const Capture &C) {
  const clang::QualType Type = C.Variable->getType();
  if (const clang::ArrayType *Array =
          C.Variable->getASTContext().getAsArrayType(Type))
    return Array->getElementType();
  return Type->isPointerType() ? Type->getPointeeType() : Type;
}

std::optional<Refusal>
MemoryCheck::makePrivate(Capture &Scratch, ArrayRef<const Access *> OneBase,
                         const Nest &Into, const Refusal &Otherwise,
                         Guards &Needs) {
  const unsigned Level = Into.Loops.size() - 1;
  const clang::ASTContext &AST = M.Nest.Context.AST;
  const clang::QualType Type = Scratch.Variable->getType();
  if (all_of(OneBase, [](const Access *A) { return A->Writes; }) ||
      showsAddress(*M.Table[OneBase.front()->Base].Base) ||
      !Tests.isPrivate(OneBase, Level, Needs))
    return Otherwise;
  Scratch.KeepsLast = Type->isPointerType() ||
                      M.Nest.Variables[&Scratch - Into.Captures.data()].Live;
  if (Scratch.KeepsLast &&
      (any_of(Into.Loops, [](const ParallelLoop &L) { return L.Ragged; }) ||
       !Tests.writesAreUniform(OneBase, iterationsOf(M, Level), Level, Needs)))
    return Refusal{Reason::HiddenLastValue, Otherwise.Where,
                   Scratch.Variable->getNameAsString()};

  const std::optional<int64_t> Whole =
      Type->isPointerType() ? std::nullopt : constantSize(AST, Type);
  const int64_t Element =
      constantSize(AST, scratchElement(Scratch)).value_or(0);
  if (Type->isRecordType() &&
      (Element > MaxPrivateBytes || Scratch.Mode == Capture::Value))
    return Otherwise;
  // As when a base class reaches the members of a derived one.
  const auto IsOutside = [&](const Access *A) {
    return Whole && M.Table.isAffine(A->Offset) && !A->Points.is_empty() &&
           A->Points.is_disjoint(M.Table.between(0, A->Offset, *Whole - 1));
  };
  if (Element == 0 || any_of(OneBase, IsOutside))
    return Otherwise;
  if (Whole && *Whole <= MaxPrivateBytes) {
    Scratch.ScratchLength = std::to_string(*Whole / Element);
    Scratch.Mode = Scratch.KeepsLast ? Capture::Memory : Capture::Private;
    return std::nullopt;
  }

  const Polynomial Last = Polynomial::symbol(M.Table.add({Symbol::Derived}));
  Set Reached = M.Table.zero(Last);
  for (const Access *A : OneBase) {
    const auto Starts = M.Values.within({A->Points, A->Offset}, Integer(0),
                                        std::nullopt, A->Points);
    if (!Starts)
      return Otherwise;
    unite(Needs, *Starts);
    Reached = Reached.unite(A->Points.intersect(
        M.Table.between(0, Last * Element, A->Offset + A->Bytes - 1)));
  }
  const std::optional<Range> Span =
      M.Table.range(Last, Reached, M.Table.everything());
  if (!Span ||
      Span->Count.constant().value_or(Integer(0)) * Element > MaxScratchBytes)
    return Otherwise;
  Scratch.ScratchLength = Span->Count.str();
  if (!Span->Count.constant())
    unite(Needs, {Span->Count.str() +
                  " <= " + std::to_string(MaxScratchBytes / Element)});
  return std::nullopt;
}

std::optional<Refusal> MemoryCheck::checkLevel(unsigned Level, Nest &Into,
                                               Guards &Needs) {
  if (auto Why = checkStoresAreInBody(Level))
    return Why;
  for (auto &[Base, OneBase] : Plain) {
    Capture *Scratch = ownerOf(Base, Into, M);
    Dependences::Outcome Tested = Tests.test(OneBase, Level);
    if (Tested.Conflict || (Scratch && Scratch->ScratchLength)) {
      Refusal Why = Tested.Conflict.value_or(
          Refusal{Reason::Carried, locate(*OneBase.front()),
                  describe(*OneBase.front(), M)});
      std::optional<Refusal> Shared =
          Scratch ? makePrivate(*Scratch, OneBase, Into, Why, Needs) : Why;
      if (!Shared)
        continue;
      if (Level > 0 || !Updates.claim(OneBase, Needs))
        return Shared;
      if ((Tested = Tests.test(OneBase, Level)).Conflict)
        return Tested.Conflict;
    }
    // If such a guard failed, the outer loop would be lost too.
    if (Level > 0 && !Tested.Distances.empty())
      return Refusal{Reason::MayCollide, locate(*OneBase.front()),
                     describe(*OneBase.front(), M), "writes"};
    unite(Needs, Tested.Shapes);
    unite(Needs, Tested.Distances);
  }
  return std::nullopt;
}

std::optional<int> MemoryCheck::findWavefront(Guards &Needs) {
  const auto Arrays = make_second_range(Plain);
  // Every cell repeats what precedes the inner loop, while its row changes.
  const auto ReadsTooEarly = [&](const auto &OneBase) {
    return any_of(OneBase, [&](const Access *Read) {
      return Read->Origin == Access::InLoop &&
             !M.Nest.Spine[1].Loop->contains(Read->Instruction) &&
             any_of(OneBase, [](const Access *A) { return A->Writes; });
    });
  };
  if (!Updates.claimed().empty() || checkStoresAreInBody(1) ||
      any_of(Arrays, ReadsTooEarly) ||
      none_of(Arrays, [&](const auto &OneBase) {
        return Tests.test(OneBase, 1).Conflict.has_value();
      }))
    return std::nullopt;
  for (int Skew = 0; Skew <= MaxSkew; ++Skew)
    if (all_of(Arrays, [&](const auto &OneBase) {
          const Dependences::Outcome Tested =
              Tests.testWavefront(OneBase, Skew);
          unite(Needs, Tested.Shapes);
          return !Tested.Conflict;
        }))
      return Skew;
  return std::nullopt;
}

std::optional<Refusal> MemoryCheck::checkHoisted(Guards &Needs) {
  for (const auto &OneBase : make_second_range(Plain)) {
    const Dependences::Outcome Tested = Tests.test(OneBase, std::nullopt);
    if (Tested.Conflict)
      return Tested.Conflict;
    unite(Needs, Tested.Shapes);
    unite(Needs, Tested.Distances);
  }
  return std::nullopt;
}

bool MemoryCheck::isRepeatable() const {
  return Updates.claimed().empty() &&
         all_of(make_second_range(Plain), [](const auto &OneBase) {
           const auto InLoop = make_filter_range(OneBase, [](const Access *A) {
             return A->Origin == Access::InLoop;
           });
           return all_equal(
               map_range(InLoop, [](const Access *A) { return A->Writes; }));
         });
}

bool MemoryCheck::mayCoincide(InputId First, InputId Second, unsigned Depth) {
  // What was worked out from an array's contents assumes that they stay.
  const auto Steers = [&](const Access *A) {
    return any_of(seq(M.Table.size()),
                  [&](SymbolId Id) {
                    return is_contained(M.Table[Id].Loads, A->Instruction);
                  }) ||
           any_of(make_second_range(M.Table.inputs()), [&](const Input &In) {
             return In.Kind == Input::Values && In.Source == A->Base;
           });
  };
  const auto IsArgument = [&](InputId Base) {
    return M.Table.inputs().at(Base).From &&
           rootOf(Base, M.Table).hasLocalStorage() &&
           none_of(Updates.claimed(),
                   [&](const Access *A) { return A->Base == Base; }) &&
           (none_of(Plain.lookup(Base), Steers) ||
            M.Nest.Spine[Depth - 1].Loop->isInnermost());
  };
  bool Writes = false;
  return IsArgument(First) && IsArgument(Second) &&
         all_of(Plain.lookup(First),
                [&](const Access *A) {
                  return all_of(Plain.lookup(Second), [&](const Access *B) {
                    Writes = Writes || A->Writes || B->Writes;
                    const bool ReadsAfter =
                        A->Writes != B->Writes &&
                        (A->Writes ? A < B && Steers(B) : B < A && Steers(A));
                    return !ReadsAfter &&
                           Tests.harmlessIfSameBase(*A, *B, Depth);
                  });
                }) &&
         Writes;
}

} // namespace pemap
