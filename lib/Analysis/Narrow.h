#ifndef PEMAP_LIB_ANALYSIS_NARROW_H
#define PEMAP_LIB_ANALYSIS_NARROW_H

#include "Accesses.h"

namespace pemap {

/// Finds the streams of a light loop over narrow elements, for
/// <pemap/narrow.h>. A run of iterations makes other threads' accesses lie far
/// apart, so all that move with the last axis have to be in a stream.
std::optional<NarrowRuns>
findNarrowRuns(Model &M, llvm::ArrayRef<Access> Accesses, const Nest &Facts);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_NARROW_H
