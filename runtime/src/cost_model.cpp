#include "cost_model.h"

#include <algorithm>
#include <cmath>

namespace pemap::runtime {
namespace {

double cpuSeconds(const Machine &machine, const NestSize &size, double cores) {
  return std::max(size.iterations * size.operationsPerIteration /
                      (machine.coreOperationRate * cores),
                  size.bytes / machine.byteRate(size.bytes, cores));
}

double teamStartSeconds(const Machine &machine) {
  return machine.startMargin * machine.startPerThread * machine.threads;
}

double coresFor(const Machine &machine, const NestSize &size) {
  return std::min({static_cast<double>(machine.threads), size.iterations,
                   size.added.maxCores});
}

double threadsSeconds(const Machine &machine, const NestSize &size) {
  if (size.added.timings)
    return size.added.timings->threads;
  NestSize whole = size;
  whole.operationsPerIteration += size.added.threadOperations / size.iterations;
  whole.bytes += size.added.threadBytes;
  return cpuSeconds(machine, whole, coresFor(machine, size)) +
         size.added.forks * machine.forkSeconds();
}

double kernelSeconds(const Machine &machine, const NestSize &size) {
  const Overheads &added = size.added;
  const double launch =
      machine.launch + (size.hasResults ? machine.readBack : 0);
  if (added.timings)
    return launch + added.timings->kernel;
  const double rate =
      std::min(machine.gpuOperationRate,
               machine.gpuThreadOperationRate * size.iterations * added.lanes);
  const double pass =
      std::max(size.iterations * size.operationsPerIteration / rate,
               size.bytes / machine.gpuByteRate);
  const double step = machine.barrier + size.operationsPerIteration /
                                            machine.gpuThreadOperationRate;
  return added.launches * launch +
         std::max({added.gpuPasses * pass, added.barriers * step,
                   added.atomics / machine.gpuAtomicRate});
}

double copySeconds(const Machine &machine, double bytes, double latency) {
  if (bytes <= 0)
    return 0;
  const double crewRate =
      std::clamp(machine.crewByteRatePerThread * machine.threads,
                 machine.copyByteRate, machine.crewByteRate);
  return latency +
         bytes / (bytes < machine.crewBytes ? machine.copyByteRate : crewRate);
}

} // namespace

double Machine::byteRate(double bytes, double cores) const {
  return bytes <= cacheBytes * cores
             ? cacheByteRate * cores
             : std::min(coreByteRate * cores, hostByteRate);
}

void RunHistory::evict() {
  constexpr int maxSetbacks = 30;
  interrupt();
  setbacks = profit > 0 ? 0 : std::min(setbacks + 1, maxSetbacks);
  earlierProfit = std::max(profit, 0.0F);
  profit = 0;
}

double serialSeconds(const Machine &machine, const NestSize &size) {
  return size.added.timings ? size.added.timings->oneThread
                            : cpuSeconds(machine, size, 1);
}

bool isTooSmall(const NestSize &size) {
  constexpr Machine machine;
  return serialSeconds(machine, size) < 2 * machine.forkJoin;
}

bool isNegligible(const NestSize &size) {
  constexpr Machine machine;
  return serialSeconds(machine, size) < machine.forkJoin / 2;
}

bool Placer::choosesGpu(const Machine &machine, const NestSize &size,
                        const Traffic &traffic, RunHistory &history) {
  const double onHost =
      std::min(serialSeconds(machine, size), threadsSeconds(machine, size)) +
      copySeconds(machine, traffic.ifOnHost, machine.launch + machine.readBack);
  const double gain = onHost - kernelSeconds(machine, size);
  if (gain <= 0)
    return false;

  const double move = copySeconds(machine, traffic.toDevice, machine.launch) +
                      copySeconds(machine, traffic.backToHost, 0) +
                      (traffic.allocates ? machine.allocation : 0);
  const double expected =
      gain * (history.interrupted ? 1 : size.repeats) - move;
  // Each setback doubles the evidence that the next move needs.
  const double credit =
      history.earlierProfit + std::ldexp(history.regret, -history.setbacks);
  const bool repaysStart =
      gpuStarted ||
      expected + gpuRegret > machine.startMargin * machine.gpuStart;
  if (expected + credit > 0 && repaysStart) {
    gpuStarted = true;
    history.regret = static_cast<float>(std::max(0.0, history.regret - move));
    history.profit += static_cast<float>(gain - move);
    return true;
  }
  history.regret += static_cast<float>(gain);
  gpuRegret += std::clamp(credit + gain - move, 0.0, gain);
  return false;
}

bool Placer::choosesThreads(const Machine &machine, const NestSize &size) {
  const double gain =
      serialSeconds(machine, size) - threadsSeconds(machine, size);
  if (gain <= 0)
    return false;
  const double setUp =
      (threadsStarted ? 0 : teamStartSeconds(machine)) +
      size.added.freshBytes / (machine.freshByteRate * coresFor(machine, size));
  if (gain * size.repeats + threadsRegret < setUp) {
    threadsRegret += gain;
    return false;
  }
  threadsRegret = std::max(0.0, threadsRegret - setUp);
  threadsStarted = true;
  return true;
}

} // namespace pemap::runtime
