// Functions called from a loop move with it, and loops in functions called from
// a region are parallel too.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="stays serial"
#include "Inputs/data.h"
#include <stdint.h>

typedef struct {
  double x, y;
} Point;

static Point add(Point p, Point q) { return (Point){p.x + q.x, p.y + q.y}; }

static void split(int value, int *tens, double *units) {
  if (value < 0)
    return;
  *tens = value / 10;
  *units = value % 10;
}

static double rowSum(int width, double rows[][width], int row) {
  double sum = 0;
  for (int j = 0; j < width; j++)
    sum += rows[row][j];
  return sum;
}

static uint32_t nextRandom(uint32_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 17;
  return *state ^= *state << 5;
}

static unsigned nextTicket(void) {
  static unsigned ticket = 2;
  return ticket = ticket * ticket % 1009;
}

static void structuresByValue(void) {
  Point *points = (Point *)a, total = {0, 0};
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'total.x' is a sum; 'total.y' is a sum
  for (int i = 0; i < n; i++)
    total = add(total, points[i]);
  PEMAP_LOOP_END;
  printf("%g %g\n", total.x, total.y);
}

static void writesThroughArguments(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    split(x[i], &y[i], c + i);
  PEMAP_LOOP_END;
}

static void loopInACallee(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    c[i] = rowSum(m, (void *)a, i);
  PEMAP_LOOP_END;
}

static void generatorPerIteration(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    uint32_t state = i + 1;
    x[i] = 0;
    while (nextRandom(&state) % 5)
      x[i]++;
  }
  PEMAP_LOOP_END;
}

static void accumulate(double *into, const double *from, int count) {
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < count; i++)
    into[i] += from[i];
}

static void loopsOfCallees(void) {
  PEMAP_LOOP_START;
  accumulate(a, b, n);
  accumulate(c, a, m);
  PEMAP_LOOP_END;
}

static void hiddenState(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    x[i] += i;
  // CHECK: remark: loop stays serial: the static variable 'ticket' keeps state between iterations
  for (int i = 0; i < n; i++)
    x[i] += nextTicket();
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  structuresByValue();
  show("structuresByValue");
  writesThroughArguments();
  show("writesThroughArguments");
  loopInACallee();
  show("loopInACallee");
  generatorPerIteration();
  show("generatorPerIteration");
  loopsOfCallees();
  show("loopsOfCallees");
  hiddenState();
  show("hiddenState");
}
