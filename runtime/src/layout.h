#ifndef PEMAP_RUNTIME_LAYOUT_H
#define PEMAP_RUNTIME_LAYOUT_H

#include "coherence.h"
#include "footprint.h"

#include <vector>

namespace pemap::runtime {

/// The stretches of host memory that have to be mirrored in one piece. Arrays
/// and rows with one base share one, as the body may compare their pointers or
/// load them from the same slot.
class Layout {
public:
  struct Span {
    Address base;
    Range hull;
    bool maybeWritten = false;
    bool isRow = false;
  };

  /// For the kernel's accesses to the arrays marked in `taken`, or to all if
  /// that is empty.
  Layout(const Footprint &footprint, const ByteSet &unreadable,
         const std::vector<bool> &taken = {},
         Range iterations = Footprint::allIterations);

  /// Sorted and disjoint.
  const std::vector<Span> &spans() const { return pieces; }
  /// Device memory that is enough for all of them.
  long bytes() const;

  /// False if memory is short.
  bool reserveIn(Coherence &table) const;
  /// Once reserved: the device address of this base less its host address.
  /// Nothing if no byte is reached from it.
  std::optional<long> distanceOf(Address base, const Coherence &table) const;

private:
  std::vector<Span> byBase;
  std::vector<Span> pieces;
};

/// The pointers that a kernel loads from memory, and has to find translated.
class LoadedPointers {
public:
  explicit LoadedPointers(const Footprint &footprint);

  /// False if some slot would need two values.
  bool isConsistent() const { return consistent; }
  ByteSet slots() const;

  /// Those in slots that the table has. distanceOf takes a base.
  template <class DistanceOf>
  std::vector<HeldPointer> translated(const Coherence &table,
                                      DistanceOf distanceOf) const {
    std::vector<HeldPointer> held;
    for (const auto &[slot, base, value] : pointers)
      if (table.isReserved(pointerSlotAt(slot)))
        held.push_back({slot, base == 0 ? value : value + distanceOf(base)});
    return held;
  }

private:
  struct Pointer {
    Address slot, base, value;
    auto operator<=>(const Pointer &) const = default;
  };

  std::vector<Pointer> pointers; // Sorted.
  bool consistent = true;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_LAYOUT_H
