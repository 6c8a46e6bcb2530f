// Divides a contraction among the blocks of a kernel.
#ifndef PEMAP_CONTRACTION_GPU_H
#define PEMAP_CONTRACTION_GPU_H

#include <pemap/contraction_block.h>

namespace pemap::detail {

/// Stages are as deep as the registers and 48 KB of shared memory allow.
template <class Problem> struct GpuTuning {
  static constexpr size_t bytes =
      greater(sizeof(typename Problem::LeftValues),
              sizeof(typename Problem::RightValues));
  using Large = TileShape<128, 64, 32, 32,
                          bytes <= 4   ? 16
                          : bytes <= 8 ? 8
                                       : 4>;
  using Small = TileShape<32, 32, 16, 8,
                          bytes <= 8    ? 32
                          : bytes <= 16 ? 16
                                        : 8>;
  static constexpr bool hasLarge = bytes <= 16;

  // Estimates of a block's cycles for one tile, or for a cell in each thread.
  PEMAP_INLINE static float large(float terms) { return 3000 + 160 * terms; }
  PEMAP_INLINE static float small(float terms) { return 1500 + 45 * terms; }
  PEMAP_INLINE static float alone(float terms) { return 1000 + 64 * terms; }

  /// An estimate of how many times faster tiles are than a thread for each
  /// cell.
  static constexpr double gain = 5;
  /// For estimates that are made before the grid is chosen.
  static constexpr int typicalBlocks = 256;
  /// Fewer do not repay the barrier after a split.
  static constexpr int leastSplitTerms = 256;

  static constexpr size_t sharedBytes =
      greater(BlockTile<Problem, Small>::sharedBytes,
              hasLarge ? BlockTile<Problem, Large>::sharedBytes : 0);
  static constexpr size_t scratchBytesPerBlock =
      sizeof(typename Problem::Cell) * Small::rows * Small::columns;
};

template <class Shape> struct TileCounts {
  unsigned down, across, total;

  PEMAP_INLINE explicit TileCounts(const Extents &size)
      : down(partsOf<unsigned>(size.rows, Shape::rows)),
        across(partsOf<unsigned>(size.columns, Shape::columns)),
        total(unsigned(size.batches) * down * across) {}
};

struct Division {
  enum Kind { LargeTiles, SmallTiles, ThreadForEachCell } kind;
  /// How many blocks share the terms of each small tile.
  int splits;
  /// How many blocks it could use, and how long each of those would take.
  unsigned tasks;
  float taskCycles;
};

template <class Problem>
PEMAP_INLINE Division divide(const Extents &size, unsigned blocks) {
  using Tuned = GpuTuning<Problem>;
  const auto cycles = [=](const Division &division) {
    return float(partsOf(division.tasks, blocks)) * division.taskCycles;
  };
  const auto terms = float(size.terms);
  const long groups = partsOf<long>(size.cells(), teamThreads);
  Division best = {Division::ThreadForEachCell, 1,
                   unsigned(lesser(groups, 1L << 30)), Tuned::alone(terms)};
  if (!size.fitsTiles())
    return best;
  const auto consider = [&](const Division &division) {
    if (cycles(division) < cycles(best))
      best = division;
  };

  const unsigned tiles = TileCounts<typename Tuned::Small>(size).total;
  const unsigned mostSplits =
      Problem::isProducts ? unsigned(size.terms) / Tuned::leastSplitTerms : 1;
  const unsigned splits = greater(1U, lesser(blocks / tiles, mostSplits));
  const unsigned share = unsigned(size.terms) / splits;
  consider({Division::SmallTiles, int(splits), tiles * splits,
            Tuned::small(float(share))});
  if (Tuned::hasLarge)
    consider({Division::LargeTiles, 1,
              TileCounts<typename Tuned::Large>(size).total,
              Tuned::large(terms)});
  return best;
}

/// Adding it changes nothing, not even the sign of a zero.
template <class Cell> PEMAP_INLINE Cell emptySum() { return Cell(-0.0); }

/// With `partials`, the block computes one of several splits of a tile's terms,
/// and stores its sums there.
template <class Shape, class Problem>
PEMAP_DEVICE_INLINE void
computeTile(const GpuTeam &team, const Problem &problem, unsigned index,
            Span terms, typename Problem::Cell *partials) {
  using Cell = typename Problem::Cell;
  const Extents size = problem.extents();
  const TileCounts<Shape> counts(size);
  const unsigned line = index / counts.across;
  const auto batch = pointAt(problem.axes.batch, line / counts.down);
  const Span rows = positions(size.rows).tile(line % counts.down, Shape::rows);
  const Span columns =
      positions(size.columns).tile(index % counts.across, Shape::columns);
  if (!problem.mayHaveCells(batch, rows, columns))
    return;

  BlockTile<Problem, Shape> tile(problem, batch, rows, columns);
  tile.forEachCell([&](int row, int column, Cell &cell) {
    cell = partials ? emptySum<Cell>()
                    : callAtEach(problem.start, batch, problem.rowAt(row),
                                 problem.columnAt(column));
  });
  tile.addTerms(team, terms);
  tile.forEachCell([&](int row, int column, Cell cell) {
    if (partials)
      partials[row % Shape::rows * Shape::columns + column % Shape::columns] =
          cell;
    else
      callAtEach(problem.finish, batch, problem.rowAt(row),
                 problem.columnAt(column), cell);
  });
}

/// Calls visit(index) for this block's share of the indices below a count.
/// Mirrored, it takes them in pairs from both ends, since the work of two such
/// tiles of a triangle adds up to about the same wherever they are.
template <bool IsMirrored, class Visit>
PEMAP_DEVICE_INLINE void forEachOfBlock(const GpuTeam &team, unsigned count,
                                        const Visit &visit) {
  const unsigned paired = IsMirrored && count > unsigned(team.blocks) ? 1 : 0;
  PEMAP_NO_UNROLL
  for (unsigned turn = 0;; ++turn) {
    const unsigned index = (turn >> paired) * team.blocks + team.block();
    const unsigned isMirror = turn & paired;
    if ((index << paired) + isMirror >= count)
      return;
    visit(isMirror != 0 ? count - 1 - index : index);
  }
}

template <class Problem, class Visit>
PEMAP_DEVICE_INLINE void forEachCellOfThread(const GpuTeam &team,
                                             const Problem &problem,
                                             const Visit &visit) {
  const long cells = problem.extents().cells();
  PEMAP_NO_UNROLL
  for (long position = long(team.block()) * teamThreads + team.thread();
       position < cells; position += long(team.blocks) * teamThreads)
    problem.visitCell(position, visit);
}

/// Adds the splits of each cell in order.
template <class Shape, class Problem>
PEMAP_DEVICE_INLINE void joinSplits(const GpuTeam &team, const Problem &problem,
                                    const typename Problem::Cell *partials,
                                    int splits) {
  const TileCounts<Shape> counts(problem.extents());
  constexpr int area = Shape::rows * Shape::columns;
  forEachCellOfThread(team, problem, [&](long batchIndex, long r, long c) {
    const auto batch = pointAt(problem.axes.batch, batchIndex);
    const int row = int(r), column = int(c);
    if (problem.cellViolates(batch, row, column) != 0)
      return;
    const long tile =
        (batchIndex * counts.down + row / Shape::rows) * counts.across +
        column / Shape::columns;
    const auto *const first = partials + tile * splits * area +
                              row % Shape::rows * Shape::columns +
                              column % Shape::columns;
    auto cell = callAtEach(problem.start, batch, problem.rowAt(row),
                           problem.columnAt(column));
    for (int split = 0; split < splits; ++split)
      cell += first[split * area];
    callAtEach(problem.finish, batch, problem.rowAt(row),
               problem.columnAt(column), cell);
  });
}

template <class Problem>
PEMAP_DEVICE_INLINE void computeSmallTiles(GpuTeam &team,
                                           const Problem &problem, int splits) {
  using Shape = typename GpuTuning<Problem>::Small;
  using Cell = typename Problem::Cell;
  const Extents size = problem.extents();
  const bool isSplit = Problem::isProducts && splits > 1;
  // The scratch is taken once to write the splits, and again to read them.
  Cell *const partials = isSplit ? GpuScratch<Cell>(team).data() : nullptr;
  const int terms = int(size.terms);
  const int share = partsOf(terms, splits * Shape::depth) * Shape::depth;
  forEachOfBlock<Problem::hasBounds>(
      team, TileCounts<Shape>(size).total * splits, [&](unsigned task) {
        const int first = isSplit ? int(task) % splits * share : 0;
        computeTile<Shape>(
            team, problem, isSplit ? task / splits : task,
            {first, lesser(first + share, terms) - 1},
            isSplit ? partials + task * Shape::rows * Shape::columns : nullptr);
      });
  if constexpr (Problem::isProducts) {
    if (isSplit) {
      barrier(team);
      const GpuScratch<Cell> scratch(team);
      joinSplits<Shape>(team, problem, scratch.data(), splits);
    }
  }
}

template <class Problem>
PEMAP_DEVICE_INLINE void runContraction(GpuTeam &team, const Problem &problem,
                                        Cost /*cost*/) {
  const Extents size = problem.extents();
  if (size.cells() == 0)
    return;
  const Division division = divide<Problem>(size, team.blocks);
  if (division.kind == Division::ThreadForEachCell) {
    forEachCellOfThread(team, problem, [&](long batch, long row, long column) {
      problem.computeAlone(batch, row, column);
    });
  } else if (division.kind == Division::SmallTiles) {
    computeSmallTiles(team, problem, division.splits);
  } else if constexpr (GpuTuning<Problem>::hasLarge) {
    using Shape = typename GpuTuning<Problem>::Large;
    forEachOfBlock<Problem::hasBounds>(
        team, TileCounts<Shape>(size).total, [&](unsigned tile) {
          computeTile<Shape>(team, problem, tile, positions(size.terms),
                             nullptr);
        });
  }
}

} // namespace pemap::detail

#endif // PEMAP_CONTRACTION_GPU_H
