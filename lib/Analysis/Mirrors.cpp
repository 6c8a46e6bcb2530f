#include "Mirrors.h"

#include "Accesses.h"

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
                   (isa<StoreInst>(Access) ||
                    (Access.hasOneUse() &&
                     count(Nest.LoadsOfText, &Access) == 1)) &&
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

  /// \p V, which may use load \p Root, in the first iteration; with \p Build
  /// false, only whether it is known.
  Value *atStart(Value *V, const LoadInst *Root, bool Build) {
    if (Nest.isFixed(V) || isa<Function>(V))
      return V;
    auto *I = dyn_cast<Instruction>(V);
    if (auto *Phi = dyn_cast_if_present<PHINode>(I);
        Phi && Phi->getParent() == L.getHeader())
      return atStart(Phi->getIncomingValueForBlock(L.getLoopPreheader()), Root,
                     Build);
    if (!I || !hostCanCompute(*I) || (isa<LoadInst>(I) && I != Root))
      return nullptr;
    Instruction *Copy = Build ? I->clone() : I;
    for (Use &Operand : Copy->operands()) {
      Value *First = atStart(Operand, Root, Build);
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

  /// Replaces \p Old, which is or comes from \p Load, with a phi that the
  /// caller completes.
  PHINode *replace(Instruction &Old, LoadInst &Load, const clang::Expr &Source,
                   Slot New) {
    PHINode *Phi =
        PHINode::Create(Old.getType(), 2, "", L.getHeader()->begin());
    Phi->addIncoming(atStart(&Old, &Load, true), L.getLoopPreheader());
    New.Uses = {&Source};
    New.Member.Type = New.Uses.front()->getType().getUnqualifiedType();
    New.Live = true;
    Old.replaceAllUsesWith(Phi);
    Old.eraseFromParent();
    if (&Old != &Load)
      Load.eraseFromParent();
    Nest.Slots.push_back(std::move(New));
    for (SpineLoop &Level : Nest.Spine)
      Level.Slots.push_back(Level.Loop == &L ? Phi : nullptr);
    return Phi;
  }

  /// Whether \p Load reads what \p Store wrote one iteration earlier.
  bool trails(const LoadInst &Load, const StoreInst &Store) const {
    Model Trial(Nest);
    const Pieces From = Trial.Values.modular(Load.getPointerOperand()),
                 To = Trial.Values.modular(Store.getPointerOperand());
    const SymbolId Counter = Trial.Values.shapeOf(&L).Counter;
    const auto IsPlain = [&](const Pieces &Address) {
      return Address.size() == 1 && Address[0].Needs.empty() &&
             !Address[0].Value.mentions([&](SymbolId Id) {
               return Id != Counter && Trial.Table.varies(Id);
             });
    };
    return IsPlain(From) && IsPlain(To) &&
           Load.getType() == Store.getValueOperand()->getType() &&
           From[0].Value != To[0].Value &&
           From[0].Value.substitute(Counter, Polynomial::symbol(Counter) + 1) ==
               To[0].Value;
  }

  void addPrevious(StoreInst &Store) {
    const auto *Sum = dyn_cast<Instruction>(Store.getValueOperand());
    if (!Sum || !isSum(*Sum) || storesTo(Store.getPointerOperand()) != 1 ||
        !soleSource(Store))
      return;
    // In a * b + c, only c is a term.
    for (Value *Term :
         drop_begin(Sum->operands(), isa<CallInst>(Sum) ? 2 : 0)) {
      auto *Load = dyn_cast<LoadInst>(Term);
      if (!Load || !L.contains(Load) || !soleSource(*Load) ||
          storesTo(Load->getPointerOperand()) != 1 ||
          Load->getPointerOperand() == Store.getPointerOperand() ||
          !atStart(Load, Load, false) || !trails(*Load, Store))
        continue;
      Slot New;
      New.Mirrors = Slot::Previous;
      New.Mirrored = soleSource(Store);
      return replace(*Load, *Load, *soleSource(*Load), New)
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
    return First->isSameOperationAs(Second) &&
           all_of(zip(First->operand_values(), Second->operand_values()),
                  [&](const auto &Pair) {
                    return matches(std::get<0>(Pair), std::get<1>(Pair), Old,
                                   New);
                  });
  }

  const clang::Expr *callAround(const clang::Expr &Argument) const {
    const clang::Expr *Found = nullptr;
    walk(&Nest.Statement, [&](const clang::Stmt *S) {
      const auto *Call = dyn_cast<clang::CallExpr>(S);
      if (Call && Call->getNumArgs() == 1 &&
          Call->getArg(0)->IgnoreParenImpCasts() == Argument.IgnoreParens() &&
          clang::ASTContext::hasSameUnqualifiedType(Call->getType(),
                                                    Argument.getType()) &&
          Call->getBuiltinCallee())
        Found = Call;
      return true;
    });
    return Found;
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
        auto *Key = dyn_cast<Instruction>(Compare->getOperand(Side));
        Value *Candidate = Compare->getOperand(1 - Side);
        // The key is an element, or its magnitude, as in a search for a pivot.
        auto *Load = dyn_cast_if_present<LoadInst>(
            isa_and_present<IntrinsicInst>(Key) && Key->hasOneUse()
                ? Key->getOperand(0)
                : Key);
        const clang::Expr *Source = Load ? soleSource(*Load) : nullptr;
        if (Source && Key != Load)
          Source = callAround(*Source);
        if (!Source || Key == Candidate ||
            storesTo(Load->getPointerOperand()) != 0 ||
            !atStart(Key, Load, false) || !matches(Key, Candidate, Best, Taken))
          continue;
        Slot New;
        New.Mirrors = Slot::BestSoFar;
        PHINode *Phi = replace(*Key, *Load, *Source, New);
        Value *Next = IRBuilder<>(&Choice).CreateSelect(
            Compare, TakesIfTrue ? Candidate : Phi,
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
