/* Included before a PolyBench kernel, so that what it dumps is saved exactly
   and not printed to two decimal places. */
#ifndef PEMAP_BENCH_POLYBENCH_HOOKS_H
#define PEMAP_BENCH_POLYBENCH_HOOKS_H

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
/* PPCG's output is compiled as C++, and PolyBench's utilities as C. */
void *polybench_alloc_data(unsigned long long count, int element_bytes);
void polybench_free_data(void *array);
void polybench_timer_start();
void polybench_timer_stop();
void polybench_timer_print();
#endif
int pemap_bench_dump(FILE *stream, const char *format, ...);
#ifdef __cplusplus
}
#endif

#undef fprintf
#define fprintf pemap_bench_dump

#endif /* PEMAP_BENCH_POLYBENCH_HOOKS_H */
