// Stands between a PolyBench kernel and its utilities, by the linker's --wrap.
//
//   BENCH_DUMP   The file that gets the dumped numbers, as Dumped records.
//   BENCH_NOISE  Each real input changes by up to this fraction.
//   BENCH_NUDGE  If set, each also changes by a few roundings.
//   BENCH_LIMIT  The kernel, not counting its set-up, may take so many seconds.
#include "dumped.h"

#include <float.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__real_polybench_alloc_data(unsigned long long count, int element_bytes);
void __real_polybench_timer_start(void);
void __real_polybench_timer_stop(void);

enum { most_arrays = 64 };
static struct Array {
  void *elements;
  unsigned long long count;
  int element_bytes;
} arrays[most_arrays];
static int array_count;
static FILE *dump;

static void fail(const char *what) {
  fprintf(stderr, "error: %s\n", what);
  _exit(1);
}

static double setting(const char *name) {
  const char *text = getenv(name);
  return text ? strtod(text, NULL) : 0;
}

void *__wrap_polybench_alloc_data(unsigned long long count, int element_bytes) {
  if (array_count == most_arrays)
    fail("the kernel has too many arrays");
  void *elements = __real_polybench_alloc_data(count, element_bytes);
  arrays[array_count++] = (struct Array){elements, count, element_bytes};
  return elements;
}

// Set-up code frees its temporaries by this function or by free().
void __real_free(void *memory);
void __wrap_free(void *memory) {
  for (int at = 0; at < array_count; at++)
    if (arrays[at].elements == memory)
      arrays[at].count = 0;
  __real_free(memory);
}

static void disturb(double of_doubles, double of_floats) {
  unsigned state = 1;
  for (const struct Array *array = arrays; array < arrays + array_count;
       array++)
    for (unsigned long long at = 0; at < array->count; at++) {
      state = state * 1664525 + 1013904223;
      double noise = (state >> 8) * 0x1p-23 - 1;
      if (array->element_bytes == sizeof(double))
        ((double *)array->elements)[at] *= 1 + of_doubles * noise;
      else if (array->element_bytes == sizeof(float))
        ((float *)array->elements)[at] *= (float)(1 + of_floats * noise);
    }
}

void __wrap_polybench_timer_start(void) {
  double noise = setting("BENCH_NOISE");
  if (noise != 0)
    disturb(noise, noise);
  if (setting("BENCH_NUDGE") != 0)
    disturb(4 * DBL_EPSILON, 4 * FLT_EPSILON);
  __real_polybench_timer_start();
  alarm((unsigned)setting("BENCH_LIMIT"));
}

void __wrap_polybench_timer_stop(void) {
  __real_polybench_timer_stop();
  alarm(0);
}

static void close_dump(void) {
  if (ferror(dump) || fclose(dump) != 0)
    fail("cannot write the dump");
}

int pemap_bench_dump(FILE *stream, const char *format, ...) {
  (void)stream;
  const char *end = format + strcspn(format, " ");
  if (format[0] != '%' || !strchr("df", end[-1]))
    return 0;
  struct Dumped number;
  va_list arguments;
  va_start(arguments, format);
  if (end[-1] == 'd')
    number = (struct Dumped){va_arg(arguments, int), 0};
  else
    number = (struct Dumped){va_arg(arguments, double),
                             end[-2] == 'l' ? 1e-6 : 1e-3};
  va_end(arguments);

  if (!dump) {
    const char *path = getenv("BENCH_DUMP");
    if (!path || !(dump = fopen(path, "wb")))
      fail("cannot open BENCH_DUMP");
    atexit(close_dump);
  }
  return (int)fwrite(&number, sizeof number, 1, dump);
}
