// Each array goes to the device once, although the host works between regions.
// RUN: %compare %s --exact --seeds=2
// RUN: %compare %s --exact --seeds=1 --translate --targets=gpu
// RUN: pemap-cc %s -o %t.cu && FileCheck %s < %t.cu
// The cost model is told how many steps will share the copies.
// CHECK: (pemap_pass_on(&pemap_this_frame, (20.0 - (double)t)), step(next, now, table));
// expect: all
// limit: bytes_to_device <= 40000
// limit: bytes_to_host <= 40000
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 4000, Steps = 20 };
// Five variables that the host uses by name, with an array among them.
int first = 1, second = 2, table[N] = {1}, third = 3, fourth = 4, fifth = 5;

static void step(int *to, const int *from, const int *weights) {
  PEMAP_LOOP_START;
  for (int i = 1; i < N - 1; i++)
    to[i] = (from[i - 1] + from[i + 1] + weights[i] * first) % 1009;
  PEMAP_LOOP_END;
}

static long sum(const int *values) {
  long total = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++)
    total += values[i];
  PEMAP_LOOP_END;
  return total;
}

static void edges(int *values) {
  for (int i = 0; i < 2; i++)
    values[i] = values[N - 4 + i];
}

static void exchange(int **a, int **b) {
  int *old = *a;
  *a = *b;
  *b = old;
}

// Its array dies on the device, and never comes back.
static long smooth(int *values, int depth) {
  int scratch[N];
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++)
    scratch[i] = values[i] / 2 + depth;
  PEMAP_LOOP_END;
  return depth ? smooth(scratch, depth - 1) : sum(scratch);
}

int main(void) {
  int *now = calloc(N, sizeof *now), *next = calloc(N, sizeof *next), probe[8];
  for (int i = 0; i < N; i++)
    table[i] = i % 13;
  for (int t = 0; t < Steps; t++) {
    step(next, now, table);
    exchange(&now, &next);
    edges(now);
    now[N / 2] += second;
    first += third + fourth++ - fifth;
    memcpy(probe, now + 100, sizeof probe);
    printf("%ld %ld %d\n", sum(now) - sum(table), smooth(now, 1), probe[3]);
    if (t == Steps / 2)
      for (int i = 0; i < N; i += 1000)
        printf("%d\n", now[i]);
  }
  free(now);
  free(next);
}
