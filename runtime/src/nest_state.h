#ifndef PEMAP_RUNTIME_NEST_STATE_H
#define PEMAP_RUNTIME_NEST_STATE_H

#include "cost_model.h"
#include "footprint.h"
#include "lookups.h"
#include "scratch_pages.h"
#include "threads.h"

#include <vector>

namespace pemap::runtime {

/// The nest that a thread is describing, in memory that the next one reuses.
struct NestState {
  Space space;
  double repeats = 1;
  Footprint footprint;
  Lookups lookups;
  std::vector<long> distances;
  std::vector<char> partials;
  ScratchPages privatePages;
  ByteSet readablePages;
  Placer placer;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_NEST_STATE_H
