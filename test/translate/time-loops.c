// Swaps, boundary values and sources between the nests of a time loop copy
// nothing. One copy in each step of any loop here would exceed the limit.
// limit: copies <= 30
// limit: launches >= 200
// RUN: %compare %s --exact --seeds=2
// RUN: %compare %s --exact --seeds=1 --translate --targets=gpu
#include "Inputs/data.h"

enum { Steps = 41 };

struct state {
  int size;
  double *now, *next;
};

static void swap(double **p, double **q) {
  double *kept = *p;
  *p = *q;
  *q = kept;
}

static void advance(struct state *s) {
  for (int i = 1; i < s->size; i++)
    s->next[i] = s->now[i - 1] + 1;
  double *kept = s->now;
  s->now = s->next;
  s->next = kept;
}

static void periodicBoundaries(void) {
  double *now = a, *next = b;
  PEMAP_LOOP_START;
  for (int step = 0; step < Steps; step++) {
    now[0] = now[n - 2];
    now[n - 1] = now[1];
    for (int i = 1; i < n - 1; i++)
      next[i] = now[i - 1] - now[i + 1] / 2;
    double *kept = now;
    now = next;
    next = kept;
  }
  PEMAP_LOOP_END;
}

static void sourceAndProbe(void) {
  PEMAP_LOOP_START;
  for (int step = 0; step < Steps; step++) {
    for (int i = 0; i < n; i++)
      a[i] += i;
    a[7] -= step;
    c[step] = a[7];
  }
  PEMAP_LOOP_END;
}

static void swapInACallee(void) {
  double *now = a, *next = b;
  PEMAP_LOOP_START;
  for (int step = 0; step < Steps; step++) {
    for (int i = 1; i < n; i++)
      next[i] = now[i - 1] + 1;
    swap(&now, &next);
  }
  PEMAP_LOOP_END;
}

static void stepInACallee(void) {
  struct state s = {n, a, b};
  PEMAP_LOOP_START;
  for (int step = 0; step < Steps; step++)
    advance(&s);
  PEMAP_LOOP_END;
}

static void occasionalOutput(void) {
  PEMAP_LOOP_START;
  for (int step = 0; step < Steps; step++) {
    for (int i = 0; i < n; i++)
      a[i] += 1;
    if (step % 20 == 0)
      printf("%g\n", a[3]);
  }
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  periodicBoundaries();
  show("periodicBoundaries");
  sourceAndProbe();
  show("sourceAndProbe");
  swapInACallee();
  show("swapInACallee");
  stepInACallee();
  show("stepInACallee");
  occasionalOutput();
  show("occasionalOutput");
}
