// Reductions inside a schedule: each point of a box of outputs combines its own
// terms. They are regrouped in an order that depends on the sizes and on the
// GPU's grid, never on timing or on the number of CPU threads.
//
//   reduce<T, Operator>(team, outputs, allTerms, Contiguous::Terms, cost,
//       terms,   // (outputs...) -> its Span of k, within allTerms
//       term,    // (outputs..., k, T &partial)
//       finish); // (outputs..., T total), once for each output
//
//   reduceBothWays<RowT, RowOperator, ColumnT, ColumnOperator>(team, box, cost,
//       term,    // (i, j, RowT &ofRow, ColumnT &ofColumn)
//       finishRow, finishColumn);
//
// The second may call a term twice, so that must store nothing, and read
// nothing that the finishes write.
#ifndef PEMAP_SUMS_H
#define PEMAP_SUMS_H

#include <pemap/sums_cpu.h>
#include <pemap/sums_gpu.h>

namespace pemap {
namespace detail {

/// In the user's loop, each addition to a real sum waits for the one before.
template <class T> void addWaitsOfSum(Step &step, Cost cost) {
  constexpr double cyclesOfAddition = 3;
  if (!isReal<T> || step.cpuGain == 1 || cost.cycles >= cyclesOfAddition)
    return;
  const double slowdown = cyclesOfAddition / greater(cost.cycles, 1.0F);
  step.cycles *= slowdown;
  step.cpuGain *= slowdown;
  step.gpuGain *= slowdown;
}

} // namespace detail

template <class T, class Operator, int Rank, class Along, class Terms,
          class Term, class Finish>
void reduce(Rehearsal &team, const Box<Rank> &outputs, Span /*allTerms*/,
            Along /*along*/, Cost cost, const Terms &terms,
            const Term & /*term*/, const Finish & /*finish*/) {
  team.needsShared(teamThreads * sizeof(T));
  team.needsScratch(0, teamThreads * sizeof(T));
  const auto count = double(outputs.count());
  const double each =
      count == 0 ? 0 : callAt(terms, detail::middleOf(outputs)).count();
  Step step;
  step.cycles = count * (each + 1) * cost.cycles;
  step.bytes = count * (each * cost.bytes + sizeof(T));
  step.blocks = count * (each / 4 + 1) / teamThreads;
  step.threads = count * (each / detail::leastTermsOfSlice<Along> + 1);
  step.latency = 900 + 8 * cost.cycles;
  if (each > 8192 && count < 256)
    step.barriers = 1;
  step.cpuGain = detail::gainOfLanes(each);
  if constexpr (detail::isAlongTerms<Along>)
    detail::addWaitsOfSum<T>(step, cost);
  team.add(step);
}

template <class RowT, class RowOperator, class ColumnT, class ColumnOperator,
          class... Bodies>
void reduceBothWays(Rehearsal &team, const Box<2> &box, Cost cost,
                    const Bodies &.../*bodies*/) {
  constexpr size_t mostScratch = size_t{1} << 28;
  constexpr size_t ofBlock =
      teamThreads * greater(sizeof(RowT), sizeof(ColumnT));
  team.needsShared(ofBlock);
  team.needsScratch(
      lesser(mostScratch, detail::Strips(box, 1).scratchBytes<RowT, ColumnT>()),
      ofBlock);
  const auto points = double(box.count());
  Step step;
  step.cycles = points * cost.cycles;
  step.bytes = points * cost.bytes;
  step.blocks = points / (teamThreads * detail::termsInFlight);
  step.threads = double(detail::bandsOnCpu(box));
  step.latency = 2000;
  step.barriers = 1;
  step.cpuGain = detail::gainOfLanes(box.spans[1].count());
  detail::addWaitsOfSum<RowT>(step, cost);
  team.add(step);
}

} // namespace pemap

#endif // PEMAP_SUMS_H
