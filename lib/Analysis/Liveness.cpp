#include "Liveness.h"

#include "llvm/IR/CFG.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace pemap {

BlockSet blocksOf(const TaggedStatement &Statement) {
  BlockSet Blocks;
  Blocks.insert(Statement.Begin);
  for (size_t Next = 0; Next < Blocks.size(); ++Next)
    for (const BasicBlock *Successor : successors(Blocks[Next]))
      if (Successor != Statement.End)
        Blocks.insert(Successor);
  return Blocks;
}

static bool isInside(const User *U, const BlockSet &Blocks) {
  return Blocks.contains(cast<Instruction>(U)->getParent());
}

bool isUsedOutside(const Value &V, const BlockSet &Blocks) {
  return !all_of(V.users(), [&](const User *U) { return isInside(U, Blocks); });
}

static bool leaks(const Value &Pointer, const BlockSet &Blocks) {
  return any_of(Pointer.uses(), [&](const Use &U) {
    const User *Access = U.getUser();
    if (isInside(Access, Blocks) || isa<LoadInst, MemIntrinsic>(Access))
      return false;
    if (isa<GetElementPtrInst>(Access))
      return leaks(*Access, Blocks);
    return !isa<StoreInst>(Access) ||
           U.getOperandNo() != StoreInst::getPointerOperandIndex();
  });
}

bool escapes(const Value &Address, const BlockSet &Blocks) {
  const auto *Parameter = dyn_cast<Argument>(&Address);
  const bool IsLocal =
      isa<AllocaInst>(Address) || (Parameter && Parameter->hasByValAttr());
  return !IsLocal || leaks(Address, Blocks);
}

bool isReadAfter(const Value &Address, const BasicBlock &Start) {
  const auto *Storage = dyn_cast<AllocaInst>(&Address);
  BlockSet Reached;
  Reached.insert(&Start);
  for (size_t Next = 0; Next < Reached.size(); ++Next) {
    const BasicBlock *Block = Reached[Next];
    const auto First = find_if(*Block, [&](const Instruction &I) {
      return is_contained(I.operands(), &Address);
    });
    if (First == Block->end()) {
      Reached.insert_range(successors(Block));
      continue;
    }
    const auto *Store = dyn_cast<StoreInst>(First);
    if (!Store || !Storage || Storage->isArrayAllocation() ||
        Store->getPointerOperand() != Storage ||
        Store->getValueOperand()->getType() != Storage->getAllocatedType())
      return true;
  }
  return false;
}

} // namespace pemap
