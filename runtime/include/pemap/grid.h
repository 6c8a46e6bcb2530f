// The kernel skeletons: how GPU threads share a nest's iterations, and how
// their results are combined.
#ifndef PEMAP_GRID_H
#define PEMAP_GRID_H

#include <cuda_runtime.h>
#include <string.h>

#define PEMAP_LAUNCH_BOUNDS __launch_bounds__(pemap::maxBlockThreads)

namespace pemap {

constexpr int maxRank = 6;
constexpr unsigned warpThreads = 32;
constexpr unsigned maxBlockThreads = 256;

/// Divides numbers below 2^31 with a multiplication and a shift.
struct Divisor {
  unsigned value;
  unsigned multiplier;
  unsigned shift;

  __host__ __device__ unsigned quotientOf(unsigned number) const {
    const auto high = static_cast<unsigned>(
        static_cast<unsigned long long>(number) * multiplier >> 32);
    return (high + number) >> shift;
  }
};

/// The iterations of one launch. Columns are the fastest axis, and rows are all
/// the others, collapsed. The runtime cuts a nest into launches of fewer than
/// 2^31 iterations, so that threads count in 32 bits.
template <int Rank> struct Grid {
  long origin[Rank > 0 ? Rank : 1];
  Divisor counts[Rank > 0 ? Rank : 1];
  unsigned rows;
  unsigned columnsPerBlock;
};

template <int Rank> struct Launch {
  dim3 blocks;
  dim3 threads;
  cudaStream_t stream;
  Grid<Rank> grid;
};

/// Device memory with room for the results of each block.
template <class Results> struct Partials {
  Results *ofBlock;
};

namespace detail {

/// Calls body with the row's indices, then the column's.
template <int Axis, int Rank, class Body, class... Inner>
__device__ inline void visitRow(const Grid<Rank> &grid, unsigned row,
                                const Body &body, Inner... inner) {
  if constexpr (Axis == 0) {
    body(grid.origin[0] + row, inner...);
  } else {
    const unsigned outer = grid.counts[Axis].quotientOf(row);
    const unsigned index = row - outer * grid.counts[Axis].value;
    visitRow<Axis - 1>(grid, outer, body, grid.origin[Axis] + index, inner...);
  }
}

template <class Results>
constexpr unsigned wordsOf =
    (sizeof(Results) + sizeof(unsigned) - 1) / sizeof(unsigned);

/// Lane 0 ends with the merged results of the warp's first `lanes` lanes.
template <class Results>
__device__ inline void reduceWarp(Results &results, unsigned lanes) {
  for (unsigned distance = lanes / 2; distance > 0; distance /= 2) {
    unsigned words[wordsOf<Results>] = {};
    memcpy(words, &results, sizeof(Results));
    for (unsigned &word : words)
      word = __shfl_down_sync(0xffffffffU, word, distance);
    Results other = {};
    memcpy(static_cast<void *>(&other), words, sizeof(Results));
    results.merge(other);
  }
}

} // namespace detail

/// Calls body(indices...) for this thread's share of the grid.
template <int Rank, class Body>
__device__ inline void forEachIteration(const Grid<Rank> &grid,
                                        const Body &body) {
  if constexpr (Rank == 0) {
    if (threadIdx.x == 0)
      body();
  } else {
    // A constant step lets the compiler unroll without dividing. A block that
    // is narrower than the step has only as many columns as threads.
    constexpr int step = Rank == 1 ? maxBlockThreads : warpThreads;
    const unsigned first = blockIdx.x * grid.columnsPerBlock;
    const unsigned left = grid.counts[Rank - 1].value - first;
    const auto columns = static_cast<int>(
        left < grid.columnsPerBlock ? left : grid.columnsPerBlock);
    const long origin = grid.origin[Rank - 1] + first;
    const auto lane = static_cast<int>(threadIdx.x);
    if constexpr (Rank == 1) {
      for (int column = lane; column < columns; column += step)
        body(origin + column);
    } else {
      for (unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
           row < grid.rows; row += gridDim.y * blockDim.y)
        for (int column = lane; column < columns; column += step)
          detail::visitRow<Rank - 2>(grid, row, body, origin + column);
    }
  }
}

/// Merges the results of a block's threads, all of which must call it. The host
/// then merges the blocks in order, so no step depends on timing.
template <class Results>
__device__ inline void reduceGrid(Results &results,
                                  Partials<Results> partials) {
  constexpr unsigned maxWarps = maxBlockThreads / warpThreads;
  __shared__ unsigned ofWarp[maxWarps][detail::wordsOf<Results>];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;

  detail::reduceWarp(results, warpThreads);
  if (thread % warpThreads == 0)
    memcpy(ofWarp[thread / warpThreads], &results, sizeof(Results));
  __syncthreads();
  if (thread >= warpThreads)
    return;

  Results total = {};
  if (thread < blockDim.x * blockDim.y / warpThreads)
    memcpy(static_cast<void *>(&total), ofWarp[thread], sizeof(Results));
  detail::reduceWarp(total, maxWarps);
  if (thread == 0)
    partials.ofBlock[blockIdx.y * gridDim.x + blockIdx.x] = total;
}

} // namespace pemap

#endif // PEMAP_GRID_H
