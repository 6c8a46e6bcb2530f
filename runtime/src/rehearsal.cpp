// The cost model of schedules.
#include "rehearsal.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace pemap::runtime {
namespace {

/// What a skeleton takes to find its share of a step, whatever the step's size.
constexpr double cpuCyclesPerStep = 100;

/// The blocks of one of the grids that are timed: powers of two, and then such
/// multiples of the multiprocessors.
double gridSize(int index, double multiprocessors) {
  constexpr int partialGrids = 7;
  return index < partialGrids ? std::min<double>(1 << index, multiprocessors)
                              : multiprocessors * (1 << (index - partialGrids));
}

double barrierSeconds(const Machine &machine, double blocks) {
  return blocks == 1
             ? machine.blockBarrier
             : machine.gridBarrier + machine.gridBarrierPerBlock * blocks;
}

/// `isAlone`: whether one block runs the whole kernel. No barrier then empties
/// its cache.
double gpuSeconds(const Machine &machine, const Step &step, double blocks,
                  bool isAlone) {
  const double busy = std::clamp(std::ceil(step.blocks), 1.0, blocks);
  const double perMultiprocessor = busy / machine.multiprocessors;
  // A multiprocessor's blocks fill each other's waits. The rate is that of two.
  const double waits = 0.75 + 0.5 / std::max(perMultiprocessor, 1.0);
  const double arithmetic = waits * step.cycles /
                            (step.gpuGain * machine.gpuOperationRate *
                             std::min(perMultiprocessor, 1.0));
  const bool isCached = isAlone && step.bytes <= machine.sharedBytes;
  // More blocks keep more loads in flight, and approach the memory's limit.
  const double traffic = isCached
                             ? step.bytes / machine.blockCacheByteRate
                             : step.bytes / machine.gpuByteRate +
                                   step.bytes / (machine.blockByteRate * busy);
  return step.latency / machine.gpuCycleRate * (isCached ? 0.5 : 1) +
         std::max(arithmetic, traffic) +
         step.barriers * barrierSeconds(machine, blocks);
}

double cpuSeconds(const Hardware &hardware, double cycles, double bytes,
                  double cores) {
  const Machine &machine = hardware.machine;
  return std::max(cycles / (machine.coreOperationRate * cores),
                  bytes / machine.byteRate(hardware.footprintBytes, cores));
}

/// Calls visit(index, share), with shares that add up to the count. The samples
/// are Gauss's, so the sum is right for costs that are polynomials of the
/// index.
template <class Visit> void sample(unsigned count, int depth, Visit visit) {
  struct Node {
    double at, share;
  };
  constexpr Node fine[] = {
      {0.0694, 0.1739}, {0.33, 0.3261}, {0.67, 0.3261}, {0.9306, 0.1739}};
  constexpr Node coarse[] = {{0.2113, 0.5}, {0.7887, 0.5}};
  const std::span<const Node> nodes =
      depth == 0 ? std::span<const Node>(fine) : coarse;
  if (count == 0)
    visit(0, 0);
  else if (count <= nodes.size())
    for (unsigned index = 0; index < count; ++index)
      visit(index, 1);
  else
    for (const Node node : nodes)
      visit(static_cast<unsigned>(node.at * count), node.share * count);
}

} // namespace

double Hardware::forkCycles() const {
  // The threads must save twice what they cost.
  return machine.threads < 2
             ? INFINITY
             : 2 * machine.forkSeconds() * machine.coreOperationRate /
                   (1 - 1.0 / machine.threads);
}

int bestGrid(const Rehearsal::Needs &needs, const Rehearsal::Totals &totals,
             int multiprocessors, int resident) {
  int best = 0;
  for (int size = 1; size < Rehearsal::gridSizes; ++size) {
    const double smaller = gridSize(size - 1, multiprocessors);
    // The samples may have missed the largest step.
    if (smaller >= 2 * totals.mostBlocks ||
        (needs.cooperation && smaller >= resident))
      break;
    // Without barriers, a block too many costs nothing.
    if (!needs.cooperation || totals.gpuSeconds[size] < totals.gpuSeconds[best])
      best = size;
  }
  return static_cast<int>(gridSize(best, multiprocessors));
}

} // namespace pemap::runtime

