#ifndef PEMAP_LIB_ANALYSIS_CAPTURES_H
#define PEMAP_LIB_ANALYSIS_CAPTURES_H

#include "Accesses.h"

namespace pemap {

/// Decides between Value, Fields and Memory for each captured variable, and
/// takes the accesses to those passed by value out of \p ByBase.
std::vector<Capture> chooseCaptures(Model &M, AccessesByBase &ByBase);

/// Accounts for what the launcher reads and writes on the host, so that the
/// overlap guard sees it.
void addHostAccesses(Model &M, Nest &Result);

/// Why a GPU's addresses would change the meaning, if they would. \p Skipped
/// are the tests that only the host evaluates. Finds the arrays' companions.
std::optional<Refusal>
findAddressUse(Model &M, llvm::ArrayRef<const llvm::Instruction *> Skipped,
               llvm::ArrayRef<Access> Accesses, Nest &Result);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_CAPTURES_H
