// Updates of elements that several iterations may share, such as a histogram's
// bins. A body makes them through accumulators, of one type for each target.
#ifndef PEMAP_SCATTER_H
#define PEMAP_SCATTER_H

#include <pemap/atomics.h>
#include <pemap/nest.h>

namespace pemap {

/// The updates of one array that have one type and one operator.
template <class T, class Operator> struct Scatter {
  static_assert(sizeof(T) <= 8 && !detail::isSame<T, bool>);
  static_assert(!detail::isReal<T> || detail::isSame<Operator, Sum>);

  Array array;
  unsigned number;
};

namespace detail {

/// A private copy on the CPU is filled and merged in aligned granules.
constexpr size_t granuleBytes = 1024;
/// Leaves room for reduceGrid in the 48 KB that a kernel may declare.
constexpr size_t sharedUpdateBytes = size_t{40} * 1024;

/// Not a character type, which would alias the user's data.
enum class Granule : unsigned char { Unused, Used };

/// Where a block of iterations keeps its updates. Both are added to what
/// follows from an element's address, so they may wrap around.
struct PrivateCopy {
  size_t distance;
  size_t granules;
};

/// The device memory that may be updated, and where the updates go first.
struct UpdateWindow {
  size_t begin;
  size_t elements;
  /// Integers: the byte offset of a block's copy in shared memory, or -1.
  int sharedOffset;
  /// Reals: threads spread over a power of two of sums for each element.
  unsigned replicas;
  unsigned long long *sums;
};

/// A scatter as the runtime library sees it.
struct AnyScatter {
  Array array;
  unsigned number;
  size_t elementBytes;
  /// Of one element's exact sum; 0 for integers.
  size_t sumBytes;
  /// Applies a private granule to the user's.
  void (*mergeGranule)(void *target, const void *copy);
  /// Applies a window's exact sums to its elements.
  void (*launchSettling)(const void *window, const AnyLaunch &);
  UpdateWindow window;
};

template <class T, class Operator>
void mergeGranule(void *target, const void *copy) {
  const T identity = Operator::template identity<T>();
  for (size_t index = 0; index < granuleBytes / sizeof(T); ++index) {
    // What was not updated may be another object, or another thread's.
    const T value = static_cast<const T *>(copy)[index];
    T *element = static_cast<T *>(target) + index;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): +0 is not -0.
    if (memcmp(&value, &identity, sizeof(T)) != 0)
      *element = Operator::apply(*element, value);
  }
}

template <class T>
__global__ void PEMAP_LAUNCH_BOUNDS settleSums(Grid<1> grid,
                                               UpdateWindow window) {
  forEachIteration(grid, [&](long index) {
    ExactSum<T>(window.sums + index, window.elements * window.replicas)
        .settle(reinterpret_cast<T *>(window.begin) + index, window.replicas,
                window.elements);
  });
}

template <class T>
void launchSettling(const void *window, const AnyLaunch &any) {
  const auto onGpu = [=](const Launch<1> &launch) {
    const UpdateWindow &sums = *static_cast<const UpdateWindow *>(window);
#ifdef __CUDACC__
    settleSums<T><<<launch.blocks, launch.threads, 0, launch.stream>>>(
        launch.grid, sums);
#else
    PEMAP_LAUNCH(settleSums<T>)(launch.blocks, launch.threads, 0,
                                launch.stream)(launch.grid, sums);
#endif
  };
  launch<1, NoResults, decltype(onGpu)>(&onGpu, any);
}

template <class T, class Operator>
AnyScatter erased(Scatter<T, Operator> scatter) {
  AnyScatter any = {scatter.array,
                    scatter.number,
                    sizeof(T),
                    0,
                    mergeGranule<T, Operator>,
                    nullptr,
                    {}};
  if constexpr (isReal<T>) {
    any.sumBytes = ExactSum<T>::words * sizeof(*any.window.sums);
    any.launchSettling = launchSettling<T>;
  }
  return any;
}

__device__ inline char *sharedUpdates() {
  __shared__ unsigned long long words[sharedUpdateBytes / 8];
  return reinterpret_cast<char *>(words);
}

} // namespace detail

/// The accumulator on a CPU thread.
template <class T, class Operator> struct HostUpdates {
  detail::PrivateCopy copy;

  __host__ __device__ void apply(T *at, T value) const {
    using detail::Granule, detail::granuleBytes;
    const auto address = reinterpret_cast<size_t>(at);
    const size_t own = address + copy.distance;
    Granule &granule =
        *reinterpret_cast<Granule *>(copy.granules + address / granuleBytes);
    if (__builtin_expect(granule == Granule::Unused, 0)) {
      granule = Granule::Used;
      T *elements = reinterpret_cast<T *>(own - own % granuleBytes);
      for (size_t index = 0; index < granuleBytes / sizeof(T); ++index)
        elements[index] = Operator::template identity<T>();
    }
    T &element = *reinterpret_cast<T *>(own);
    element = Operator::apply(element, value);
  }
};

