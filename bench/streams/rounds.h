// What the programs here share: batches, rounds and their times.
#ifndef PEMAP_BENCH_ROUNDS_H
#define PEMAP_BENCH_ROUNDS_H

#include "../programs/timing.h"

#include <stdlib.h>

constexpr int Batches = 8, Streams = 4, Threads = 256;
// The first rounds start the device, allocate and pin.
constexpr int WarmRounds = 2, Rounds = 5;

inline int blocksFor(int count) { return (count + Threads - 1) / Threads; }

// From the inputs being ready on the host to the results being there.
inline void reportRound(int round, double start) {
  if (round >= WarmRounds)
    fprintf(stderr, "seconds: %.9f\n", wall_time() - start);
}

#define CHECK(call)                                                            \
  do {                                                                         \
    if (const cudaError_t error = (call)) {                                    \
      fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));           \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

#endif // PEMAP_BENCH_ROUNDS_H
