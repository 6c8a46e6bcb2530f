// Without a device, launches do nothing and calls say why.
// RUN: pemap-c++ -fpemap-device=none %s -o %t
// RUN: %t | FileCheck %s
// CHECK: 0 cudaErrorNoDevice
#include <stdio.h>

__global__ void set(int *flag) {
  __syncthreads();
  *flag = __shfl_sync(~0u, 1, 0);
}

int main() {
  int flag = 0;
  set<<<1, 32>>>(&flag);
  const cudaError_t error = cudaDeviceSynchronize();
  printf("%d %s\n", flag, cudaGetErrorName(error));
}
