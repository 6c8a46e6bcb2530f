// Expressions that C++ would reject, or quietly read in another way.
// RUN: %cc -w -O2 %s -o %t.plain -lm
// RUN: pemap-cc -w -Wno-incompatible-function-pointer-types %s -o %t.cu
// RUN: %{prints-the-same}
#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct list {
  struct list *next;
  int value;
} list;
typedef struct {
  int id;
} *handle;
enum color { RED, GREEN, BLUE };
enum wide { SMALL = 1, LARGE = 0x80000000u };

static int first(char *text) { return text[0]; }
static void *identity(void *address) { return address; }
static int by_value(const int *a, const int *b) { return *a - *b; }
static double apply(double (*f)(double), double x) { return f(x); }
static int *numbers(size_t n) { return calloc(n, sizeof(int)); }

static int add_all(int count, va_list arguments) {
  int total = 0;
  while (count--)
    total += *(int *)va_arg(arguments, void *);
  return total;
}

static int add(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  int (*adder)(int, va_list) = identity(add_all);
  int total = adder(count, arguments);
  va_end(arguments);
  return total;
}

static void pointers(void) {
  list *list = malloc(sizeof *list);
  handle h = malloc(sizeof *h);
  int *v = numbers(4), *none = (void *)0;
  unsigned char *bytes = "bytes";
  void *raw = v;
  list->next = NULL;
  h->id = list->value = 3;
  v[0] = 9, v[1] = 2, v[2] = 5;
  qsort(v, 4, sizeof *v, by_value);
  raw += sizeof(int);
  raw++;
  int *second = --raw;
  int *third = raw + sizeof(int);
  int *either = h->id ? raw : none;
  assert(second != bytes && (none = identity(v)) != NULL);
  printf("%d %d %d %td %d %d\n", *second, *third, *either, raw - (void *)v,
         bytes[1], add(2, second, third));
  printf("%d %d %d\n", (char)second - (char)v == 4, v == (char *)v, list != 0);
  const char *fixed = "a,b";
  char *comma = strchr(fixed, ','), *tail = h->id ? "yes" : "no", *mid = "abc" + 1;
  char buffer[] = "x=y";
  const char *view = buffer;
  *strchr(view, '=') = ':';
  char *found = memchr(buffer, 'y', 3);
  printf("%s %s %s %s %s %c %c\n", comma, tail, mid, buffer, found, first("q"),
         first(__func__));
  free(list), free(h), free(v);
}

static void enums(void) {
  enum color c = 1, all[3] = {0, 2}, *at = all;
  enum { OFF, ON } state = 0;
  struct {
    enum color hue : 4;
  } pixel = {2};
  int sum = 0;
  for (enum color each = RED; each <= BLUE; each++)
    sum += each;
  c |= BLUE;
  int old = c--;
  *at++ += 1;
  state = !state;
  pixel.hue--;
  printf("%d %d %d %d %d %d\n", sum, c, old, all[0], state, pixel.hue);
  c = RED;
  printf("%d %d %d %g %d\n", c - 1 < 0, c > -1, pixel.hue - 2 < 0,
         (double)(sum ? -1 : c), SMALL - 2 < 0);
  bool flag = true;
  flag++;
  printf("%d ", flag);
  flag--;
  printf("%d\n", flag);
  unsigned selector = -1;
  switch (selector) {
  case -1:
    puts("all ones");
  }
}

static void sizes(void) {
  char c = 1, text[40];
  __typeof__('a') letter = 300;
  __auto_type truth = 1 < 2;
  truth += 4;
  printf("%zu %zu %zu %zu %zu %zu %zu %zu %d %d\n", sizeof 'a', sizeof(c < 2),
         sizeof !c, sizeof(c ? c : c), sizeof(0, text), sizeof true,
         sizeof(isnan(1.0)), _Alignof(double), letter, truth);
  printf("%s %d %d\n", _Generic('a', char: "char", int: "int"),
         __builtin_types_compatible_p(int, unsigned),
         __builtin_choose_expr(1, 2 + 3, "no") * 2);
}

static void mathematics(void) {
  volatile float f = 2.0f;
  volatile long big = 5000000000;
  volatile long double wide = 2;
  double (*table[])(double) = {sin, &cos};
  printf("%.17g %.17g %.17g %d %d %.17g\n", sqrt(f), pow(f / 3, 7), exp(wide),
         abs(-f - 0.5), abs(big), ldexp(f, 200));
  printf("%.17g %g %d %d %d\n", apply(f > 0 ? sqrt : fabs, 3), table[1](0),
         isinf(-f / 0), div(big, 7).rem, toupper('a'));
}

static int ticket(void) {
  static int next;
  return next++;
}

static void order(void) {
  int slots[4] = {0};
  slots[ticket()] = ticket();
  slots[ticket()] = 2 * ticket();
  printf("%d %d %d %d\n", slots[0], slots[1], slots[2], slots[3]);
}

enum option { Tolerance, Steps };

static enum option firstOption(int count, ...) {
  va_list rest;
  va_start(rest, count);
  const enum option first = va_arg(rest, enum option);
  va_end(rest);
  return first;
}

static void rarities(int n) {
  struct __attribute__((packed)) {
    char tag;
    int value;
    enum option option;
  } records[8] = {{0}};
  records[ticket()].value = ticket();
  records[ticket() % 2].option |= Steps;
  struct series {
    int length;
    double values[];
  };
  double now[n][n], next[n][n], (*both[2])[n] = {now, next};
  next[1][1] = 5;
  printf("%d %d %d %zu %g\n", firstOption(1, Steps), records[4].value,
         records[0].option, offsetof(struct series, values[n]), both[1][1][1]);
}

int main(void) {
  struct pair {
    int a, b;
  } copy;
  volatile struct pair shared = {1, 2};
  copy = shared;
  copy.a = 7;
  shared = copy;
  printf("%d %d %s\n", shared.a, copy.b, __PRETTY_FUNCTION__);
  pointers();
  enums();
  sizes();
  mathematics();
  order();
  rarities(3);
}
