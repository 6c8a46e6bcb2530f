// Where a schedule's guard fails, the user's loop and its nests give the result.
// RUN: %compare %s --exact --seeds=1 --targets=gpu,threads --flag=-O0
// RUN: pemap-cc -Rpass=pemap %s -o %t.cu 2>&1 | FileCheck %s --implicit-check-not=restructured
// expect: parallel
#include <limits.h>
#include <pemap.h>
#include <stdio.h>

static unsigned pool[3000];

static unsigned multiply(unsigned *c, const unsigned *a, const unsigned *b,
                         long first, int n, int depth, int pitch) {
  unsigned sum = 77;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: loop is restructured{{.*}}'sum' is a contraction
  for (long i = first; i < first + n; i++)
    for (int j = 0; j < n; j++) {
      sum = (unsigned)(i >> 3);
      for (int k = 0; k < depth; k++)
        sum += a[(i - first) * pitch + k] * b[k * pitch + j];
      c[(i - first) * pitch + j] = sum;
    }
  PEMAP_LOOP_END;
  return sum;
}

// A counter that is read afterwards keeps the loops as they are.
static int lastTerm(unsigned *y, const unsigned *a, int n) {
  int k = -1;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    for (k = 0; k < n; k++)
      y[i] += a[k * n + i];
  PEMAP_LOOP_END;
  return k;
}

static void show(unsigned result) {
  for (int at = 0; at < 3000; at++) {
    result = result * 31 + pool[at];
    pool[at] = at * 2654435761u >> 20;
  }
  printf("%u\n", result);
}

int main(void) {
  unsigned *const c = pool, *const a = pool + 1000, *const b = pool + 2000;
  show(0);
  show(multiply(c, a, b, 0, 20, 15, 21));
  show(multiply(c, c, b, 0, 20, 15, 21));            // In place.
  show(multiply(c, a, b, 0, 20, 15, 13));            // Rows run into each other.
  show(multiply(c, a, b, 0, 20, 0, 21));             // No terms.
  show(multiply(c, a, b, 0, 0, 15, 21));             // No cells.
  show(multiply(c, a, b, 0, 3, 15, 21));             // Too few cells.
  show(multiply(c, a, b, INT_MAX - 5L, 20, 15, 21)); // Beyond int.
  show(lastTerm(c, a, 25));
}
