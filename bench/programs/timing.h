#ifndef PEMAP_BENCH_TIMING_H
#define PEMAP_BENCH_TIMING_H

#include <stdio.h>
#include <string.h>
#include <time.h>

static inline int wants_large(int argc, char **argv) {
  return argc > 1 && strcmp(argv[1], "large") == 0;
}

static inline double wall_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// `bytes` is what the loops read plus write, each array once a pass.
static inline void report_work(double start, double bytes) {
  fprintf(stderr, "seconds: %.9f\nbytes: %.0f\n", wall_time() - start, bytes);
}

#endif // PEMAP_BENCH_TIMING_H
