// Nests of rank 2 in which iteration (i, j) may depend on any (i', j') with
// i' <= i and j' + skew * i' <= j + skew * i.
#ifndef PEMAP_WAVEFRONT_H
#define PEMAP_WAVEFRONT_H

#include <pemap/nest.h>

namespace pemap {

/// Calls body(i, j) for this block's tile. A thread has one row, and stays one
/// step behind the row above. A launch is one anti-diagonal of tiles, and its
/// origin is the first tile's corner, with the skewed column j + skew * i.
template <class Body>
__device__ inline void forEachInWavefront(const Grid<2> &grid,
                                          const Body &body) {
  constexpr int side = wavefrontTileSide;
  const auto lag = static_cast<int>(threadIdx.x);
  const long tileOffset = static_cast<long>(blockIdx.x) * side;
  const long row = grid.origin[0] + tileOffset + lag;
  const long first = grid.origin[1] - tileOffset - grid.skew * row;
  const auto clipped = [](long column) {
    return static_cast<int>(column < 0 ? 0 : column < side ? column : side);
  };
  const int begin = clipped(-first);
  const int end =
      row < grid.counts[0].value ? clipped(grid.counts[1].value - first) : 0;
  for (int column = -lag; column < 2 * side - 1 - lag; ++column) {
    if (begin <= column && column < end)
      body(row, first + column);
    __syncthreads();
  }
}

template <class Results, class OnGpu, class OnThreads>
bool Nest::runWavefront(int skew, Results &results, const OnGpu &onGpu,
                        const OnThreads &onThreads) {
  // The loop over a row must not be marked as independent.
  const auto inOrder = withScratch(onThreads);
  return executeWavefront(detail::makeWork<2>(results, onGpu, inOrder), skew);
}

template <class OnGpu, class OnThreads>
bool Nest::runWavefront(int skew, const OnGpu &onGpu,
                        const OnThreads &onThreads) {
  detail::NoResults none;
  return runWavefront(skew, none, onGpu, onThreads);
}

} // namespace pemap

#endif // PEMAP_WAVEFRONT_H
