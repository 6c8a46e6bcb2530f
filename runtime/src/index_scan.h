#ifndef PEMAP_RUNTIME_INDEX_SCAN_H
#define PEMAP_RUNTIME_INDEX_SCAN_H

#include "byte_set.h"

#include <pemap/nest.h>

#include <array>
#include <vector>

namespace pemap::runtime {

constexpr Values noValues = {0, -1};

Values allValuesOf(detail::IntegerType type);
Index loadInteger(Address at, detail::IntegerType type);

/// As IndexScanner::scan, but noValues if one is less than the one before.
Values valuesIfRising(const std::vector<Rectangle> &runs,
                      detail::IntegerType type);

/// Finds the least and the greatest of some integers in host memory. Questions
/// about nearly the same stretch, such as the corners of a mesh's cells, share
/// one pass over it, and still get exact answers.
class IndexScanner {
public:
  /// Each row of the rectangles is one integer.
  Values scan(const std::vector<Rectangle> &runs, detail::IntegerType type);

  /// Call when memory may have changed, between the integers too.
  void forget() { passes.clear(); }

  static constexpr long maxFields = 8;
  using FieldValues = std::array<Values, maxFields>;

private:
  /// Over adjacent records, each of some integers of one type.
  struct Pass {
    Rectangle records;
    detail::IntegerType type;
    FieldValues fields;

    /// Whether the run has one field, or all, of every record.
    bool serves(const Rectangle &run, detail::IntegerType asked) const;
    Values extendTo(const Rectangle &run) const;
  };

  std::vector<Pass> passes;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INDEX_SCAN_H
