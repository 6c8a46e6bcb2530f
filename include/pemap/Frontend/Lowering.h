#ifndef PEMAP_FRONTEND_LOWERING_H
#define PEMAP_FRONTEND_LOWERING_H

#include "pemap/Frontend/Regions.h"

namespace clang {
class Sema;
} // namespace clang

namespace pemap {

/// Replaces range-based for loops and calls of the standard algorithms, in
/// \p Regions and in what they call, with plain for loops over the same text.
void lowerLoops(clang::Sema &Semantics, std::vector<Region> &Regions);

/// Whether \p S is such a loop. Its header, and the first statement of its
/// body, have no text of their own.
bool isLowered(const clang::Stmt &S);

} // namespace pemap

#endif // PEMAP_FRONTEND_LOWERING_H
