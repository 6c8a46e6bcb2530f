// Each recurrence is one launch, and under -fpemap-fp=strict keeps the loop's bits.
// RUN: env PEMAP_SCHEDULE_BLOCKS=3 %compare %s --seeds=2 --targets=gpu,threads --flag=-O0
// RUN: sed '/^#ifndef STRICT/,/^#endif/d' %s > %t.c
// RUN: %compare %t.c --exact --seeds=1 --targets=gpu,threads --flag=-O0 --flag=-fpemap-fp=strict
// RUN: pemap-cc -Rpass=pemap %s -o %t.cu 2>&1 | FileCheck %s --implicit-check-not=warning:
// limit: launches <= 6
#include <math.h>
#include <pemap.h>
#include <stdio.h>

enum { N = 139 };
static double a[N][N], x[N], y[N], z[N];
static int best[N][N];

static void fill(void) {
  for (int i = 0; i < N; i++) {
    x[i] = 1.0 / (i + 2) / (i + 2);
    for (int j = 0; j < N; j++)
      a[i][j] = i == j ? N : 1.0 / (1 + (i * j + i + j) % 17);
  }
}

static void show(void) {
  double sum = 0;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      sum += (a[i][j] + x[j] + y[j] + best[i][j]) * ((i + 3 * j) % 7 + 1);
  printf("%.17g\n", sum);
}

static void cholesky(int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}it runs in blocks; {{.*}}'rest' is a contraction
  for (int column = 0; column < n; column++) {
    double diagonal = a[column][column];
    for (int k = 0; k < column; k++)
      diagonal -= a[column][k] * a[column][k];
    a[column][column] = sqrt(diagonal);
    for (int row = column + 1; row < n; row++) {
      double rest = a[row][column];
      for (int k = 0; k < column; k++)
        rest -= a[row][k] * a[column][k];
      a[row][column] = rest / a[column][column];
    }
  }
  PEMAP_LOOP_END;
}

static void eliminate(int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}it runs in blocks; 'a[i][j]' is a contraction
  for (int k = 0; k < n - 1; k++)
    for (int i = k + 1; i < n; i++) {
      const double factor = a[i][k] / a[k][k];
      for (int j = k + 1; j < n; j++)
        a[i][j] -= factor * a[k][j];
      x[i] -= factor * x[k];
    }
  PEMAP_LOOP_END;
}

static void intervals(int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}it runs as a wavefront; threads share the terms of 'best[i][j]'
  for (int i = n - 1; i >= 0; i--)
    for (int j = i + 1; j < n; j++) {
      best[i][j] = best[i + 1][j - 1] + (i * j % 5 == 1);
      for (int k = i; k < j; k++)
        if (best[i][k] + best[k + 1][j] > best[i][j])
          best[i][j] = best[i][k] + best[k + 1][j];
    }
  PEMAP_LOOP_END;
}

#ifndef STRICT
static void substitute(int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}it runs in blocks; threads share the terms of 'x[i]'
  for (int i = n - 1; i >= 0; i--) {
    for (int j = i + 1; j < n; j++)
      x[i] -= a[i][j] * x[j];
    x[i] /= a[i][i];
  }
  PEMAP_LOOP_END;
}

// The scalars come from before the loop, and are read after it.
static double predict(int n) {
  double error = 1, reflection = -0.25;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}its steps run in one kernel; threads share the terms of 'dot'
  for (int order = 1; order < n; order++) {
    error *= 1 - reflection * reflection;
    double dot = x[order];
    for (int i = 0; i < order; i++)
      dot += x[order - 1 - i] * y[i];
    reflection = -dot / error;
    for (int i = 0; i < order; i++)
      z[i] = y[i] + reflection * y[order - 1 - i];
    for (int i = 0; i < order; i++)
      y[i] = z[i];
    y[order] = reflection;
  }
  PEMAP_LOOP_END;
  return error + reflection;
}

// An infinity beside the triangle must not be multiplied by a padding zero.
static void triangularProduct(int n) {
  a[n - 1][5] = INFINITY;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}'a[i][j]' is a contraction; 'a' gets a temporary array
  for (int i = n - 1; i >= 0; i--)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < i; k++)
        a[i][j] += 1.0 / (i + k) * a[k][j];
  PEMAP_LOOP_END;
  a[n - 1][5] = isinf(a[n - 1][5]);
}
#endif

int main(void) {
  void (*const all[])(int) = {cholesky,   eliminate,        intervals,
#ifndef STRICT
                              substitute, triangularProduct
#endif
  };
  for (unsigned index = 0; index < sizeof all / sizeof *all; index++) {
    fill();
    all[index](N);
    show();
  }
#ifndef STRICT
  fill();
  printf("%.17g\n", predict(N));
  show();
#endif
}
