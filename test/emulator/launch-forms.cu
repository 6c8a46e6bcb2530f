// Launches keep C++'s deduction, overloading and default arguments.
// RUN: %emulatexx %s -o %t
// RUN: %t | FileCheck %s
// The program needs no Boost where it runs.
// RUN: ldd %t | FileCheck %s --check-prefix=LIBRARIES --implicit-check-not=boost
// LIBRARIES: libc.so
#include <stdio.h>

namespace kernels {
template <class T, int Scale = 1> __global__ void add(T *total, T value = 1) {
  atomicAdd(total, value * Scale);
}
} // namespace kernels

__global__ void mark(int *total, int) { *total += 1000; }
__global__ void mark(int *total, double) { *total += 20000; }

int main() {
  int *total, result;
  cudaMalloc(&total, sizeof result);
  cudaMemset(total, 0, sizeof result);
  kernels::add<<<2, 3>>>(total);
  kernels::add<int, 10><<<dim3(1, 2), 2, 0, 0>>>(total, 2);
  mark<<<1, 1>>>(total, 0.5);
  void (*chosen)(int *, int) = mark;
  chosen<<<1, 1>>>(total, 0.5);
  cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost);
  printf("%d %s\n", result, cudaGetErrorName(cudaGetLastError()));
  // CHECK: 21086 cudaSuccess
}
