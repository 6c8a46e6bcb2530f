// Several GPU threads to one iteration, which share its inner loop.
#ifndef PEMAP_LANES_H
#define PEMAP_LANES_H

#include <pemap/grid.h>

namespace pemap {

/// A CPU thread, which has the iteration to itself.
struct OneLane {
  static constexpr int index = 0;
  static constexpr int count = 1;

  __host__ __device__ bool isFirst() const { return true; }
  __host__ __device__ void sync() const {}
  template <class Operator, class T>
  __host__ __device__ T combine(T value) const {
    return value;
  }
};

/// One of the neighbours in a warp that run the same iteration. All of them
/// must make the same calls of sync() and combine().
struct Lanes {
  int index;
  int count;
  unsigned mask;

  __host__ __device__ bool isFirst() const { return index == 0; }

  /// Orders the lanes' loads and stores.
  __host__ __device__ void sync() const {
#if PEMAP_DEVICE_PASS
    __syncwarp(mask);
#endif
  }

  /// Gives every lane the same bits.
  template <class Operator, class T>
  __host__ __device__ T combine(T value) const {
#if PEMAP_DEVICE_PASS
    for (int distance = 1; distance < count; distance *= 2) {
      const T other = detail::shuffled(value, [&](unsigned word) {
        return __shfl_xor_sync(mask, word, distance);
      });
      const bool isLower = (index & distance) == 0;
      value = Operator::apply(isLower ? value : other, isLower ? other : value);
    }
#endif
    return value;
  }
};

/// Calls body(index, lanes) for this thread's share of the grid, whose columns
/// count lanes.
template <class Body>
__device__ inline void forEachWithLanes(const Grid<1> &grid, const Body &body) {
  const unsigned count = 1U << grid.laneShift;
  const unsigned index = threadIdx.x & (count - 1);
  const unsigned first = threadIdx.x % warpThreads - index;
  const Lanes lanes = {static_cast<int>(index), static_cast<int>(count),
                       wholeWarp >> (warpThreads - count) << first};
  forEachIteration(grid,
                   [&](long column) { body(column >> grid.laneShift, lanes); });
}

} // namespace pemap

#endif // PEMAP_LANES_H
