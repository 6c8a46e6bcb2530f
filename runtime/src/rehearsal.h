#ifndef PEMAP_RUNTIME_REHEARSAL_H
#define PEMAP_RUNTIME_REHEARSAL_H

#include "cost_model.h"

#include <pemap/teams.h>

namespace pemap::runtime {

/// What a rehearsal times a schedule on.
struct Hardware {
  Machine machine;
  double footprintBytes = 0;

  /// The least work that a CpuTeam divides.
  double forkCycles() const;
};

/// How many blocks to launch on a device that can hold so many at once.
int bestGrid(const Rehearsal::Needs &needs, const Rehearsal::Totals &totals,
             int multiprocessors, int resident);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_REHEARSAL_H
