// Host memory's speed, in bytes read plus written a second.
#include "../programs/timing.h"

#include <omp.h>
#include <stdlib.h>

// In place, because a store to another array costs a hidden read as well.
static double bandwidth(double *data, long count, int threads) {
  double best = 0;
  for (int repeat = 0; repeat < 5; repeat++) {
    double start = wall_time();
#pragma omp parallel for num_threads(threads)
    for (long i = 0; i < count; i++)
      data[i] += 1;
    double rate = 2.0 * sizeof *data * (double)count / (wall_time() - start);
    best = rate > best ? rate : best;
  }
  return best;
}

int main(int argc, char **argv) {
  long count = wants_large(argc, argv) ? 1L << 27 : 1L << 14;
  double *data = calloc(count, sizeof *data);
  if (!data)
    return 1;
  int threads = omp_get_max_threads();
  printf("threads: %d\n", threads);
  printf("host_memory: %.0f\n", bandwidth(data, count, threads));
  printf("host_memory_one_thread: %.0f\n", bandwidth(data, count, 1));
  int every_pass_ran = data[0] == 10 && data[count - 1] == 10;
  free(data);
  return every_pass_ran ? 0 : 1;
}
