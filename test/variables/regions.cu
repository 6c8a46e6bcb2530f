// Regions and hand-written kernels see one memory.
// RUN: %compare %s --exact
// RUN: %if nvcc %{ pemap-cc -c %s -o %t.o %}
// expect: all
// env: PEMAP_COPY_SLOT=65536
#include <cstdio>
#include <pemap.h>

constexpr int N = 1000;
__share__ int values[N], *copy;
__share__ int step;

__global__ void twist() {
  values[threadIdx.x] = values[threadIdx.x] * 3 % 1009 + copy[threadIdx.x];
  if (threadIdx.x == 0)
    ++step;
}

static int stepped(int i) { return values[i] + step; }

static long sum(const int *all) {
  long total = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < N; ++i)
    total += all[i] * (i + 1L);
  PEMAP_LOOP_END;
  return total;
}

static void halve() {
#pragma scop
  for (int i = 0; i < N; ++i)
    values[i] /= 2;
#pragma endscop
  for (int i = 0; i < N; ++i)
    values[i] += i % 3;
}

int main() {
  copy = new int[N]();
  PEMAP_LOOP_START;
  for (int t = 0; t < 5; ++t) {
    for (int i = 0; i < N; ++i)
      values[i] += i + step;
    twist<<<1, N>>>();
    for (int i = 0; i < N; ++i)
      copy[i] = stepped(N - 1 - i) % 7;
    twist<<<1, N>>>();
  }
  PEMAP_LOOP_END;
  for (int t = 0; t < 3; ++t) {
    printf("%ld\n", sum(values));
    halve();
    twist<<<1, N>>>();
  }
  printf("%d\n", values[7]);
}
