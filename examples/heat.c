// Heat spreads from the hot top edge of a square plate.
//
//   heat [SIZE [STEPS]]

#define _POSIX_C_SOURCE 200809L
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Returns the mean temperature after the last step.
static double diffuse(double *plate, double *next, int n, int steps) {
  double total = 0;
  PEMAP_LOOP_START;
  for (int step = 0; step < steps; ++step) {
    // Each point becomes the mean of its four neighbours.
    for (int i = 1; i < n - 1; ++i)
      for (int j = 1; j < n - 1; ++j)
        next[i * n + j] =
            0.25 * (plate[(i - 1) * n + j] + plate[(i + 1) * n + j] +
                    plate[i * n + j - 1] + plate[i * n + j + 1]);
    double *previous = plate;
    plate = next;
    next = previous;
  }
  for (int i = 0; i < n * n; ++i)
    total += plate[i];
  PEMAP_LOOP_END;
  return total / n / n;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 64;
  int steps = argc > 2 ? atoi(argv[2]) : 20;
  if (n < 3 || n > 40000 || steps < 0) {
    fputs("usage: heat [SIZE [STEPS]], with SIZE from 3 to 40000\n", stderr);
    return 1;
  }
  double *plates = calloc(2 * (size_t)n * n, sizeof *plates);
  if (!plates) {
    perror("heat");
    return 1;
  }
  double *plate = plates, *next = plates + n * n;
  for (int j = 0; j < n; ++j)
    plate[j] = next[j] = 100;

  double start = now();
  printf("mean temperature: %.6f\n", diffuse(plate, next, n, steps));
  fprintf(stderr, "seconds: %.3f\n", now() - start);
  free(plates);
  return 0;
}
