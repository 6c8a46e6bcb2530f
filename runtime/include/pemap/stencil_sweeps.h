// How a schedule describes a stencil. Its *fields* are the arrays that the time
// loop writes. They have one element type and one rank, from 1 to 3, and are
// contiguous along their last axis.
#ifndef PEMAP_STENCIL_SWEEPS_H
#define PEMAP_STENCIL_SWEEPS_H

#include <pemap/teams.h>

namespace pemap {
namespace stencils {

constexpr int warpLanes = 32;
constexpr int teamWarps = teamThreads / warpLanes;

template <int Value> struct Constant {
  static constexpr int value = Value;
};

template <int... Values> struct Constants {};

template <int Count, int... Values>
struct CountUp : CountUp<Count - 1, Count - 1, Values...> {};
template <int... Values> struct CountUp<0, Values...> {
  using Type = Constants<Values...>;
};
template <int Count> using ConstantsBelow = typename CountUp<Count>::Type;

template <int... Values, class Visit>
PEMAP_INLINE void forEachOf(Constants<Values...> /*values*/,
                            [[maybe_unused]] const Visit &visit) {
  (visit(Constant<Values>()), ...);
}

/// Calls visit(Constant<0>()), visit(Constant<1>()) and so on.
template <int Count, class Visit>
PEMAP_INLINE void forEachBelow(const Visit &visit) {
  forEachOf(ConstantsBelow<Count>(), visit);
}

template <int Index, class T> struct Item {
  T item;
};
template <class Indices, class... Ts> struct Items;
template <int... Indices, class... Ts>
struct Items<Constants<Indices...>, Ts...> : Item<Indices, Ts>... {};
template <class... Ts> using List = Items<ConstantsBelow<sizeof...(Ts)>, Ts...>;

template <int Index, class T>
PEMAP_INLINE const T &itemAt(const Item<Index, T> &list) {
  return list.item;
}
template <int Index, class T> PEMAP_INLINE T &itemAt(Item<Index, T> &list) {
  return list.item;
}

/// These two are only for decltype.
template <class T> __host__ __device__ const T &any();
template <class T> __host__ __device__ T pointee(T *pointer);

template <class Cell, int Rank>
using ElementOf = decltype(pointee(callAt(any<Cell>(), Point<Rank>())));

PEMAP_INLINE Span hull(Span a, Span b) {
  return {lesser(a.first, b.first), greater(a.last, b.last)};
}
PEMAP_INLINE Span overlap(Span a, Span b) {
  return {greater(a.first, b.first), lesser(a.last, b.last)};
}
PEMAP_INLINE int clampTo(Span span, int at) {
  return greater(span.first, lesser(at, span.last));
}

template <int Rank>
PEMAP_INLINE bool holds(const Box<Rank> &box, const Point<Rank> &point) {
  bool inside = true;
  PEMAP_UNROLL
  for (int axis = 0; axis != Rank; ++axis)
    inside &= box.spans[axis].contains(point.at[axis]);
  return inside;
}

/// How far something extends to either side.
struct Reach {
  int before = 0, after = 0;

  /// Widens it to hold another, moved by an offset.
  PEMAP_INLINE constexpr void include(Reach other, int offset) {
    before = greater(before, other.before - offset);
    after = greater(after, other.after + offset);
  }
  PEMAP_INLINE constexpr void include(int offset) { include({0, 0}, offset); }
  PEMAP_INLINE constexpr int total() const { return before + after; }
};

enum class Touch { Reads, ReadsInside, Sets, Updates };

/// One access of a sweep. The offsets of a low rank are padded with zeros.
struct Tap {
  int sweep, field;
  Touch touch;
  int offset[3];

