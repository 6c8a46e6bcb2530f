// Prefix sums and compaction. Such a loop runs twice: once without its stores,
// to learn what each iteration adds, and once from the sums of those.
#ifndef PEMAP_LIB_ANALYSIS_SCANS_H
#define PEMAP_LIB_ANALYSIS_SCANS_H

#include "Accesses.h"

namespace pemap {

using ValueSet = llvm::SmallSetVector<const llvm::Value *, 16>;

/// The versions of \p Phi, if each iteration only adds to it.
std::optional<ValueSet> runningSum(const llvm::PHINode &Phi,
                                   const llvm::Loop &L);

/// Checks that the first pass can do without the running values of \p Slots and
/// without the stores. Takes the arrays that are appended to out of \p ByBase.
std::optional<Refusal> planScans(Model &M, llvm::ArrayRef<unsigned> Slots,
                                 AccessesByBase &ByBase, Nest &Into);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_SCANS_H
