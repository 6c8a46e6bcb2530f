// One tile of a contraction, computed by one block of a kernel. The cells stay
// in registers while the operands pass through shared memory, a stage of a few
// terms at a time.
#ifndef PEMAP_CONTRACTION_BLOCK_H
#define PEMAP_CONTRACTION_BLOCK_H

#include <pemap/contraction_axes.h>
#include <pemap/contraction_tensor.h>
#include <pemap/teams.h>

namespace pemap::detail {

/// The cells of a block and of each of its warps, and the terms of a stage.
template <int Rows, int Columns, int WarpRows, int WarpColumns, int Depth>
struct TileShape {
  static constexpr int rows = Rows, columns = Columns;
  static constexpr int warpRows = WarpRows, warpColumns = WarpColumns;
  static constexpr int depth = Depth;
  static_assert(Rows / WarpRows * (Columns / WarpColumns) * warpThreads ==
                teamThreads);
};

/// One operand's part of a stage, in shared memory.
template <class Values, int Side, int Depth, Adjacent Layout>
struct alignas(16) Slab {
  /// Neighbouring terms are four elements apart in the banks, so four cells by
  /// 32 bytes of terms meet no conflict. Tensor cores read that shape, and
  /// placeOf() writes it.
  static constexpr int pitch = Side + 4;
  static constexpr int perThread = Side * Depth / teamThreads;

  Strip<Values, Depth * pitch> strip;

  struct Place {
    int cell, term;
  };
  /// Of one of the elements that the calling thread brings in.
  PEMAP_DEVICE_INLINE static Place placeOf(int index) {
    const unsigned thread = threadIdx.x;
    if constexpr (Layout == Adjacent::Cells) {
      return {int(thread % Side),
              int(thread / Side) + index * (teamThreads / Side)};
    } else {
      constexpr unsigned run = alignof(Values) < 8 && Depth >= 8 ? 8 : 4;
      return {int(thread / run % 4 + thread / (4 * Depth) * 4) +
                  index * (teamThreads / Depth),
              int(thread % run + thread / (4 * run) % (Depth / run) * run)};
    }
  }

  /// A thread's elements on their way from device memory.
  struct InFlight {
    Values values[perThread];
  };

  /// Places past the last cell or term repeat it, so no load is conditional.
  template <class Load>
  PEMAP_DEVICE_INLINE static InFlight fetch(Span cells, Span terms,
                                            const Load &load) {
    InFlight fetched;
    PEMAP_UNROLL
    for (int index = 0; index < perThread; ++index) {
      const Place place = placeOf(index);
      fetched.values[index] =
          load(lesser(cells.first + place.cell, cells.last),
               lesser(terms.first + place.term, terms.last));
    }
    return fetched;
  }

  PEMAP_DEVICE_INLINE void put(const InFlight &fetched) {
    PEMAP_UNROLL
    for (int index = 0; index < perThread; ++index) {
      const Place place = placeOf(index);
      strip.set(place.term * pitch + place.cell, fetched.values[index]);
    }
  }

