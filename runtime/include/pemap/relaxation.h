// A time loop around one sweep that updates a matrix in place, as Gauss-Seidel
// and successive over-relaxation do. Every cell gets the value that the loops
// give it.
//
// The point (t, i, j) is skewed to (t, band, beat), where
//
//   band = i + rowsPerStep * t
//   beat = j + beatsPerRow * i + beatsPerStep * t
//
// Then no dependence goes backwards along any axis, and each goes to a later
// beat. So the points of one beat are independent, and so are the tiles whose
// three indices have one sum, which are a *wave*.
#ifndef PEMAP_RELAXATION_H
#define PEMAP_RELAXATION_H

#include <pemap/schedule.h>
#include <pemap/stencil_sweeps.h>

namespace pemap {
namespace stencils {

struct Skew {
  int rowsPerStep = 0, beatsPerRow = 0, beatsPerStep = 1;
  Reach rows, columns;
};

template <class Sweep> PEMAP_INLINE constexpr Skew skewOf() {
  Skew skew;
  for (int index = 0; index < Sweep::taps; ++index) {
    const Tap tap = Sweep::tap(index);
    skew.rows.include(tap.offset[0]);
    skew.columns.include(tap.offset[1]);
    const int sign = tap.offset[0] < 0 ? -1 : 1;
    const int down = sign * tap.offset[0], right = sign * tap.offset[1];
    skew.rowsPerStep = greater(skew.rowsPerStep, down);
    while (down > 0 && skew.beatsPerRow * down + right < 1)
      ++skew.beatsPerRow;
  }
  for (int index = 0; index < Sweep::taps; ++index) {
    const Tap tap = Sweep::tap(index);
    const int beats = skew.beatsPerRow * tap.offset[0] + tap.offset[1];
    skew.beatsPerStep = greater(skew.beatsPerStep, 1 + greater(beats, -beats));
  }
  return skew;
}

/// The tiles of some size. Times, rows and columns count from zero.
template <class Sweep, int Steps, int Bands, int Beats> class Waves {
public:
  static constexpr int tileSteps = Steps, tileBands = Bands, tileBeats = Beats;
  static constexpr Skew skew = skewOf<Sweep>();
  static constexpr int rowsPerStep = skew.rowsPerStep,
                       beatsPerRow = skew.beatsPerRow,
                       beatsPerStep = skew.beatsPerStep;

  /// Where its first point is, which may be outside the box.
  struct Tile {
    int time, row, column;
  };

  /// At most how many tiles a wave has. Some of them are empty.
  struct Wave {
    long index;
    int firstLayer;
    long tiles;
  };

  PEMAP_INLINE Waves(Span times, const Box<2> &box)
      : steps(times.count()), rows(box.spans[0].count()),
        columns(box.spans[1].count()),
        tilesPerLayer(
            lesser((columns + leftOfTile + rightOfTile) / columnsPerBand + 1,
                   (rows + rowsPerStep * (Steps - 1)) / Bands + 2)) {}

  PEMAP_INLINE long count() const {
    if (steps == 0 || rows == 0 || columns == 0)
      return 0;
    return waveOf(steps - 1, rows - 1, columns - 1) + 1;
  }

  /// A layer is the tiles of the same times.
  PEMAP_INLINE Wave wave(long index) const {
    // Each layer starts delay / Beats waves after the one before it.
    constexpr long delay = Beats + beatsPerStep * Steps +
                           long(rowsPerStep) * Steps * Beats / Bands;
    const long duration = waveOf(Steps - 1, rows - 1, columns - 1) + 3;
    const long first = greater(0L, (index - duration) * Beats / delay);
    const long last = lesser((steps - 1) / Steps, (index + 2) * Beats / delay);
    return {index, int(first), greater(0L, last - first + 1) * tilesPerLayer};
  }

  /// False if the tile is surely empty.
  PEMAP_INLINE bool find(const Wave &wave, long index, Tile &tile) const {
    const long layer = wave.firstLayer + index / tilesPerLayer;
    const long time = layer * Steps;
    const long columnOfBandZero =
        (wave.index - layer) * Beats -
        (beatsPerStep - beatsPerRow * rowsPerStep) * time;
    const long beyond = columnOfBandZero - leftOfTile - (columns - 1);
    const long band =
        greater(partsOf<long>(greater(beyond, 0L), columnsPerBand),
                rowsPerStep * time / Bands) +
        index % tilesPerLayer;
    const long row = band * Bands - rowsPerStep * time;
    const long column = columnOfBandZero - band * columnsPerBand;
    tile = {int(time), int(row), int(column)};
    return row - rowsPerStep * (Steps - 1) < rows && column + rightOfTile >= 0;
  }

  long steps, rows, columns;

private:
  static constexpr int drift =
      (beatsPerStep - beatsPerRow * rowsPerStep) * (Steps - 1);
  /// How far a tile's columns reach from its first point's.
  static constexpr int leftOfTile =
      beatsPerRow * (Bands - 1) + greater(drift, 0);
  static constexpr int rightOfTile = Beats - 1 + greater(-drift, 0);
  /// In one wave, the next band's tile is this far to the left.
  static constexpr int columnsPerBand = Beats + beatsPerRow * Bands;
  static_assert(Steps * Beats % Bands == 0);

  PEMAP_INLINE static long waveOf(long time, long row, long column) {
    return time / Steps + (row + rowsPerStep * time) / Bands +
           (column + beatsPerRow * row + beatsPerStep * time) / Beats;
  }

  long tilesPerLayer;
};

/// A block's tile has a thread for each time and band. Shared memory holds the
/// cells that it touches, with each row shifted so that beats line up.
template <class T, class Field, class Sweep> class RelaxationTile {
public:
  static constexpr int steps = 16, bands = teamThreads / steps, beats = 64;
  using Tiling = Waves<Sweep, steps, bands, beats>;

private:
  static constexpr int rowsPerStep = Tiling::rowsPerStep,
                       beatsPerRow = Tiling::beatsPerRow,
                       beatsPerStep = Tiling::beatsPerStep;
  static constexpr int above = Tiling::skew.rows.before,
                       below = Tiling::skew.rows.after;
  static constexpr int left = Tiling::skew.columns.before,
                       right = Tiling::skew.columns.after;
  /// Where the first point's cell is. A tap is under beatsPerStep away.
  static constexpr int firstRow = rowsPerStep * (steps - 1) + above;
  static constexpr int firstColumn = beatsPerStep * steps - 1;
  static constexpr int height = firstRow + bands + below;
  static constexpr int width = firstColumn + beats + beatsPerStep - 1;
  /// Odd, so that the threads of one time use different banks.
  static constexpr int pitch = width | 1;
  static_assert(beatsPerStep <= beats, "a row's writes must have no gaps");

public:
  static constexpr size_t sharedBytes = sizeof(T) * height * pitch;

  PEMAP_DEVICE_INLINE RelaxationTile(const GpuTeam &team, Span times,
                                     const Field &field, const Sweep &sweep,
                                     const typename Tiling::Tile &tile)
      : field(field), sweep(sweep), shared(team.shared<T>()),
        time(times.at(tile.time)),
        lastStep(lesser(times.last - time, steps - 1)),
        row(sweep.box.spans[0].at(tile.row)),
        column(sweep.box.spans[1].at(tile.column)) {}

  PEMAP_DEVICE_INLINE void run() const {
    load();
    __syncthreads();
    relax();
    store();
    __syncthreads();
  }

private:
  static constexpr int cellsPerLane = partsOf(width, warpLanes);

  /// The shared columns that the tile's points have in some shared rows.
  PEMAP_DEVICE_INLINE Span columnsIn(Span rows) const {
    // A step's rows are firstRow - rowsPerStep * step and the next bands - 1.
    const int least = firstRow - rows.last,
              most = firstRow + bands - 1 - rows.first;
    Span during = {0, least <= 0 && most >= 0 ? lastStep : -1};
    if constexpr (rowsPerStep > 0)
      during = {partsOf(greater(least, 0), rowsPerStep),
                most < 0 ? -1 : lesser(most / rowsPerStep, lastStep)};
    if (during.isEmpty())
      return during;
    return {firstColumn - beatsPerStep * during.last,
            firstColumn - beatsPerStep * during.first + beats - 1};
  }

  PEMAP_DEVICE_INLINE Point<2> cellAt(int sharedRow, int sharedColumn) const {
    const int down = sharedRow - firstRow;
    return {
        {row + down, column + sharedColumn - firstColumn - beatsPerRow * down}};
  }

  PEMAP_DEVICE_INLINE bool exists(const Point<2> &cell) const {
    bool touched = holds(sweep.box, cell);
    if (!touched)
      forEachBelow<Sweep::taps>([&](auto tap) {
        touched |= holds(sweep.template cellsOf<decltype(tap)::value>(), cell);
      });
    return touched;
  }

  /// Other tiles may be writing the cells that no point here goes on to use.
  PEMAP_DEVICE_INLINE void load() const {
    const int lane = GpuTeam::thread() % warpLanes;
    PEMAP_NO_UNROLL
    for (int y = GpuTeam::thread() / warpLanes; y < height; y += teamWarps) {
      const Span near = columnsIn({y - below, y + above});
      if (near.isEmpty())
        continue;
      const Span wanted = {near.first - beatsPerStep + 1,
                           near.last + beatsPerStep - 1};
      T values[cellsPerLane] = {};
      PEMAP_UNROLL
      for (int at = 0; at < cellsPerLane; ++at) {
        const int x = wanted.first + lane + at * warpLanes;
        if (x <= wanted.last && exists(cellAt(y, x)))
          values[at] = *callAt(field, cellAt(y, x));
      }
      PEMAP_UNROLL
      for (int at = 0; at < cellsPerLane; ++at) {
        const int x = wanted.first + lane + at * warpLanes;
        if (x <= wanted.last)
          shared[y * pitch + x] = values[at];
      }
    }
  }

  PEMAP_DEVICE_INLINE void store() const {
    PEMAP_NO_UNROLL
    for (int y = GpuTeam::thread() / warpLanes; y < height; y += teamWarps) {
      const Span written = columnsIn({y, y});
      PEMAP_NO_UNROLL
      for (int x = written.first + GpuTeam::thread() % warpLanes;
           x <= written.last; x += warpLanes)
        if (holds(sweep.box, cellAt(y, x)))
          *callAt(field, cellAt(y, x)) = shared[y * pitch + x];
    }
  }

  /// The columns that the taps have in one row.
  PEMAP_INLINE static constexpr Span tapsIn(int down) {
    Span span = {right + 1, -left - 1};
    for (int index = 0; index < Sweep::taps; ++index)
      if (const Tap tap = Sweep::tap(index); tap.offset[0] == down)
        span = {lesser(span.first, tap.offset[1]),
                greater(span.last, tap.offset[1])};
    return span;
  }

  /// A thread slides a window along its row, and loads one new cell a beat for
  /// each row of the window.
  PEMAP_DEVICE_INLINE void relax() const {
    const int step = GpuTeam::thread() / bands;
    const int y = firstRow + GpuTeam::thread() % bands - rowsPerStep * step;
    const int x = firstColumn - beatsPerStep * step;
    Point<2> point = cellAt(y, x);
    const bool isActive =
        step <= lastStep && sweep.box.spans[0].contains(point.at[0]);
    const unsigned columns = isActive ? sweep.box.spans[1].count() : 0;
    T *here = shared + y * pitch + x;
    T window[above + 1 + below][left + 1 + right];

    const auto forEachRow = [&](const auto &visit) {
      forEachBelow<above + 1 + below>([&](auto index) {
        constexpr int down = decltype(index)::value - above;
        constexpr Span taps = tapsIn(down);
        if constexpr (taps.first <= taps.last)
          visit(window[above + down] + left,
                here + down * (pitch + beatsPerRow), taps);
      });
    };
    forEachRow([](T *held, const T *cells, Span taps) {
      PEMAP_UNROLL
      for (int at = taps.first; at < taps.last; ++at)
        held[at + 1] = cells[at];
    });
    PEMAP_NO_UNROLL
    for (int beat = 0; beat < beats; beat += 4) {
      PEMAP_UNROLL
      for (int next = 0; next < 4; ++next, ++here, ++point.at[1]) {
        forEachRow([](T *held, const T *cells, Span taps) {
          PEMAP_UNROLL
          for (int at = taps.first; at < taps.last; ++at)
            held[at] = held[at + 1];
          held[taps.last] = cells[taps.last];
        });
        if (unsigned(point.at[1]) - sweep.box.spans[1].first < columns) {
          sweep.run(time + step, point, [&](auto index) -> T & {
            constexpr Tap tap = Sweep::tap(decltype(index)::value);
            return window[above + tap.offset[0]][left + tap.offset[1]];
          });
          *here = window[above][left];
        }
        __syncthreads();
      }
    }
  }

  const Field &field;
  const Sweep &sweep;
  T *shared;
  /// Of the first point.
  int time, lastStep, row, column;
};

/// Rows that a CPU thread works on together, so that their chains of dependent
/// operations overlap.
constexpr int rowsTogether = 8;

/// Runs some beats of those rows. The first row starts at `start`.
template <class T, class Field, class Sweep>
__attribute__((always_inline)) inline void
relaxRows(const Field &field, const Sweep &sweep, int time, Point<2> start,
          int beats) {
  constexpr int beatsPerRow = skewOf<Sweep>().beatsPerRow;
  const Span rows = sweep.box.spans[0], columns = sweep.box.spans[1];
  const auto pointOf = [&](int row, int beat) {
    return Point<2>{
        {start.at[0] + row, start.at[1] + beat - beatsPerRow * row}};
  };
  const auto runCarefully = [&](int begin, int end) {
    for (int beat = begin; beat < end; ++beat)
      for (int row = 0; row < rowsTogether; ++row)
        if (holds(sweep.box, pointOf(row, beat)))
          sweepPoint<T>(fields(field), sweep, time, pointOf(row, beat));
  };

  constexpr int lastRow = rowsTogether - 1;
  if (start.at[0] > rows.last || start.at[0] + lastRow < rows.first)
    return;
  const auto beatOf = [&](int row, int column) {
    return int(
        greater(0L, lesser(long(column) - pointOf(row, 0).at[1], long(beats))));
  };
  const int end = beatOf(lastRow, columns.last + 1);
  int beat = beatOf(0, columns.first);
  const int allStart = beatOf(lastRow, columns.first),
            allEnd = beatOf(0, columns.last + 1);
  const bool hasAllRows =
      rows.contains(start.at[0]) && rows.contains(start.at[0] + lastRow);
  if (hasAllRows && allStart < allEnd) {
    runCarefully(beat, allStart);
    // For each row, where the column is in which the first row starts.
    constexpr int above = skewOf<Sweep>().rows.before;
    T *origins[above + rowsTogether + skewOf<Sweep>().rows.after];
    for (int row = 0; row < rowsTogether; ++row) {
      const TapCells<T, Sweep> cells(fields(field), sweep,
                                     pointOf(row, allStart));
      forEachBelow<Sweep::taps>([&](auto index) {
        constexpr Tap tap = Sweep::tap(decltype(index)::value);
        origins[above + row + tap.offset[0]] =
            cells.at[decltype(index)::value] - tap.offset[1] +
            beatsPerRow * row;
      });
    }
    for (beat = allStart; beat < allEnd; ++beat)
      forEachBelow<rowsTogether>([&](auto rowConstant) {
        constexpr int row = decltype(rowConstant)::value;
        sweep.run(time, pointOf(row, beat), [&](auto index) -> T & {
          constexpr Tap tap = Sweep::tap(decltype(index)::value);
          return origins[above + row + tap.offset[0]][long(beat - allStart) -
                                                      beatsPerRow * row +
                                                      tap.offset[1]];
        });
      });
  }
  runCarefully(beat, end);
}

template <class Sweep> using CpuWaves = Waves<Sweep, 8, 32, 256>;

} // namespace stencils

/// For each time, runs the sweep in row-major order. field(i, j) is the address
/// of a cell, and is called only for those that the sweep touches. Rows are
/// contiguous. One tap writes, and it is the only one with no offset.
template <class Field, class Sweep>
PEMAP_DEVICE_INLINE void relax(GpuTeam &team, Span times, const Field &field,
                               const Sweep &sweep) {
  using Tile =
      stencils::RelaxationTile<stencils::ElementOf<Field, 2>, Field, Sweep>;
  const typename Tile::Tiling waves(times, sweep.box);
  PEMAP_NO_UNROLL
  for (long index = 0, count = waves.count(); index < count; ++index) {
    if (index > 0)
      barrier(team);
    const auto wave = waves.wave(index);
    typename Tile::Tiling::Tile tile;
    PEMAP_NO_UNROLL
    for (long at = team.block(); at < wave.tiles; at += team.blocks)
      if (waves.find(wave, at, tile))
        Tile(team, times, field, sweep, tile).run();
  }
}

template <class Field, class Sweep>
void relax(CpuTeam &team, Span times, const Field &field, const Sweep &sweep) {
  using Tiling = stencils::CpuWaves<Sweep>;
  const Tiling waves(times, sweep.box);
  const auto runTile = [&](const typename Tiling::Tile &tile) {
    // No store can change a copy, so its captures stay in registers.
    const Field ownField = field;
    const Sweep own = sweep;
    const int steps =
        int(lesser<long>(Tiling::tileSteps, waves.steps - tile.time));
    for (int step = 0; step < steps; ++step)
      for (int band = 0; band < Tiling::tileBands;
           band += stencils::rowsTogether) {
        const int down = band - Tiling::rowsPerStep * step;
        const int left =
            Tiling::beatsPerRow * down + Tiling::beatsPerStep * step;
        stencils::relaxRows<stencils::ElementOf<Field, 2>>(
            ownField, own, times.at(tile.time + step),
            {{own.box.spans[0].at(tile.row + down),
              own.box.spans[1].at(tile.column - left)}},
            Tiling::tileBeats);
      }
  };
  const double cyclesPerWave = double(sweep.box.count()) * times.count() *
                               sweep.cost.cycles /
                               double(greater(waves.count(), 1L));
  for (long index = 0; index < waves.count(); ++index) {
    const auto wave = waves.wave(index);
    fork(team, wave.tiles, cyclesPerWave, [&](long at) {
      typename Tiling::Tile tile;
      if (waves.find(wave, at, tile))
        vectorized([&](auto) { runTile(tile); });
    });
  }
}

template <class Field, class Sweep>
void relax(Rehearsal &team, Span times, const Field & /*field*/,
           const Sweep &sweep) {
  using T = stencils::ElementOf<Field, 2>;
  using Tile = stencils::RelaxationTile<T, Field, Sweep>;
  using CpuTiling = stencils::CpuWaves<Sweep>;
  team.needsShared(Tile::sharedBytes);
  team.needsBarriers();
  const auto waves = double(typename Tile::Tiling(times, sweep.box).count());
  if (waves == 0)
    return;
  const double points = double(sweep.box.count()) * times.count();
  // A short loop leaves threads of each tile idle.
  const double used = lesser(1.0, double(times.count()) / Tile::steps);
  const double tiles = points / used / (teamThreads * Tile::beats);
  Step step;
  step.cycles = points * sweep.cost.cycles;
  step.bytes = tiles * 2 * Tile::sharedBytes;
  // The longest wave has about twice the mean.
  step.blocks = 2 + 2 * tiles / waves;
  step.threads = points / double(CpuTiling(times, sweep.box).count()) /
                 (CpuTiling::tileBands * CpuTiling::tileBeats *
                  lesser<unsigned>(times.count(), CpuTiling::tileSteps));
  step.barriers = waves - 1;
  step.latency =
      waves * (6 * step.latency + Tile::beats * (80 + 8.0 * sweep.cost.cycles));
  step.cpuGain = 3;
  step.gpuGain = used / 2;
  team.add(step);
}

} // namespace pemap

#endif // PEMAP_RELAXATION_H
