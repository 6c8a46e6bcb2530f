#ifndef PEMAP_LIB_PLAN_SPLITTING_H
#define PEMAP_LIB_PLAN_SPLITTING_H

#include "pemap/Plan/Plan.h"

namespace pemap {
class NestFinder;

struct SplitLoop {
  Nest Facts;
  std::shared_ptr<Split> Parts;
};

/// Where \p Child hangs in \p Root.
clang::Stmt **slotOf(const clang::Stmt &Root, const clang::Stmt &Child);

/// Nothing unless \p Loop is parallel without its ordered calls, and they can
/// be made before or after it with the same results.
std::optional<SplitLoop> splitLoop(const PlanningContext &Context,
                                   const NestFinder &Finder,
                                   const clang::ForStmt &Loop,
                                   const clang::FunctionDecl &Owner);

/// Decides what the user's loop must repeat for the outputs of \p Parts. Fails
/// if that could see other values than it would have, or repeats heavy work.
bool planReplay(const PlanningContext &Context, const NestFinder &Finder,
                const clang::FunctionDecl &Owner, const Nest &Facts,
                Split &Parts);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_SPLITTING_H
