#ifndef PEMAP_LIB_ANALYSIS_SHAPES_H
#define PEMAP_LIB_ANALYSIS_SHAPES_H

#include "Evaluator.h"

namespace pemap {

/// Where one access is, in units of its array's elements.
struct Position {
  Polynomial Offset;
  std::vector<Polynomial> Strides;
  Set Points;
  /// How many elements it covers.
  int64_t Length;
  /// The result, outermost first. Empty if the offset comes from data.
  std::vector<Polynomial> Subscripts = {};
};

/// Finds one shape for all the accesses of an array, and turns a[i * n + j]
/// into a[i][j]. Under \p Needs, different subscripts mean different elements.
/// Gives the rank, or nothing if there is no such shape.
std::optional<unsigned> findShape(llvm::MutableArrayRef<Position> All,
                                  Symbols &Table, Guards &Needs);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_SHAPES_H
