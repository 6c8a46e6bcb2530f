// The sum of 2^27 doubles: one copy in, and a reduction.
#include "timing.h"
#include <pemap.h>
#include <stdlib.h>

static double sum(int n, const double *x) {
  double total = 0;
  PEMAP_LOOP_START;
#pragma acc parallel loop gang worker vector copyin(x[0 : n])                  \
    reduction(+ : total)
#pragma omp parallel for reduction(+ : total)
  for (int i = 0; i < n; i++)
    total += x[i];
  PEMAP_LOOP_END;
  return total;
}

int main(int argc, char **argv) {
  int n = wants_large(argc, argv) ? 1 << 27 : 10007;
  double *x = malloc(sizeof *x * n);
  if (!x)
    return 1;
  for (int i = 0; i < n; i++)
    x[i] = i % 1021 + 1;

  double start = wall_time();
  double total = sum(n, x);
  report_work(start, (double)sizeof *x * n);

  // Integers add exactly in any order, so one lost element shows.
  printf("sum %.0f\n", total);
  free(x);
  return 0;
}
