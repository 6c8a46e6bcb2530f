// Runs a stencil on CPU threads, in place and with no repeated work.
//
// A pass takes several *levels*: the sweeps of some time steps. The slowest
// axis is cut into parts. First each thread takes a part, which narrows from
// level to level; then the gaps that have opened at the cuts are filled.
//
//   level ^   ___     ___     ___
//         |  |   \   /   \   /   |
//         |  |    \ /     \ /    |
//
// Both are walked in tiles that lean backwards, so that a tile goes through all
// the levels while its cells are in the cache.

#include "threads.h"

#include <pemap/stencil.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

namespace pemap::stencils {
namespace {

constexpr long cacheBytes = 512 << 10;
constexpr int mostLevels = 256;

/// By rank: how far a pass may lean, and a tile's depth along the slowest axis.
struct Tuning {
  int lean, depth;
};
constexpr Tuning tunings[] = {{128, 1024}, {32, 8}, {8, 2}};

/// For each axis, how far a level stays from cells that have not been reached.
using Margins = std::array<Reach, 3>;

/// The margins of each level. Those of two levels differ by at least the
/// distance between any two of their points that touch one cell, if one writes.
std::vector<Margins> marginsOf(const StencilOutline &outline, int levels) {
  const int sweeps = outline.sweepCount;
  const std::span<const Tap> taps(outline.taps, outline.tapCount);
  std::vector<Margins> margins(levels);
  for (int level = 1; level < levels; ++level) {
    margins[level] = margins[level - 1];
    for (const Tap &late : taps) {
      if (late.sweep != level % sweeps)
        continue;
      for (const Tap &early : taps) {
        const int before =
            level - 1 - (late.sweep - early.sweep - 1 + sweeps) % sweeps;
        if (before < 0 || early.field != late.field ||
            !(early.writes() || late.writes()))
          continue;
        for (int axis = 0; axis < outline.rank; ++axis)
          margins[level][axis].include(margins[before][axis],
                                       late.offset[axis] - early.offset[axis]);
      }
    }
  }
  return margins;
}

class Passes {
public:
  Passes(const StencilOutline &outline, int threads)
      : outline(outline), tuning(tunings[outline.rank - 1]) {
    findBounds();
    const long mostSteps =
        std::min<long>(partsOf<unsigned>(outline.times.count(), outline.period),
                       std::max(1, mostLevels / outline.sweepCount));
    margins = marginsOf(outline, int(mostSteps) * outline.sweepCount);

    const long extent = bounds.spans[0].count();
    parts = std::clamp<long>(extent / std::max(1, marginAfter(1)[0].total()), 1,
                             threads);
    while (steps < mostSteps &&
           marginAfter(steps + 1)[0].after <= tuning.lean &&
           (parts == 1 || marginAfter(steps + 1)[0].total() <= extent / parts))
      ++steps;
    chooseWidths();
  }

  void run(CpuTeam &team) const {
    const unsigned length = steps * outline.period;
    const unsigned passes = partsOf(outline.times.count(), length);
    for (unsigned pass = 0; pass < passes; ++pass) {
      const Span times = outline.times.tile(pass, length);
      const double cycles = outline.cyclesPerTime * times.count();
      fork(team, parts, cycles, [&](long part) {
        runPart(times, [&](Reach margin) {
          return Span{part == 0 ? cut(0) : cut(part) + margin.before,
                      cut(part + 1) - 1 -
                          (part + 1 == parts ? 0 : margin.after)};
        });
      });
      fork(team, parts - 1, cycles, [&](long gap) {
        runPart(times, [&](Reach margin) {
          return Span{cut(gap + 1) - margin.after,
                      cut(gap + 1) + margin.before - 1};
        });
      });
    }
  }

private:
  const Margins &marginAfter(long count) const {
    return margins[count * outline.sweepCount - 1];
  }

  int cut(long part) const {
    return bounds.spans[0].at(
        unsigned(firstPartOf(part, parts, bounds.spans[0].count())));
  }

  void findBounds() {
    for (const Box<3> &box : outline.boxes) {
      if (bounds.isEmpty())
        bounds = box;
      for (int axis = 0; axis < 3 && !box.isEmpty(); ++axis)
        bounds.spans[axis] = hull(bounds.spans[axis], box.spans[axis]);
    }
  }

  /// Long rows vectorise best, so the middle axis gives way first.
  void chooseWidths() {
    widths[0] = tuning.depth;
    long cells = cacheBytes / outline.bytesPerCell /
                 (tuning.depth + marginAfter(steps)[0].after + 2);
    for (int axis = outline.rank - 1; axis > 0; --axis) {
      const long extent =
          bounds.spans[axis].count() + marginAfter(steps)[axis].after;
      const long most =
          axis == 2 ? std::max(cells / 8, 64L) : std::max(cells, 4L);
      widths[axis] = partsOf(extent, partsOf(extent, most));
      cells /= widths[axis];
    }
  }

  template <class SpanAt> void runPart(Span times, const SpanAt &spanAt) const {
    const Margins &last = margins[times.count() * outline.boxes.size() - 1];
    Box<3> leaning = bounds;
    leaning.spans[0] = hull(spanAt(Reach()), spanAt(last[0]));
    for (int axis = 0; axis < 3; ++axis)
      leaning.spans[axis].last += last[axis].after;

    const auto [planes, rows, columns] = leaning.spans;
    for (long row = rows.first; row <= rows.last; row += widths[1])
      for (long column = columns.first; column <= columns.last;
           column += widths[2])
        for (long plane = planes.first; plane <= planes.last;
             plane += widths[0])
          runTile(times, {plane, row, column}, spanAt);
  }

  template <class SpanAt>
  void runTile(Span times, std::array<long, 3> corner,
               const SpanAt &spanAt) const {
    int level = 0;
    for (int time = times.first; time <= times.last; ++time)
      for (Box<3> part : outline.boxes) {
        const int sweep = level % outline.sweepCount;
        const Margins &margin = margins[level++];
        part.spans[0] = overlap(part.spans[0], spanAt(margin[0]));
        for (int axis = 0; axis < 3; ++axis) {
          const long first = corner[axis] - margin[axis].after;
          Span &span = part.spans[axis];
          span = {int(std::max<long>(span.first, first)),
                  int(std::min<long>(span.last, first + widths[axis] - 1))};
        }
        if (!part.isEmpty())
          outline.run(outline.stencil, sweep, time, part);
      }
  }

  const StencilOutline &outline;
  Tuning tuning;
  Box<3> bounds = box({0, -1}, {0, -1}, {0, -1});
  std::vector<Margins> margins;
  long parts = 1;
  int steps = 1;
  std::array<long, 3> widths = {1, 1, 1};
};

} // namespace

void runStencil(CpuTeam &team, const StencilOutline &outline) noexcept {
  if (outline.times.isEmpty() ||
      std::ranges::all_of(outline.boxes,
                          [](const Box<3> &box) { return box.isEmpty(); }))
    return;
  const int stepsPerFork =
      std::min(tunings[outline.rank - 1].lean / 2, int(outline.times.count()));
  const bool forks = team.wouldFork(outline.cyclesPerTime * stepsPerFork);
  Passes(outline, forks ? runtime::teamSize() : 1).run(team);
}

} // namespace pemap::stencils
