#include "Mirrors.h"

#include "HostValues.h"

#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace pemap {
namespace {

bool isSum(const Instruction &I) {
  const auto *Call = dyn_cast<IntrinsicInst>(&I);
  return I.getOpcode() == Instruction::Add ||
         I.getOpcode() == Instruction::FAdd ||
         (Call && Call->getIntrinsicID() == Intrinsic::fmuladd);
}

class MirrorFinder {
public:
  explicit MirrorFinder(Outline &Nest)
      : Nest(Nest), L(*Nest.Spine.front().Loop) {}

  void addAll() {
    SmallVector<Instruction *> Own;
    for (BasicBlock *Block : L.blocks())
      if (Nest.get<LoopAnalysis>().getLoopFor(Block) == &L &&
          Nest.get<DominatorTreeAnalysis>().dominates(Block, L.getLoopLatch()))
        for (Instruction &I : *Block)
          if (isa<StoreInst, SelectInst>(I))
            Own.push_back(&I);
    for (Instruction *I : Own)
      if (auto *Store = dyn_cast<StoreInst>(I))
        addPrevious(*Store);
      else
        addBestSoFar(cast<SelectInst>(*I));
  }

private:
  /// Generated code replaces the lvalue, so no other may have merged with it.
  const clang::Expr *soleSource(const Instruction &Access) const {
    const clang::Expr *Source = Nest.Context.Tags.sourceOf(Access);
    return Source && !Access.getDebugLoc().getInlinedAt() &&
                   (isa<StoreInst>(Access) || Access.hasOneUse()) &&
                   Source->getType()->isRealType() &&
                   Source->getObjectKind() == clang::OK_Ordinary &&
                   (isa<StoreInst>(Access) || hostCanCompute(Access))
               ? Source
               : nullptr;
  }

  unsigned storesTo(const Value *Pointer) const {
    return count_if(instructions(*Nest.Function), [&](const Instruction &I) {
      if (!I.mayWriteToMemory() || Outline::isProbe(I))
        return false;
      SmallVector<const Value *> Objects;
      for (const Value *Operand : I.operand_values())
        if (Operand->getType()->isPointerTy())
          getUnderlyingObjects(Operand, Objects, nullptr, 0);
      return is_contained(Objects, getUnderlyingObject(Pointer, 0));
    });
  }

  /// \p V in the first iteration; with \p Build false, only whether it is
  /// known.
  Value *atStart(Value *V, bool Build) {
    if (Nest.isFixed(V))
      return V;
    auto *I = dyn_cast<Instruction>(V);
    if (auto *Phi = dyn_cast_if_present<PHINode>(I);
        Phi && Phi->getParent() == L.getHeader())
      return atStart(Phi->getIncomingValueForBlock(L.getLoopPreheader()),
                     Build);
    if (!I || isa<LoadInst>(I) || !hostCanCompute(*I))
      return nullptr;
    Instruction *Copy = Build ? I->clone() : I;
    for (Use &Operand : Copy->operands()) {
      Value *First = atStart(Operand, Build);
      if (!First)
        return nullptr;
      if (Build)
        Operand = First;
    }
    if (Build)
      Copy->insertBefore(
          Nest.Function->getEntryBlock().getTerminator()->getIterator());
    return Copy;
  }

  /// Replaces \p Load with a phi, which the caller completes.
  PHINode *replace(LoadInst &Load, Slot New) {
    IRBuilder<> Builder(Nest.Function->getEntryBlock().getTerminator());
    Builder.SetCurrentDebugLocation(Load.getDebugLoc());
    Value *First = Builder.CreateLoad(Load.getType(),
                                      atStart(Load.getPointerOperand(), true));
    PHINode *Phi =
        PHINode::Create(Load.getType(), 2, "", L.getHeader()->begin());
    Phi->addIncoming(First, L.getLoopPreheader());
    New.Uses = {soleSource(Load)};
    New.Member.Type = New.Uses.front()->getType().getUnqualifiedType();
    New.Live = true;
    Load.replaceAllUsesWith(Phi);
    Load.eraseFromParent();
    Nest.Slots.push_back(std::move(New));
    for (SpineLoop &Level : Nest.Spine)
      Level.Slots.push_back(Level.Loop == &L ? Phi : nullptr);
    return Phi;
  }

