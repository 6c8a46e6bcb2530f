// The rows of a sparse matrix are apart if their starts never decrease:
//
//   for (j = start[i]; j < start[i + 1]; j++) value[j] *= scale[i];
#ifndef PEMAP_LIB_ANALYSIS_ROWSTARTS_H
#define PEMAP_LIB_ANALYSIS_ROWSTARTS_H

#include "Accesses.h"

namespace pemap {

/// Integers in an array that the nest leaves alone.
struct RowStarts {
  /// Reaches each of them, in order.
  Access All;
  bool Signed;
  /// What holds for two iterations of the outermost loop if they never
  /// decrease.
  Set Order;
};

/// Those that may tell where each iteration's part of \p OneBase lies.
std::vector<RowStarts> findRowStarts(Model &M,
                                     llvm::ArrayRef<const Access *> OneBase,
                                     const AccessesByBase &ByBase);

/// The mean number of iterations of \p Row, if it runs from one start to the
/// next for each iteration of the loop around it.
std::optional<Polynomial> meanRowLength(Model &M, const llvm::Loop &Row,
                                        const Set &Running);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_ROWSTARTS_H
