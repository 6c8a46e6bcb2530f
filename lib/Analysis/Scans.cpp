#include "Scans.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Syntax.h"

#include "llvm/Analysis/CFG.h"

#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace pemap {
namespace {

/// All that is computed from \p Phi within one iteration.
void addDependents(const PHINode &Phi, const Loop &L, ValueSet &Into) {
  size_t Next = Into.size();
  Into.insert(&Phi);
  for (; Next < Into.size(); ++Next)
    for (const User *U : Into[Next]->users())
      if (const auto *I = cast<Instruction>(U);
          L.contains(I) &&
          !(isa<PHINode>(I) && I->getParent() == L.getHeader()))
        Into.insert(I);
}

/// The operands through which \p I may pass a running sum on.
SmallVector<const Value *, 2> carriers(const Instruction &I,
                                       const PHINode &Phi) {
  const auto Bits = [](const Value &V) {
    return V.getType()->getScalarSizeInBits();
  };
  switch (I.getOpcode()) {
  case Instruction::Add:
  case Instruction::FAdd:
    return {I.getOperand(0), I.getOperand(1)};
  case Instruction::Trunc:
  case Instruction::FPTrunc:
    if (Bits(I) < Bits(Phi))
      return {};
    [[fallthrough]];
  case Instruction::Sub:
  case Instruction::FSub:
  case Instruction::SExt:
  case Instruction::ZExt:
  case Instruction::FPExt:
  case Instruction::GetElementPtr:
    return {I.getOperand(0)};
  default:
    const auto *Call = dyn_cast<IntrinsicInst>(&I);
    if (Call && Call->getIntrinsicID() == Intrinsic::fmuladd)
      return {I.getOperand(2)};
    return {};
  }
}

/// By how much \p I, a version of a position, advances it, if by a constant.
std::optional<int64_t> constantStep(const Instruction &I) {
  using namespace PatternMatch;
  APInt Bytes(64, 0);
  const APInt *Step = nullptr;
  if (const auto *Offset = dyn_cast<GetElementPtrInst>(&I))
    return Offset->accumulateConstantOffset(I.getDataLayout(), Bytes)
               ? Bytes.trySExtValue()
               : std::nullopt;
  return match(&I, m_c_Add(m_Value(), m_APInt(Step))) ? Step->trySExtValue()
                                                      : std::nullopt;
}

class ScanPlanner {
public:
  ScanPlanner(Model &M, ArrayRef<unsigned> Slots)
      : M(M), L(*M.Nest.Spine.front().Loop) {
    for (const unsigned Index : Slots) {
      addDependents(phiOf(Index), L, Dependents);
      Versions.emplace(Index, runningSum(phiOf(Index), L).value_or(ValueSet()));
    }
  }

  /// Whether a running value reaches something that the first pass needs.
  bool steers() const {
    return any_of(Dependents, [&](const Value *V) {
      const auto &I = cast<Instruction>(*V);
      const bool FeedsAnother =
          any_of(make_second_range(Versions), [&](const ValueSet &Own) {
            return Own.contains(&I) &&
                   any_of(I.operand_values(), [&](const Value *Operand) {
                     return Dependents.contains(Operand) &&
                            !Own.contains(Operand);
                   });
          });
      // What goes into a local array may come back out as a term.
      const auto *Store = dyn_cast<StoreInst>(&I);
      const auto *Copy = dyn_cast<MemTransferInst>(&I);
      if (Copy && !Outline::isLocal(Copy->getRawDest()))
        return Dependents.contains(Copy->getRawSource()) ||
               !isa<ConstantInt>(Copy->getLength());
      return FeedsAnother ||
             (Store && Outline::isLocal(Store->getPointerOperand())) ||
             I.isTerminator() || isa<LoadInst, MemIntrinsic>(I) ||
             (I.isIntDivRem() && Dependents.contains(I.getOperand(1)));
    });
  }

