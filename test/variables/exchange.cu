// Regions and hand-written kernels take turns on two arrays of 40,000 bytes,
// which cross the bus once.
// RUN: %compare %s --exact --flag=-O1
// expect: all
// limit: bytes_to_device <= 41000
// limit: bytes_to_host <= 82000
#include <cstdio>
#include <pemap.h>

constexpr int N = 10000;
__share__ int now[N], next[N];

__global__ void twist(int *to, const int *from) {
  const int i = blockIdx.x * 100 + threadIdx.x;
  to[i] = (from[i] * 3 + from[N - 1 - i]) % 1009;
}
static void step() { twist<<<N / 100, 100>>>(next, now); }

static void smooth(int *to, const int *from) {
  PEMAP_LOOP_START;
  for (int i = 0; i < N; ++i)
    to[i] = from[i] + (i > 0 ? from[i - 1] : 0);
  PEMAP_LOOP_END;
}

int main() {
  for (int i = 0; i < N; ++i)
    now[i] = i;
  for (int t = 0; t < 6; ++t) {
    step();
    smooth(now, next);
    printf("%d %d\n", now[t], next[t + 1]);
    twist<<<N / 100, 100>>>(next, now);
    long sum = 0;
    PEMAP_LOOP_START;
    for (int i = 0; i < N; ++i) {
      now[i] += next[i] % 7;
      sum += now[i];
    }
    PEMAP_LOOP_END;
    now[100 + t] = sum % 1000;
  }
  step();
  long sum = 0;
  for (int i = 0; i < N; ++i)
    sum = (sum * 31 + now[i] + next[i]) % 1000003;
  printf("%ld\n", sum);
}
