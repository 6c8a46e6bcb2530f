// A pointer to the best element, which may stay null.
// RUN: %compare %s --seeds=1
// expect: all
#include <pemap.h>
#include <stdio.h>
struct site {
  double x;
  int id;
};
static struct site sites[30];
static int owner[900], lost[900];
static void assign(int n, const struct site *all, int count) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    const struct site *best = NULL;
    double least = 4;
    for (int k = 0; k < count; k++) {
      double d = (all[k].x - i) * (all[k].x - i);
      if (d < least)
        least = d, best = &all[k];
    }
    if (!best)
      lost[i] = 1;
    else
      owner[i] = best->id;
  }
  PEMAP_LOOP_END;
}
int main(void) {
  for (int k = 0; k < 30; k++)
    sites[k] = (struct site){k * 29.5, k + 1};
  assign(900, sites, 30);
  long s = 0;
  for (int i = 0; i < 900; i++)
    s += owner[i] * i + lost[i];
  printf("%ld\n", s);
}
