// So little work for each element that the bus sets the time. The large size
// moves 512 MiB each way in a round.
#ifndef PEMAP_BENCH_PIPELINE_H
#define PEMAP_BENCH_PIPELINE_H

#include "rounds.h"

constexpr int LargeBatch = 1 << 24, SmallBatch = 1000;

inline unsigned inputFor(int round, int batch, int i) {
  return i * 2654435761u + batch * 40503u + round;
}

__global__ void process(const unsigned *in, unsigned *out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    out[i] = in[i] * 3 + (in[i] >> 7);
}

#endif // PEMAP_BENCH_PIPELINE_H