namespace pemap {

using namespace runtime;

size_t Rehearsal::sharedLimit() const noexcept {
  return static_cast<size_t>(hardware->machine.sharedBytes);
}

void Rehearsal::add(const Step &step) noexcept {
  if (step.barriers > 0)
    needsBarriers();
  if (weight == 0)
    return;
  const Machine &machine = hardware->machine;
  totals.bytes += weight * step.bytes;
  totals.barriers += weight * step.barriers;
  totals.mostBlocks = std::max(totals.mostBlocks, step.blocks);
  totals.mostThreads = std::max(totals.mostThreads, step.threads);

  const double cycles = step.cycles / step.cpuGain;
  const double alone =
      cpuSeconds(*hardware, cycles + cpuCyclesPerStep, step.bytes, 1);
  const double cores = std::clamp<double>(step.threads, 1, machine.threads);
  const bool forks = cores > 1 && cycles >= hardware->forkCycles();
  totals.usersSeconds +=
      weight * cpuSeconds(*hardware, step.cycles, step.bytes, 1);
  totals.oneThreadSeconds += weight * alone;
  totals.threadsSeconds +=
      weight * (forks ? cpuSeconds(*hardware, cycles, step.bytes, cores) +
                            machine.forkSeconds()
                      : alone);

  for (int size = 0; size < (isInTile ? 1 : gridSizes); ++size)
    totals.gpuSeconds[size] +=
        weight * gpuSeconds(machine, step,
                            gridSize(size, machine.multiprocessors),
                            size == 0 && !isInTile);
}

void Rehearsal::addBarrier() noexcept {
  needsBarriers();
  const Machine &machine = hardware->machine;
  totals.barriers += weight;
  for (int size = 0; size < (isInTile ? 1 : gridSizes); ++size)
    totals.gpuSeconds[size] +=
        weight *
        barrierSeconds(machine, gridSize(size, machine.multiprocessors));
}

void Rehearsal::sampleSteps(unsigned count, Visit visit,
                            const void *body) noexcept {
  const double outerWeight = weight;
  sample(weight == 0 ? 0 : count, depth++, [&](unsigned index, double share) {
    weight = outerWeight * share;
    visit(body, *this, index);
  });
  --depth;
  weight = outerWeight;
}

void Rehearsal::sampleTiles(unsigned count, Visit visit,
                            const void *body) noexcept {
  Rehearsal block(*hardware);
  block.isInTile = true;
  block.depth = depth + 1;
  sample(weight == 0 ? 0 : count, depth, [&](unsigned index, double share) {
    block.weight = share;
    visit(body, block, index);
  });
  needsShared(block.needs.sharedBytes);
  needs.tileScratchBytes =
      std::max({needs.tileScratchBytes, block.needs.tileScratchBytes,
                block.needs.scratchBytes + block.needs.scratchBytesPerBlock});
  if (count == 0 || weight == 0)
    return;

  const Machine &machine = hardware->machine;
  const Totals &all = block.totals;
  const double tiles = count;
  const auto shareOfBusiest = [&](double workers) {
    return std::ceil(tiles / workers) / tiles;
  };
  totals.bytes += weight * all.bytes;
  totals.mostBlocks = std::max(totals.mostBlocks, tiles);
  totals.mostThreads = std::max({totals.mostThreads, tiles, all.mostThreads});
  totals.usersSeconds += weight * all.usersSeconds;
  totals.oneThreadSeconds += weight * all.oneThreadSeconds;
  const double cores = std::min<double>(tiles, machine.threads);
  totals.threadsSeconds +=
      weight * (cores == 1
                    ? all.oneThreadSeconds
                    : std::max(all.oneThreadSeconds * shareOfBusiest(cores),
                               cpuSeconds(*hardware, 0, all.bytes, cores)) +
                          machine.forkSeconds());
  for (int size = 0; size < (isInTile ? 1 : gridSizes); ++size)
    totals.gpuSeconds[size] +=
        weight *
        std::max(all.bytes / machine.gpuByteRate,
                 all.gpuSeconds[0] *
                     shareOfBusiest(gridSize(size, machine.multiprocessors)));
}

} // namespace pemap