  /// Whether generated code can leave every store out, and miss none of them.
  bool storesCanWait(const AccessesByBase &ByBase) const {
    const auto IsAssigned = [&](const clang::Expr *Lvalue) {
      return contains(&M.Nest.Statement, [&](const clang::Stmt *S) {
        const clang::Expr *Target =
            copiedInto(S) ? copiedInto(S) : assignedBy(S);
        return Target && Target->IgnoreParens() == Lvalue->IgnoreParens();
      });
    };

    for (const auto &OneBase : make_second_range(ByBase)) {
      bool Written = false;
      for (const Access *A : OneBase) {
        if (A->Origin == Access::InLoop && A->Writes &&
            (!isa<StoreInst, MemTransferInst>(A->Instruction) || !A->Source ||
             A->Instruction->getDebugLoc().getInlinedAt() ||
             !IsAssigned(A->Source) ||
             A->Source->getObjectKind() != clang::OK_Ordinary))
          return false;
        const bool Repeats =
            A->Instruction && M.Nest.get<LoopAnalysis>().getLoopDepth(
                                  A->Instruction->getParent()) > 1;
        if (!A->Writes &&
            (Written || (Repeats && !M.Values.isReadOnly(*A->Instruction))))
          return false;
        Written = Written || (A->Writes && A->Origin == Access::InLoop);
      }
    }
    return true;
  }

  /// Where \p OneBase is appended to, if all its accesses do that.
  std::optional<Appended> appended(ArrayRef<const Access *> OneBase) {
    std::optional<Appended> Common;
    for (const Access *A : OneBase) {
      const std::optional<Appended> Own =
          A->Writes && A->Rows.empty() ? appendedBy(*A) : std::nullopt;
      const auto Fields = [](const Appended &X) {
        return std::tie(X.Scalar, X.Offset, X.Stride);
      };
      if (!Own || (Common && Fields(*Common) != Fields(*Own)))
        return std::nullopt;
      Common = Own;
    }
    return Common;
  }

  bool isPlacedBySum(const Access &A) const {
    return A.Instruction && Dependents.contains(pointerOf(A));
  }

private:
  const PHINode &phiOf(unsigned Index) const {
    return *cast<PHINode>(M.Nest.Spine.front().Slots[Index]);
  }

  /// The constant by which \p Position has advanced for good once \p Block has
  /// run.
  std::optional<int64_t> advanceIn(const BasicBlock &Block,
                                   const Value &Position,
                                   const ValueSet &Own) const {
    const auto Users = Position.users();
    const auto Step = find_if(Users, [&](const User *U) {
      return Own.contains(U) && cast<Instruction>(U)->getParent() == &Block &&
             constantStep(*cast<Instruction>(U));
    });
    if (Step == Users.end())
      return std::nullopt;
    const SmallPtrSet<BasicBlock *, 1> Renewed = {
        const_cast<BasicBlock *>(cast<Instruction>(Position).getParent())};
    const auto Follows = [&](const BasicBlock *Later) {
      return Later == &Block ||
             (!Renewed.contains(Later) &&
              any_of(successors(&Block), [&](const BasicBlock *Next) {
                return isPotentiallyReachable(Next, Later, &Renewed);
              }));
    };
    const bool IsUndone = any_of(Position.uses(), [&](const Use &U) {
      const auto *Other = cast<Instruction>(U.getUser());
      const auto *Merge = dyn_cast<PHINode>(Other);
      return Other != *Step && Own.contains(Other) &&
             Follows(Merge ? Merge->getIncomingBlock(U) : Other->getParent());
    });
    return IsUndone ? std::nullopt : constantStep(*cast<Instruction>(*Step));
  }

