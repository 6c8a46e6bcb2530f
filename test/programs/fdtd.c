// A wave solver with a source, a border and a probe inside its time loop.
// RUN: %compare %s --seeds=1
// expect: all
#include <math.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
#define IDX(i, j) ((i) + (size_t)g->ld * (j))
typedef struct {
  unsigned nx, ny, ld;
  float *ez, *hx, *hy;
} Grid;
static void run(Grid *g, int steps, float *probe) {
  PEMAP_LOOP_START;
  for (int t = 0; t < steps; ++t) {
    for (unsigned j = 0; j < g->ny - 1; ++j)
      for (unsigned i = 0; i < g->nx - 1; ++i) {
        g->hx[IDX(i, j)] -= .5f * (g->ez[IDX(i, j + 1)] - g->ez[IDX(i, j)]);
        g->hy[IDX(i, j)] += .5f * (g->ez[IDX(i + 1, j)] - g->ez[IDX(i, j)]);
      }
    for (unsigned j = 1; j < g->ny - 1; ++j)
      for (unsigned i = 1; i < g->nx - 1; ++i)
        g->ez[IDX(i, j)] += .5f * (g->hy[IDX(i, j)] - g->hy[IDX(i - 1, j)] -
                                   g->hx[IDX(i, j)] + g->hx[IDX(i, j - 1)]);
    g->ez[IDX(g->nx / 2, g->ny / 2)] += sinf(.3f * t);
    for (unsigned j = 0; j < g->ny; ++j)
      g->ez[IDX(0, j)] = g->ez[IDX(g->nx - 2, j)];
    probe[t] = g->ez[IDX(g->nx / 2 + 2, g->ny / 2)];
  }
  PEMAP_LOOP_END;
}
int main(void) {
  Grid g = {45, 33, 48, calloc(2000, 4), calloc(2000, 4), calloc(2000, 4)};
  float p[12];
  run(&g, 12, p);
  printf("%.4g %.4g\n", p[7], p[11]);
}
