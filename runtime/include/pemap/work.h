// A nest's code as the runtime library sees it, with the types erased, and the
// loop skeleton that CPU threads run.
#ifndef PEMAP_WORK_H
#define PEMAP_WORK_H

#include <pemap/grid.h>

// Clang's counterpart would also reorder floating-point sums; it vectorises
// behind overlap checks of its own instead.
#if defined(__clang__) || defined(__CUDA_ARCH__)
#define PEMAP_INDEPENDENT_ITERATIONS
#else
#define PEMAP_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

namespace pemap::detail {

struct NoResults {};

/// A launch of any rank.
struct AnyLaunch {
  unsigned blocksX, blocksY;
  unsigned threadsX, threadsY;
  Grid<maxRank> grid;
  void *stream;
  void *partials;
};

struct Work {
  /// Null if the nest has no kernel.
  void (*launch)(const void *onGpu, const AnyLaunch &);
  const void *onGpu;

  /// Runs the collapsed iterations from begin to end, and stores their results.
  /// Null for a serial statement.
  void (*runRange)(const void *onThreads, const long *counts, long begin,
                   long end, void *results);
  const void *onThreads;

  /// Merges an array of partial results, in order.
  void (*merge)(void *results, const void *partials, size_t count);
  void *results;
  size_t resultBytes;
};

template <class T, class U> inline constexpr bool isSame = false;
template <class T> inline constexpr bool isSame<T, T> = true;

template <int Rank, class Results, class OnGpu>
void launch(const void *onGpu, const AnyLaunch &any) {
  Launch<Rank> typed = {dim3(any.blocksX, any.blocksY),
                        dim3(any.threadsX, any.threadsY),
                        static_cast<cudaStream_t>(any.stream),
                        {{}, {}, any.grid.rows, any.grid.columnsPerBlock}};
  for (int axis = 0; axis != Rank; ++axis) {
    typed.grid.origin[axis] = any.grid.origin[axis];
    typed.grid.counts[axis] = any.grid.counts[axis];
  }
  const OnGpu &callback = *static_cast<const OnGpu *>(onGpu);
  if constexpr (isSame<Results, NoResults>)
    callback(typed);
  else
    callback(typed, Partials<Results>{static_cast<Results *>(any.partials)});
}

template <int Axes, class Body, class... Rest>
inline void callWithIndices(const Body &body, const long *indices,
                            Rest &...rest) {
  if constexpr (Axes == 0)
    body(rest...);
  else
    callWithIndices<Axes - 1>(body, indices, indices[Axes - 1], rest...);
}

/// The body and the results are locals, so that no store can alias them.
template <int Rank, class Counter, class Results, class Body>
__attribute__((flatten, noinline)) Results runRows(const Body &shared,
                                                   const long *counts,
                                                   long begin, long end) {
  const Body body = shared;
  Results results = {};
  const long columns = counts[Rank - 1];
  long indices[Rank];
  long outer = begin;
  for (int axis = Rank - 1; axis > 0; --axis) {
    indices[axis] = outer % counts[axis];
    outer /= counts[axis];
  }
  indices[0] = outer;

  long first = indices[Rank - 1];
  for (long left = end - begin; left > 0; first = 0) {
    const auto stop =
        static_cast<Counter>(left < columns - first ? first + left : columns);
    PEMAP_INDEPENDENT_ITERATIONS
    for (auto counter = static_cast<Counter>(first); counter < stop;
         ++counter) {
      const long column = counter;
      if constexpr (isSame<Results, NoResults>)
        callWithIndices<Rank - 1>(body, indices, column);
      else
        callWithIndices<Rank - 1>(body, indices, column, results);
    }
    left -= stop - first;
    for (int axis = Rank - 2; axis >= 0 && ++indices[axis] == counts[axis];
         --axis)
      indices[axis] = 0;
  }
  return results;
}

template <int Rank, class Results, class Body>
void runRange(const void *onThreads, const long *counts, long begin, long end,
              void *results) {
  const Body &body = *static_cast<const Body *>(onThreads);
  // GCC vectorises subscripts of type int only under a counter of that type.
  const Results found =
      counts[Rank - 1] <= __INT_MAX__
          ? runRows<Rank, int, Results>(body, counts, begin, end)
          : runRows<Rank, long, Results>(body, counts, begin, end);
  if constexpr (!isSame<Results, NoResults>)
    memcpy(results, &found, sizeof(Results));
}

template <class Results>
void merge(void *results, const void *partials, size_t count) {
  Results total = *static_cast<Results *>(results);
  for (size_t index = 0; index < count; ++index)
    total.merge(static_cast<const Results *>(partials)[index]);
  *static_cast<Results *>(results) = total;
}

template <int Rank, class Results, class OnGpu, class OnThreads>
Work makeWork(Results &results, const OnGpu &onGpu,
              const OnThreads &onThreads) {
  static_assert(Rank >= 0 && Rank <= maxRank);
  static_assert(alignof(Results) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
  Work work = {nullptr, &onGpu, nullptr, &onThreads, nullptr, &results, 0};
  if constexpr (!isSame<OnGpu, decltype(nullptr)>)
    work.launch = launch<Rank, Results, OnGpu>;
  if constexpr (!isSame<OnThreads, decltype(nullptr)>)
    work.runRange = runRange<Rank, Results, OnThreads>;
  if constexpr (!isSame<Results, NoResults>) {
    work.merge = merge<Results>;
    work.resultBytes = sizeof(Results);
  }
  return work;
}

} // namespace pemap::detail

#endif // PEMAP_WORK_H
