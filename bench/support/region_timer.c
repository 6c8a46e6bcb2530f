// Prints the time spent in all regions at exit, unless a jump left one.
#include "../programs/timing.h"
#include "pemap.h"

#include <stdatomic.h>

static _Thread_local double entered_at;
static atomic_llong entries, exits, nanoseconds;

void pemap_bench_enter(void) {
  entries++;
  entered_at = wall_time();
}

void pemap_bench_leave(void) {
  nanoseconds += (long long)(1e9 * (wall_time() - entered_at));
  exits++;
}

__attribute__((destructor)) static void report_regions(void) {
  if (entries > 0 && entries == exits)
    fprintf(stderr, "\nregions: %.9f\n", 1e-9 * (double)nanoseconds);
}
