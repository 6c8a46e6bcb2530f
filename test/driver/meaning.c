// Flags that decide what the source means reach the parse and generated code.
// RUN: %compare %s --seeds=1 --flag=-funsigned-char --flag=-fwrapv \
// RUN:   --flag=-fopenmp --flag=-std=c99 --flag=-fipa-pta
#include <limits.h>
#include <omp.h>
#include <pemap.h>
#include <stdio.h>

#if !defined(_OPENMP) || __STDC_VERSION__ != 199901L || CHAR_MIN != 0
#error "a flag was lost"
#endif

enum { N = 300 };
int widened[N], grows[N], large[N];

int main(void) {
  for (int i = 0; i < N; ++i)
    large[i] = INT_MAX - i;
  PEMAP_LOOP_START;
  for (int i = 0; i < N; ++i) {
    widened[i] = (char)i;
    grows[i] = large[i] + 1 > large[i];
  }
  PEMAP_LOOP_END;
  printf("%d %d %d\n", widened[200], grows[0], grows[1]);
  return 0;
}
