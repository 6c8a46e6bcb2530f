// Each loop differs from a stencil in one respect.
// RUN: %compare %s --exact --seeds=1 --flag=-ffp-contract=off --flag=-O0
// RUN: pemap-cc -Rpass=pemap %s -o %t.cu 2>&1 | FileCheck %s --implicit-check-not='several sweeps' --implicit-check-not='wavefront of tiles'
// CHECK: remark:
#include <pemap.h>
#include <stdio.h>

enum { Cells = 1000 };
static double a[Cells], b[Cells], table[64];

static void sweeps(int m, int n, int steps, double u[m][n], double v[m][n]) {
  PEMAP_LOOP_START;
  // The border wraps around.
  for (int t = 0; t < steps; t++) {
    for (int j = 0; j < n; j++)
      v[0][j] = 0.5 * (u[0][j == 0 ? n - 1 : j - 1] + u[0][j]);
    for (int j = 0; j < n; j++)
      u[0][j] = v[0][j];
  }
  // The points are a triangle.
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < m; i++)
      for (int j = 0; j < i; j++)
        v[i][j] = 0.5 * (u[i - 1][j] + u[i][j + 1]);
    for (int i = 1; i < m; i++)
      for (int j = 0; j < i; j++)
        u[i][j] = v[i][j];
  }
  // The second statement feeds the first within a step.
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < m; i++)
      for (int j = 0; j < n; j++) {
        v[i][j] = 0.5 * (u[i - 1][j] + v[i][j]);
        u[i][j] = 0.5 * (v[i][j] + u[i][j]);
      }
  // A meaningless value would be a wild subscript.
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < n; j++)
      v[1][j] = table[(int)u[1][j - 1] & 63];
    for (int j = 1; j < n; j++)
      u[1][j] = v[1][j] + t;
  }
  // Or a zero divisor.
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < n; j++)
      v[2][j] = 100 / (int)(u[2][j - 1] + 1);
    for (int j = 1; j < n; j++)
      u[2][j] = v[2][j] + t;
  }
  // An in-place sweep goes backwards.
  for (int t = 0; t < steps; t++)
    for (int i = m - 2; i > 0; i--)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j]);
  PEMAP_LOOP_END;
}

static void swaps(int m, int n, int longer, int steps, double *now, double *next) {
  double *spare, gain = 1;
  PEMAP_LOOP_START;
  // The rows have two lengths.
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < m; i++)
      for (int j = 0; j < n; j++)
        next[i * longer + j] = 0.5 * (now[i * n + j] + now[(i - 1) * n + j]);
    spare = now;
    now = next;
    next = spare;
  }
  // The sweep uses what the rest of the loop changes.
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n; i++)
      next[i] = gain * (now[i - 1] + now[i]);
    spare = now;
    now = next;
    next = spare;
    gain *= 0.5;
  }
  // It asks which array it has.
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n; i++)
      next[i] = 0.5 * (now[i - 1] + now[i]) + (now < next);
    spare = now;
    now = next;
    next = spare;
  }
  // One array is dropped, and not exchanged.
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n; i++)
      next[i] = 0.5 * (now[i - 1] + now[i]);
    now = next;
    next = now;
  }
  PEMAP_LOOP_END;
}

static void show(void) {
  double sum = 0;
  for (int i = 0; i < Cells; i++)
    sum += (a[i] + 3 * b[i]) * (i % 17 + 1);
  printf("%a\n", sum);
}

int main(void) {
  for (int i = 0; i < Cells; i++)
    a[i] = i * i % 41, b[i] = table[i % 64] = i * 7 % 31;
  sweeps(12, 70, 5, (void *)a, (void *)b), show();
  swaps(9, 20, 29, 9, a, b), show();
}
