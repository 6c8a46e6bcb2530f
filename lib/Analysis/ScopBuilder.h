#ifndef PEMAP_LIB_ANALYSIS_SCOPBUILDER_H
#define PEMAP_LIB_ANALYSIS_SCOPBUILDER_H

#include "NestBuilder.h"
#include "pemap/Analysis/Scop.h"

namespace pemap {

/// A look at the text alone, which saves most loops the analysis.
bool mayBeScop(const clang::Stmt &Loop, Surveyor &Surveys);

/// Requires the guards of the model in \p M. \p Overwritten gets the reads of
/// arrays whose earlier contents the statement never sees.
std::optional<Scop> buildScop(Model &M, llvm::ArrayRef<Access> Accesses,
                              AccessSet &Overwritten, const Rotation *Rotates);

/// Fills in Leaf::Updates. In CellUpdates.cpp.
void findCellUpdate(Leaf &Own, const AnalysisContext &Context);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_SCOPBUILDER_H
