// A time loop around sweeps that read their neighbours, with several sweeps to
// each pass over memory. Every cell gets the value that the loops give it.
#ifndef PEMAP_STENCIL_H
#define PEMAP_STENCIL_H

#include <pemap/schedule.h>
#include <pemap/stencil_tiles.h>

namespace pemap {
namespace stencils {

/// A stencil as the library sees it. Boxes of a low rank end with {0, 0}.
struct StencilOutline {
  int rank, period, sweepCount, tapCount;
  int bytesPerCell;
  const Tap *taps;
  /// Of the sweeps of one phase.
  std::initializer_list<Box<3>> boxes;
  Span times;
  double cyclesPerTime;

  void (*run)(const void *stencil, int sweep, int time, const Box<3> &part);
  const void *stencil;
};

/// Runs it in place, in tiles that are skewed along time.
void runStencil(CpuTeam &team, const StencilOutline &outline) noexcept;

/// How far from the ends of a row a sweep's taps are never clamped.
template <class Sweep> constexpr Reach clampedColumns() {
  Reach reach;
  for (int index = 0; index < Sweep::taps; ++index)
    if (Sweep::tap(index).touch == Touch::ReadsInside)
      reach.include(Sweep::tap(index).offset[Sweep::rank - 1]);
  return reach;
}

template <class T, class Fields, class Sweep>
__attribute__((always_inline)) inline void
sweepRow(const Fields &fields, const Sweep &sweep, int time,
         Point<Sweep::rank> point, Span columns) {
  constexpr Reach clamped = clampedColumns<Sweep>();
  int &column = point.at[Sweep::rank - 1];
  if constexpr (clamped.total() > 0) {
    const Span all = sweep.box.spans[Sweep::rank - 1];
    const Span middle = {all.first + clamped.before, all.last - clamped.after};
    while (!columns.isEmpty() &&
           !(middle.contains(columns.first) && middle.contains(columns.last))) {
      column =
          middle.contains(columns.first) ? columns.last-- : columns.first++;
      sweepPoint<T>(fields, sweep, time, point);
    }
    if (columns.isEmpty())
      return;
  }
  column = columns.first;
  const TapCells<T, Sweep> cells(fields, sweep, point);
  const int count = int(columns.count());
  PEMAP_INDEPENDENT_ITERATIONS
  for (int offset = 0; offset < count; ++offset, ++column)
    sweep.run(time, point, [&](auto tap) -> T & {
      return cells.at[decltype(tap)::value][offset];
    });
}

template <class Stencil>
void sweepPart(const void *erased, int which, int time, const Box<3> &part) {
  const Stencil &stencil = *static_cast<const Stencil *>(erased);
  constexpr int rank = Stencil::rank;
  forEachBelow<Stencil::sweepCount>([&](auto index) {
    if (which == decltype(index)::value)
      vectorized([&](auto) {
        // No store can change a copy, so its captures stay in registers.
        const auto fields = stencil.fields;
        const auto sweep = itemAt<decltype(index)::value>(stencil.sweeps);
        const Span planes = rank > 1 ? part.spans[0] : Span{0, 0};
        const Span rows = rank > 2 ? part.spans[1] : Span{0, 0};
        for (int plane = planes.first; plane <= planes.last; ++plane)
          for (int row = rows.first; row <= rows.last; ++row) {
            Point<rank> point = {{plane}};
            if constexpr (rank > 2)
              point.at[1] = row;
            sweepRow<typename Stencil::Element>(fields, sweep, time, point,
                                                part.spans[rank - 1]);
          }
      });
  });
}

template <class Stencil> PEMAP_INLINE bool takesPasses(const Stencil &stencil) {
  return Stencil::timesPerPass > 0 &&
         stencil.times.count() >= StencilTuning::leastSteps * Stencil::period &&
         !stencil.hasEmptySweep();
}

template <class Stencil> double cyclesPerTime(const Stencil &stencil) {
  double cycles = 0;
  forEachBelow<Stencil::sweepCount>([&](auto index) {
    const auto &sweep = itemAt<decltype(index)::value>(stencil.sweeps);
    cycles += double(sweep.box.count()) * sweep.cost.cycles;
  });
  return cycles / Stencil::period;
}

/// One pass for each sweep, on a GPU or in its rehearsal.
PEMAP_SCHEDULE
template <class Team, class Stencil>
PEMAP_INLINE void sweepPlainly(Team &team, const Stencil &stencil) {
  repeat(team, stencil.times, [&](int time) {
    forEachBelow<Stencil::sweepCount>([&](auto index) {
      const auto &sweep = itemAt<decltype(index)::value>(stencil.sweeps);
      constexpr int phase = Stencil::pattern.phaseOf(decltype(index)::value);
      if (unsigned(time - stencil.times.first) % Stencil::period != phase)
        return;
      map(team, sweep.box, sweep.cost, [&](auto... at) {
        sweepPoint<typename Stencil::Element>(stencil.fields, sweep, time,
                                              {{at...}});
      });
      barrier(team);
    });
  });
}

} // namespace stencils

/// For each time, runs the sweeps in turn. The points of one sweep must be
/// independent, and its box the same at every call. Operations is about the
/// arithmetic of one point in all the sweeps.
///
/// A GPU also runs bodies on meaningless values, at points of their boxes, and
/// discards the results. So a body must write nothing but its taps, and no
/// value of a field may make it fault or loop.
template <int Operations, class Rotates = Rotation<>, class Fields,
          class... Sweeps>
PEMAP_DEVICE_INLINE void stencil(GpuTeam &team, Span times,
                                 const Fields &fields,
                                 const Sweeps &...sweeps) {
  auto stencil =
      stencils::describe<Operations, Rotates>(times, fields, sweeps...);
  using Stencil = decltype(stencil);
  if constexpr (Stencil::timesPerPass > 0)
    if (stencils::takesPasses(stencil))
      return stencils::runPasses(team, stencil);
  stencils::sweepPlainly(team, stencil);
}

template <int Operations, class Rotates = Rotation<>, class Fields,
          class... Sweeps>
void stencil(CpuTeam &team, Span times, const Fields &fields,
             const Sweeps &...sweeps) {
  auto stencil =
      stencils::describe<Operations, Rotates>(times, fields, sweeps...);
  using Stencil = decltype(stencil);
  const auto padded = [](const Box<Stencil::rank> &box) {
    Box<3> full = {};
    for (int axis = 0; axis < Stencil::rank; ++axis)
      full.spans[axis] = box.spans[axis];
    return full;
  };

  stencils::runStencil(team, {Stencil::rank,
                              Stencil::period,
                              Stencil::sweepCount,
                              Stencil::tapCount,
                              Fields::count * sizeof(typename Stencil::Element),
                              Stencil::pattern.taps,
                              {padded(sweeps.box)...},
                              times,
                              stencils::cyclesPerTime(stencil),
                              stencils::sweepPart<Stencil>,
                              &stencil});
}

template <int Operations, class Rotates = Rotation<>, class Fields,
          class... Sweeps>
void stencil(Rehearsal &team, Span times, const Fields &fields,
             const Sweeps &...sweeps) {
  auto stencil =
      stencils::describe<Operations, Rotates>(times, fields, sweeps...);
  using Stencil = decltype(stencil);
  if constexpr (Stencil::timesPerPass > 0) {
    if (!stencil.hasEmptySweep()) {
      using namespace stencils;
      constexpr size_t bytes = sizeof(typename Stencil::Element);
      constexpr TileShape shape = Stencil::shape;
      const StencilLayout<typename Stencil::Plan> layout(stencil.bounds());
      team.needsShared(shape.sharedElements * bytes);
      team.needsScratch(Stencil::copies * layout.copySize * bytes);
      if (takesPasses(stencil)) {
        const double passes =
            partsOf<unsigned>(times.count(), Stencil::timesPerPass);
        const double planes = layout.spans[Planes].count();
        // The fewest planes that a tile streams, and the cycles of each.
        const double stream = 1 + shape.spoilt[Planes].total();
        const double plane = 4.0 * Operations * Stencil::timesPerPass *
                             shape.rows * shape.columns;
        Step step;
        step.cycles = cyclesPerTime(stencil) * times.count();
        step.bytes =
            double(layout.copySize) * bytes *
            (passes * Stencil::pattern.passTransfers() + 4 * Fields::count);
        step.blocks = double(layout.tilesInPlane()) * planes /
                      (Stencil::rank == 3 ? 1 : teamWarps);
        step.threads = 2 + stencil.bounds().spans[0].count() /
                               (Stencil::rank == 1 ? 1024.0 : 4.0);
        step.barriers = passes + 1;
        step.cpuGain = 1.5;
        step.latency *= passes + 2;
        step.latency += passes * stream * plane;
        return team.add(step);
      }
    }
  }
  stencils::sweepPlainly(team, stencil);
}

} // namespace pemap

#endif // PEMAP_STENCIL_H
