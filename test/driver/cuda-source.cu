// Hand-written CUDA builds for every device, with the user's text intact.
// DEFINE: %{text} = '-DTEXT="a, $(b) `c`"'
// RUN: %emulate %{text} %s -o %t && %t | FileCheck %s --check-prefixes=CHECK,RAN
// RUN: pemap-cc -fpemap-device=none %{text} %s -o %t && %t \
// RUN:   | FileCheck %s --check-prefixes=CHECK,ABSENT
// RUN: %if nvcc %{ pemap-cc %{text} %s -o %t && %t | FileCheck %s %}
#include <stdio.h>

namespace kernels {
template <int Factor, class T> __global__ void scale(T *values) {
  values[threadIdx.x] = Factor * threadIdx.x;
}
} // namespace kernels

int main() {
  // CHECK: a, $(b) `c` k<<<1, 1>>>() {{.*}}cuda-source.cu:[[@LINE+1]]
  printf("%s k<<<1, 1>>>() %s:%d\n", TEXT, __FILE__, __LINE__);
  int *device = nullptr, host[4] = {};
  if (cudaMalloc((void **)&device, sizeof host) != cudaSuccess) {
    // ABSENT: no device
    puts("no device");
    return 0;
  }
  kernels::scale<3><<<1, 16 >> 2>>>(device);
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  // RAN: last 9
  printf("last %d\n", host[3]);
  return cudaFree(device);
}
