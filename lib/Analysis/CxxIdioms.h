// What the outline of a C++ statement needs beyond that of a C one.
#ifndef PEMAP_LIB_ANALYSIS_CXXIDIOMS_H
#define PEMAP_LIB_ANALYSIS_CXXIDIOMS_H

#include "Liveness.h"

namespace pemap {

/// The instructions of \p Blocks that compute the address of a captured alias,
/// each with the argument of \p Outline that stands for it. Those that only
/// lead to one have null.
llvm::DenseMap<const llvm::Instruction *, llvm::Argument *>
findAliases(llvm::ArrayRef<const clang::VarDecl *> Captured,
            const TaggedStatement &Tagged, const BlockSet &Blocks,
            llvm::Function &Outline);

/// Whether \p Variable is a reference or an object that cannot change, so that
/// it carries nothing from one iteration to the next.
bool isImmutable(const clang::VarDecl &Variable);

/// Turns (a <=> b) < 0, which is how C++20 orders iterators, into a < b.
void simplifyThreeWayComparisons(llvm::Function &F);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_CXXIDIOMS_H
