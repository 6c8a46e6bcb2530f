// Neighbour lists and forces, in structures behind one pointer.
// RUN: %compare %s --seeds=1
// expect: all
#include <math.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define MAXN 64
typedef struct {
  float x[3], v[3], f[3];
  int type;
} Atom;
typedef struct {
  int n;
  Atom *atoms;
  int *nn;
  int (*list)[MAXN];
  float box;
  float eps[2][2];
} Sys;
static inline float wrap(float d, float L) { return d - L * rintf(d / L); }
static void neighbours(Sys *s) {
  PEMAP_LOOP_START;
  for (int i = 0; i < s->n; i++) {
    int c = 0;
    for (int j = 0; j < s->n && c < MAXN; j++) {
      if (j == i)
        continue;
      float r = 0;
      for (int d = 0; d < 3; d++) {
        float t = wrap(s->atoms[i].x[d] - s->atoms[j].x[d], s->box);
        r += t * t;
      }
      if (r < 3.1f)
        s->list[i][c++] = j;
    }
    s->nn[i] = c;
  }
  PEMAP_LOOP_END;
}
static double forces(Sys *s) {
  double e = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < s->n; i++) {
    Atom *a = &s->atoms[i];
    memset(a->f, 0, sizeof a->f);
    for (int k = 0; k < s->nn[i]; k++) {
      const Atom *b = s->atoms + s->list[i][k];
      float d[3], r = 0;
      for (int c = 0; c < 3; c++)
        d[c] = wrap(a->x[c] - b->x[c], s->box), r += d[c] * d[c];
      float q = 1 / (r * r * r), p = s->eps[a->type][b->type];
      e += p * q * (q - 1);
      for (int c = 0; c < 3; c++)
        a->f[c] += p * q * (2 * q - 1) / r * d[c];
    }
  }
  PEMAP_LOOP_END;
  return e;
}
int main(void) {
  Sys s = {216, 0, 0, 0, 7.2f, {{1, .5f}, {.5f, 2}}};
  s.atoms = calloc(s.n, sizeof(Atom));
  s.nn = malloc(s.n * 4);
  s.list = malloc(s.n * sizeof *s.list);
  for (int i = 0; i < s.n; i++)
    s.atoms[i] =
        (Atom){{i % 6 * 1.2f + i % 5 * .01f, i / 6 % 6 * 1.2f, i / 36 * 1.2f},
               {0},
               {0},
               i & 1};
  for (int t = 0; t < 4; t++) {
    if (t % 2 == 0)
      neighbours(&s);
    double e = forces(&s);
    PEMAP_LOOP_START;
    for (Atom *a = s.atoms; a < s.atoms + s.n; a++)
      for (int c = 0; c < 3; c++)
        a->x[c] += .01f * (a->v[c] += .01f * a->f[c]);
    PEMAP_LOOP_END;
    printf("%.4g\n", e);
  }
}
