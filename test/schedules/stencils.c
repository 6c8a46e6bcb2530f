// Time loops around sweeps, in the spellings that programs have.
// RUN: %compare %s --exact --seeds=1 --flag=-ffp-contract=off
// RUN: pemap-cc -Rpass=pemap %s -o %t.cu 2>&1 | FileCheck %s
// expect: all
// limit: launches <= 18
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>

enum { Rows = 23, Columns = 141, Cells = Rows * Columns };
static double a[Cells], b[Cells], c[Cells];
static float x[Cells], y[Cells], z[Cells];
static unsigned char alive[Cells], born[Cells];

static void fill(void) {
  for (int i = 0; i < Cells; i++) {
    a[i] = x[i] = i * i % 41, b[i] = y[i] = i * 7 % 31, c[i] = z[i] = i % 13;
    alive[i] = rand() % 7 < 2;
  }
}

static void show(const char *name) {
  double sum = 0;
  for (int i = 0; i < Cells; i++)
    sum += (a[i] + 3 * b[i] + 5 * c[i] + 7. * x[i] + 11. * y[i] + 13. * z[i] +
            alive[i] + 2 * born[i]) * (i % 17 + 1);
  printf("%s %a\n", name, sum);
  fill();
}

static void line(int n, int steps, double *u, double *v) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (int t = steps; t > 0; t--) {
    for (int i = 0; i < n - 2; i++)
      v[i + 1] = (u[i] + u[i + 1] + u[i + 2]) / 3 + t;
    v[0] = v[1];
    for (int i = n - 2; i > 0; i--)
      u[i] = 0.5 * (v[i - 1] + v[i + 1]);
  }
  PEMAP_LOOP_END;
}

static void fields(int m, int n, int steps, float ex[m][n], float ey[m][n],
                   float hz[m][n], const double *source) {
  int t, i, j;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (t = 0; t < steps; t++) {
    for (j = 0; j < n; j++)
      ey[0][j] = source[t];
    for (i = 1; i < m; i++)
      for (j = 1; j < n; j++) {
        ey[i][j] -= 0.5f * (hz[i][j] - hz[i - 1][j]);
        ex[i][j] -= 0.5f * (hz[i][j] - hz[i][j - 1]);
      }
    for (i = 0; i < m - 1; i++)
      for (j = 0; j < n - 1; j++)
        hz[i][j] -= 0.7f * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
  }
  PEMAP_LOOP_END;
}

// Row pointers, a right-hand side, a test for the interior, and a copy back.
static void poisson(size_t m, size_t n, int steps, double **u, double **next,
                    const double *f) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (int t = 0; t < steps; t++) {
    for (size_t i = 0; i < m; i++)
      for (size_t j = 0; j < n; j++)
        if (i > 0 && i < m - 1 && j > 0 && j < n - 1) {
          const double across = u[i][j - 1] + u[i][j + 1];
          next[i][j] = (across + u[i - 1][j] + u[i + 1][j] + f[i * n + j]) / 4;
        }
    for (size_t i = 1; i < m - 1; i++)
      for (size_t j = 1; j < n - 1; j++)
        u[i][j] = next[i][j];
  }
  PEMAP_LOOP_END;
}

#define AT(u, i, j, k) u[((i) * m + (j)) * n + (k)]
static void volume(int l, int m, int n, int steps, double *u, double *v) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (int t = 0; t < steps; t++) {
    for (int k = 1; k < n - 1; k++)
      for (int j = 1; j < m - 1; j++)
        for (int i = 1; i < l - 1; i++)
          AT(v, i, j, k) = 0.25 * (AT(u, i - 1, j, k) + AT(u, i + 1, j, k) +
                                   AT(u, i, j - 1, k + 1) + AT(u, i, j, k - 1));
    for (int i = 1; i < l - 1; i++)
      for (int j = 1; j < m - 1; j++)
        for (int k = 1; k < n - 1; k++)
          AT(u, i, j, k) = 0.5 * (AT(v, i, j + 1, k) + AT(v, i + 1, j, k));
  }
  PEMAP_LOOP_END;
}

// Neighbours that exist only away from the border, and stores that data choose.
static void life(int m, int n, int steps, unsigned char *now,
                 unsigned char *next) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n; j++) {
        int around = now[i * n + (j == n - 1 ? j : j + 1)];
        if (i > 0)
          around += now[(i - 1) * n + j];
        if (i < m - 1 && j > 0)
          around += now[(i + 1) * n + j - 1];
        if (around == 1)
          next[i * n + j] = 1;
        else if (around > 1)
          next[i * n + j] = 0;
      }
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n; j++)
        now[i * n + j] = next[i * n + j];
  }
  PEMAP_LOOP_END;
}

static void overRelax(int m, int n, int steps, double *u, const double *f) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}wavefront of tiles
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < m - 1; i++) {
      double *row = u + i * n;
      for (int j = 1; j < n - 1; j++)
        row[j] += 0.3 * (row[j - n + 1] + row[j - 1] + row[j + 1] + row[j + n] -
                         4 * row[j] + f[i * n + j]);
    }
  PEMAP_LOOP_END;
}

// The schedule of the outer loop must not hide the stencil.
static double converge(int n, int rounds, int steps, double *u, double *v) {
  double total = 0;
  PEMAP_LOOP_START;
  for (int round = 0; round < rounds; round++) {
    // CHECK: :[[@LINE+1]]:5: remark: {{.*}}several sweeps share each pass
    for (int t = 0; t < steps; t++) {
      for (int i = 1; i < n; i++)
        v[i] = u[i - 1] - round;
      for (int i = 1; i < n; i++)
        u[i] = v[i] + 2;
    }
    for (int i = 0; i < n; i++)
      total += u[i];
  }
  PEMAP_LOOP_END;
  return total;
}

int main(void) {
  double *rowsOfA[Rows], *rowsOfB[Rows];
  for (int i = 0; i < Rows; i++)
    rowsOfA[i] = a + (Rows - 1 - i) * Columns, rowsOfB[i] = b + i * Columns;
  fill();
  line(700, 21, a, b), show("line");
  line(700, 3, a, b), show("few steps");
  fields(Rows, Columns, 9, (void *)x, (void *)y, (void *)z, c), show("fields");
  poisson(Rows, Columns, 7, rowsOfA, rowsOfB, c), show("poisson");
  poisson(2, 9, 7, rowsOfA, rowsOfB, c), show("no interior");
  volume(9, 11, 13, 5, a, b), show("volume");
  life(Rows, Columns, 10, alive, born), show("life");
  overRelax(Rows, Columns, 18, a, c), show("relaxation");
  printf("%a\n", converge(300, 2, 9, a, b));
}
