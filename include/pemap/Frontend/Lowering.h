#ifndef PEMAP_FRONTEND_LOWERING_H
#define PEMAP_FRONTEND_LOWERING_H

#include "pemap/Frontend/Regions.h"

namespace clang {
class Sema;
} // namespace clang

namespace pemap {

/// Text that the host's code needs around some of the user's.
struct Wrapping {
  clang::SourceRange Range;
  std::string Before, After;
};

/// Replaces range-based for loops, endless loops and calls of the standard
/// algorithms, in \p Regions and in what they call, with plain loops over the
/// same text. Without \p CanWrap, each statement keeps its place.
std::vector<Wrapping>
lowerLoops(clang::Sema &Semantics, std::vector<Region> &Regions,
           llvm::function_ref<bool(clang::SourceRange)> CanWrap = nullptr);

/// Whether \p S stands for a range-based for or an algorithm. Its header, and
/// the first statement of its body, have no text of their own.
bool isLowered(const clang::Stmt &S);

} // namespace pemap

#endif // PEMAP_FRONTEND_LOWERING_H
