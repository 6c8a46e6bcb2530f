// Loops that carry running totals. A first pass counts each block's increments;
// a second gives every iteration its totals, and commits its stores.
#ifndef PEMAP_SCAN_H
#define PEMAP_SCAN_H

#include <pemap/nest.h>

namespace pemap {

/// A body's first argument.
template <bool Value> struct Commit {
  static constexpr bool value = Value;
};

/// Tells a kernel its pass.
template <class Running> struct Scan {
  bool commits;
  /// Receives each block's increments, or holds the totals before each block.
  Running *ofBlock;
};

namespace detail {

/// Returns the totals before this thread's increments, and moves `carried` past
/// those of the whole block. All threads must call it.
template <class Running>
__device__ inline Running scanBlock(Running own, Running &carried) {
  __shared__ unsigned ofWarp[maxBlockThreads / warpThreads][wordsOf<Running>];
  const unsigned lane = threadIdx.x % warpThreads;
  const unsigned warp = threadIdx.x / warpThreads;
  const auto fromBelow = [&](unsigned distance) {
    return shuffled(own, [&](unsigned word) {
      return __shfl_up_sync(wholeWarp, word, distance);
    });
  };
  for (unsigned distance = 1; distance < warpThreads; distance *= 2) {
    const Running earlier = fromBelow(distance);
    if (lane >= distance)
      own.merge(earlier);
  }
  const Running earlierInWarp = fromBelow(1);
  if (lane == warpThreads - 1)
    memcpy(ofWarp[warp], &own, sizeof(Running));
  __syncthreads();

  // Warps are added up first, so that a large total is rounded only once.
  Running before = {};
  Running all = {};
  for (unsigned other = 0; other < blockDim.x / warpThreads; ++other) {
    if (other == warp)
      before = all;
    Running theirs = {};
    memcpy(static_cast<void *>(&theirs), ofWarp[other], sizeof(Running));
    all.merge(theirs);
  }
  __syncthreads();
  if (lane > 0)
    before.merge(earlierInWarp);
  before.merge(carried);
  carried.merge(all);
  return before;
}

/// count(index, running) adds an iteration's increments; commit() runs it.
template <class Running, class Count, class CommitOne>
__device__ inline void scanGrid(const Grid<1> &grid, Scan<Running> scan,
                                const Count &count, const CommitOne &commit) {
  if (!scan.commits) {
    Running increments = {};
    forEachIteration(grid, [&](long index) { count(index, increments); });
    reduceGrid(increments, Partials<Running>{scan.ofBlock});
    return;
  }
  const BlockColumns block = columnsOfBlock(grid);
  Running carried = scan.ofBlock[blockIdx.x];
  for (int first = 0; first < block.count; first += maxBlockThreads) {
    const int column = first + static_cast<int>(threadIdx.x);
    Running own = {};
    if (column < block.count)
      count(block.origin + column, own);
    Running running = scanBlock(own, carried);
    if (column < block.count)
      commit(block.origin + column, running);
  }
}

template <class Pass, class Body, class Running, class Results>
inline void callScanBody(const Body &body, long index, Running &running,
                         Results &results) {
  if constexpr (isSame<Results, NoResults>)
    body(Pass(), index, running);
  else
    body(Pass(), index, running, results);
}

template <class Running, class Results, class Body>
__attribute__((flatten)) void commitRange(const void *context,
                                          const long * /*counts*/, long begin,
                                          long end, void *results) {
  const BlockContext &block = *static_cast<const BlockContext *>(context);
  const Body body = *static_cast<const Body *>(block.body);
  Running running = *static_cast<const Running *>(block.own);
  Results found = {};
  for (long index = begin; index < end; ++index)
    callScanBody<Commit<true>>(body, index, running, found);
  if constexpr (!isSame<Results, NoResults>)
    memcpy(results, &found, sizeof(Results));
}

/// A scan as the runtime library sees it.
struct AnyScan {
  /// Its results are the running totals.
  Work counting;
  Work committing;
  void (*noteTotal)(const void *onTotal);
  const void *onTotal;
  /// Whether that callback may declare accesses.
  bool declaresMore;
  /// Set for the committing kernel: the totals before each block.
  void *devicePrefixes;
};

} // namespace detail

/// Does this thread's share of either pass, through calls of body(commit,
/// index, running).
template <class Running, class Body>
__device__ inline void forEachInScan(const Grid<1> &grid, Scan<Running> scan,
                                     const Body &body) {
  detail::scanGrid(
      grid, scan,
      [&](long index, Running &own) { body(Commit<false>(), index, own); },
      [&](long index, Running &own) { body(Commit<true>(), index, own); });
}

/// The same with body(commit, index, running, results).
template <class Running, class Results, class Body>
__device__ inline void forEachInScan(const Grid<1> &grid, Scan<Running> scan,
                                     Partials<Results> partials,
                                     const Body &body) {
  Results results = {};
  forEachInScan(grid, scan, [&](auto commit, long index, Running &running) {
    Results ignored = {};
    body(commit, index, running, decltype(commit)::value ? results : ignored);
  });
  if (scan.commits)
    reduceGrid(results, partials);
}

template <class Running, class Results, class OnGpu, class OnThreads,
          class OnTotal>
bool Nest::runScan(Running &total, Results &results, const OnGpu &onGpu,
                   const OnThreads &onThreads, const OnTotal &onTotal) {
  detail::AnyScan scan = {};
  const auto countOnGpu = [&](const Launch<1> &launch, Partials<Running> own) {
    if constexpr (detail::isSame<Results, detail::NoResults>)
      onGpu(launch, Scan<Running>{false, own.ofBlock});
    else
      onGpu(launch, Scan<Running>{false, own.ofBlock}, Partials<Results>{});
  };
  const auto commitOnGpu = [&](const Launch<1> &launch, auto... partials) {
    auto *prefixes = static_cast<Running *>(scan.devicePrefixes);
    onGpu(launch, Scan<Running>{true, prefixes}, partials...);
  };
  const auto countOnThreads = withScratch([onThreads](long index,
                                                      Running &increments) {
    Results ignored = {};
    detail::callScanBody<Commit<false>>(onThreads, index, increments, ignored);
  });

  scan.counting = detail::makeWork<1>(total, countOnGpu, countOnThreads);
  scan.committing = detail::makeWork<1>(results, commitOnGpu, nullptr);
  scan.committing.runRange = detail::commitRange<Running, Results, OnThreads>;
  scan.committing.onThreads = &onThreads;
  scan.noteTotal = [](const void *callback) {
    (*static_cast<const OnTotal *>(callback))();
  };
  scan.onTotal = &onTotal;
  scan.declaresMore = !__is_empty(OnTotal);
  return executeScan(scan);
}

template <class Running, class OnGpu, class OnThreads, class OnTotal>
bool Nest::runScan(Running &total, const OnGpu &onGpu,
                   const OnThreads &onThreads, const OnTotal &onTotal) {
  detail::NoResults none;
  return runScan(total, none, onGpu, onThreads, onTotal);
}

} // namespace pemap

#endif // PEMAP_SCAN_H
