// y = a x + y on 2^27 floats: nearly all copying.
#include "timing.h"
#include <pemap.h>
#include <stdlib.h>

static void saxpy(int n, float a, const float *x, float *y) {
  PEMAP_LOOP_START;
#pragma acc parallel loop gang worker vector copyin(x[0 : n]) copy(y[0 : n])
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    y[i] = a * x[i] + y[i];
  PEMAP_LOOP_END;
}

int main(int argc, char **argv) {
  int n = wants_large(argc, argv) ? 1 << 27 : 10007;
  float *x = malloc(sizeof *x * n), *y = malloc(sizeof *y * n);
  if (!x || !y)
    return 1;
  for (int i = 0; i < n; i++) {
    x[i] = (float)(i % 1021 + 1);
    y[i] = (float)(i % 509);
  }

  double start = wall_time();
  saxpy(n, 3.0f, x, y);
  report_work(start, 3.0 * sizeof *x * n);

  // Every result is a small integer, so the digest is exact, fused or not.
  unsigned digest = 0;
  for (int i = 0; i < n; i++)
    digest = digest * 31u + (unsigned)y[i];
  printf("digest %u\n", digest);
  free(x);
  free(y);
  return 0;
}
