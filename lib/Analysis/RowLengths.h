#ifndef PEMAP_LIB_ANALYSIS_ROWLENGTHS_H
#define PEMAP_LIB_ANALYSIS_ROWLENGTHS_H

#include "Accesses.h"

namespace pemap {

/// Tells the symbols which sizes would run past the end of a row of constant
/// length, as n > 100 does in "double a[][100]". Conflicts that only those
/// sizes cause are then left to a guard.
void expectLoopsToFitRows(llvm::ArrayRef<Access> All, Model &M);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_ROWLENGTHS_H
