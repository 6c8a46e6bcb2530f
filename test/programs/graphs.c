// Label propagation, triangle counting and a knapsack.
// RUN: %compare %s --seeds=1
// expect: all
#include <math.h>
#include <pemap.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
struct graph {
  int nv, ne;
  int *off, *adj;
  float *wt;
};
static void normalise(struct graph *g) {
  PEMAP_LOOP_START;
  for (int v = 0; v < g->nv; v++) {
    float s = 0;
    for (int e = g->off[v]; e < g->off[v + 1]; e++)
      s += g->wt[e];
    for (int e = g->off[v]; e < g->off[v + 1]; e++)
      g->wt[e] /= s;
  }
  PEMAP_LOOP_END;
}
static int labels(const struct graph *g, int *cur, int *next) {
  int rounds = 0;
  bool changed;
  PEMAP_LOOP_START;
  do {
    changed = false;
    for (int v = 0; v < g->nv; v++) {
      int m = cur[v];
      for (int e = g->off[v]; e != g->off[v + 1]; e++)
        if (cur[g->adj[e]] < m)
          m = cur[g->adj[e]];
      next[v] = m;
      if (m != cur[v])
        changed = true;
    }
    int *t = cur;
    cur = next;
    next = t;
    rounds++;
  } while (changed);
  PEMAP_LOOP_END;
  return rounds;
}
static long triangles(const struct graph *g) {
  long t = 0;
  PEMAP_LOOP_START;
  for (int u = 0; u < g->nv; u++)
    for (int e = g->off[u]; e < g->off[u + 1]; e++) {
      int v = g->adj[e], p = g->off[u], q = g->off[v];
      while (p < g->off[u + 1] && q < g->off[v + 1]) {
        if (g->adj[p] == g->adj[q])
          t++, p++, q++;
        else if (g->adj[p] < g->adj[q])
          p++;
        else
          q++;
      }
    }
  PEMAP_LOOP_END;
  return t;
}
static int knap(int n, int C, const int *w, const int *val) {
  int *a = calloc(C + 1, 4), *b = calloc(C + 1, 4);
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    for (int c = 0; c <= C; c++)
      b[c] = c >= w[i] && a[c - w[i]] + val[i] > a[c] ? a[c - w[i]] + val[i]
                                                      : a[c];
    int *t = a;
    a = b;
    b = t;
  }
  PEMAP_LOOP_END;
  return a[C];
}
int main(void) {
  struct graph g = {700, 0, calloc(701, 4), malloc(28000), malloc(28000)};
  int *a = malloc(2800), *b = malloc(2800);
  for (int v = 0; v < 700; v++) {
    for (int k = -3; k <= 3; k++)
      if (k && v + k >= 0 && v + k < 700 && (v + k) / 50 == v / 50)
        g.wt[g.ne] = 1 + v % 3 + k * k, g.adj[g.ne++] = v + k;
    g.off[v + 1] = g.ne;
    a[v] = v;
  }
  normalise(&g);
  printf("%d %ld %.5g\n", labels(&g, a, b), triangles(&g), g.wt[100]);
  printf("%d\n", knap(12, 900, g.adj + 600, g.off + 9));
}
