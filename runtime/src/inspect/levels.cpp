#include "levels.h"

#include "../launch_shape.h"
#include "../this_machine.h"

#include <utility>

namespace pemap::runtime {
namespace {

/// A forced target divides so many levels that are not worth it.
constexpr int forcedDivisions = 8;

struct Shifted {
  const detail::Work &work;
  const long *counts;
  long first;
};

} // namespace

double operationsOfOrder(const Machine &machine, double iterations, long jumps,
                         double bytes) {
  // Out of the cache, each jump misses in every array that the loop walks.
  constexpr double operationsPerJump = 3;
  constexpr double operationsPerMiss = 40;
  const double misses =
      1 - std::min(machine.cacheBytes * machine.threads / bytes, 1.0);
  return iterations + static_cast<double>(jumps) *
                          (operationsPerJump + misses * operationsPerMiss);
}

LevelSkeleton::LevelSkeleton(const Pattern &pattern, const Space &space,
                             double bytes, const detail::Work &work,
                             std::vector<char> &partials)
    : pattern(pattern), space(space), work(work), partials(partials) {
  isOptional = true;
  if (pattern.places.empty())
    return;
  const Machine machine = thisMachine();
  const auto iterations = static_cast<double>(space.iterations);
  added.threadOperations =
      operationsOfOrder(machine, iterations, pattern.jumps, bytes);
  added.forks = added.launches = 0;
  double alone = 0;
  bool followsNarrow = false;
  for (size_t level = 1; level < pattern.levelStarts.size(); ++level) {
    const long width =
        pattern.levelStarts[level] - pattern.levelStarts[level - 1];
    if (isWorthDividing(width))
      ++added.forks;
    else
      alone += static_cast<double>(width);
    const bool isNarrow = width <= widestLevelOfOneBlock;
    added.launches +=
        std::exchange(followsNarrow, isNarrow) && isNarrow ? 0 : 1;
    added.barriers +=
        static_cast<double>(isNarrow ? ceilDiv(width, maxBlockThreads) : 1);
  }
  added.maxCores =
      iterations / (alone + (iterations - alone) / machine.threads);
}

/// Results are grouped by it, so it must not depend on the team.
bool LevelSkeleton::isWorthDividing(long width) const {
  return width > 1 &&
         !isTooSmall(describedMachine(), {static_cast<double>(width),
                                          space.operationsPerIteration});
}

ThreadsOutcome LevelSkeleton::divide(Range positions) {
  const Shifted shifted = {work, space.counts.data(), positions.begin};
  detail::Work part = work;
  part.onThreads = &shifted;
  part.runRange = [](const void *context, const long *, long begin, long end,
                     void *results) {
    const auto &[whole, counts, first] = *static_cast<const Shifted *>(context);
    whole.runRange(whole.onThreads, counts, first + begin, first + end,
                   results);
  };
  Space level = space;
  level.counts[0] = level.iterations = positions.size();
  return runtime::runOnThreads(part, level, partials);
}

void LevelSkeleton::runAlone(Range positions) {
  if (positions.empty())
    return;
  partials.resize(work.resultBytes);
  work.runRange(work.onThreads, space.counts.data(), positions.begin,
                positions.end, partials.data());
  if (work.merge)
    work.merge(work.results, partials.data(), 1);
}

std::optional<ThreadsOutcome> LevelSkeleton::runOnThreads(const Judge &) {
  if (pattern.places.empty())
    return runtime::runOnThreads(work, space, partials);
  int forced = settings().target == Target::Auto ? 0 : forcedDivisions;
  int threads = 1;
  long done = 0;
  for (size_t index = 1; index < pattern.levelStarts.size(); ++index) {
    const Range level = {pattern.levelStarts[index - 1],
                         pattern.levelStarts[index]};
    if (!isWorthDividing(level.size()) && (level.size() == 1 || forced-- <= 0))
      continue;
    runAlone({done, level.begin});
    threads = std::max(threads, divide(level).threads);
    done = level.end;
  }
  runAlone({done, space.iterations});
  return ThreadsOutcome{threads, 0};
}

} // namespace pemap::runtime