  /// As "out[kept].x = ...; kept++;", where the position never goes back.
  std::optional<Appended> appendedBy(const Access &A) {
    const auto IsPosition = [&](const Value *V) {
      return any_of(make_second_range(Versions),
                    [&](const ValueSet &Own) { return Own.contains(V); });
    };
    const Value *Root = pointerOf(A);
    SmallMapVector<Value *, APInt, 4> Indices;
    APInt Constant(64, 0);
    while (!M.Nest.isFixed(Root) && !IsPosition(Root)) {
      const auto *Offset = dyn_cast<GEPOperator>(Root);
      if (!Offset || !Offset->collectOffset(A.Instruction->getDataLayout(), 64,
                                            Indices, Constant))
        return std::nullopt;
      Root = Offset->getPointerOperand();
    }
    if (Indices.size() != (IsPosition(Root) ? 0 : 1))
      return std::nullopt;
    const int64_t Scale =
        Indices.empty() ? 1 : Indices.front().second.getSExtValue();
    const Value *Position = Indices.empty() ? Root : Indices.front().first;
    if (isa<SExtInst, ZExtInst>(Position) &&
        cast<CastInst>(Position)->getSrcTy()->isIntegerTy(32))
      Position = cast<CastInst>(Position)->getOperand(0);

    for (const auto &[Index, Own] : Versions) {
      const bool OnlyAdvances = all_of(Own, [](const Value *V) {
        return isa<PHINode, SelectInst>(V) ||
               constantStep(*cast<Instruction>(V)).value_or(0) > 0;
      });
      const std::optional<int64_t> Step =
          Own.contains(Position) && OnlyAdvances
              ? advanceIn(*A.Instruction->getParent(), *Position, Own)
              : std::nullopt;
      const Value *Start =
          phiOf(Index).getIncomingValueForBlock(L.getLoopPreheader());
      if (!Step || !M.Nest.isFixed(Start) || Constant.isNegative() ||
          Scale <= 0 || Constant.getSExtValue() + A.Bytes > *Step * Scale)
        continue;
      const clang::QualType Type = M.Nest.Slots[Index].Member.Type;
      const Polynomial First =
          M.Host.valueOf(Start, Type->isSignedIntegerOrEnumerationType()) *
              Scale +
          (Indices.empty() ? Polynomial() : M.Host.valueOf(Root, false));
      return Appended{
          A.Base, Index, (First - Polynomial::symbol(A.Base)).str(),
          Type->isPointerType()
              ? constantSize(M.Nest.Context.AST, Type->getPointeeType())
                    .value_or(0)
              : Scale};
    }
    return std::nullopt;
  }

  static const Value *pointerOf(const Access &A) {
    if (const auto *Block = dyn_cast<MemIntrinsic>(A.Instruction))
      return A.Writes ? Block->getRawDest()
                      : cast<MemTransferInst>(Block)->getRawSource();
    return getLoadStorePointerOperand(A.Instruction);
  }

  Model &M;
  const Loop &L;
  ValueSet Dependents;
  std::map<unsigned, ValueSet> Versions;
};

} // namespace

std::optional<ValueSet> runningSum(const PHINode &Phi, const Loop &L) {
  ValueSet Dependents, Versions;
  addDependents(Phi, L, Dependents);
  const auto IsDependent = [&](const Value *V) {
    return Dependents.contains(V);
  };
  Versions.insert(&Phi);
  Versions.insert(Phi.getIncomingValueForBlock(L.getLoopLatch()));
  for (size_t Next = 1; Next < Versions.size(); ++Next) {
    if (!IsDependent(Versions[Next]))
      return std::nullopt;
    const auto &I = cast<Instruction>(*Versions[Next]);
    if (isa<PHINode, SelectInst>(I)) {
      Versions.insert_range(
          drop_begin(I.operand_values(), isa<SelectInst>(I) ? 1 : 0));
      continue;
    }
    const auto Carriers = carriers(I, Phi);
    if (count_if(I.operand_values(), IsDependent) != 1 ||
        none_of(Carriers, IsDependent))
      return std::nullopt;
    Versions.insert(*find_if(Carriers, IsDependent));
  }
  return Versions;
}

std::optional<Refusal> planScans(Model &M, ArrayRef<unsigned> Slots,
                                 AccessesByBase &ByBase, Nest &Into) {
  ScanPlanner Planner(M, Slots);
  const std::string Name =
      M.Nest.Slots[Slots.front()].describe(M.Nest.Context.AST);
  if (Planner.steers())
    return Refusal{Reason::SteersLoop, {}, Name};
  if (M.Nest.ReadsBackStores || !Planner.storesCanWait(ByBase))
    return Refusal{Reason::ScanStore, {}, Name};
  for (const auto &OneBase : make_second_range(ByBase)) {
    for (const Access *A : OneBase)
      if (A->Writes && A->Origin == Access::InLoop)
        unite(Into.Deferred, {A->Source});
    const auto Placed = find_if(
        OneBase, [&](const Access *A) { return Planner.isPlacedBySum(*A); });
    if (Placed == OneBase.end())
      continue;
    const std::optional<Appended> Found = Planner.appended(OneBase);
    if (!Found || Found->Stride == 0)
      return Refusal{Reason::MayCollide, locate(**Placed),
                     describe(**Placed, M), "uses"};
    Into.Appends.push_back(*Found);
  }
  for (const Appended &Own : Into.Appends)
    ByBase.erase(Own.Base);
  return std::nullopt;
}

} // namespace pemap
