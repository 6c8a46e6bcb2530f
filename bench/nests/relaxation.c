// Successive over-relaxation, in which a cell uses its neighbours' new values.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int n, int sweeps, double load[n][n], double u[n][n]) {
#pragma scop
  for (int sweep = 0; sweep < sweeps; sweep++)
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        u[y][x] = 0.375 * (u[y - 1][x] + u[y + 1][x] + u[y][x + 1] +
                           load[y][x] + u[y][x - 1]) -
                  0.5 * u[y][x];
#pragma endscop
}

static void flat(int n, int sweeps, const double *load, double *u) {
#pragma scop
  for (int sweep = 0; sweep < sweeps; sweep++)
    for (int y = 1; y < n - 1; y++) {
      double *row = u + y * n;
      for (int x = 1; x < n - 1; x++)
        row[x] = 0.375 * (row[x - n] + row[x + n] + row[x + 1] +
                          load[y * n + x] + row[x - 1]) -
                 0.5 * row[x];
    }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int n = (large ? 2400 : 48) + is_flat, sweeps = large ? 200 : 5;
  void *load = noisy_double(n * n), *u = noisy_double(n * n);
  double start = wall_time();
  if (is_flat)
    flat(n, sweeps, load, u);
  else
    tidy(n, sweeps, load, u);
  report_work(start, 24.0 * n * n * sweeps);
  digest_double(u, n * n);
  free(load);
}
