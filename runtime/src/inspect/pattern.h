// What an inspection finds. It is in offsets from the arrays' bases, so it
// holds after a swap of pointers, and in another run.
#ifndef PEMAP_RUNTIME_INSPECT_PATTERN_H
#define PEMAP_RUNTIME_INSPECT_PATTERN_H

#include "digest.h"

#include <pemap/inspect.h>

#include <optional>

namespace pemap::runtime {

struct Pattern {
  struct Trail {
    Range hull;
    /// With all repetitions.
    long touchedBytes = 0;
    /// Exactly what is touched, in rising order; or none, for all of the hull.
    std::vector<Rectangle> parts = {};

    /// If a scatter has become a gather: each iteration's links, which are
    /// pairs of an element and a slot; and the slots of each element.
    std::vector<unsigned> linkStarts = {}, links = {};
    std::vector<unsigned> elements = {}, slotStarts = {};

    /// Of a scatter: no element is updated twice.
    bool isDisjoint = false;

    bool isDense() const { return touchedBytes >= hull.size() / 2; }
    /// Whether a device would have to allocate far more than is used.
    bool isTooSparse() const;
    ByteSet bytesAt(Address base) const;
    bool operator==(const Trail &) const = default;
  };

  /// Of the index data that all else follows from.
  Digest indices = {};
  std::vector<Trail> trails;
  /// Of the loops inside the iterations.
  long steps = 0;
  /// False if the loop is better run as it is written.
  bool isParallel = true;
  /// Both are empty if the iterations are independent.
  std::vector<unsigned> places = {}, levelStarts = {};
  /// How often an iteration is not followed by the next of the user's loop.
  long jumps = 0;

  template <class Visit> void forEachTable(Visit visit) const {
    visit(places);
    visit(levelStarts);
    for (const Trail &trail : trails)
      for (const auto *table : {&trail.linkStarts, &trail.links,
                                &trail.elements, &trail.slotStarts})
        visit(*table);
  }
  long bytes() const;
  bool operator==(const Pattern &) const = default;
};

/// A bit for each unit of a trail's hull.
using Bits = std::span<const size_t>;

long unitsOf(Range hull, unsigned shift);
void giveCells(detail::TrailView &view, Range hull, unsigned shift,
               void *cells);
/// Whether looking at a bit for each unit costs about as much as the touches.
bool affordsBits(const Pattern::Trail &trail, unsigned shift);

/// The units with a bit, as offsets. Nothing if that takes more rectangles.
std::optional<std::vector<Rectangle>> partsOf(Bits bits, Range hull,
                                              unsigned shift, long most);

/// Turns the elements that each iteration updates into the tables of a gather,
/// unless some element has too many. `linkStarts` must be there.
void linkUpdates(std::span<const unsigned> elements, long units,
                 Pattern::Trail &trail);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_PATTERN_H