  PEMAP_DEVICE_INLINE Values get(int cell, int term) const {
    return strip.get(term * pitch + cell);
  }
};

/// The calling thread's share of a tile. All of the block's threads must make
/// the same calls.
template <class Problem, class Shape> class BlockTile {
  using Cell = typename Problem::Cell;
  using LeftValues = typename Problem::LeftValues;
  using RightValues = typename Problem::RightValues;
  static constexpr int depth = Shape::depth;
  using LeftSlab = Slab<LeftValues, Shape::rows, depth, Problem::leftAdjacent>;
  using RightSlab =
      Slab<RightValues, Shape::columns, depth, Problem::rightAdjacent>;

  struct Stage {
    LeftSlab left;
    RightSlab right;
  };
  struct InFlight {
    typename LeftSlab::InFlight left;
    typename RightSlab::InFlight right;
  };

public:
  /// One stage is filled while the other is used.
  static constexpr size_t sharedBytes = 2 * sizeof(Stage);

  PEMAP_DEVICE_INLINE BlockTile(const Problem &problem,
                                typename Problem::Batch batch, Span rows,
                                Span columns)
      : problem(problem), batch(batch), rows(rows), columns(columns) {}

  /// Calls visit(row, column, cell) for this thread's cells, but not for the
  /// padding that takes part in the arithmetic with them.
  template <class Visit>
  PEMAP_DEVICE_INLINE void forEachCell(const Visit &visit) {
    int firstRow = rows.first + rowOf(0);
    int firstColumn = columns.first + columnOf(0);
#ifdef __CUDA_ARCH__
    // Or the addresses of one call would be kept in registers for the next.
    asm volatile("" : "+r"(firstRow), "+r"(firstColumn));
#endif
    PEMAP_UNROLL
    for (int r = 0; r < ownRows; ++r) {
      PEMAP_UNROLL
      for (int c = 0; c < ownColumns; ++c) {
        const int row = firstRow + (rowOf(r) - rowOf(0));
        const int column = firstColumn + (columnOf(c) - columnOf(0));
        if (row <= rows.last && column <= columns.last &&
            problem.cellViolates(batch, row, column) == 0)
          visit(row, column, cells[r][c]);
      }
    }
  }

  PEMAP_DEVICE_INLINE void addTerms(const GpuTeam &team, Span offered) {
    const Span terms = problem.termsOfAny(batch, rows, columns, offered);
    if (terms.isEmpty())
      return;
    const Span warpRows = partOf(rows, warpRow(), Shape::warpRows);
    const Span warpColumns = partOf(columns, warpColumn(), Shape::warpColumns);
    Span ofAny = {0, -1}, ofAll = {0, -1};
    if (problem.mayHaveCells(batch, warpRows, warpColumns)) {
      ofAny = problem.termsOfAny(batch, warpRows, warpColumns, terms);
      ofAll = problem.termsOfAll(batch, warpRows, warpColumns, terms);
    }

    Stage *const stages = team.shared<Stage>();
    put(stages[0], fetch(terms));
    int current = 0;
    PEMAP_NO_UNROLL
    for (int first = terms.first; first <= terms.last; first += depth) {
      const int last = first + depth - 1;
      // The barrier keeps these loads above the arithmetic, and the last `if`
      // draws what waits for them below it.
      const InFlight next = fetch({last + 1, terms.last});
      __syncthreads();
      if (ofAll.first <= first && last <= ofAll.last)
        addWholeStage(stages[current]);
      else
        addSomeOfStage(stages[current], first,
                       {greater(first, ofAny.first), lesser(last, ofAny.last)});
      current ^= 1;
      if (last < terms.last)
        put(stages[current], next);
    }
    __syncthreads();
  }

private:
  // A thread owns what the tensor cores give it: pairs of columns, and one row
  // in eight. Which rows those are is free, so it takes runs that one 16-byte
  // load brings.
  static constexpr int ownRows = Shape::warpRows / 8;
  static constexpr int ownColumns = Shape::warpColumns / 4;
  static constexpr int rowRun = alignof(LeftValues) < 8 ? ownRows : 2;
  static constexpr unsigned warpsAcross = Shape::columns / Shape::warpColumns;

  PEMAP_DEVICE_INLINE static int warpRow() {
    return int(threadIdx.x / warpThreads / warpsAcross) * Shape::warpRows;
  }
  PEMAP_DEVICE_INLINE static int warpColumn() {
    return int(threadIdx.x / warpThreads % warpsAcross) * Shape::warpColumns;
  }
  PEMAP_DEVICE_INLINE static int rowOf(int r) {
    return warpRow() + FragmentPlace::ofThisLane().group * rowRun + r % rowRun +
           r / rowRun * 8 * rowRun;
  }
  PEMAP_DEVICE_INLINE static int columnOf(int c) {
    return warpColumn() + FragmentPlace::ofThisLane().inGroup * 2 + c % 2 +
           c / 2 * 8;
  }
  PEMAP_DEVICE_INLINE static Span partOf(Span span, int offset, int count) {
    const int first = span.first + offset;
    return {first, lesser(first + count - 1, span.last)};
  }

  /// Starts to load the first stage of the terms.
  PEMAP_DEVICE_INLINE InFlight fetch(Span terms) const {
    const auto left = [&](int row, int term) {
      return callAtEach(problem.left, batch, problem.rowAt(row),
                        problem.termAt(term));
    };
    const auto right = [&](int column, int term) {
      return callAtEach(problem.right, batch, problem.columnAt(column),
                        problem.termAt(term));
    };
    return {LeftSlab::fetch(rows, terms, left),
            RightSlab::fetch(columns, terms, right)};
  }

  PEMAP_DEVICE_INLINE static void put(Stage &stage, const InFlight &fetched) {
    stage.left.put(fetched.left);
    stage.right.put(fetched.right);
  }

  PEMAP_DEVICE_INLINE void addWholeStage(const Stage &stage) {
    if constexpr (hasTensorCores && Problem::isProducts &&
                  isSame<Cell, double>) {
      PEMAP_UNROLL
      for (int term = 0; term < depth; term += 4)
        addFourTerms(stage, term);
    } else {
      PEMAP_UNROLL
      for (int term = 0; term < depth; ++term)
        addTerm(stage, term, [](int, int) { return true; });
    }
  }

  /// A term outside a cell's bounds is skipped. Adding it as a product with
  /// zero would be wrong beside an infinity.
  PEMAP_DEVICE_INLINE void addSomeOfStage(const Stage &stage, int first,
                                          Span terms) {
    PEMAP_NO_UNROLL
    for (int term = terms.first; term <= terms.last; ++term)
      addTerm(stage, term - first, [&](int r, int c) {
        return problem.termViolates(batch, rows.first + rowOf(r),
                                    columns.first + columnOf(c), term) == 0;
      });
  }

  template <class Takes>
  PEMAP_DEVICE_INLINE void addTerm(const Stage &stage, int term,
                                   const Takes &takes) {
    LeftValues left[ownRows];
    PEMAP_UNROLL
    for (int r = 0; r < ownRows; ++r)
      left[r] = stage.left.get(rowOf(r), term);
    PEMAP_UNROLL
    for (int c = 0; c < ownColumns; ++c) {
      const RightValues right = stage.right.get(columnOf(c), term);
      PEMAP_UNROLL
      for (int r = 0; r < ownRows; ++r)
        if (takes(r, c))
          problem.update(cells[r][c], left[r], right);
    }
  }

  PEMAP_DEVICE_INLINE void addFourTerms(const Stage &stage, int first) {
    const FragmentPlace lane = FragmentPlace::ofThisLane();
    const int term = first + lane.inGroup;
    forEachMember<memberCount<LeftValues>>(
        [&](const double *left, const double *right) {
          left += term * LeftSlab::pitch;
          right += term * RightSlab::pitch + warpColumn() + lane.group;
          PEMAP_UNROLL
          for (int c = 0; c < ownColumns; c += 2) {
            PEMAP_UNROLL
            for (int r = 0; r < ownRows; r += 2)
              multiplyFragments(cells[r][c], cells[r][c + 1], cells[r + 1][c],
                                cells[r + 1][c + 1], left[rowOf(r)],
                                left[rowOf(r + 1)], right[c * 4]);
          }
        },
        stage.left.strip.members, stage.right.strip.members);
  }

  const Problem &problem;
  const typename Problem::Batch batch;
  const Span rows, columns;
  Cell cells[ownRows][ownColumns] = {};
};

} // namespace pemap::detail

#endif // PEMAP_CONTRACTION_BLOCK_H
