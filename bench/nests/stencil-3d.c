// Jacobi's method for Poisson's equation in a cube.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int n, int steps, double source[n][n][n], double u[n][n][n],
                 double v[n][n][n]) {
#pragma scop
  for (int step = 0; step < steps; step++) {
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          v[z][y][x] =
              0.16 * (u[z - 1][y][x] + u[z + 1][y][x] + u[z][y - 1][x] +
                      u[z][y + 1][x] + u[z][y][x - 1] + u[z][y][x + 1] -
                      source[z][y][x]);
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          u[z][y][x] =
              0.16 * (v[z - 1][y][x] + v[z + 1][y][x] + v[z][y - 1][x] +
                      v[z][y + 1][x] + v[z][y][x - 1] + v[z][y][x + 1] -
                      source[z][y][x]);
  }
#pragma endscop
}

static void flat(int n, int steps, const float *source, float *u, float *v) {
#pragma scop
  for (int step = 0; step < steps; step++) {
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
          int at = (z * n + y) * n + x;
          v[at] = 0.16f * (u[at - n * n] + u[at + n * n] + u[at - n] +
                           u[at + n] + u[at - 1] + u[at + 1] - source[at]);
        }
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
          int at = (z * n + y) * n + x;
          u[at] = 0.16f * (v[at - n * n] + v[at + n * n] + v[at - n] +
                           v[at + n] + v[at - 1] + v[at + 1] - source[at]);
        }
  }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int n = (large ? 200 : 16) + is_flat, steps = large ? 100 : 3;
  int cells = n * n * n;
  void *(*noisy)(long) = is_flat ? noisy_float : noisy_double;
  void *source = noisy(cells), *u = noisy(cells), *v = noisy(cells);
  double start = wall_time();
  if (is_flat)
    flat(n, steps, source, u, v);
  else
    tidy(n, steps, source, u, v);
  report_work(start, (is_flat ? 24.0 : 48.0) * cells * steps);
  (is_flat ? digest_float : digest_double)(u, cells);
  free(source);
  free(v);
}
