// Independent lines of an array, each with recurrences along it: tridiagonal
// solves, recursive filters, running sums. A line is a sequence of phases,
// which share some carried values, and its arithmetic keeps the user's order.
//
//   for (i = 0; i < n; i++) {    forEachLine<float>(team, box({0, n - 1}),
//     s = 0;                       once([](int i, float &s) { s = 0; }),
//     for (j = 0; j < m; j++)      sweep<Forwards>({0, m - 1}, cost,
//       a[i][j] = s += a[i][j];      [](int i, int j, float &s, float &a_ij) {
//   }                                  a_ij = s += a_ij; },
//                                    updates<Along>([=](int i, int j) {
//                                      return &a[i][j]; })));
#ifndef PEMAP_LINES_H
#define PEMAP_LINES_H

#include <pemap/lines_cpu.h>
#include <pemap/lines_gpu.h>

namespace pemap {

/// Calls each phase in turn for each line. The carried values start as zero.
template <class... Carried, int Rank, class... Phases>
PEMAP_DEVICE_INLINE void forEachLine(GpuTeam &team, Box<Rank> box,
                                     const Phases &...phases) {
  using namespace detail::lines;
  if (box.isEmpty())
    return;
  const unsigned width = gpuWidth(box, team.blocks);
  const long groups = groupCount(box, width);
  PEMAP_NO_UNROLL
  for (long index = team.block(); index < groups; index += team.blocks) {
    const Group<Rank> group = groupAt(box, width, index);
    Pack<Carried...> carried = {};
    (runOnGpu(team, group, phases, carried), ...);
  }
}

template <class... Carried, int Rank, class... Phases>
void forEachLine(CpuTeam &team, Box<Rank> box, const Phases &...phases) {
  using namespace detail::lines;
  if (box.isEmpty())
    return;
  constexpr unsigned most =
      (Phases::hasStreamAlong || ...) ? fewCpuLines : manyCpuLines;
  const double cycles = double(box.count()) * (phases.cycles() + ...);
  const unsigned width = cpuWidth(box, most, team.wouldFork(cycles));
  detail::forkRanges(team, groupCount(box, width), cycles,
                     [&](long begin, long end) {
                       vectorized([&](auto) {
                         for (long index = begin; index < end; ++index) {
                           const Group<Rank> group = groupAt(box, width, index);
                           Pack<ForLines<Carried, most>...> carried = {};
                           (runOnCpu<most>(group, phases, carried), ...);
                         }
                       });
                     });
}

template <class... Carried, int Rank, class... Phases>
void forEachLine(Rehearsal &team, Box<Rank> box, const Phases &...phases) {
  using namespace detail::lines;
  (team.needsShared(sharedBytesOf(phases)), ...);
  if (box.isEmpty())
    return;
  Step step;
  step.cycles = double(box.count()) * (phases.cycles() + ...);
  step.bytes = double(box.count()) * (phases.bytes() + ...);
  step.blocks = double(groupCount(box, fewestGpuLines));
  step.threads = double(groupCount(box, cpuWidth(box, fewCpuLines, true)));
  step.latency = (gpuLatencyOf(phases) + ...);
  step.cpuGain = chainPenalty;
  step.gpuGain = chainPenalty * mostGpuLines / teamThreads;
  team.add(step);
}

} // namespace pemap

#endif // PEMAP_LINES_H
