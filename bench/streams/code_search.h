// Finds five-digit codes from their ciphers, by trying every code. The large
// size has 4.48 million.
#ifndef PEMAP_BENCH_CODE_SEARCH_H
#define PEMAP_BENCH_CODE_SEARCH_H

#include "rounds.h"

constexpr int LargeBatch = 560000, SmallBatch = 4;
constexpr unsigned Codes = 100000, Key = 0x5eed;

__host__ __device__ inline unsigned encrypt(unsigned code) {
  code = (code ^ Key) * 2654435761u;
  return (code ^ code >> 15) * 2246822519u;
}

inline unsigned inputFor(int round, int batch, int i) {
  return encrypt((i * 7919u + batch * 104729u + round) % Codes);
}

__global__ void process(const unsigned *ciphers, unsigned *codes, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  const unsigned cipher = ciphers[i];
  unsigned found = Codes;
  for (unsigned code = 0; code < Codes; ++code)
    if (encrypt(code) == cipher)
      found = code;
  codes[i] = found;
}

#endif // PEMAP_BENCH_CODE_SEARCH_H
