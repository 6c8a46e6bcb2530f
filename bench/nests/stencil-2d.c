// Waves on a membrane: each of two grids is stepped from the other.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int n, int steps, double now[n][n], double other[n][n]) {
#pragma scop
  for (int step = 0; step < steps; step++) {
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        other[y][x] = now[y][x] - other[y][x] +
                      0.25 * (now[y - 1][x] + now[y][x - 1] + now[y][x + 1] +
                              now[y + 1][x]);
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        now[y][x] = other[y][x] - now[y][x] +
                    0.25 * (other[y - 1][x] + other[y][x - 1] +
                            other[y][x + 1] + other[y + 1][x]);
  }
#pragma endscop
}

static void flat(int n, int steps, double *now, double *other) {
#pragma scop
  for (int step = 0; step < steps; step++) {
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++) {
        int at = y * n + x;
        other[at] =
            now[at] - other[at] +
            0.25 * (now[at - n] + now[at - 1] + now[at + 1] + now[at + n]);
      }
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++) {
        int at = y * n + x;
        now[at] = other[at] - now[at] +
                  0.25 * (other[at - n] + other[at - 1] + other[at + 1] +
                          other[at + n]);
      }
  }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int n = (large ? 2400 : 48) + is_flat, steps = large ? 300 : 5;
  void *now = noisy_double(n * n), *other = noisy_double(n * n);
  double start = wall_time();
  if (is_flat)
    flat(n, steps, now, other);
  else
    tidy(n, steps, now, other);
  report_work(start, 48.0 * n * n * steps);
  digest_double(now, n * n);
  digest_double(other, n * n);
}
