#ifndef PEMAP_LIB_PLAN_FRAMES_H
#define PEMAP_LIB_PLAN_FRAMES_H

#include "HostPlanner.h"

namespace pemap {

/// Lets the regions of \p Planned keep their data on the device from one to the
/// next, by planning the unmarked code between them.
void planFrames(const PlanningContext &Context, NestFinder &Finder,
                CalleePlans &Callees, Plan &Planned);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_FRAMES_H
