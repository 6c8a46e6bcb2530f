// Distances between all pairs of places, by way of each place in turn.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int n, int distance[n][n]) {
#pragma scop
  for (int via = 0; via < n; via++)
    for (int from = 0; from < n; from++)
      for (int to = 0; to < n; to++)
        if (distance[from][via] + distance[via][to] < distance[from][to])
          distance[from][to] = distance[from][via] + distance[via][to];
#pragma endscop
}

static void flat(int n, int *distance) {
#pragma scop
  for (int via = 0; via < n; via++)
    for (int from = 0; from < n; from++) {
      int *row = distance + from * n;
      for (int to = 0; to < n; to++) {
        int detour = row[via] + distance[via * n + to];
        row[to] = detour < row[to] ? detour : row[to];
      }
    }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int n = (large ? 2000 : 48) + is_flat;
  void *distance = noisy_int(n * n);
  double start = wall_time();
  if (is_flat)
    flat(n, distance);
  else
    tidy(n, distance);
  report_work(start, 8.0 * n * n);
  digest_int(distance, n * n);
}
