// Marks that outlast the passes, and join an exact outline to its text.
#include "LeafCutter.h"
#include "Liveness.h"
#include "pemap/Frontend/Survey.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace pemap {

void Outline::markAnchors(const clang::Stmt &S, CloneMap &Clones) {
  if (const TaggedStatement *Own = Context.Tags.find(S);
      Own && Anchors.size() <= UINT16_MAX) {
    for (const BasicBlock *Block : blocksOf(*Own))
      if (auto *Copy = cast_if_present<BasicBlock>(Clones.lookup(Block)))
        for (Instruction &I : *Copy)
          I.setDebugLoc(DILocation::get(
              I.getContext(), I.getDebugLoc() ? I.getDebugLoc().getLine() : 0,
              Anchors.size(), Function->getSubprogram()));
    Anchors.push_back(&S);
  }
  const std::optional<CountingLoop> Loop = asCountingLoop(S, Context.Surveys);
  if (!Loop)
    return;
  auto *Test =
      cast_if_present<BasicBlock>(Clones.lookup(Context.Tags.conditionOf(S)));
  Value *Storage = Clones.lookup(Context.Tags.addressOf(*Loop->Counter));
  if (Test && Storage) {
    Instruction &First = *Test->getFirstInsertionPt();
    IRBuilder<> Builder(&First);
    Counters[&S] = probeBefore(
        First, Builder.CreateLoad(Builder.getIntNTy(Context.AST.getTypeSize(
                                      Loop->Counter->getType())),
                                  Storage));
  }
  for (const clang::Stmt *Inner : flatBody(*Loop->Loop))
    markAnchors(*Inner, Clones);
}

/// A scalar may come to live in memory, where a dead value is still computed.
void Outline::keepAssignedValues() {
  for (Instruction &I : instructions(*Function))
    if (auto *Store = dyn_cast<StoreInst>(&I);
        Store &&
        isa<AllocaInst, Argument, GlobalVariable>(Store->getPointerOperand()))
      if (Value *Stored = Store->getValueOperand();
          !Stored->getType()->isPointerTy() && !isa<Constant>(Stored))
        probeBefore(I, Stored);
}

const clang::Stmt *Outline::anchorOf(const Instruction &I) const {
  const DILocation *Tag = I.getDebugLoc();
  while (Tag && Tag->getInlinedAt())
    Tag = Tag->getInlinedAt();
  return Tag ? Anchors[Tag->getColumn()] : nullptr;
}

std::pair<const Loop *, const Value *>
Outline::counterOf(const clang::Stmt &Counting) {
  const auto Found = Counters.find(&Counting);
  const auto *Probe = Found == Counters.end()
                          ? nullptr
                          : cast_if_present<CallInst>(Found->second);
  const auto *Counter =
      Probe ? dyn_cast<PHINode>(Probe->getArgOperand(0)) : nullptr;
  const Loop *L =
      Counter ? get<LoopAnalysis>().getLoopFor(Probe->getParent()) : nullptr;
  if (!L || L->getHeader() != Counter->getParent())
    return {};
  return {L, Counter};
}

} // namespace pemap
