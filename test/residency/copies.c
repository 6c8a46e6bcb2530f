// Copies, fills, small helpers and messages between regions leave the fields on
// the device, apart from two files of output.
// RUN: %compare %s --seeds=1 --targets=gpu,threads
// expect: all
// limit: bytes_to_device <= 200000
// limit: bytes_to_host <= 270000
#include <math.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
typedef struct {
  int n;
  double dt, t;
  double *u, *old, *rhs;
  const char *name;
} Sim;
static void die(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}
static void swap(double **a, double **b) {
  double *t = *a;
  *a = *b;
  *b = t;
}
static int cells(const Sim *s) { return s->n * s->n; }
static void boundary(Sim *s) {
  int n = s->n;
  for (int j = 0; j < n; j++) {
    s->u[j] = s->u[(n - 2) * n + j];
    s->u[(n - 1) * n + j] = s->u[n + j];
  }
  s->u[0] = s->u[n + 1];
}
static void flux(Sim *s) {
  int n = s->n;
  memset(s->rhs, 0, cells(s) * sizeof(double));
  PEMAP_LOOP_START;
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      s->rhs[i * n + j] +=
          s->u[(i - 1) * n + j] + s->u[(i + 1) * n + j] - 2 * s->u[i * n + j];
  PEMAP_LOOP_END;
}
static double advance(Sim *s) {
  double change = 0;
  int total = cells(s);
  memcpy(s->old, s->u, total * sizeof(double));
  boundary(s);
  flux(s);
  PEMAP_LOOP_START;
  for (int c = 0; c < total; c++) {
    s->u[c] += s->dt * s->rhs[c];
    change = fmax(change, fabs(s->u[c] - s->old[c]));
  }
  PEMAP_LOOP_END;
  s->t += s->dt;
  return change;
}
static void save(const Sim *s, int step) {
  char path[64];
  snprintf(path, sizeof path, "%s", step >= 0 ? "/dev/null" : s->name);
  FILE *f = fopen(path, "w");
  if (!f)
    die("cannot write");
  for (int c = 0; c < cells(s); c++)
    fprintf(f, "%g\n", s->u[c]);
  fclose(f);
}
int main(int argc, char **argv) {
  Sim s = {64, 0.2, 0, 0, 0, 0, argv[0]};
  s.u = calloc(cells(&s), 8);
  s.old = malloc(cells(&s) * 8);
  s.rhs = malloc(cells(&s) * 8);
  double *best = malloc(cells(&s) * 8);
  for (int c = 0; c < cells(&s); c++)
    s.u[c] = c % 17;
  for (int step = 0; step < 40; step++) {
    double change = advance(&s);
    if (isnan(change))
      die("diverged");
    for (int c = 0; c < cells(&s); c++)
      best[c] = s.u[c];
    swap(&s.old, &s.rhs);
    if (step % 20 == 19)
      save(&s, step);
    printf("%s %d %.6g\n", change > 1 ? "fast" : "slow", step, change);
    usleep(1);
  }
  printf("%.6g\n", best[100]);
  return 0;
}
