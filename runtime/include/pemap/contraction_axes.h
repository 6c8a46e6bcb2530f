// What a contraction computes, apart from who computes it.
#ifndef PEMAP_CONTRACTION_AXES_H
#define PEMAP_CONTRACTION_AXES_H

#include <pemap/boxes.h>
#include <pemap/contraction_operands.h>

namespace pemap {

/// Which of an operand's axes is contiguous in memory. Only speed depends on
/// it.
enum class Adjacent { Terms, Cells };

/// The bounds of cells or terms that fill their boxes.
struct Everywhere {
  template <class... At> PEMAP_INLINE unsigned operator()(At...) const {
    return 0;
  }
};

template <int Batch, int Rows, int Columns, int Terms> struct Axes {
  Box<Batch> batch;
  Box<Rows> rows;
  Box<Columns> columns;
  Box<Terms> terms;
};

template <int Batch, int Rows, int Columns, int Terms>
PEMAP_INLINE Axes<Batch, Rows, Columns, Terms>
axes(Box<Batch> batch, Box<Rows> rows, Box<Columns> columns, Box<Terms> terms) {
  return {batch, rows, columns, terms};
}

namespace detail {

/// The sizes of a contraction whose rows, columns and terms are each collapsed
/// into one axis.
struct Extents {
  long batches, rows, columns, terms;

  PEMAP_INLINE long cells() const { return batches * rows * columns; }
  /// Tiles count themselves and their positions in 32 bits.
  PEMAP_INLINE bool fitsTiles() const {
    const long tiles = batches * (rows / 32 + 1) * (columns / 32 + 1);
    return greater(greater(rows, columns), greater(terms, tiles)) <= 1L << 30;
  }
};

PEMAP_INLINE Span positions(long count) { return {0, int(count) - 1}; }

/// A function whose first arguments are a point's coordinates.
template <class Function, int Rank> struct AtPoint {
  const Function &function;
  Point<Rank> point;

  template <class... More> PEMAP_INLINE auto operator()(More... more) const {
    return callAt(function, point, more...);
  }
};

template <class Function, int Rank>
PEMAP_INLINE AtPoint<Function, Rank> atPoint(const Function &function,
                                             Point<Rank> point) {
  return {function, point};
}

/// Calls function(a..., b..., c..., more...).
template <class Function, int A, int B, int C, class... More>
PEMAP_INLINE auto callAtEach(const Function &function, Point<A> a, Point<B> b,
                             Point<C> c, More... more) {
  return callAt(atPoint(atPoint(function, a), b), c, more...);
}

/// The part of a span where no bit of violated(position) is set. Each bit may
/// change only once along the span, as that of an affine inequality does.
template <class Violated>
PEMAP_INLINE Span satisfying(Span span, const Violated &violated) {
  if (span.isEmpty())
    return span;
  const unsigned atFirst = violated(span.first), atLast = violated(span.last);
  if ((atFirst & atLast) != 0)
    return {span.first, span.first - 1};
  const auto nearest = [&](unsigned bits, int bad, int good) {
    if (bits == 0)
      return bad;
    PEMAP_NO_UNROLL
    while (const int half = (good - bad) / 2)
      ((violated(bad + half) & bits) != 0 ? bad : good) = bad + half;
    return good;
  };
  return {nearest(atFirst, span.first, span.last),
          nearest(atLast, span.last, span.first)};
}

/// The constraints that some of a rectangle's points violate, and all of them.
struct Violations {
  unsigned bySome, byAll;
};

template <class Violated>
PEMAP_INLINE Violations atCorners(Span rows, Span columns,
                                  const Violated &violated) {
  const unsigned a = violated(rows.first, columns.first);
  const unsigned b = violated(rows.first, columns.last);
  const unsigned c = violated(rows.last, columns.first);
  const unsigned d = violated(rows.last, columns.last);
  return {a | b | c | d, a & b & c & d};
}

/// Rows, columns and terms given as `int` or Span are positions in their boxes,
/// counted from zero.
template <Adjacent LeftAdjacent, Adjacent RightAdjacent, class AxesType,
          class Left, class Right, class Start, class Update, class Finish,
          class CellBounds, class TermBounds>
struct Contraction {
  AxesType axes;
  Left left;
  Right right;
  Start start;
  Update update;
  Finish finish;
  CellBounds cellBounds;
  TermBounds termBounds;

  using Batch = decltype(pointAt(axes.batch, 0L));
  using Row = decltype(pointAt(axes.rows, 0L));
  using Column = decltype(pointAt(axes.columns, 0L));
  using Term = decltype(pointAt(axes.terms, 0L));
  using LeftValues = decltype(callAtEach(left, Batch(), Row(), Term()));
  using RightValues = decltype(callAtEach(right, Batch(), Column(), Term()));
  using Cell = decltype(callAtEach(start, Batch(), Row(), Column()));

