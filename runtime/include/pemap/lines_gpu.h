// Line sweeps on a GPU. A block takes a group of lines. Its first threads each
// follow one line through a tile in shared memory, and never wait for device
// memory: meanwhile the other threads, the movers, load the next tile into
// their registers. Movers cover a tile in whichever order is coalesced.
#ifndef PEMAP_LINES_GPU_H
#define PEMAP_LINES_GPU_H

#include <pemap/lines_phases.h>

namespace pemap::detail::lines {

constexpr unsigned fewestGpuLines = 16, mostGpuLines = 64;
constexpr int movers = teamThreads - mostGpuLines;
/// With tiles within these, a multiprocessor holds several blocks.
constexpr size_t mostTileBytes = 48 << 10, mostMoverBytes = 128;

/// The smallest groups that leave no line waiting for a block.
template <int Rank>
PEMAP_DEVICE_INLINE unsigned gpuWidth(const Box<Rank> &box, int blocks) {
  unsigned width = fewestGpuLines;
  while (width < mostGpuLines && width < box.spans[Rank - 1].count() &&
         groupCount(box, width) > blocks)
    width *= 2;
  return width;
}

/// Each line of a tile has a spare element, so that its odd length spreads the
/// lines over the banks. The last line has more, to read ahead into.
PEMAP_INLINE constexpr size_t tileElements(int perMover) {
  return size_t(movers) * perMover + mostGpuLines + 16;
}

/// How many elements of each stream a mover has at a time.
template <class Sweep> PEMAP_INLINE constexpr int elementsPerMover() {
  int count = 8;
  while (count > 2 &&
         (tileElements(count) * Sweep::elementBytes > mostTileBytes ||
          count * Sweep::loadedBytes > mostMoverBytes))
    count /= 2;
  return count;
}

/// A mover's share of any tile, in one of the two orders.
struct Share {
  int line, step, lineStride, stepStride;
};

/// One stream's part of the shared memory, and what a mover has loaded for it.
template <class Stream, int PerMover> struct Tile {
  using Element = typename Stream::Element;

  Element *elements;
  Element loaded[PerMover];
};

template <int Rank, class Sweep> class GpuSweep {
public:
  PEMAP_DEVICE_INLINE GpuSweep(const Group<Rank> &group, const Sweep &sweep)
      : group(group), sweep(sweep), steps(movers * perMover / group.width) {}

  template <int... Index, class... Streams, int... Own, class... Carried>
  PEMAP_DEVICE_INLINE void
  run(char *shared, const Items<Indices<Index...>, Streams...> &streams,
      Items<Indices<Own...>, Carried...> &carried) const {
    [[maybe_unused]] Pack<Tile<Streams, perMover>...> tiles = {};
    (place(item<Index>(tiles), shared), ...);
    const int line = GpuTeam::thread(), mover = line - int(mostGpuLines);
    const bool moves = mover >= 0;
    [[maybe_unused]] const Share along = {mover / steps, mover % steps,
                                          movers / steps, 0},
                                 across = {mover % group.width,
                                           mover / group.width, 0,
                                           movers / group.width};

    // The sweep may read what the previous phase wrote.
    __syncthreads();
    PEMAP_NO_UNROLL
    for (int done = -steps; done < total(); done += steps) {
      if (moves)
        (load(item<Index>(streams), item<Index>(tiles),
              Streams::isAlong ? along : across, done + steps),
         ...);
      else if (done >= 0 && line < group.count)
        follow(
            line, done, Indices<Index...>(),
            [&](int step, auto &...elements) {
              callAt(sweep.body, group.line(line), step, item<Own>(carried)...,
                     elements...);
            },
            item<Index>(tiles)...);
      __syncthreads();
      if (moves)
        (exchange(item<Index>(streams), item<Index>(tiles),
                  Streams::isAlong ? along : across, done),
         ...);
      __syncthreads();
    }
  }

private:
  static constexpr int perMover = elementsPerMover<Sweep>();

  PEMAP_DEVICE_INLINE int total() const { return int(sweep.span.count()); }

  template <class Stream>
  static PEMAP_DEVICE_INLINE void place(Tile<Stream, perMover> &tile,
                                        char *&free) {
    tile.elements = reinterpret_cast<typename Stream::Element *>(free);
    free += tileElements(perMover) * sizeof(typename Stream::Element);
  }

  template <class Stream>
  PEMAP_DEVICE_INLINE void load(const Stream &stream,
                                Tile<Stream, perMover> &tile, Share share,
                                int done) const {
    if constexpr (Stream::isLoaded) {
      PEMAP_UNROLL
      for (int index = 0; index < perMover; ++index) {
        const int line = share.line + index * share.lineStride;
        const int step = done + share.step + index * share.stepStride;
        if (line < group.count && step < total())
          tile.loaded[index] =
              *callAt(stream.address, group.line(line), sweep.after(step));
      }
    }
  }

  /// Stores the tile that starts after `done` steps, and puts the next in its
  /// place. Each element of a tile always has the same mover.
  template <class Stream>
  PEMAP_DEVICE_INLINE void exchange(const Stream &stream,
                                    Tile<Stream, perMover> &tile, Share share,
                                    int done) const {
    using Element = typename Stream::Element;
    Element *const first =
        tile.elements + share.line * (steps + 1) + share.step;
    const int stride = share.lineStride * (steps + 1) + share.stepStride;
    [[maybe_unused]] Element results[perMover] = {};
    PEMAP_UNROLL
    for (int index = 0; index < perMover; ++index) {
      if constexpr (Stream::isStored)
        results[index] = first[index * stride];
      if constexpr (Stream::isLoaded)
        first[index * stride] = tile.loaded[index];
    }
    if constexpr (Stream::isStored) {
      PEMAP_UNROLL
      for (int index = 0; index < perMover; ++index) {
        const int line = share.line + index * share.lineStride;
        const int step = done + share.step + index * share.stepStride;
        if (line < group.count && unsigned(step) < unsigned(total()))
          *callAt(stream.address, group.line(line), sweep.after(step)) =
              results[index];
      }
    }
  }

  template <class Stream>
  static PEMAP_DEVICE_INLINE typename Stream::Element
  input(const Tile<Stream, perMover> &tile, int at) {
    if constexpr (Stream::isLoaded)
      return tile.elements[at];
    else
      return {};
  }

  template <class Stream>
  static PEMAP_DEVICE_INLINE void output(const Tile<Stream, perMover> &tile,
                                         int at,
                                         typename Stream::Element value) {
    if constexpr (Stream::isStored)
      tile.elements[at] = value;
  }

  /// Takes a line through the tile, reading each step's inputs early.
  template <int... Index, class Visit, class... Streams>
  PEMAP_DEVICE_INLINE void
  follow(int line, int done, Indices<Index...> /*indices*/, const Visit &visit,
         const Tile<Streams, perMover> &...tiles) const {
    [[maybe_unused]] const int start = line * (steps + 1);
    const int count = lesser(steps, total() - done);
    constexpr int ahead = Sweep::loadedBytes <= 16 ? 3 : 1;
    Pack<typename Streams::Element...> next[ahead];
    PEMAP_UNROLL
    for (int step = 0; step < ahead; ++step)
      next[step] = {{input(tiles, start + step)}...};
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int step = 0; step < count; ++step) {
      [[maybe_unused]] auto now = next[0];
      PEMAP_UNROLL
      for (int later = 1; later < ahead; ++later)
        next[later - 1] = next[later];
      next[ahead - 1] = {{input(tiles, start + step + ahead)}...};
      visit(sweep.after(done + step), item<Index>(now)...);
      (output(tiles, start + step, item<Index>(now)), ...);
    }
  }

