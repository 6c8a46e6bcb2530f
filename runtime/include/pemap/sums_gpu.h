// Reductions by the blocks of a kernel. Include <pemap/sums.h>.
#ifndef PEMAP_SUMS_GPU_H
#define PEMAP_SUMS_GPU_H

#include <pemap/grid.h>
#include <pemap/sums_common.h>

namespace pemap {
namespace detail {

constexpr int teamShift = 8;
constexpr int warpShift = 5;
/// A thread starts the loads of so many terms before it needs the first.
constexpr int termsInFlightShift = 3;
constexpr int termsInFlight = 1 << termsInFlightShift;

/// -1 for 0.
PEMAP_DEVICE_INLINE int floorLog(unsigned value) {
  return 31 - __clz(int(value));
}
PEMAP_DEVICE_INLINE int ceilLog(unsigned value) {
  return floorLog(greater(value, 1U) - 1) + 1;
}

/// How a block's threads are dealt to outputs. Each output has some lanes. From
/// the lowest, a thread's bits are: inner lane, output, outer lane.
struct OutputLanes {
  int shift, innerShift;

  PEMAP_DEVICE_INLINE int outputShift() const { return teamShift - shift; }
  PEMAP_DEVICE_INLINE unsigned output() const {
    return unsigned(GpuTeam::thread()) >> innerShift &
           ((1U << outputShift()) - 1);
  }
  PEMAP_DEVICE_INLINE unsigned lane() const {
    const auto thread = unsigned(GpuTeam::thread());
    return (thread & ((1U << innerShift) - 1)) |
           thread >> (innerShift + outputShift()) << innerShift;
  }
  PEMAP_DEVICE_INLINE unsigned laneBits() const {
    return (teamThreads - 1) & ~(((1U << outputShift()) - 1) << innerShift);
  }
};

/// In powers of two throughout, because every thread works this out each step.
template <class Along>
PEMAP_DEVICE_INLINE OutputLanes chooseLanes(unsigned outputs, unsigned terms,
                                            int blocks) {
  const int termShift = floorLog(terms);
  const int filling = floorLog(blocks) + teamShift - ceilLog(outputs);
  // With terms to spare, blocks take several turns and finish more evenly.
  int shift =
      greater(filling, lesser(filling + 3, termShift - termsInFlightShift - 1));
  if constexpr (isAlongTerms<Along>) {
    shift = greater(shift, warpShift);
  } else {
    // A block reads at least 8 neighbours, and 32 where the terms are so many
    // that other blocks will take some.
    const int most = blocks > 1 && terms > 2048 ? 3 : 5;
    shift = lesser(shift, greater(most, teamShift - ceilLog(outputs)));
    if constexpr (isSame<Along, Contiguous::AlongBoth>)
      shift = greater(shift, 2);
  }
  // A term takes less time than a shuffle.
  shift = greater(0, lesser(shift, lesser(termShift - 2, int(teamShift))));
  if constexpr (isSame<Along, Contiguous::AlongOutputs>)
    return {shift, 0};
  else
    return {shift, isAlongTerms<Along> ? shift : lesser(shift, 2)};
}

/// Combines the lanes of a warp whose numbers differ only in these bits.
template <class Operator, class T>
PEMAP_DEVICE_INLINE T combineInWarp(T value, unsigned bits) {
  PEMAP_UNROLL
  for (unsigned bit = 1; bit < warpThreads; bit *= 2)
    if ((bits & bit) != 0)
      value =
          Operator::apply(value, shuffled(value, [=](unsigned word) {
                            return __shfl_xor_sync(wholeWarp, word, int(bit));
                          }));
  return value;
}

/// The same for a block. The totals are in the threads without those bits. Of
/// the bits that number warps, they must be a run.
template <class Operator, class T>
PEMAP_DEVICE_INLINE T combineInBlock(const GpuTeam &team, T value,
                                     unsigned bits) {
  value = combineInWarp<Operator>(value, bits);
  const unsigned warpBits = bits & ~(warpThreads - 1);
  if (warpBits == 0)
    return value;
  T *const slot = team.shared<T>() + team.thread();
  *slot = value;
  __syncthreads();
  if ((team.thread() & bits) == 0) {
    PEMAP_UNROLL
    for (unsigned other = warpThreads; other < teamThreads;
         other += warpThreads)
      if ((other & ~warpBits) == 0)
        value = Operator::apply(value, slot[other]);
  }
  __syncthreads();
  return value;
}

/// Calls visit(k) for every step-th k. A test before each term would make its
/// loads wait for the previous one, so the terms go in batches without any.
template <int Batch = termsInFlight, class Visit>
PEMAP_DEVICE_INLINE void visitInBatches(int k, int last, int step,
                                        const Visit &visit) {
  PEMAP_NO_UNROLL
  while (k + (Batch - 1) * step <= last) {
    PEMAP_UNROLL
    for (int turn = 0; turn < Batch; ++turn)
      visit(k + turn * step);
    k += Batch * step;
    if (Batch < termsInFlight)
      break;
  }
  if constexpr (Batch > 1)
    visitInBatches<Batch / 2>(k, last, step, visit);
}

/// Which outputs and terms a block takes. Outputs go in groups, one to a block
/// at a time. Slices are further lanes of the same outputs in other blocks.
struct Portion {
  unsigned group, groupStride;
  unsigned slice = 0, slices = 1;
};

/// Calls finish(point, total) for the portion's outputs. Those of a warp are
/// kept at the same k if IsAligned, even where their spans begin apart.
template <class T, class Operator, bool IsAligned, int Rank, class Terms,
          class Term, class Finish>
PEMAP_DEVICE_INLINE void
reducePortion(const GpuTeam &team, const Box<Rank> &outputs, OutputLanes lanes,
              Portion portion, const Terms &terms, const Term &term,
              const Finish &finish) {
  const int outputShift = lanes.outputShift();
  const auto lane = int((portion.slice << lanes.shift) + lanes.lane());
  const auto step = int(portion.slices << lanes.shift);
  Walk<Rank> walk(outputs, (portion.group << outputShift) + lanes.output(),
                  portion.groupStride << outputShift);
  PEMAP_NO_UNROLL
  for (long left = outputs.count() - (portion.group << outputShift); left > 0;
       left -= portion.groupStride << outputShift, walk.advance()) {
    const Point<Rank> point = walk.point();
    const Span span = walk.isInside() ? callAt(terms, point) : Span{0, -1};
    T partial = Operator::template identity<T>();
    const auto visit = [&](int k) { callAt(term, point, k, partial); };
    int start = span.first;
    if constexpr (IsAligned) {
      const int latest =
          greater(__shfl_sync(wholeWarp, start, 0),
                  __shfl_sync(wholeWarp, start, warpThreads - 1));
      start = greater(start, lesser(latest, span.last + 1));
      PEMAP_NO_UNROLL
      for (int k = start + lane - step; k >= span.first; k -= step)
        visit(k);
    }
    visitInBatches(start + lane, span.last, step, visit);
    partial = combineInBlock<Operator>(team, partial, lanes.laneBits());
    if (lanes.lane() == 0 && walk.isInside())
      finish(point, partial);
  }
}

template <int Rank>
PEMAP_DEVICE_INLINE unsigned clampedCount(const Box<Rank> &box) {
  return unsigned(lesser(box.count(), 1L << 30));
}

/// Adds up rows of partial results, and calls finish(column, total).
template <class Operator, class T, class Finish>
PEMAP_DEVICE_INLINE void reduceRows(const GpuTeam &team, const T *partials,
                                    unsigned rows, unsigned columns,
                                    const Finish &finish) {
  using Along = Contiguous::AlongOutputs;
  reducePortion<T, Operator, false>(
      team, box({0, int(columns - 1)}),
      chooseLanes<Along>(columns, rows, team.blocks),
      {unsigned(team.block()), unsigned(team.blocks)},
      [=](int) { return Span{0, int(rows - 1)}; },
      [=](int column, int row, T &total) {
        total = Operator::apply(total, partials[long(row) * columns + column]);
      },
      [&](Point<1> column, T total) { finish(unsigned(column.at[0]), total); });
}

/// A rectangle, cut into strips of columns, each shared by some blocks.
struct Strips {
  static constexpr unsigned width = warpThreads * termsInFlight;
  static constexpr unsigned warps = teamThreads / warpThreads;

