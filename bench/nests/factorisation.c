// Gaussian elimination without pivoting, which leaves both factors in place.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int n, double a[n][n]) {
#pragma scop
  for (int pivot = 0; pivot < n; pivot++)
    for (int row = pivot + 1; row < n; row++) {
      a[row][pivot] /= a[pivot][pivot];
      for (int column = pivot + 1; column < n; column++)
        a[row][column] -= a[row][pivot] * a[pivot][column];
    }
#pragma endscop
}

static void flat(int n, double *a) {
#pragma scop
  for (int pivot = 0; pivot < n; pivot++)
    for (int row = pivot + 1; row < n; row++) {
      const double *above = a + pivot * n;
      double *line = a + row * n;
      line[pivot] /= above[pivot];
      for (int column = pivot + 1; column < n; column++)
        line[column] -= line[pivot] * above[column];
    }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int n = (large ? 3000 : 80) + is_flat;
  double *a = noisy_double(n * n);
  for (int row = 0; row < n; row++)
    a[row * n + row] += n;
  double start = wall_time();
  if (is_flat)
    flat(n, a);
  else
    tidy(n, (void *)a);
  report_work(start, 16.0 * n * n);
  // The diagonal would drown the rest.
  for (int row = 0; row < n; row++)
    a[row * n + row] -= n;
  digest_double(a, n * n);
}
