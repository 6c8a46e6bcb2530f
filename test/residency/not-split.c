// Each of these would print other values, or draw other numbers, if it were split.
// RUN: %compare %s --exact --seeds=1
// RUN: %emulate -Rpass=pemap %s -o %t 2>&1 | FileCheck %s --implicit-check-not='split off'
// CHECK: warning: loop stays serial
// expect: any
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 1001 };
static int a[N + 1], b[N + 1], last;

static void clear(int *at) { *at = 1; }
static void remember(int value) { last = value; }
static void show(int i) { printf("shown %d\n", a[i]); }

#define EACH(i) for (int i = 0; i < N; i++)

int main(void) {
  int sum = 0, start = 0, scratch[2], next = 0;
  EACH(i) a[i] = i;
  PEMAP_LOOP_START;
  EACH(i) {
    if (a[i] % 200 == 0)
      printf("old %d\n", a[i]);
    a[i] += 3;
  }
  EACH(i) {
    a[i] += 1;
    if (i % 200 == 0)
      printf("ahead %d\n", a[i + 1]);
  }
  EACH(i) {
    int *own = a + i;
    if (i % 200 == 0)
      printf("alias %d\n", a[i]);
    *own += 5;
  }
  EACH(i) {
    if (i % 200 == 0)
      printf("callee %d\n", b[i]);
    clear(&b[i]);
  }
  EACH(i) {
    for (int j = 0; j < 2; j++) {
      a[i] += j + 1;
      if (i % 200 == 0)
        printf("inner %d\n", a[i]);
    }
  }
  EACH(i) {
    sum += a[i];
    if (i % 200 == 0)
      printf("running %d\n", sum);
  }
  EACH(i) {
    scratch[0] = i;
    scratch[1] = a[i];
    b[i] = scratch[i % 2];
    if (i % 200 == 0)
      printf("scratch %d\n", scratch[1]);
  }
  EACH(i) {
    remember(a[i]);
    b[i] = 2;
    if (i % 200 == 0)
      printf("global %d\n", last);
  }
  EACH(i) {
    a[i] += 1;
    if (i % 200 == 0)
      show(i + 1);
  }
  for (; start < N; start++) {
    b[start] = 3;
    if (start % 200 == 0)
      printf("resumed %d\n", start);
  }
  EACH(i) {
    b[i] = 4;
    next += 2;
    if (i % 200 == 0)
      printf("stepped %d\n", next);
  }
  EACH(i) b[i] += i % 3 ? rand() % 7 : 0;
  EACH(i) {
    if (a[i] % 2)
      continue;
    b[i] += rand() % 7;
  }
  EACH(i) for (int j = 0; j < i % 3; j++) b[i] += rand() % 7;
  PEMAP_LOOP_END;
  EACH(i) sum += (a[i] ^ b[i]) % 97;
  printf("%d %d %d %d\n", sum, next, start, rand());
}
