// Counted loops of every form are parallel, and leave their counters as C does.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="stays serial"
#include "Inputs/data.h"
#include <stdint.h>

static void countsDown(void) {
  size_t k = n;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  while (k-- > 0)
    a[k] = b[k] + k;
  PEMAP_LOOP_END;
  printf("%zu\n", k);
}

static void testsLast(void) {
  int i = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  do {
    if (y[i] == 3)
      continue;
    a[i] = i;
  } while (++i < n);
  PEMAP_LOOP_END;
  printf("%d\n", i);
}

static void pointersMeet(void) {
  double *low = a, *high = a + n - 1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (; low < high; low++, high--) {
    double kept = *low;
    *low = *high;
    *high = kept;
  }
  PEMAP_LOOP_END;
  printf("%td %td\n", low - a, high - a);
}

static void longSteps(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (long i = -4000000000; i < 4000000000; i += 100000000)
    a[i / 100000000 + 40] = i % 1001;
  PEMAP_LOOP_END;
}

static void realBound(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n * 0.75; i++)
    a[i] = i;
  PEMAP_LOOP_END;
}

static void secondaryCounters(void) {
  int next = 0;
  uint8_t wrapping = 250;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop is collapsed
    for (int j = 0; j < m; j++) {
      x[next++] = wrapping;
      wrapping += 3;
    }
  PEMAP_LOOP_END;
  printf("%d %d\n", next, wrapping);
}

static void triangle(void) {
  int i, j = -1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (i = 0; i < n; i++)
    for (j = 0; j < n - 1 - i; j++)
      a[i * n + j] = i - j;
  PEMAP_LOOP_END;
  printf("%d %d\n", i, j);
}

static void transposesInPlace(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop is collapsed
    for (int j = 0; j < i; j++) {
      double kept = a[i * n + j];
      a[i * n + j] = a[j * n + i];
      a[j * n + i] = kept;
    }
  PEMAP_LOOP_END;
}

static void tiles(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int top = 0; top < n; top += 8)
    for (int left = 0; left < m; left += 8)
      for (int i = top; i < (top + 8 < n ? top + 8 : n); i++)
        for (int j = left; j < left + 8 && j < m; j++)
          b[j * n + i] = a[i * m + j];
  PEMAP_LOOP_END;
}

static void flattened(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int k = 0; k < n * m; k++) {
    int i = k / m, j = k % m;
    b[i * m + j] = a[j * n + i];
  }
  PEMAP_LOOP_END;
}

static void uncounted(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    y[i] = x[i] & 3;
  // CHECK: remark: loop stays serial: the number of iterations is not known when it starts
  for (int i = 0; i < n; i += 1 + y[i])
    y[i + 1] = (y[i + 1] + i) % 4;
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  countsDown();
  show("countsDown");
  testsLast();
  show("testsLast");
  pointersMeet();
  show("pointersMeet");
  longSteps();
  show("longSteps");
  realBound();
  show("realBound");
  secondaryCounters();
  show("secondaryCounters");
  triangle();
  show("triangle");
  transposesInPlace();
  show("transposesInPlace");
  tiles();
  show("tiles");
  flattened();
  show("flattened");
  uncounted();
  show("uncounted");
}
