// 2,000 sweeps of a 5-point stencil over 2800 x 2800 doubles, which can stay on
// the device throughout.
#include "timing.h"
#include <pemap.h>
#include <stdlib.h>

static void relax(int n, int sweeps, double *a, double *b) {
  PEMAP_LOOP_START;
#pragma acc data copy(a[0 : n * n], b[0 : n * n])
  for (int sweep = 0; sweep < sweeps; sweep += 2) {
#pragma acc parallel loop gang vector_length(128)                              \
    present(a[0 : n * n], b[0 : n * n])
#pragma omp parallel for
    for (int i = 1; i < n - 1; i++)
#pragma acc loop vector
      for (int j = 1; j < n - 1; j++)
        b[i * n + j] =
            0.2 * (a[i * n + j] + a[i * n + j - 1] + a[i * n + j + 1] +
                   a[(i - 1) * n + j] + a[(i + 1) * n + j]);
#pragma acc parallel loop gang vector_length(128)                              \
    present(a[0 : n * n], b[0 : n * n])
#pragma omp parallel for
    for (int i = 1; i < n - 1; i++)
#pragma acc loop vector
      for (int j = 1; j < n - 1; j++)
        a[i * n + j] =
            0.2 * (b[i * n + j] + b[i * n + j - 1] + b[i * n + j + 1] +
                   b[(i - 1) * n + j] + b[(i + 1) * n + j]);
  }
  PEMAP_LOOP_END;
}

// Falls with every sweep, by far more than the comparison's tolerance.
static double roughness(int n, const double *grid) {
  double total = 0;
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++) {
      double down = grid[i * n + j] - grid[(i - 1) * n + j];
      double across = grid[i * n + j] - grid[i * n + j - 1];
      total += (1 + (i + 2 * j) % 7) * (down * down + across * across);
    }
  return total;
}

int main(int argc, char **argv) {
  int large = wants_large(argc, argv);
  int n = large ? 2800 : 67, sweeps = large ? 2000 : 6;
  double *a = malloc(sizeof *a * n * n), *b = malloc(sizeof *b * n * n);
  if (!a || !b)
    return 1;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i * n + j] = b[i * n + j] = (i * 13 / n + 2 * (j * 11 / n)) % 5;

  double start = wall_time();
  relax(n, sweeps, a, b);
  report_work(start, 2.0 * sizeof *a * n * n * sweeps);

  printf("roughness %.9e %.9e\n", roughness(n, a), roughness(n, b));
  free(a);
  free(b);
  return 0;
}
