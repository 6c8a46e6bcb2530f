// The basic skeletons of a schedule. None of them ends with a barrier.
#ifndef PEMAP_STEPS_H
#define PEMAP_STEPS_H

#include <pemap/rows.h>
#include <pemap/teams.h>
#include <pemap/vectorized.h>

namespace pemap {

/// Calls body(k) for each k in turn.
template <class Body>
PEMAP_DEVICE_INLINE void repeat(GpuTeam & /*team*/, Span span,
                                const Body &body) {
  PEMAP_NO_UNROLL
  for (int k = span.first; k <= span.last; ++k)
    body(k);
}

template <class Body>
void repeat(CpuTeam & /*team*/, Span span, const Body &body) {
  for (int k = span.first; k <= span.last; ++k)
    body(k);
}

namespace detail {
template <class Visit>
void visitSample(const void *visit, Rehearsal &team, unsigned index) {
  (*static_cast<const Visit *>(visit))(team, index);
}
} // namespace detail

template <class Body>
void repeat(Rehearsal &team, Span span, const Body &body) {
  const auto visit = [&](Rehearsal &, unsigned index) { body(span.at(index)); };
  team.sampleSteps(span.count(), detail::visitSample<decltype(visit)>, &visit);
}

/// An `if` around steps, whose needs a rehearsal learns either way.
PEMAP_SCHEDULE
template <class Team, class Body>
PEMAP_INLINE void when(Team &team, bool condition, const Body &body) {
  repeat(team, {1, condition ? 1 : 0}, [&](int) { body(); });
}

/// Calls body(team, tile) for independent tiles, each with a team of one block
/// or one CPU thread.
template <class Body>
PEMAP_DEVICE_INLINE void forEachTile(GpuTeam &team, Box<1> box, int width,
                                     const Body &body) {
  const Span span = box.spans[0];
  const unsigned tiles = partsOf<unsigned>(span.count(), width);
  GpuTeam block = team.ownBlock();
  PEMAP_NO_UNROLL
  for (unsigned tile = team.block(); tile < tiles; tile += team.blocks)
    body(block, span.tile(tile, width));
}

template <class Body>
void forEachTile(Rehearsal &team, Box<1> box, int width, const Body &body) {
  const Span span = box.spans[0];
  const auto visit = [&](Rehearsal &block, unsigned tile) {
    body(block, span.isEmpty() ? span : span.tile(tile, width));
  };
  team.sampleTiles(partsOf<unsigned>(span.count(), width),
                   detail::visitSample<decltype(visit)>, &visit);
}

template <class Body>
void forEachTile(CpuTeam &team, Box<1> box, int width, const Body &body) {
  const Span span = box.spans[0];
  // The work of a tile is not known here, and taken to repay a fork.
  fork(team, partsOf<unsigned>(span.count(), width), __DBL_MAX__,
       [&](long tile) {
         CpuTeam thread;
         body(thread, span.tile(unsigned(tile), width));
       });
}

/// One tile, which calls body(team).
PEMAP_SCHEDULE
template <class Team, class Body>
PEMAP_INLINE void forEachTile(Team &team, Box<0> /*box*/, int /*width*/,
                              const Body &body) {
  forEachTile(team, box({0, 0}), 1, [&](Team &block, Span) { body(block); });
}

namespace detail {

template <int Rank>
PEMAP_DEVICE_INLINE Walk<Rank> shareOfThread(const GpuTeam &team,
                                             const Box<Rank> &box) {
  return {box, unsigned(team.block() * teamThreads + team.thread()),
          unsigned(team.blocks * teamThreads)};
}

/// Calls visit(point, last) for the runs along the last axis that make up some
/// positions of a box.
template <int Rank, class Visit>
void forEachRun(const Box<Rank> &box, long begin, long end,
                const Visit &visit) {
  constexpr int last = Rank - 1;
  Point<Rank> point = pointAt(box, begin);
  while (begin < end) {
    const long length =
        lesser(end - begin, long(box.spans[last].last) - point.at[last] + 1);
    visit(point, int(point.at[last] + length - 1));
    begin += length;
    point.at[last] = box.spans[last].first;
    for (int axis = last - 1;
         axis >= 0 && ++point.at[axis] > box.spans[axis].last; --axis)
      point.at[axis] = box.spans[axis].first;
  }
}

/// Divides positions among the threads, and calls run(begin, end).
template <class Run>
void forkRanges(CpuTeam &team, long count, double cycles, const Run &run) {
  if (count == 0)
    return;
  const long tasks = team.wouldFork(cycles) ? taskCount(count, cycles) : 1;
  fork(team, tasks, cycles, [&](long task) {
    if (tasks == 1)
      run(0, count);
    else
      run(firstPartOf(task, tasks, count), firstPartOf(task + 1, tasks, count));
  });
}

template <bool IsIndependent, int Rank, class Body>
void mapOnCpu(CpuTeam &team, const Box<Rank> &box, Cost cost,
              const Body &body) {
  if constexpr (Rank == 0) {
    body();
  } else {
    const long count = box.count();
    forkRanges(
        team, count, double(count) * cost.cycles, [&](long begin, long end) {
          vectorized([&](auto) {
            // No store can change a copy, so its captures stay in registers.
            const Body own = body;
            forEachRun(box, begin, end, [&](Point<Rank> point, int last) {
              int &column = point.at[Rank - 1];
              const int stop = last + 1;
              if constexpr (IsIndependent) {
                PEMAP_INDEPENDENT_POINTS
                for (; column < stop; ++column)
                  callAt(own, point);
              } else {
                for (; column < stop; ++column)
                  callAt(own, point);
              }
            });
          });
        });
  }
}

} // namespace detail

/// Calls body(coordinates...) for independent points. Neighbours along the last
/// axis go to neighbouring threads. A body with arrays of its own must be
/// marked by withScratch().
template <int Rank, class Body>
PEMAP_DEVICE_INLINE void map(GpuTeam &team, const Box<Rank> &box, Cost /*cost*/,
                             const Body &body) {
  if constexpr (Rank == 0) {
    if (team.block() == 0 && team.thread() == 0)
      body();
  } else if (!box.isEmpty()) {
    PEMAP_NO_UNROLL
    for (Walk<Rank> walk = detail::shareOfThread(team, box); walk.isInside();
         walk.advance())
      callAt(body, walk.point());
  }
}

template <int Rank, class Body>
void map(CpuTeam &team, const Box<Rank> &box, Cost cost, const Body &body) {
  detail::mapOnCpu<!detail::hasScratch<Body>>(team, box, cost, body);
}

template <int Rank, class... Bodies>
void map(Rehearsal &team, const Box<Rank> &box, Cost cost,
         const Bodies &.../*bodies*/) {
  const auto points = double(box.count());
  Step step;
  step.cycles = points * cost.cycles;
  step.bytes = points * cost.bytes;
  step.blocks = points / teamThreads;
  step.threads = points;
  step.latency += 8 * cost.cycles;
  // A load and a store vectorise, more widely than in a portable build.
  if constexpr (sizeof...(Bodies) == 2 && Rank > 0)
    if (box.spans[Rank - 1].count() >= 32 && detail::widestVectorBytes() >= 32)
      step.cpuGain = 1.5;
  team.add(step);
}

/// The same as store(coordinates..., load(coordinates...)). A GPU thread starts
/// several loads before its first store, and may load a point more than once.
template <int Rank, class Load, class Store>
PEMAP_DEVICE_INLINE void map(GpuTeam &team, const Box<Rank> &box, Cost cost,
                             const Load &load, const Store &store) {
  if constexpr (Rank == 0) {
    map(team, box, cost, [&] { store(load()); });
  } else if (!box.isEmpty()) {
    Walk<Rank> walk = detail::shareOfThread(team, box);
    using Value = decltype(callAt(load, walk.point()));
    constexpr int batch = sizeof(Value) <= 4 ? 8 : sizeof(Value) <= 16 ? 4 : 2;
    PEMAP_NO_UNROLL
    while (walk.isInside()) {
      Point<Rank> points[batch] = {walk.point()};
      walk.advance();
      if (!walk.isInside()) {
        callAt(store, points[0], callAt(load, points[0]));
        break;
      }
      // A branch around a load would wait for it, so a point beyond the end
      // loads the first again.
      bool isInside[batch] = {true};
      PEMAP_UNROLL
      for (int at = 1; at < batch; ++at, walk.advance()) {
        isInside[at] = walk.isInside();
        points[at] = isInside[at] ? walk.point() : points[0];
      }
      Value values[batch];
      PEMAP_UNROLL
      for (int at = 0; at < batch; ++at)
        values[at] = callAt(load, points[at]);
      PEMAP_UNROLL
      for (int at = 0; at < batch; ++at)
        if (isInside[at])
          callAt(store, points[at], values[at]);
    }
  }
}

template <int Rank, class Load, class Store>
void map(CpuTeam &team, const Box<Rank> &box, Cost cost, const Load &load,
         const Store &store) {
  detail::mapOnCpu<!detail::hasScratch<Load>>(
      team, box, cost, [=](auto... at) { store(at..., load(at...)); });
}

} // namespace pemap

#endif // PEMAP_STEPS_H
