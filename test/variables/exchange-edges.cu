// What a region and a hand-written kernel do not exchange on the device still
// arrives through the host.
// RUN: %compare %s --exact --seeds=1 --targets=gpu --flag=-O0
// expect: parallel
#include <cstdio>
#include <pemap.h>
#include <string>

constexpr int N = 40000;
__share__ int a[N], b[N];

__global__ void twist(int *to, const int *from) {
  const int i = blockIdx.x * 100 + threadIdx.x;
  to[i] = (from[i] * 3 + from[N - 1 - i]) % 1009;
}

static void raiseSome(int *values, int n) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; ++i)
    if (values[i] % 3 != 1)
      values[i] += 6;
  PEMAP_LOOP_END;
}

// The destructor leaves the nest alone among code without notices.
static void addRows(int rows, int n) {
  PEMAP_LOOP_START;
  {
    const std::string label = "after rows";
    for (int row = 0; row < rows; ++row)
      for (int i = 0; i < n; ++i)
        b[i] += row;
    printf("%s %d\n", label.c_str(), b[101]);
  }
  PEMAP_LOOP_END;
}

int main() {
  for (int i = 0; i < N; ++i)
    a[i] = i;
  for (int t = 0; t < 3; ++t) {
    twist<<<N / 100, 100>>>(b, a);
    // Only the first part is large enough to stay on the device.
    raiseSome(a, 5000);
    raiseSome(a + N - 200, 200);
    twist<<<N / 100, 100>>>(b, a);
  }
  for (int rows = 0; rows < 3; ++rows) {
    twist<<<N / 100, 100>>>(b, a);
    addRows(rows, N);
  }
  long sum = 0;
  for (int i = 0; i < N; ++i)
    sum = (sum * 31 + a[i] + b[i]) % 1000003;
  printf("%ld\n", sum);
}
