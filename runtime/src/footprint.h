#ifndef PEMAP_RUNTIME_FOOTPRINT_H
#define PEMAP_RUNTIME_FOOTPRINT_H

#include "byte_set.h"

#include <pemap/nest.h>

#include <exception>
#include <vector>

namespace pemap::runtime {

/// Thrown for a box that would take longer to spell out than its loop to run.
struct TooIntricate : std::exception {};

/// Boxes of one shape in one array.
struct Access {
  unsigned array;
  Flags flags;
  bool writes;
  Range hull;
  Range origins;    // Indices into the footprint's tables.
  Range dimensions; // Likewise.

  bool has(Flags flag) const { return (flags & flag) != 0; }
  bool byKernel() const { return !has(Captured); }
  /// Whether the kernel depends on what these bytes hold.
  bool needsValues() const { return byKernel() && (!writes || has(Maybe)); }
  bool operator==(const Access &) const = default;
};

/// The memory that a nest declares. Recording allocates nothing once warm.
class Footprint {
public:
  struct ArrayUse {
    Address base;
    long unit;
    Range touched, written;         // Hulls.
    long neededBytes, writtenBytes; // Upper bounds.
    bool operator==(const ArrayUse &) const = default;
  };

  struct HeldPointer {
    Address slot;
    unsigned target;
    bool operator==(const HeldPointer &) const = default;
  };

  static constexpr Range allIterations = {-addressLimit, addressLimit};

  void clear();
  unsigned addArray(Address base, size_t unit);
  void addAccess(unsigned array, std::initializer_list<Index> offsets,
                 std::initializer_list<Extent> extents, Flags flags,
                 bool writes);
  void allowCoincidence(unsigned first, unsigned second);
  void addHeldPointer(HeldPointer pointer) { held.push_back(pointer); }

  /// False if some box lies outside the address space.
  bool isPlausible() const { return plausible; }
  const std::vector<ArrayUse> &arrays() const { return arrayUses; }
  const std::vector<Access> &accesses() const { return accessList; }
  const std::vector<HeldPointer> &heldPointers() const { return held; }

  /// Upper bounds.
  double neededBytes() const { return sumOf(&ArrayUse::neededBytes); }
  double writtenBytes() const { return sumOf(&ArrayUse::writtenBytes); }

  /// What these iterations of the slowest axis may touch.
  ByteSet bytesOf(const Access &access, Range iterations = allIterations) const;

  template <class Filter>
  ByteSet bytesWhere(Filter filter, Range iterations = allIterations) const {
    ByteSet bytes;
    for (const Access &access : accessList)
      if (filter(access))
        bytes |= bytesOf(access, iterations);
    return bytes;
  }

  /// Whether an array is written where another is used.
  bool hasConflict() const;
  bool followsSlowestAxis() const;

  size_t hash() const;
  bool operator==(const Footprint &) const = default;

private:
  struct Dimension {
    long count;
    long stride; // In bytes.
    bool followsSlowestAxis;
    long firstIteration;
    bool operator==(const Dimension &) const = default;
  };

  double sumOf(long ArrayUse::*bytes) const;
  bool mayCoincide(unsigned first, unsigned second) const;

  std::vector<ArrayUse> arrayUses;
  std::vector<Access> accessList;
  std::vector<Address> origins;
  std::vector<Dimension> dimensions;
  std::vector<HeldPointer> held;
  std::vector<std::pair<unsigned, unsigned>> coinciding;
  bool plausible = true;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_FOOTPRINT_H