  static constexpr Adjacent leftAdjacent = LeftAdjacent;
  static constexpr Adjacent rightAdjacent = RightAdjacent;
  static constexpr bool isProducts = isSame<Update, Products<>>;
  static constexpr bool hasTermBounds = !isSame<TermBounds, Everywhere>;
  static constexpr bool hasBounds =
      hasTermBounds || !isSame<CellBounds, Everywhere>;
  static_assert(!hasBounds || (isSame<Row, Point<1>> && isSame<Column, Row> &&
                               isSame<Term, Row>),
                "bounds need one axis each of rows, columns and terms");

  PEMAP_INLINE Extents extents() const {
    return {axes.batch.count(), axes.rows.count(), axes.columns.count(),
            axes.terms.count()};
  }

  PEMAP_INLINE Row rowAt(int row) const {
    return pointAt(axes.rows, unsigned(row));
  }
  PEMAP_INLINE Column columnAt(int column) const {
    return pointAt(axes.columns, unsigned(column));
  }
  PEMAP_INLINE Term termAt(int term) const {
    return pointAt(axes.terms, unsigned(term));
  }

  PEMAP_INLINE unsigned cellViolates(Batch batch, int row, int column) const {
    return callAtEach(cellBounds, batch, rowAt(row), columnAt(column));
  }
  PEMAP_INLINE unsigned termViolates(Batch batch, int row, int column,
                                     int term) const {
    return callAtEach(termBounds, batch, rowAt(row), columnAt(column),
                      termAt(term).at[0]);
  }

  /// False only if the rectangle has no cell.
  PEMAP_INLINE bool mayHaveCells(Batch batch, Span rows, Span columns) const {
    return !rows.isEmpty() && !columns.isEmpty() &&
           atCorners(rows, columns, [&](int row, int column) {
             return cellViolates(batch, row, column);
           }).byAll == 0;
  }

  /// No cell of the rectangle takes any of the other terms.
  PEMAP_INLINE Span termsOfAny(Batch batch, Span rows, Span columns,
                               Span terms) const {
    return satisfying(terms, [&](int term) {
      return termViolations(batch, rows, columns, term).byAll;
    });
  }
  /// Every cell of the rectangle takes these.
  PEMAP_INLINE Span termsOfAll(Batch batch, Span rows, Span columns,
                               Span terms) const {
    return satisfying(terms, [&](int term) {
      return termViolations(batch, rows, columns, term).bySome;
    });
  }

  /// For shapes that would leave tiles nearly empty.
  PEMAP_INLINE void computeAlone(long batchIndex, long rowIndex,
                                 long columnIndex) const {
    const Batch batch = pointAt(axes.batch, batchIndex);
    const Row row = pointAt(axes.rows, rowIndex);
    const Column column = pointAt(axes.columns, columnIndex);
    if (callAtEach(cellBounds, batch, row, column) != 0)
      return;
    Cell cell = callAtEach(start, batch, row, column);
    Term term = {};
    addTermsFrom<0>(batch, row, column, term, cell);
    callAtEach(finish, batch, row, column, cell);
  }

  /// Calls visit(batch, row, column) with the positions of one of all the
  /// cells.
  template <class Visit>
  PEMAP_INLINE void visitCell(long position, const Visit &visit) const {
    const long line = position / axes.columns.count();
    visit(line / axes.rows.count(), line % axes.rows.count(),
          position % axes.columns.count());
  }

private:
  PEMAP_INLINE Violations termViolations(Batch batch, Span rows, Span columns,
                                         int term) const {
    return atCorners(rows, columns, [&](int row, int column) {
      return termViolates(batch, row, column, term);
    });
  }

  template <int Axis>
  PEMAP_INLINE void addTermsFrom(Batch batch, Row row, Column column,
                                 Term &term, Cell &cell) const {
    if constexpr (Axis < sizeof(Term) / sizeof(int)) {
      const Span span = axes.terms.spans[Axis];
      for (int at = span.first; at <= span.last; ++at) {
        term.at[Axis] = at;
        addTermsFrom<Axis + 1>(batch, row, column, term, cell);
      }
    } else if (callAtEach(termBounds, batch, row, column, term.at[0]) == 0) {
      update(cell, callAtEach(left, batch, row, term),
             callAtEach(right, batch, column, term));
    }
  }
};

} // namespace detail
} // namespace pemap

#endif // PEMAP_CONTRACTION_AXES_H