  PEMAP_INLINE constexpr bool writes() const {
    return touch == Touch::Sets || touch == Touch::Updates;
  }
};

template <Touch How, int Field, int... Offsets> struct TapOf {
  template <class Rotation, int Steps>
  using After = TapOf<How, Rotation::fieldAfter(Steps, Field), Offsets...>;

  PEMAP_INLINE static constexpr Tap in(int sweep) {
    return {sweep, Field, How, {Offsets...}};
  }
};

template <int Rank, bool IsEdge, class Body, class... Taps> struct Sweep {
  static constexpr int rank = Rank;
  static constexpr bool isEdge = IsEdge;
  static constexpr int taps = sizeof...(Taps);

  Box<Rank> box;
  Cost cost;
  Body body;

  PEMAP_INLINE static constexpr Tap tap(int index, int sweep = 0) {
    const Tap all[] = {Taps::in(sweep)...};
    return all[index];
  }

  /// The same sweep, once the arrays have been exchanged so many times.
  template <class Rotation, int Steps> PEMAP_INLINE auto after() const {
    return Sweep<Rank, IsEdge, Body,
                 typename Taps::template After<Rotation, Steps>...>{box, cost,
                                                                    body};
  }

  /// Runs the body on value(Constant<tap>()) for each tap.
  template <class Value>
  PEMAP_INLINE void run(int time, const Point<Rank> &point,
                        const Value &value) const {
    run(time, point, value, ConstantsBelow<taps>());
  }

  /// The cell that a tap touches from a point of the box.
  template <int Index>
  PEMAP_INLINE Point<Rank> cellOf(Point<Rank> point) const {
    forEachBelow<Rank>([&](auto axisConstant) {
      constexpr int axis = decltype(axisConstant)::value;
      constexpr Tap which = tap(Index);
      int &at = point.at[axis];
      at += which.offset[axis];
      if constexpr (which.touch == Touch::ReadsInside)
        at = clampTo(box.spans[axis], at);
    });
    return point;
  }

  /// All the cells that it touches.
  template <int Index> PEMAP_INLINE Box<Rank> cellsOf() const {
    constexpr Tap which = tap(Index);
    Box<Rank> cells = box;
    if constexpr (which.touch == Touch::Reads) {
      PEMAP_UNROLL
      for (int axis = 0; axis != Rank; ++axis) {
        cells.spans[axis].first += which.offset[axis];
        cells.spans[axis].last += which.offset[axis];
      }
    }
    return cells;
  }

  template <class Value, int... Indices>
  PEMAP_INLINE void run(int time, const Point<Rank> &point, const Value &value,
                        Constants<Indices...> /*indices*/) const {
    const int *const at = point.at;
    if constexpr (Rank == 1)
      body(time, at[0], value(Constant<Indices>())...);
    else if constexpr (Rank == 2)
      body(time, at[0], at[1], value(Constant<Indices>())...);
    else
      body(time, at[0], at[1], at[2], value(Constant<Indices>())...);
  }
};

template <class First, class... Rest> struct Fields {
  static constexpr int count = 1 + sizeof...(Rest);
  template <int Rank> using Element = ElementOf<First, Rank>;

  List<First, Rest...> cells;

  template <int Field, int Rank>
  PEMAP_INLINE auto *at(const Point<Rank> &point) const {
    return callAt(itemAt<Field>(cells), point);
  }
};

/// The addresses of the cells that a sweep touches from a point.
template <class T, class Sweep> struct TapCells {
  T *at[Sweep::taps];

  template <class Fields>
  PEMAP_INLINE TapCells(const Fields &fields, const Sweep &sweep,
                        const Point<Sweep::rank> &point) {
    forEachBelow<Sweep::taps>([&](auto tap) {
      constexpr int index = decltype(tap)::value;
      constexpr int field = Sweep::tap(index).field;
      at[index] =
          fields.template at<field>(sweep.template cellOf<index>(point));
    });
  }
};

template <class T, class Fields, class Sweep>
PEMAP_INLINE void sweepPoint(const Fields &fields, const Sweep &sweep, int time,
                             const Point<Sweep::rank> &point) {
  const TapCells<T, Sweep> cells(fields, sweep, point);
  sweep.run(time, point,
            [&](auto tap) -> T & { return *cells.at[decltype(tap)::value]; });
}

} // namespace stencils

/// The value at some offsets from the point, which is there for every point.
template <int Field, int... Offsets>
using At = stencils::TapOf<stencils::Touch::Reads, Field, Offsets...>;
/// The same where the cell is in the sweep's own box, all of which the field
/// has. Elsewhere the body must ignore the value.
template <int Field, int... Offsets>
using AtInside =
    stencils::TapOf<stencils::Touch::ReadsInside, Field, Offsets...>;
/// A reference to the point's own cell, which the body assigns without reading.
template <int Field> using Sets = stencils::TapOf<stencils::Touch::Sets, Field>;
/// The same, where the body reads it too.
template <int Field>
using Changes = stencils::TapOf<stencils::Touch::Updates, Field>;

/// The loop exchanges its arrays: after each step, the sweeps find as field f
/// what they found as field Next[f] before it.
template <int... Next> struct Rotation {
  /// Which field the sweeps take for one, so many steps from the start.
  PEMAP_INLINE static constexpr int fieldAfter(int steps, int field) {
    const int next[] = {Next..., 0};
    for (; steps > 0 && field < int(sizeof...(Next)); --steps)
      field = next[field];
    return field;
  }

  PEMAP_INLINE static constexpr int period() {
    int steps = 1;
    while (((fieldAfter(steps, Next) != Next) || ...))
      ++steps;
    return steps;
  }
};

/// Each function maps coordinates to the address of a field's cell. It is
/// called only for cells that a sweep touches.
template <class... Cells>
PEMAP_INLINE stencils::Fields<Cells...> fields(const Cells &...cells) {
  return {{{cells}...}};
}

/// Calls body(time, coordinates..., one argument for each tap) for each point.
template <class... Taps, int Rank, class Body>
PEMAP_INLINE stencils::Sweep<Rank, false, Body, Taps...>
sweepOver(const Box<Rank> &box, Cost cost, const Body &body) {
  return {box, cost, body};
}

/// A sweep over a box that is one cell thick, such as a boundary condition.
template <class... Taps, int Rank, class Body>
PEMAP_INLINE stencils::Sweep<Rank, true, Body, Taps...>
edge(const Box<Rank> &box, Cost cost, const Body &body) {
  return {box, cost, body};
}

} // namespace pemap

#endif // PEMAP_STENCIL_SWEEPS_H
