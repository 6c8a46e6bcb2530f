#ifndef PEMAP_LIB_PLAN_ROTATIONS_H
#define PEMAP_LIB_PLAN_ROTATIONS_H

#include "Splitting.h"

namespace pemap {

/// The schedule for a stencil that exchanges its arrays after each step.
std::optional<SplitLoop> scheduleRotation(const PlanningContext &Context,
                                          const clang::Stmt &Loop,
                                          const clang::FunctionDecl &Owner);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_ROTATIONS_H
