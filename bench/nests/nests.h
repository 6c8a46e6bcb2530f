// Each program here has its loops twice: `tidy`, on arrays of arrays with round
// sizes, and `flat`, on pointers with odd sizes. It runs the one that its last
// argument names, or else both.
#ifndef PEMAP_BENCH_NESTS_H
#define PEMAP_BENCH_NESTS_H

#include "../programs/timing.h"

#include <stdlib.h>

// The program defines this, and the header its main().
static void measure(int is_flat, int large);

int main(int argc, char **argv) {
  const char *last = argv[argc - 1];
  if (strcmp(last, "flat") != 0)
    measure(0, wants_large(argc, argv));
  if (strcmp(last, "tidy") != 0)
    measure(1, wants_large(argc, argv));
  return 0;
}

static inline void *allocate(long count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) {
    perror("calloc");
    exit(1);
  }
  return memory;
}

// From 0 to 1, with no pattern that a loop could leave unchanged.
static inline double next_noise(void) {
  static unsigned state = 1;
  state = state * 1664525 + 1013904223;
  return (state >> 8) * 0x1p-24;
}

// noisy_T(count) makes an array. digest_T(array, count) prints sums over eight
// parts of one, in as many digits as should agree, and frees it.
#define NESTS_ARRAYS(T, scale, format)                                         \
  static inline void *noisy_##T(long count) {                                  \
    T *array = allocate(count, sizeof(T));                                     \
    for (long at = 0; at < count; at++)                                        \
      array[at] = (T)(scale * next_noise());                                   \
    return array;                                                              \
  }                                                                            \
  static inline void digest_##T(void *array, long count) {                     \
    for (int part = 0; part < 8; part++) {                                     \
      double sum = 0;                                                          \
      for (long at = count * part / 8; at < count * (part + 1) / 8; at++) {    \
        double value = ((T *)array)[at];                                       \
        sum += (double)(1 + at % 13) * value * value;                          \
      }                                                                        \
      printf(format "%c", sum, part == 7 ? '\n' : ' ');                        \
    }                                                                          \
    free(array);                                                               \
  }
NESTS_ARRAYS(double, 1, "%.9e")
NESTS_ARRAYS(float, 1, "%.4e")
NESTS_ARRAYS(int, 10000, "%.0f")

#endif // PEMAP_BENCH_NESTS_H
