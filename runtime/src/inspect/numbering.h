#ifndef PEMAP_RUNTIME_INSPECT_NUMBERING_H
#define PEMAP_RUNTIME_INSPECT_NUMBERING_H

#include "fresh_memory.h"
#include "pattern.h"

namespace pemap::runtime {

/// Of each iteration. All that come after the highest level follow it.
using Levels = std::span<const detail::Level>;

/// Gives the iterations their levels, one stretch after another. It is the only
/// pass of an inspector that is sequential.
class Numbering {
public:
  using Trails = std::span<const Pattern::Trail>;

  /// Has cells for the hulls of the writes that order; if those are a guess,
  /// for as much again on both sides. May throw std::bad_alloc.
  Numbering(const detail::AnyInspector &inspector,
            const detail::HostPass &start, long iterations, Trails expected,
            bool isGuess);

  /// Takes the page faults of so many iterations, which touch these hulls.
  void expect(long iterations, Trails touched);
  /// Whether all those writes have cells. If not, the levels are worthless.
  bool covers(Trails measured) const;
  void advanceTo(long end) noexcept;

  /// Of the iterations so far.
  Levels levels() const { return ofIteration.first(done); }

private:
  bool orders(int trail, Flags kind) const;

  const detail::AnyInspector &inspector;
  detail::HostPass pass;
  Zeros zeros;
  std::span<detail::Level> ofIteration;
  long done = 0;
  /// The offsets that have cells, for each trail.
  std::vector<Range> covered;
  /// Those of them that the writes nearly fill.
  std::vector<Range> dense;
  ByteSet faulted;
};

/// How often an iteration's level is not that of the one before.
long jumpsIn(Levels levels);

/// Sorts the iterations by their levels, unless those are too narrow.
void sortIntoLevels(Levels levels, Pattern &pattern);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_NUMBERING_H
