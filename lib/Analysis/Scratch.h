// Arrays from outside a loop of which each iteration can have its own.
#ifndef PEMAP_LIB_ANALYSIS_SCRATCH_H
#define PEMAP_LIB_ANALYSIS_SCRATCH_H

#include "Dependences.h"

namespace pemap {

/// The capture that the nest reaches array \p Base through directly, as an
/// array variable or as a pointer that it does not change; or that holds it as
/// scratch.
Capture *ownerOf(InputId Base, Nest &Facts, const Model &M);

/// Gives each iteration of the loops of \p Into its own \p OneBase. Fails with
/// \p Otherwise, unless there is a better reason.
std::optional<Refusal> makePrivate(Model &M, Dependences &Tests,
                                   llvm::ArrayRef<const Access *> OneBase,
                                   Nest &Into, const Refusal &Otherwise,
                                   Guards &Needs);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_SCRATCH_H
