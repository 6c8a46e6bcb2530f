// A small input or an annotated pointer that changes between launches is passed
// as a parameter, and costs no copy.
// RUN: %compare %s --exact
// RUN: %emulatexx -Wall -Wextra -Werror %s -o %t && env PEMAP_STATS=%t.json %t
// RUN: FileCheck %s --input-file=%t.json
// RUN: %if nvcc %{ pemap-cc %s -o %t.cu && nvcc -Werror all-warnings -ptx -I %build/include %t.cu -o - | FileCheck %s --check-prefix=PTX %}
// expect: any

// Two results, and `bias` once for each of the ten values that it has.
// CHECK: "copies": 12,
// CHECK: "bytes_to_device": 40,

// PTX:      .entry {{.*}}advance
// PTX-NOT:  {{ld.const|.local}}
// PTX:      ret;
#include <cstdio>
#include <cstdlib>
#include <utility>
#ifdef PLAIN_BUILD
#include <cuda_builtins.h>
#endif

#define threads 32

struct Range {
  int low, high;
};
__download__ int salt, bias;
__download__ Range limits;
__share__ int *now, *next;

template <class T> __device__ T salted(T value, int times = 1) {
  return value + salt * times;
}
static __device__ int clamp(int value);
static __device__ int clamp(int value) {
  return min(max(salted(value), limits.low), limits.high);
}

static __global__ void advance(void) {
  next[threadIdx.x] = clamp(now[31 - threadIdx.x] + threadIdx.x);
}
template <int Times> __global__ void scale(int *values) {
  values[threadIdx.x] = salted<int>(values[threadIdx.x], Times);
}

/// A member function keeps its parameters, so `bias` is in constant memory.
struct Shift {
  __device__ int operator()(int value) const { return value - bias; }
};
__global__ void shift(int *values) {
  values[threadIdx.x] = Shift()(values[threadIdx.x]);
}

int main() {
  now = (int *)calloc(32, sizeof(int));
  next = (int *)calloc(32, sizeof(int));
  for (int step = 0; step < 10; ++step) {
    salt = step * 3;
    limits = {step, 100 + step};
    bias = step + 1;
    advance<<<1, threads>>>();
    std::swap(now, next);
    scale<2><<<1, 32>>>(now + (salt++ < 0));
    shift<<<1, 32>>>(now);
  }
  printf("%d %d\n", now[3], next[20]);
}
