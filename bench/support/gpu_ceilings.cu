// The GPU's name, then the speed of copies and of device memory in bytes a
// second. Exits with the reason if there is no GPU.
#include "../programs/timing.h"

#include <cuda_runtime.h>
#include <stdlib.h>

namespace {

void check(cudaError_t error) {
  if (error == cudaSuccess)
    return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

struct alignas(16) Quad {
  float values[4];
};

__global__ void copyQuads(Quad *to, const Quad *from) {
  const size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  to[index] = from[index];
}

template <class Work>
void printBest(const char *name, double bytes, Work work) {
  double best = 0;
  for (int repeat = 0; repeat < 5; repeat++) {
    const double start = wall_time();
    work();
    check(cudaDeviceSynchronize());
    const double rate = bytes / (wall_time() - start);
    best = rate > best ? rate : best;
  }
  printf("%s: %.0f\n", name, best);
}

void printCopy(const char *name, void *to, const void *from, size_t bytes) {
  printBest(name, bytes,
            [=] { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); });
}

} // namespace

int main(int argc, char **argv) {
#ifdef PEMAP_NO_DEVICE
  fprintf(stderr, "the bundle was built without CUDA\n");
  return 1;
#endif
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, 0));
  printf("gpu: %s\n", properties.name);

  const size_t bytes = size_t{1} << (wants_large(argc, argv) ? 29 : 16);
  Quad *first, *second, *pinned;
  check(cudaMalloc(&first, bytes));
  check(cudaMalloc(&second, bytes));
  check(cudaMallocHost(&pinned, bytes));
  void *pageable = malloc(bytes);
  check(pageable ? cudaSuccess : cudaErrorMemoryAllocation);
  memset(pageable, 1, bytes);
  memset(pinned, 1, bytes);

  printCopy("to_device_pageable", first, pageable, bytes);
  printCopy("to_host_pageable", pageable, first, bytes);
  printCopy("to_device_pinned", first, pinned, bytes);
  printCopy("to_host_pinned", pinned, first, bytes);
  // Several passes, so that the wait at the end counts for little.
  const unsigned passes = 8, threads = 256;
  const unsigned blocks = bytes / sizeof(Quad) / threads;
  printBest("device_memory", 2.0 * bytes * passes, [=] {
    for (unsigned pass = 0; pass < passes; pass++)
      copyQuads<<<blocks, threads>>>(second, first);
    check(cudaGetLastError());
  });
  free(pageable);
  return 0;
}
