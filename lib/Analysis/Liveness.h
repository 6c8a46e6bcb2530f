// What the rest of a function does with a variable that a statement uses.
#ifndef PEMAP_LIB_ANALYSIS_LIVENESS_H
#define PEMAP_LIB_ANALYSIS_LIVENESS_H

#include "pemap/Frontend/TaggedModule.h"

#include "llvm/ADT/SetVector.h"

namespace pemap {

using BlockSet = llvm::SetVector<const llvm::BasicBlock *>;

/// The first is where \p Statement begins.
BlockSet blocksOf(const TaggedStatement &Statement);

bool isUsedOutside(const llvm::Value &V, const BlockSet &Blocks);

/// Whether code outside \p Blocks may make a pointer to the variable.
bool escapes(const llvm::Value &Address, const BlockSet &Blocks);

/// Whether a variable may be read from \p Start on before it is assigned.
bool isReadAfter(const llvm::Value &Address, const llvm::BasicBlock &Start);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_LIVENESS_H
