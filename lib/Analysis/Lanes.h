#ifndef PEMAP_LIB_ANALYSIS_LANES_H
#define PEMAP_LIB_ANALYSIS_LANES_H

#include "Footprints.h"

namespace pemap {

/// The "++c" and the "<" or "<=" of such a loop; both null for any other.
std::pair<const clang::UnaryOperator *, const clang::BinaryOperator *>
upwardStepAndTest(const clang::ForStmt *For);

/// Finds a sum along a row, in the body of the one loop of \p Facts.
/// Neighbouring GPU threads would read far apart if each took a row; sharing
/// one, they read side by side.
std::optional<SharedSum> findSharedSum(Model &M,
                                       llvm::ArrayRef<Access> Accesses,
                                       Footprints &Bounds, const Nest &Facts);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_LANES_H
