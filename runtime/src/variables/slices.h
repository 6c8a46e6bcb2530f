// The bytes that one launch can touch through each of its pointers.
#ifndef PEMAP_RUNTIME_VARIABLES_SLICES_H
#define PEMAP_RUNTIME_VARIABLES_SLICES_H

#include "../byte_set.h"

#include <pemap/variables.h>

#include <map>
#include <span>

namespace pemap::runtime {

/// Wider than any object, wherever in it a pointer points.
constexpr Range anyOffset = {-addressLimit, addressLimit};

/// Offsets from a pointer.
struct Slice {
  Range read, written;

  /// For a pointer with these uses, and no bounds.
  static Slice whole(unsigned use) {
    return {use & device::Reads ? anyOffset : Range(),
            use & device::Writes ? anyOffset : Range()};
  }
  Range hull() const { return read.hullWith(written); }
  Slice with(Slice other) const {
    return {read.hullWith(other.read), written.hullWith(other.written)};
  }
};

class Slices final : device::Reach {
public:
  /// `describe` may be null.
  Slices(void (*describe)(Reach &), const device::Shape &shape,
         std::span<const device::Argument> arguments,
         std::span<const Address> slots);

  /// `use` has what the kernel does through the pointer.
  Slice of(int root, unsigned use) const;

private:
  using Values = device::Values;

  struct Found {
    Slice slice;
    unsigned use = device::Compares;
  };

  Values threads(int axis) const override;
  Values blocks(int axis) const override;
  Values argument(int index) const override;
  const void *slot(int index) const override { return pointerTo(slots[index]); }
  void reads(int root, Values offsets, long bytes) override;
  void writes(int root, Values offsets, long bytes) override;
  void assume(Values atStart, Values atEnd) override;

  const device::Shape &shape;
  std::span<const device::Argument> arguments;
  std::span<const Address> slots;
  std::map<int, Found> roots;
  bool holds = true;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_VARIABLES_SLICES_H
