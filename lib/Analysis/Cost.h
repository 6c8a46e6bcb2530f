// Estimates from the code alone. They steer speed, never correctness.
#ifndef PEMAP_LIB_ANALYSIS_COST_H
#define PEMAP_LIB_ANALYSIS_COST_H

#include "Accesses.h"

namespace pemap {

/// The cycles of one iteration of \p L, or of the whole outline if it is null.
Formula estimateCycles(Model &M, const llvm::Loop *L, const Set &Running);

/// The same as a number, without the inner loops that are counted apart.
double ownCycles(const llvm::Loop &L,
                 llvm::function_ref<bool(const llvm::Loop &)> IsApart);

/// The first \p Depth loops of the spine in source order, but with the one that
/// walks memory most closely last.
std::vector<unsigned> orderAxes(Model &M, llvm::ArrayRef<Access> Accesses,
                                unsigned Depth);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_COST_H
