#include "Cost.h"

#include "RowStarts.h"

#include "llvm/IR/IntrinsicInst.h"

#include <numeric>

using namespace llvm;

namespace pemap {
namespace {

/// Costs are whole numbers of these parts of a cycle.
constexpr int64_t PartsOfCycle = 8;
/// For a loop whose length comes from data.
constexpr int64_t UnknownTrips = 8;

/// Throughput on one core, assuming that simple work is vectorised.
int64_t costOf(const Instruction &I) {
  if (Outline::isProbe(I) || isa<PHINode, GetElementPtrInst, CastInst>(I))
    return 0;
  if (I.getOpcode() == Instruction::FDiv)
    return 3 * PartsOfCycle;
  if (I.isIntDivRem())
    return (isa<Constant>(I.getOperand(1)) ? 1 : 6) * PartsOfCycle;
  const auto *Call = dyn_cast<CallInst>(&I);
  if (!Call)
    return 1;
  switch (Call->getIntrinsicID()) {
  case Intrinsic::fmuladd:
  case Intrinsic::fabs:
  case Intrinsic::abs:
    return 2;
  case Intrinsic::sqrt:
  case Intrinsic::minnum:
  case Intrinsic::maxnum:
  case Intrinsic::floor:
  case Intrinsic::ceil:
  case Intrinsic::memcpy:
  case Intrinsic::memset:
    return 4 * PartsOfCycle;
  default:
    return 20 * PartsOfCycle;
  }
}

Polynomial costOf(Model &M, const Loop *L, const Set &Running) {
  const LoopInfo &Loops = M.Nest.get<LoopAnalysis>();
  const DominatorTree &Dominators = M.Nest.get<DominatorTreeAnalysis>();
  Polynomial Total;
  for (const BasicBlock &Block : drop_begin(*M.Nest.Function)) {
    if (Loops.getLoopFor(&Block) != L)
      continue;
    int64_t Own = 0;
    for (const Instruction &I : Block)
      Own += costOf(I);
    const bool Always = !L || !L->getLoopLatch() ||
                        Dominators.dominates(&Block, L->getLoopLatch());
    Total += Always ? Own : Own / 2;
  }
  for (const Loop *Inner : L ? L->getSubLoops() : Loops.getTopLevelLoops()) {
    const LoopShape Shape = M.Values.shapeOf(Inner);
    const std::optional<Range> Trips = M.Table.range(
        Polynomial::symbol(Shape.Counter),
        M.Table.loosened(Shape.Header.Points.intersect(Shape.Passing)),
        Running);
    Total += costOf(M, Inner, Running) *
             (Trips ? Trips->Count
                    : meanRowLength(M, *Inner, Running).value_or(UnknownTrips));
  }
  return Total;
}

} // namespace

double ownCycles(const Loop &L, function_ref<bool(const Loop &)> IsApart) {
  double Total = 0;
  for (const BasicBlock *Block : L.blocks())
    if (none_of(L, [&](const Loop *Inner) { return Inner->contains(Block); }))
      for (const Instruction &I : *Block)
        Total += static_cast<double>(costOf(I)) / PartsOfCycle;
  for (const Loop *Inner : L)
    if (!IsApart(*Inner))
      Total += UnknownTrips * ownCycles(*Inner, IsApart);
  return Total;
}

Formula estimateCycles(Model &M, const Loop *L, const Set &Running) {
  const Polynomial Parts = costOf(M, L, Running);
  if (const std::optional<Integer> Known = Parts.constant())
    return decimal(*Known / PartsOfCycle + 1);
  return "double(" + Parts.str() + ") / " + std::to_string(PartsOfCycle);
}

std::vector<unsigned> orderAxes(Model &M, ArrayRef<Access> Accesses,
                                unsigned Depth) {
  const auto Scatter = [&](unsigned Level) {
    const LoopShape Shape = M.Values.shapeOf(M.Nest.Spine[Level].Loop);
    int Total = 0;
    for (const Access &A : Accesses) {
      const std::optional<Integer> Stride =
          A.Offset.coefficient(Shape.Counter).constant();
      bool Jumps = !Stride || abs(*Stride) > 4 * A.Bytes ||
                   (Shape.Variable &&
                    !A.Offset.coefficient(Shape.Variable->Distance).isZero());
      Jumps = Jumps || any_of(A.Rows, [&](const Access::Entry &E) {
                return !E.Offset.coefficient(Shape.Counter).isZero();
              });
      Total += Jumps ? (A.Writes ? 3 : 2) : 0;
    }
    return Total;
  };
  std::vector<unsigned> Axes(Depth);
  std::iota(Axes.begin(), Axes.end(), 0);
  if (Depth > 1) {
    const auto Closest =
        std::ranges::min_element(Axes.rbegin(), Axes.rend(), {}, Scatter);
    std::rotate(Axes.rbegin(), Closest, Closest + 1);
  }
  return Axes;
}

} // namespace pemap