  void addPrevious(StoreInst &Store) {
    ScalarEvolution &Evolution = Nest.get<ScalarEvolutionAnalysis>();
    const auto *Sum = dyn_cast<Instruction>(Store.getValueOperand());
    const auto *Address =
        dyn_cast<SCEVAddRecExpr>(Evolution.getSCEV(Store.getPointerOperand()));
    if (!Sum || !Address || Address->getLoop() != &L || !Address->isAffine() ||
        !isa<SCEVConstant>(Address->getOperand(1)) ||
        storesTo(Store.getPointerOperand()) != 1 || !isSum(*Sum) ||
        !soleSource(Store))
      return;
    // In a * b + c, only c is a term.
    for (Value *Term :
         drop_begin(Sum->operands(), isa<CallInst>(Sum) ? 2 : 0)) {
      auto *Load = dyn_cast<LoadInst>(Term);
      if (!Load || !L.contains(Load) || !soleSource(*Load) ||
          !atStart(Load->getPointerOperand(), false) ||
          Evolution.getMinusSCEV(
              Address, Evolution.getSCEV(Load->getPointerOperand())) !=
              Address->getOperand(1))
        continue;
      Slot New;
      New.Mirrors = Slot::Previous;
      New.Mirrored = soleSource(Store);
      return replace(*Load, New)
          ->addIncoming(Store.getValueOperand(), L.getLoopLatch());
    }
  }

  /// Whether \p A, with \p New in the place of \p Old, is \p B.
  static bool matches(const Value *A, const Value *B, const Value *Old,
                      const Value *New) {
    if (A == Old)
      return B == New;
    const auto *First = dyn_cast<Instruction>(A),
               *Second = dyn_cast<Instruction>(B);
    if (!First || !Second || isa<PHINode>(First) ||
        First->getParent()->isEntryBlock())
      return A == B && Old != B;
    return !isa<LoadInst>(First) && First->isSameOperationAs(Second) &&
           all_of(zip(First->operand_values(), Second->operand_values()),
                  [&](const auto &Pair) {
                    return matches(std::get<0>(Pair), std::get<1>(Pair), Old,
                                   New);
                  });
  }

  void addBestSoFar(SelectInst &Choice) {
    auto *Compare = dyn_cast<CmpInst>(Choice.getCondition());
    const SpineLoop &Own = Nest.Spine.front();
    for (const auto [Index, AtHeader] : enumerate(Own.Slots)) {
      auto *Best = dyn_cast_if_present<PHINode>(AtHeader);
      const clang::VarDecl *Variable = Nest.Slots[Index].Variable;
      if (!Compare || !Best || !Variable ||
          Best->getParent() != L.getHeader() ||
          !Best->getType()->isIntegerTy() ||
          Best->getIncomingValueForBlock(L.getLoopLatch()) != &Choice ||
          !is_contained(Choice.operands(), Best))
        continue;
      const bool TakesIfTrue = Choice.getFalseValue() == Best;
      const Value *Taken =
          TakesIfTrue ? Choice.getTrueValue() : Choice.getFalseValue();
      for (const unsigned Side : {0, 1}) {
        auto *Key = dyn_cast<LoadInst>(Compare->getOperand(Side));
        auto *Candidate = dyn_cast<LoadInst>(Compare->getOperand(1 - Side));
        if (!Key || !Candidate || !soleSource(*Key) ||
            storesTo(Key->getPointerOperand()) != 0 ||
            !atStart(Key->getPointerOperand(), false) ||
            Key->getPointerOperand() == Candidate->getPointerOperand() ||
            !matches(Key->getPointerOperand(), Candidate->getPointerOperand(),
                     Best, Taken))
          continue;
        Slot New;
        New.Mirrors = Slot::BestSoFar;
        PHINode *Phi = replace(*Key, New);
        Value *Next = IRBuilder<>(&Choice).CreateSelect(
            Compare, TakesIfTrue ? cast<Value>(Candidate) : Phi,
            TakesIfTrue ? cast<Value>(Phi) : Candidate);
        return Phi->addIncoming(Next, L.getLoopLatch());
      }
    }
  }

  Outline &Nest;
  Loop &L;
};

} // namespace

void addMirrors(Outline &Nest) { MirrorFinder(Nest).addAll(); }

} // namespace pemap
