// Back substitution, each of whose unknowns needs all the later ones.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int n, double upper[n][n], double x[n]) {
#pragma scop
  for (int row = n - 1; row >= 0; row--) {
    for (int column = row + 1; column < n; column++)
      x[row] -= upper[row][column] * x[column];
    x[row] /= upper[row][row];
  }
#pragma endscop
}

static void flat(int n, const double *upper, double *x) {
#pragma scop
  for (int row = n - 1; row >= 0; row--) {
    const double *line = upper + row * n;
    double rest = x[row];
    for (int column = row + 1; column < n; column++)
      rest -= line[column] * x[column];
    x[row] = rest / line[row];
  }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int n = (large ? 10000 : 100) + is_flat;
  double *upper = noisy_double(n * n), *x = noisy_double(n);
  for (int row = 0; row < n; row++)
    upper[row * n + row] += n;
  double start = wall_time();
  if (is_flat)
    flat(n, upper, x);
  else
    tidy(n, (void *)upper, x);
  report_work(start, 4.0 * n * n);
  digest_double(x, n);
  free(upper);
}
