#include "numbering.h"

#include "../threads.h"

#include <utility>

namespace pemap::runtime {
namespace {

/// Iterations whose levels count from 1.
struct Count {
  Range places;
  long depth;
};

std::vector<Count> countsIn(Levels levels) {
  const long size = std::ssize(levels);
  if (const long depth = std::ranges::max(levels); depth < detail::highestLevel)
    return {{{0, size}, depth}};
  std::vector<Count> counts = {{}};
  for (long place = 0; place < size; ++place) {
    if (counts.back().depth == detail::highestLevel)
      counts.push_back({{place, place}, 0});
    ++counts.back().places.end;
    counts.back().depth = std::max<long>(counts.back().depth, levels[place]);
  }
  return counts;
}

/// A counting sort, in which each block counts its own iterations.
void appendLevels(Levels levels, const Count &count, Pattern &pattern) {
  constexpr long leastBlock = 1 << 14;
  const long blocks = std::clamp<long>(
      count.places.size() / std::max(leastBlock, 8 * count.depth), 1,
      teamSize());
  const long pitch = roundUp(count.depth, 32);
  std::vector<unsigned> positions(blocks * pitch);
  const auto forEachPlace = [&](auto visit) {
    auto visitBlock = [&](long block) {
      unsigned *own = positions.data() + block * pitch;
      const Range part = count.places.part(block, blocks);
      for (long place = part.begin; place < part.end; ++place)
        visit(own[levels[place] - 1]++, place);
    };
    runBlocks(blocks, visitBlock);
  };
  forEachPlace([](unsigned, long) {});
  unsigned sorted = pattern.levelStarts.back();
  for (long level = 0; level < count.depth; ++level) {
    for (long block = 0; block < blocks; ++block)
      sorted += std::exchange(positions[block * pitch + level], sorted);
    pattern.levelStarts.push_back(sorted);
  }
  forEachPlace([places = pattern.places.data()](unsigned position, long place) {
    places[position] = place;
  });
}

} // namespace

Numbering::Numbering(const detail::AnyInspector &inspector,
                     const detail::HostPass &start, long iterations,
                     Trails expected, bool isGuess)
    : inspector(inspector), pass(start),
      ofIteration(zeros.take<detail::Level>(iterations)),
      covered(inspector.trailCount), dense(inspector.trailCount) {
  pass.levels = ofIteration.data();
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    if (!orders(trail, trail::Writes))
      continue;
    const unsigned shift = inspector.trails[trail].shift;
    const Range hull = expected[trail].hull;
    const long units = unitsOf(hull, shift);
    const long margin = isGuess ? units : 0;
    const auto cells = zeros.take<detail::LevelCell>(units + 2 * margin);
    // The reads of an array share the cells of its writes. A read that has no
    // cell meets nothing.
    for (int other = 0; other < inspector.trailCount; ++other) {
      if (!orders(other, trail::Reads | trail::Writes) ||
          inspector.trails[other].array.index !=
              inspector.trails[trail].array.index)
        continue;
      covered[other] = {hull.begin - (margin << shift),
                        hull.end + (margin << shift)};
      dense[other] = expected[trail].isDense() ? hull : Range{};
      giveCells(pass.views[other], covered[other], shift, cells.data());
    }
  }
}

bool Numbering::orders(int trail, Flags kind) const {
  const Flags roles = inspector.trails[trail].roles;
  return (roles & trail::Orders) != 0 && (roles & kind) != 0;
}

void Numbering::expect(long iterations, Trails touched) {
  ByteSet bytes(bytesIn(ofIteration.first(iterations)));
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    const Range hull = touched[trail].hull.within(dense[trail]);
    const detail::TrailView &view = pass.views[trail];
    const unsigned shift = inspector.trails[trail].shift;
    if (!hull.empty())
      bytes |= bytesIn(std::span(static_cast<detail::LevelCell *>(view.cells) +
                                     ((hull.begin >> shift) - view.first),
                                 unitsOf(hull, shift)));
  }
  (bytes - faulted).forEachRun(bytes.hull(), expectUseOf);
  faulted |= bytes;
}

bool Numbering::covers(Trails measured) const {
  for (int trail = 0; trail < inspector.trailCount; ++trail)
    if (const Range hull = measured[trail].hull; orders(trail, trail::Writes) &&
                                                 !hull.empty() &&
                                                 !covered[trail].contains(hull))
      return false;
  return true;
}

void Numbering::advanceTo(long end) noexcept {
  inspector.level(inspector.object, pass, std::exchange(done, end), end);
}

long jumpsIn(Levels levels) {
  unsigned jumps = 1;
  for (size_t place = 1; place < levels.size(); ++place)
    jumps += levels[place] != levels[place - 1] ? 1 : 0;
  return jumps;
}

void sortIntoLevels(Levels levels, Pattern &pattern) {
  const std::vector<Count> counts = countsIn(levels);
  long depth = 0;
  for (const Count &count : counts)
    depth += count.depth;
  pattern.isParallel = depth <= std::ssize(levels) / 2;
  if (depth == 1 || !pattern.isParallel)
    return;
  pattern.jumps = jumpsIn(levels);
  pattern.places = tableOfZeros(std::ssize(levels));
  pattern.levelStarts = {0};
  for (const Count &count : counts)
    appendLevels(levels, count, pattern);
}

} // namespace pemap::runtime