  PEMAP_INLINE Strips(const Box<2> &box, unsigned blocks)
      : rows(box.spans[0].count()), columns(box.spans[1].count()),
        count(greater(partsOf(columns, +width), 1U)),
        bands(greater(lesser(blocks / count, rows / warps), 1U)) {}

  template <class RowT> PEMAP_INLINE size_t rowBytes() const {
    return partsOf(size_t{count} * rows * sizeof(RowT), teamAlignment) *
           teamAlignment;
  }
  template <class RowT, class ColumnT>
  PEMAP_INLINE size_t scratchBytes() const {
    return rowBytes<RowT>() + size_t{bands} * columns * sizeof(ColumnT);
  }

  unsigned rows, columns, count, bands;
};

} // namespace detail

template <class T, class Operator, int Rank, class Along, class Terms,
          class Term, class Finish>
PEMAP_DEVICE_INLINE void
reduce(GpuTeam &team, const Box<Rank> &outputs, Span allTerms, Along /*along*/,
       Cost cost, const Terms &terms, const Term &term, const Finish &finish) {
  using namespace detail;
  if constexpr (Rank == 0) {
    reduce<T, Operator>(
        team, box({0, 0}), allTerms, Contiguous::Terms, cost,
        [&](int) { return terms(); },
        [&](int, int k, T &partial) { term(k, partial); },
        [&](int, T total) { finish(total); });
  } else if (!outputs.isEmpty()) {
    const unsigned count = clampedCount(outputs);
    const unsigned usual = callAt(terms, middleOf(outputs)).count();
    const OutputLanes lanes = chooseLanes<Along>(count, usual, team.blocks);
    const unsigned groups = ((count - 1) >> lanes.outputShift()) + 1;
    const unsigned batches = usual >> (lanes.shift + termsInFlightShift);
    const auto block = unsigned(team.block()), blocks = unsigned(team.blocks);

    // Slices cost a barrier and a second pass, which take as long as a few
    // batches.
    constexpr unsigned batchesOfBarrier = 6;
    const bool isSliced =
        blocks > 1 && batches > batchesOfBarrier && 2 * groups <= blocks;
    Portion portion = {block, blocks};
    T *const partials = reinterpret_cast<T *>(team.scratch);
    if (isSliced) {
      portion = {block % groups, groups, block / groups,
                 lesser(blocks / groups, batches)};
      awaitScratch(team);
    }
    if (portion.slice < portion.slices)
      reducePortion<T, Operator, !isAlongTerms<Along>>(
          team, outputs, lanes, portion, terms, term,
          [&](const Point<Rank> &point, T total) {
            if (isSliced)
              partials[portion.slice * count +
                       (portion.group << lanes.outputShift()) +
                       lanes.output()] = total;
            else
              callAt(finish, point, total);
          });
    if (isSliced) {
      barrier(team);
      reduceRows<Operator>(team, partials, portion.slices, count,
                           [&](unsigned position, T total) {
                             callAt(finish, pointAt(outputs, position), total);
                           });
      team.isScratchInUse = true;
    }
  }
}

/// A warp takes a row of a strip at a time, and keeps its columns' partial
/// results in registers.
template <class RowT, class RowOperator, class ColumnT, class ColumnOperator,
          class Term, class FinishRow, class FinishColumn>
PEMAP_DEVICE_INLINE void
reduceBothWays(GpuTeam &team, const Box<2> &box, Cost cost, const Term &term,
               const FinishRow &finishRow, const FinishColumn &finishColumn) {
  using namespace detail;
  const Span rows = box.spans[0], columns = box.spans[1];
  const Strips strips(box, team.blocks);
  if (strips.columns < Strips::width / 2 || strips.rows < Strips::warps ||
      strips.scratchBytes<RowT, ColumnT>() > team.scratchBytes) {
    reduce<RowT, RowOperator>(
        team, pemap::box(rows), columns, Contiguous::Terms, cost,
        [=](int) { return columns; },
        [&](int i, int j, RowT &ofRow) {
          ColumnT unused = ColumnOperator::template identity<ColumnT>();
          term(i, j, ofRow, unused);
        },
        finishRow);
    reduce<ColumnT, ColumnOperator>(
        team, pemap::box(columns), rows, Contiguous::Outputs, cost,
        [=](int) { return rows; },
        [&](int j, int i, ColumnT &ofColumn) {
          RowT unused = RowOperator::template identity<RowT>();
          term(i, j, unused, ofColumn);
        },
        finishColumn);
    return;
  }

  const GpuScratch<char> scratch(team);
  auto *const ofRows = reinterpret_cast<RowT *>(scratch.data());
  auto *const ofColumns =
      reinterpret_cast<ColumnT *>(scratch.data() + strips.rowBytes<RowT>());
  const unsigned lane = team.thread() % warpThreads,
                 warp = team.thread() / warpThreads;
  PEMAP_NO_UNROLL
  for (unsigned tile = team.block(); tile < strips.count * strips.bands;
       tile += team.blocks) {
    const unsigned strip = tile % strips.count, band = tile / strips.count;
    const unsigned first = strip * Strips::width + lane;
    const unsigned turns =
        (strips.columns + warpThreads - 1 - first) / warpThreads;
    ColumnT ofColumn[termsInFlight];
    PEMAP_UNROLL
    for (ColumnT &partial : ofColumn)
      partial = ColumnOperator::template identity<ColumnT>();
    PEMAP_NO_UNROLL
    for (unsigned row = band * Strips::warps + warp; row < strips.rows;
         row += strips.bands * Strips::warps) {
      RowT ofRow = RowOperator::template identity<RowT>();
      const auto visitUpTo = [&](unsigned end) {
        PEMAP_UNROLL
        for (unsigned turn = 0; turn < termsInFlight; ++turn)
          if (turn < end)
            term(rows.at(row), columns.at(first) + int(turn * warpThreads),
                 ofRow, ofColumn[turn]);
      };
      // With a constant there are no tests, and all the loads start at once.
      if (turns >= termsInFlight)
        visitUpTo(termsInFlight);
      else
        visitUpTo(turns);
      ofRow = combineInWarp<RowOperator>(ofRow, warpThreads - 1);
      if (lane == 0)
        ofRows[size_t{strip} * strips.rows + row] = ofRow;
    }
    PEMAP_UNROLL
    for (unsigned turn = 0; turn < termsInFlight; ++turn) {
      const ColumnT total = combineInBlock<ColumnOperator>(
          team, ofColumn[turn], teamThreads - warpThreads);
      if (const unsigned column = first + turn * warpThreads;
          warp == 0 && column < strips.columns)
        ofColumns[size_t{band} * strips.columns + column] = total;
    }
  }
  barrier(team);
  reduceRows<RowOperator>(
      team, ofRows, strips.count, strips.rows,
      [&](unsigned row, RowT total) { finishRow(rows.at(row), total); });
  reduceRows<ColumnOperator>(team, ofColumns, strips.bands, strips.columns,
                             [&](unsigned column, ColumnT total) {
                               finishColumn(columns.at(column), total);
                             });
}

} // namespace pemap

#endif // PEMAP_SUMS_GPU_H