  const Group<Rank> &group;
  const Sweep &sweep;
  /// Of a tile.
  int steps;
};

template <int Rank, class Body, int... Own, class... Carried>
PEMAP_DEVICE_INLINE void runOnGpu(GpuTeam & /*team*/, const Group<Rank> &group,
                                  const Once<Body> &once,
                                  Items<Indices<Own...>, Carried...> &carried) {
  if (GpuTeam::thread() < group.count)
    callAt(once.body, group.line(GpuTeam::thread()), item<Own>(carried)...);
}

template <int Rank, class Sweep, class CarriedPack,
          class = typename Sweep::StreamIndices>
PEMAP_DEVICE_INLINE void runOnGpu(GpuTeam &team, const Group<Rank> &group,
                                  const Sweep &sweep, CarriedPack &carried) {
  GpuSweep<Rank, Sweep>(group, sweep)
      .run(team.shared<char>(), sweep.streams, carried);
}

template <class Body> size_t sharedBytesOf(const Once<Body> & /*once*/) {
  return 0;
}
template <class Sweep> size_t sharedBytesOf(const Sweep & /*sweep*/) {
  return tileElements(elementsPerMover<Sweep>()) * Sweep::elementBytes;
}

/// In a GPU's cycles: one access to device memory; a step that does nothing;
/// and each cycle of a step's cost, when one operation waits for another.
constexpr double memoryLatency = 600, emptyStep = 12, dependentCycle = 20;

template <class Body> double gpuLatencyOf(const Once<Body> & /*once*/) {
  return memoryLatency;
}
template <class Sweep> double gpuLatencyOf(const Sweep &sweep) {
  return memoryLatency +
         (emptyStep + dependentCycle * sweep.cost.cycles) * sweep.span.count();
}

} // namespace pemap::detail::lines

#endif // PEMAP_LINES_GPU_H
