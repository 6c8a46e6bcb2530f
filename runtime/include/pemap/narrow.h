// Loops over narrow elements. A warp that moves one byte per thread uses a
// fraction of the memory's bandwidth, so each GPU thread takes a run of
// neighbouring iterations, and keeps their elements in registers:
//
//   a row:  | edge | run | run | run | ... | run | edge |
//
// Runs start where the stores are aligned, and move 16 bytes at a time. Loads
// are shifted into place. The edges are long enough to hold what an aligned
// load takes beyond its run, and each of their iterations has its own thread.
#ifndef PEMAP_NARROW_H
#define PEMAP_NARROW_H

#include <pemap/boxes.h>
#include <pemap/nest.h>

namespace pemap {

/// Where a stream's first element is for iteration 0, and how many bytes each
/// axis but the last moves it.
struct StreamAddress {
  template <class T>
  StreamAddress(T *base, Index offset, std::initializer_list<Index> steps)
      : first(reinterpret_cast<char *>(reinterpret_cast<size_t>(base) +
                                       static_cast<long>(offset))) {
    long *stride = strides;
    for (const Index step : steps)
      *stride++ = static_cast<long>(step);
  }

  char *first;
  long strides[maxRank - 1] = {};
};

/// Each iteration uses up to Width neighbouring elements, and the next starts
/// Step elements on. A stream that is stored has no gaps and no overlaps.
template <class T, int Step, int Width, bool IsLoaded, bool IsStored>
struct Stream {
  using Element = T;
  static constexpr int step = Step, width = Width;
  static constexpr int stepBytes = Step * sizeof(T);
  static constexpr bool isLoaded = IsLoaded, isStored = IsStored;
};
template <class T, int Step = 1, int Width = 1>
using Loaded = Stream<T, Step, Width, true, false>;
template <class T, int Step = 1>
using Stored = Stream<T, Step, Step, false, true>;
template <class T, int Step = 1>
using LoadedAndStored = Stream<T, Step, Step, true, true>;

namespace detail {

constexpr int chunkBytes = 16;
constexpr int chunkWords = chunkBytes / sizeof(unsigned);
/// In a shorter row the edges are most of the work.
constexpr unsigned leastRunsInRow = 8;

/// After this many steps, an address is as well aligned as before.
__host__ __device__ constexpr int periodOf(int stepBytes) {
  int period = 1;
  while (period * stepBytes % chunkBytes != 0)
    period *= 2;
  return period;
}

/// How many steps align the address, if any number does.
PEMAP_INLINE unsigned stepsToAlign(size_t address, int stepBytes) {
  const unsigned period = periodOf(stepBytes), unit = chunkBytes / period;
  // An odd number's cube is its inverse modulo 16.
  const unsigned odd = stepBytes / unit;
  return static_cast<unsigned>(-address) / unit * odd * odd * odd % period;
}

PEMAP_DEVICE_INLINE void loadChunk(unsigned *words, const char *at) {
#ifdef __CUDA_ARCH__
  const uint4 chunk = *reinterpret_cast<const uint4 *>(at);
  memcpy(words, &chunk, chunkBytes);
#else
  if (reinterpret_cast<size_t>(at) % chunkBytes != 0)
    __builtin_trap(); // As a GPU would.
  memcpy(words, at, chunkBytes);
#endif
}

PEMAP_DEVICE_INLINE void storeChunk(char *at, const unsigned *words) {
#ifdef __CUDA_ARCH__
  *reinterpret_cast<uint4 *>(at) = {words[0], words[1], words[2], words[3]};
#else
  if (reinterpret_cast<size_t>(at) % chunkBytes != 0)
    __builtin_trap();
  memcpy(at, words, chunkBytes);
#endif
}

/// One stream's elements for a run. Once the loops are unrolled every
/// subscript is a constant, so the arrays are registers.
template <int Number, class Own, int Length> struct RunOfStream {
  using Element = typename Own::Element;
  static constexpr int count = (Length - 1) * Own::step + Own::width;
  static constexpr int bytes = count * sizeof(Element);
  static constexpr int chunks = (bytes + chunkBytes - 1) / chunkBytes;
  static constexpr int words = (chunks + 1) * chunkWords;

  char *at;
  unsigned raw[words] = {};
  Element elements[count] = {};

  PEMAP_DEVICE_INLINE unsigned skew() const {
    return Own::isStored ? 0 : reinterpret_cast<size_t>(at) % chunkBytes;
  }

  PEMAP_DEVICE_INLINE void load() {
    if constexpr (Own::isLoaded) {
      PEMAP_UNROLL
      for (int chunk = 0; chunk <= chunks; ++chunk)
        if (chunk < chunks || skew() + bytes > chunks * chunkBytes)
          loadChunk(raw + chunk * chunkWords, at - skew() + chunk * chunkBytes);
    }
  }

  PEMAP_DEVICE_INLINE void unpack() {
    if constexpr (Own::isLoaded) {
      const unsigned wholeWords = skew() / 4, bits = skew() % 4 * 8;
      PEMAP_UNROLL
      for (int word = 0; word + 2 < words; ++word)
        raw[word] = (wholeWords & 2) != 0 ? raw[word + 2] : raw[word];
      PEMAP_UNROLL
      for (int word = 0; word + 1 < words; ++word)
        raw[word] = (wholeWords & 1) != 0 ? raw[word + 1] : raw[word];
      PEMAP_UNROLL
      for (int word = 0; word + 1 < words; ++word)
        raw[word] =
            (static_cast<unsigned long>(raw[word + 1]) << 32 | raw[word]) >>
            bits;
      PEMAP_UNROLL
      for (int index = 0; index < count; ++index) {
        const int byte = index * sizeof(Element);
        const unsigned low = raw[byte / 4] >> byte % 4 * 8;
        memcpy(&elements[index], &low, sizeof(Element));
      }
    }
  }

  PEMAP_DEVICE_INLINE void store() {
    if constexpr (Own::isStored) {
      unsigned packed[chunks * chunkWords] = {};
      PEMAP_UNROLL
      for (int index = 0; index < count; ++index) {
        const int byte = index * sizeof(Element);
        unsigned low = 0;
        memcpy(&low, &elements[index], sizeof(Element));
        packed[byte / 4] |= low << byte % 4 * 8;
      }
      PEMAP_UNROLL
      for (int chunk = 0; chunk < chunks; ++chunk)
        storeChunk(at + chunk * chunkBytes, packed + chunk * chunkWords);
    }
  }
};

template <int Length, int Number, class... Streams> struct Run {
  int iteration = 0;

  PEMAP_DEVICE_INLINE void load(char *const *) {}
  PEMAP_DEVICE_INLINE void unpack() {}
  PEMAP_DEVICE_INLINE void store() {}
};

template <int Length, int Number, class First, class... Others>
struct Run<Length, Number, First, Others...>
    : RunOfStream<Number, First, Length>, Run<Length, Number + 1, Others...> {
  using Own = RunOfStream<Number, First, Length>;
  using Rest = Run<Length, Number + 1, Others...>;

  PEMAP_DEVICE_INLINE void load(char *const *addresses) {
    Own::at = addresses[Number];
    Own::load();
    Rest::load(addresses);
  }
  PEMAP_DEVICE_INLINE void unpack() {
    Own::unpack();
    Rest::unpack();
  }
  PEMAP_DEVICE_INLINE void store() {
    Own::store();
    Rest::store();
  }
};

template <int Number, class Own, int Length>
PEMAP_INLINE auto &elementOf(RunOfStream<Number, Own, Length> &stream,
                             int iteration, int place) {
  return stream.elements[iteration * Own::step + place];
}

} // namespace detail

/// An iteration that is not part of a run.
struct NoRun {};

/// What the body uses in place of `element`, which is at `place` in the
/// iteration's part of stream Number.
template <int Number, class T>
PEMAP_INLINE T &held(NoRun, int /*place*/, T &element) {
  return element;
}
template <int Number, class Run, class T>
PEMAP_INLINE T &held(Run *run, int place, T & /*element*/) {
  return detail::elementOf<Number>(*run, run->iteration, place);
}

/// How one launch is cut into runs.
template <class... Streams> struct Runs {
  static constexpr int streams = sizeof...(Streams);

  static constexpr int length = [] {
    int most = 1;
    for (const int period : {detail::periodOf(Streams::stepBytes)...})
      most = period > most ? period : most;
    return most;
  }();

  /// The stream that runs are aligned for: of the stored ones, if any, that
  /// whose alignment says most about the others'.
  static constexpr int anchor = [] {
    const int weights[] = {detail::periodOf(Streams::stepBytes) +
                           (Streams::isStored ? detail::chunkBytes : 0)...};
    int best = 0;
    for (int index = 1; index < streams; ++index)
      best = weights[index] > weights[best] ? index : best;
    return best;
  }();
  static constexpr int anchorStep = [] {
    const int steps[] = {Streams::stepBytes...};
    return steps[anchor];
  }();

  StreamAddress addresses[streams];
  /// Zero if the launch has no runs, and each iteration has its own thread.
  unsigned inRow = 0;
  unsigned edgesInRow = 0;
  /// A shape that suits a kernel which collects nothing by block.
  dim3 blocks, threads;

  /// A run loads early and stores late, so the arrays for which that order
  /// matters must be apart.
  template <int Rank, class... Addresses>
  Runs(const Launch<Rank> &launch, bool areApart, const Addresses &...all)
      : addresses{all...}, blocks(launch.blocks), threads(launch.threads) {
    const unsigned columns = launch.grid.counts[Rank - 1].value;
    int index = 0;
    if (!areApart || columns < detail::leastRunsInRow * length ||
        !(canAlign<Streams>(addresses[index++]) && ...))
      return;
    // The first edge has fewer than two runs' iterations.
    inRow = (columns + 1) / length - 3;
    edgesInRow = columns - inRow * length;
    blocks = (launch.grid.rows * (inRow + edgesInRow) + maxBlockThreads - 1) /
             maxBlockThreads;
    threads = maxBlockThreads;
  }

private:
  /// Whether the steps that align the anchor, in any row, do so for this too.
  template <class Own> bool canAlign(const StreamAddress &own) const {
    const auto follows = [](size_t ownBytes, size_t anchorBytes) {
      const size_t steps = detail::stepsToAlign(anchorBytes, anchorStep);
      return (ownBytes + steps * Own::stepBytes) % detail::chunkBytes == 0;
    };
    bool all = follows(reinterpret_cast<size_t>(own.first),
                       reinterpret_cast<size_t>(addresses[anchor].first));
    for (int axis = 0; axis < maxRank - 1; ++axis)
      all = all && follows(own.strides[axis], addresses[anchor].strides[axis]);
    return all || !Own::isStored;
  }
};

namespace detail {

template <class... Indices>
PEMAP_DEVICE_INLINE char *rowOf(const StreamAddress &address,
                                Indices... indices) {
  [[maybe_unused]] int axis = 0;
  long offset = 0;
  ((offset += indices * address.strides[axis++]), ...);
  return address.first + offset;
}

/// Calls visit with the indices of all axes but the last.
template <int Rank, class Visit>
PEMAP_DEVICE_INLINE void inRow(const Grid<Rank> &grid,
                               [[maybe_unused]] unsigned row,
                               const Visit &visit) {
  if constexpr (Rank == 1)
    visit();
  else
    visitRow<Rank - 2>(grid, row, visit);
}

} // namespace detail

/// Calls body(indices..., run) for this thread's share of the grid. The launch
/// may have its own shape, or that in `runs`.
template <int Rank, class... Streams, class Body>
PEMAP_DEVICE_INLINE void forEachInRuns(const Grid<Rank> &grid,
                                       const Runs<Streams...> &runs,
                                       const Body &body) {
  if (runs.inRow == 0)
    return forEachIteration(
        grid, [&](auto... indices) { body(indices..., NoRun()); });

  using Plan = Runs<Streams...>;
  constexpr int length = Plan::length;
  const long origin = grid.origin[Rank - 1];
  const auto firstEdge = [&](auto... outer) {
    const char *const start =
        detail::rowOf(runs.addresses[Plan::anchor], outer...) +
        origin * Plan::anchorStep;
    return length + detail::stepsToAlign(reinterpret_cast<size_t>(start),
                                         Plan::anchorStep);
  };
  const unsigned blockThreads = blockDim.x * blockDim.y;
  const unsigned threads = gridDim.x * gridDim.y * blockThreads;
  const unsigned allRuns = grid.rows * runs.inRow;
  const unsigned allEdges = grid.rows * runs.edgesInRow;
  unsigned item = (blockIdx.y * gridDim.x + blockIdx.x) * blockThreads +
                  threadIdx.y * blockDim.x + threadIdx.x;

  for (; item < allRuns; item += threads) {
    const unsigned row = Rank == 1 ? 0 : item / runs.inRow;
    detail::inRow(grid, row, [&](auto... outer) {
      const long column =
          origin + firstEdge(outer...) + (item - row * runs.inRow) * length;
      int index = 0;
      char *const addresses[] = {
          detail::rowOf(runs.addresses[index++], outer...) +
          column * Streams::stepBytes...};
      detail::Run<length, 0, Streams...> run;
      run.load(addresses);
      run.unpack();
      PEMAP_UNROLL
      for (int iteration = 0; iteration < length; ++iteration) {
        run.iteration = iteration;
        body(outer..., column + iteration, &run);
      }
      run.store();
    });
  }

  for (item -= allRuns; item < allEdges; item += threads) {
    const unsigned row = Rank == 1 ? 0 : item / runs.edgesInRow;
    const unsigned edge = item - row * runs.edgesInRow;
    detail::inRow(grid, row, [&](auto... outer) {
      const unsigned passed =
          edge < firstEdge(outer...) ? 0 : runs.inRow * length;
      body(outer..., origin + edge + passed, NoRun());
    });
  }
}

} // namespace pemap

#endif // PEMAP_NARROW_H
