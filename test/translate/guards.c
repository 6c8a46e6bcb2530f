// What cannot be proved is tested at run time, and the user's loop runs if the
// test fails. Each region is entered with arguments of both kinds.
// expect: parallel
// RUN: %compare %s --exact --seeds=1
// RUN: %emulate -Werror=pemap-serial %s -o %t
// RUN: env PEMAP_TARGET=gpu PEMAP_STATS=%t.json %t
// RUN: FileCheck %s < %t.json
#include "Inputs/data.h"

// CHECK: "line": [[@LINE+3]],
// CHECK: "runs": {"gpu": 3, "threads": 0, "simd": 0, "serial": 2}
static void add(double *sum, const double *p, const double *q) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    sum[i] = p[i] + q[i];
  PEMAP_LOOP_END;
}

// CHECK: "line": [[@LINE+3]],
// CHECK: "runs": {"gpu": 2, "threads": 0, "simd": 0, "serial": 1}
static void updateRows(int stride) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      x[i * stride + j] = (x[i * stride + j] * x[i * stride + j] + i) % 97;
  PEMAP_LOOP_END;
}

// CHECK: "line": [[@LINE+3]],
// CHECK: "runs": {"gpu": 1, "threads": 0, "simd": 0, "serial": 1}
static void shift(int distance) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    x[i + distance] = x[i] * x[i] % 97;
  PEMAP_LOOP_END;
}

// CHECK: "line": [[@LINE+3]],
// CHECK: "runs": {"gpu": 1, "threads": 0, "simd": 0, "serial": 1}
static void sumInto(double *total) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    *total += a[i];
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  add(a, b, c);
  add(a, a, a);
  add(a + n, a, a + 2 * n);
  show("apart, or in place");
  add(a + 1, a, b);
  add(a, b, a + 1);
  show("overlapping");

  updateRows(m);
  updateRows(m + 5);
  show("rows apart");
  updateRows(m - 3);
  show("rows overlapping");

  shift(n);
  show("shifted clear");
  shift(3);
  show("shifted onto itself");

  sumInto(c);
  show("total elsewhere");
  sumInto(a + 20);
  show("total among the terms");
}
