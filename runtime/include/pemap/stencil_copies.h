// A GPU's passes over a stencil work on copies of the fields. There every cell
// exists and each access of a warp is coalesced, however the user's arrays are
// aligned.
#ifndef PEMAP_STENCIL_COPIES_H
#define PEMAP_STENCIL_COPIES_H

#include <pemap/stencil_plan.h>
#include <pemap/steps.h>

namespace pemap::stencils {

template <int TileAxis, int Rank>
PEMAP_INLINE Span spanAlong(const Box<Rank> &box) {
  constexpr int axis = userAxis(Rank, TileAxis);
  if constexpr (axis < 0)
    return {0, 0};
  else
    return box.spans[axis];
}

template <int TileAxis, int Rank>
PEMAP_INLINE int coordinateAlong(const Point<Rank> &point) {
  constexpr int axis = userAxis(Rank, TileAxis);
  if constexpr (axis < 0)
    return 0;
  else
    return point.at[axis];
}

/// The copies' layout. One cell of 32 patches in a row is contiguous, and the
/// next cell of those patches follows.
template <class Plan> struct StencilLayout {
  static constexpr int rows = Plan::shape.rows, columns = Plan::shape.columns;
  static constexpr int cells = rows * columns;

  Span spans[3];
  /// Elements in a row of patches, in a plane and in a copy.
  long bandSize, planeSize, copySize;

  PEMAP_INLINE explicit StencilLayout(const Box<Plan::rank> &bounds)
      : spans{spanAlong<Planes>(bounds), spanAlong<Rows>(bounds),
              spanAlong<Columns>(bounds)},
        bandSize(partsOf<long>(spans[Columns].count(), columns * warpLanes) *
                 warpLanes * cells),
        planeSize(bandSize * partsOf<long>(spans[Rows].count(), rows)),
        copySize(planeSize * spans[Planes].count()) {}

  /// Of a cell within its plane, from the first row and column.
  PEMAP_INLINE long offsetOf(unsigned row, unsigned column) const {
    const unsigned patch = column / columns;
    return row / rows * bandSize + long(patch / warpLanes) * warpLanes * cells +
           (row % rows * columns + column % columns) * warpLanes +
           patch % warpLanes;
  }

  PEMAP_INLINE long offsetOf(const Point<Plan::rank> &point) const {
    return (coordinateAlong<Planes>(point) - spans[Planes].first) * planeSize +
           offsetOf(coordinateAlong<Rows>(point) - spans[Rows].first,
                    coordinateAlong<Columns>(point) - spans[Columns].first);
  }

  /// A tile needs no overlap at the bounds.
  template <int Axis> PEMAP_INLINE int tilesAlong() const {
    constexpr int width = Plan::shape.width[Axis];
    constexpr int stride = Plan::shape.stride[Axis];
    return 1 + partsOf(greater(int(spans[Axis].count()) - width, 0), stride);
  }

  PEMAP_INLINE long tilesInPlane() const {
    return long(tilesAlong<Rows>()) * tilesAlong<Columns>();
  }

  /// How many planes a tile should make, if so many tiles run at once.
  PEMAP_INLINE int planesPerTile(int workers) const {
    constexpr int overlap = Plan::shape.spoilt[Planes].total();
    const int planes = int(spans[Planes].count());
    const int across = int(lesser(tilesInPlane(), 1L << 20));
    int best = planes;
    float least = float(partsOf(across, workers)) * float(planes + overlap);
    PEMAP_NO_UNROLL
    for (int waves = 1; waves <= 8; ++waves) {
      const int cuts = waves * workers / across;
      const int each = partsOf(planes, greater(cuts, 1));
      const float time = float(waves) * float(each + overlap);
      if (cuts > 0 && time < least) {
        least = time;
        best = each;
      }
    }
    return best;
  }
};

/// Whether a tap touches, or writes, one cell of a field.
template <int Field, bool OnlyWrites, class Stencil>
PEMAP_DEVICE_INLINE bool isTouched(const Stencil &stencil,
                                   const Point<Stencil::rank> &cell) {
  bool touched = false;
  stencil.forEachTap([&](auto index, const Box<Stencil::rank> &cells) {
    constexpr Tap tap = Stencil::pattern.taps[decltype(index)::value];
    if constexpr (tap.field == Field && (tap.writes() || !OnlyWrites))
      touched |= holds(cells, cell);
  });
  return touched;
}

/// Calls store(cell, load(cell)) for each cell of a box, several loads ahead.
template <int Rank, class Load, class Store>
PEMAP_DEVICE_INLINE void copyCells(GpuTeam &team, const Box<Rank> &box,
                                   const Load &load, const Store &store) {
  constexpr int batch = 4;
  Walk<Rank> walk = detail::shareOfThread(team, box);
  PEMAP_NO_UNROLL
  while (walk.isInside()) {
    Point<Rank> cells[batch];
    decltype(load(walk.point())) values[batch] = {};
    PEMAP_UNROLL
    for (int at = 0; at < batch; ++at, walk.advance()) {
      cells[at] = walk.point();
      if (walk.isInside())
        values[at] = load(cells[at]);
    }
    PEMAP_UNROLL
    for (int at = 0; at < batch; ++at)
      if (cells[at].at[0] <= box.spans[0].last)
        store(cells[at], values[at]);
  }
}

} // namespace pemap::stencils

#endif // PEMAP_STENCIL_COPIES_H
