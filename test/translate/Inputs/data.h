// Arrays for the tests to work on. The real ones hold small whole numbers, so
// that their sums are exact in any order.
#ifndef DATA_H
#define DATA_H

#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>

enum { Length = 4000 };

static double *a, *b, *c;
static int *x, *y;
static int n = 50, m = 37;

static void refill(void) {
  for (int i = 0; i < Length; i++) {
    a[i] = i * 37 % 101 - 50;
    b[i] = i * 11 % 53 + 1;
    c[i] = i % 7;
    x[i] = i * 7919 % 251 - 100;
    y[i] = i % 13;
  }
}

static void allocate(void) {
  a = malloc(Length * sizeof *a);
  b = malloc(Length * sizeof *b);
  c = malloc(Length * sizeof *c);
  x = malloc(Length * sizeof *x);
  y = malloc(Length * sizeof *y);
  if (!a || !b || !c || !x || !y)
    abort();
  refill();
}

// Prints a checksum of all the arrays, and restores them for the next loop.
static void show(const char *label) {
  double sum = 0;
  for (int i = 0; i < Length; i++)
    sum += (a[i] + 3 * b[i] + 5 * c[i] + 7.0 * x[i] + 11.0 * y[i]) * (i % 89 + 1);
  printf("%s: %.3f\n", label, sum);
  refill();
}

#endif // DATA_H
