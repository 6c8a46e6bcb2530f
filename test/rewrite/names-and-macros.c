// Names that C++, CUDA or GNU have taken; edits inside macros; conditionals.
// RUN: %cc -w -O2 -std=c11 -DGAIN=3 '-DTWICE(x)=2*(x)' %s -o %t.plain -lm
// RUN: pemap-cc -w -std=c11 -DGAIN=3 '-DTWICE(x)=2*(x)' %s -o %t.cu
// RUN: %{prints-the-same}
#define _POSIX_C_SOURCE 200809L
#include "Inputs/nested/limits.h"
#include "Inputs/settings.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct float3 {
  int x, new;
} float3;
struct tm {
  int own;
};
enum { warpSize = 5, MAJOR_VERSION, INT_MAX };
int y1 = 7, index = 2, pipe2 = 1;
double norm(double x) { return x + 1; }
static int min(int this, int that) { return this % 10 < that % 10 ? this : that; }
static const char *delete(void) { return __func__; }
static int std, M_E = 3, not = 4;

#ifndef M_PI
#define M_PI 3
#endif
#define AS_IS(x) (x)
#define PATH_MAX 17
#define xor(a, or) ((a) ^ (or))
#define IS_C11 (__STDC_VERSION__ == 201112L)

#define ALLOCATE(p, n) p = malloc((n) * sizeof *p)
#define ALLOCATE_INTS(p) \
  p = calloc(1,          \
             sizeof(int))
#define SHOW(x) printf("%s = %d\n", #x, x)
#define NAME_OF(x) _Generic((x), int: "int", char *: "string", default: "other")
#define POINT(a, b) (&(float3){.new = (b), .x = (a)})
#define MEMBER(p, name) (p)->name
#define CLEAR(p) (free(p), p = NULL, p = malloc(1), errno = 0)
#define NEXT __COUNTER__

#define OPERATIONS(X) X(add, +) X(new, *)
#define DEFINE(name, op) \
  static int do_##name(void *a, int b) { int *p = a; return *p op b; }
#define NUMBER(name, op) DO_##name,
#define ENTRY(name, op) [DO_##name] = {.run = do_##name, .text = #name},
OPERATIONS(DEFINE)
enum { OPERATIONS(NUMBER) };
static struct {
  const char *text;
  int (*run)(void *, int);
} operations[] = {OPERATIONS(ENTRY)};

static int calls;
static void *counted(void *address) { return calls++, address; }
#define malloc(n) counted(malloc(n))

int main(void) {
  int *a, *b, class = 6, threadIdx = 1;
  char *text, message[64];
  struct tm mine = {y1};
  ALLOCATE(a, 2);
  ALLOCATE(text,
           8);
  ALLOCATE_INTS(b);
  CLEAR(a);
  CLEAR(text);
  SHOW(class);
  printf("%s %d\n", operations[1].text, operations[1].run(&class, 2));
  SHOW(min(21, 13) + threadIdx);
  printf("%s %s %s %d\n", NAME_OF(class), NAME_OF(text), NAME_OF(1.0), __LINE__);
  printf("%d %d %d\n", MEMBER(POINT(1, 2), new), POINT(class, 0)->x, calls);
  printf("%d %d %g %s %d\n", mine.own + index + pipe2, warpSize + MAJOR_VERSION + INT_MAX,
         norm(1), delete(), std + M_E + not);
  printf("%d %d %d %d %d %ld\n", M_PI, PATH_MAX, xor(5, 1), NEXT, NEXT, __STDC_VERSION__);
  printf("%d %d %d %s %d\n", TWICE(GAIN), LIMIT, *make_row(1), strrchr(settings_file, '/'),
         settings_line);
  printf("%d\n", strerror_r(EDOM, message, sizeof message));
#if defined(__CUDACC__) || defined(__CUDA_ARCH__)
  puts("CUDA");
#elif IS_C11
  puts("C11");
#else
  puts("another language");
#endif
#line 500 "renamed.c"
  int *last = AS_IS(malloc(
      4));
  printf("%s %d\n", __FILE__, __LINE__);
  goto try;
try:
  return last == 0;
}
