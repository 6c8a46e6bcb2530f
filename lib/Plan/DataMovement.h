#ifndef PEMAP_LIB_PLAN_DATAMOVEMENT_H
#define PEMAP_LIB_PLAN_DATAMOVEMENT_H

#include "Effects.h"
#include "pemap/Analysis/Nest.h"

namespace pemap {

/// Unmarked \p S as a nest, if it is a parallel loop, or sets an element from
/// others, and running it where its data is changes no bit.
std::optional<Nest> asDataMovement(const AnalysisContext &Context,
                                   const clang::Stmt &S, const Effects &Touches,
                                   const clang::FunctionDecl &Owner);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_DATAMOVEMENT_H
