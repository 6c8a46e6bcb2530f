// A power iteration for singular vectors, whose two products share a matrix.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int m, int n, int steps, double a[m][n], double u[m],
                 double v[n], double next_u[m], double next_v[n]) {
#pragma scop
  for (int step = 0; step < steps; step++) {
    for (int j = 0; j < n; j++)
      next_v[j] = 0;
    for (int i = 0; i < m; i++) {
      next_u[i] = 0;
      for (int j = 0; j < n; j++) {
        next_u[i] += a[i][j] * v[j];
        next_v[j] += a[i][j] * u[i];
      }
    }
    for (int i = 0; i < m; i++)
      u[i] = next_u[i] * 2 / n;
    for (int j = 0; j < n; j++)
      v[j] = next_v[j] * 2 / m;
  }
#pragma endscop
}

static void flat(int m, int n, int steps, const double *a, double *u, double *v,
                 double *next_u, double *next_v) {
#pragma scop
  for (int step = 0; step < steps; step++) {
    for (int j = 0; j < n; j++)
      next_v[j] = 0;
    for (int i = 0; i < m; i++) {
      const double *row = a + i * n;
      double sum = 0;
      for (int j = 0; j < n; j++) {
        sum += row[j] * v[j];
        next_v[j] += row[j] * u[i];
      }
      next_u[i] = sum;
    }
    for (int i = 0; i < m; i++)
      u[i] = next_u[i] * 2 / n;
    for (int j = 0; j < n; j++)
      v[j] = next_v[j] * 2 / m;
  }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int m = (large ? 6000 : 48) - is_flat, n = (large ? 4000 : 80) + is_flat;
  int steps = large ? 50 : 2;
  void *a = noisy_double(m * n), *u = noisy_double(m), *v = noisy_double(n);
  void *next_u = noisy_double(m), *next_v = noisy_double(n);
  double start = wall_time();
  if (is_flat)
    flat(m, n, steps, a, u, v, next_u, next_v);
  else
    tidy(m, n, steps, a, u, v, next_u, next_v);
  report_work(start, 8.0 * m * n * steps);
  digest_double(u, m);
  digest_double(v, n);
  free(a);
  free(next_u);
  free(next_v);
}
