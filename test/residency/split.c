// Output, generators and assertions are split off, and keep their order.
// RUN: %compare %s --exact --seeds=1
// RUN: %compare %s --exact --seeds=1 --translate --targets=gpu
// RUN: %emulate -Wall -Wextra -Werror -Rpass=pemap %s -o %t 2>&1 | FileCheck %s
// RUN: env PEMAP_TARGET=gpu not --crash %t fail 2>&1 | FileCheck %s --check-prefix=FAIL
// RUN: env PEMAP_TARGET=threads not --crash %t fail 2>&1 | FileCheck %s --check-prefix=FAIL
// expect: parallel
// limit: launches >= 14
#include <assert.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 3001, W = 37 };
static int out[N], in[N], grid[W][W];

static unsigned digest(const int *v, int n) {
  unsigned h = 0;
  for (int i = 0; i < n; i++)
    h = h * 31u + (unsigned)v[i];
  return h;
}

static void note(int at, double value) { printf("note %d %g\n", at, value); }
static double uniform(void) { return rand() / (double)RAND_MAX; }
static unsigned ticket(unsigned step) {
  static unsigned state = 7;
  return state = state * 1664525u + step;
}

static void find(int *to, const int *from, int n) {
  long sum = 0;
  int i;
  PEMAP_LOOP_START;
  for (i = 1; i < n; i++) {
    if (from[i] == 3)
      note(i, from[i] / 2.0);
    const int twice = 2 * i, scaled = from[i] * 137;
    if (i % 11 == 0)
      continue;
    to[i] = (scaled + twice) % 1069;
    sum += to[i];
    if (to[i] == 500)
      printf("found %d %d %d\n", i, twice, to[i]);
  }
  // CHECK: :[[@LINE-9]]:7: remark: calls of 'note' are split off, and made in order after the loop
  // CHECK: :[[@LINE-3]]:7: remark: calls of 'printf' are split off, and made in order after the loop
  PEMAP_LOOP_END;
  printf("%ld %d\n", sum, i);
}

static void progress(void) {
  PEMAP_LOOP_START;
  for (int y = 0; y < W; y++) {
    for (int x = 0; x < W; x++)
      grid[y][x] += x * y;
    if (y % 10 == 0) {
      fprintf(stdout, "row %d ends in %d\n", y, grid[y][W - 1]);
      fflush(stdout);
    }
  }
  PEMAP_LOOP_END;
}

static void sample(int *to, const int *from, int n) {
  int hits = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    double x = uniform(), y = uniform();
    // CHECK: :[[@LINE-1]]:16: remark: calls of 'uniform' are split off, and made in order before the loop
    to[i] = rand() % 1000 + from[i];
    hits += x + y < 1;
    if (x < 0.001)
      printf("small %d %.3f\n", i, x);
  }
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (int y = 0; y < W; y++)
    for (int x = 1; x <= W - 1; x++)
      grid[y][x] ^= (int)(ticket(12345) >> 20);
  PEMAP_LOOP_END;
  printf("%d %d %u\n", hits, rand(), ticket(1));
}

static void checked(int limit) {
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++) {
    assert(in[i] >= 0);
    // CHECK: :[[@LINE-1]]:5: remark: assertion is tested in parallel
    const int rest = limit - i;
    assert(rest > 0 && "limit");
    // FAIL: split.c:[[@LINE-1]]: checked: Assertion `rest > 0 && "limit"' failed
    out[i] = in[i] / rest + 1;
  }
  PEMAP_LOOP_END;
}

int main(int argc, char **argv) {
  (void)argv;
  for (int i = 0; i < N; i++)
    in[i] = i * 7 % 1000;
  for (int round = 0; round < 2; round++) {
    find(out, in, N);
    // Overlapping arrays leave the loop whole.
    find(out + 1, out, N - 1);
    find(out, out, N);
    progress();
    sample(out, in, N);
    sample(out + 1, out, N - 1);
    sample(out, in, 0);
    checked(argc > 1 ? N / 2 : N);
    printf("%u %u\n", digest(out, N), digest(grid[0], W * W));
  }
}