/// The accumulator in a kernel.
template <class T, class Operator> struct DeviceUpdates {
  detail::UpdateWindow window;

  __host__ __device__ void apply([[maybe_unused]] T *at,
                                 [[maybe_unused]] T value) const {
#if PEMAP_DEVICE_PASS
    const size_t index =
        (reinterpret_cast<size_t>(at) - window.begin) / sizeof(T);
    if constexpr (detail::isReal<T>) {
      const unsigned replica =
          (threadIdx.x + blockIdx.x) & (window.replicas - 1);
      detail::ExactSum<T>(window.sums + replica * window.elements + index,
                          window.elements * window.replicas)
          .add(value);
    } else if (window.sharedOffset >= 0) {
      detail::updateShared<Operator>(cells() + static_cast<unsigned>(index),
                                     Cell(value));
    } else {
      detail::updateGlobal<Operator>(at, value);
    }
#endif
  }

  __device__ void clearShared() const {
    if constexpr (!detail::isReal<T>)
      forEachCell([&](unsigned index) {
        cells()[index] = Cell(Operator::template identity<T>());
      });
  }

  __device__ void flushShared() const {
    if constexpr (!detail::isReal<T>)
      forEachCell([&](unsigned index) {
        const auto value = static_cast<T>(cells()[index]);
        if (value != Operator::template identity<T>())
          detail::updateGlobal<Operator>(
              reinterpret_cast<T *>(window.begin) + index, value);
      });
  }

private:
  using Cell = detail::AtomicOf<T, Operator>;

  __device__ Cell *cells() const {
    return reinterpret_cast<Cell *>(detail::sharedUpdates() +
                                    window.sharedOffset);
  }

  template <class Visit> __device__ void forEachCell(Visit visit) const {
    if (window.sharedOffset < 0)
      return;
    for (unsigned index = threadIdx.y * blockDim.x + threadIdx.x;
         index < window.elements; index += blockDim.x * blockDim.y)
      visit(index);
  }
};

/// Every thread of a kernel calls this before its iterations.
template <class... Updates>
__device__ inline void beginUpdates(const Updates &...updates) {
  (updates.clearShared(), ...);
  __syncthreads();
}

/// Every thread of a kernel calls this after its iterations.
template <class... Updates>
__device__ inline void endUpdates(const Updates &...updates) {
  __syncthreads();
  (updates.flushShared(), ...);
}

template <class Body, class... Updates> struct WithUpdates {
  Body body;
  detail::AnyScatter scatters[sizeof...(Updates)];
};

/// Marks a body that takes, after its indices, an accumulator for each of the
/// nest's scatters.
template <class Body, class... T, class... Operator>
WithUpdates<Body, HostUpdates<T, Operator>...>
withUpdates(const Body &body, Scatter<T, Operator>... scatters) {
  return {body, {detail::erased(scatters)...}};
}

namespace detail {

template <size_t... Numbers> struct Sequence {};
template <size_t Count, size_t... Numbers>
struct Counting : Counting<Count - 1, Count - 1, Numbers...> {};
template <size_t... Numbers>
struct Counting<0, Numbers...> : Sequence<Numbers...> {};

template <size_t> using IndexOfAxis = long;

/// Binds a body to the private copies of its block, and runs the block.
template <class Results, class Body, class... Updates, size_t... Axis,
          size_t... Number>
void runBound(const BlockContext &block, const long *counts, long begin,
              long end, void *results, Sequence<Axis...>, Sequence<Number...>) {
  const auto *copies = static_cast<const PrivateCopy *>(block.own);
  const struct {
    Body body;
    PrivateCopy copies[sizeof...(Updates)];
  } bound = {*static_cast<const Body *>(block.body), {copies[Number]...}};
  auto body =
      withScratch([bound](IndexOfAxis<Axis>... indices, auto &...found) {
        bound.body(indices..., Updates{bound.copies[Number]}..., found...);
      });
  runRange<sizeof...(Axis), Results, decltype(body)>(&body, counts, begin, end,
                                                     results);
}

template <int Rank, class Results, class Body, class... Updates>
void runUpdating(const void *block, const long *counts, long begin, long end,
                 void *results) {
  runBound<Results, Body, Updates...>(
      *static_cast<const BlockContext *>(block), counts, begin, end, results,
      Counting<Rank>(), Counting<sizeof...(Updates)>());
}

} // namespace detail

template <class T, class Operator>
DeviceUpdates<T, Operator> Nest::onDevice(Scatter<T, Operator> scatter) const {
  const detail::AnyScatter *any = scatters;
  while (any->number != scatter.number)
    ++any;
  return {any->window};
}

template <int Rank, class Results, class OnGpu, class Body, class... Updates>
bool Nest::run(Results &results, const OnGpu &onGpu,
               const WithUpdates<Body, Updates...> &onThreads) {
  WithUpdates<Body, Updates...> planned = onThreads;
  detail::Work work = detail::makeWork<Rank>(results, onGpu, nullptr);
  work.runRange = detail::runUpdating<Rank, Results, Body, Updates...>;
  work.onThreads = &planned.body;
  scatters = planned.scatters;
  const bool ran = executeScatter(work, planned.scatters, sizeof...(Updates));
  scatters = nullptr;
  return ran;
}

} // namespace pemap

#endif // PEMAP_SCATTER_H
