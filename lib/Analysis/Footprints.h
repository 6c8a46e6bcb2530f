#ifndef PEMAP_LIB_ANALYSIS_FOOTPRINTS_H
#define PEMAP_LIB_ANALYSIS_FOOTPRINTS_H

#include "Accesses.h"

namespace pemap {

struct FootprintContext {
  /// The inputs for which the nest has an iteration.
  Set Running;
  /// The counter of the slowest axis.
  std::optional<SymbolId> Slowest;
  /// Loads that the parallel form makes where the user's loop might not.
  llvm::SmallPtrSet<const llvm::Instruction *, 4> Speculative = {};
};

/// Boxes that cover \p OneBase. Fails if one of the accesses has no bound.
std::variant<Array, Refusal> footprintOf(Model &M,
                                         llvm::ArrayRef<const Access *> OneBase,
                                         const FootprintContext &Context);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_FOOTPRINTS_H
