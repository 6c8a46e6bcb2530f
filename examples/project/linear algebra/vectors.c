#include "vectors.h"

#include <pemap.h>

void addScaled(int n, double factor, const double *x, double *y) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; ++i)
    y[i] += factor * x[i];
  PEMAP_LOOP_END;
}
