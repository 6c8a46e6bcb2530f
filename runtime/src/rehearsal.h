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

/// The blocks of one of the grids that are timed: powers of two, and then such
/// multiples of the multiprocessors.
double gridSize(int index, double multiprocessors);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_REHEARSAL_H
