#include "moments.h"
#include "vectors.h"

#include <pemap.h>
#include <stdio.h>

enum { N = 1000 };
static double x[N], y[N];

int main(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < N; ++i) {
    x[i] = i;
    y[i] = 1;
  }
  PEMAP_LOOP_END;
  addScaled(N, 2, x, y);
  printf("mean square %.0f\n", meanSquare(N, y));
  return 0;
}
