// Reductions in their usual spellings, beside updates that only look like them.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="stays serial"
#include "Inputs/data.h"
#include <math.h>
#include <stdbool.h>

#define MAX(p, q) ((p) > (q) ? (p) : (q))

struct moments {
  double sum, squares;
};

static void record(struct moments *into, double value) {
  into->sum += value;
  into->squares += value * value;
}

static int larger(int p, int q) {
  if (p > q)
    return p;
  return q;
}

static void arithmetic(void) {
  double sum = 1;
  unsigned product = 3;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'sum' is a sum; 'product' is a product
  for (int i = 0; i < n; i++) {
    sum = sum + a[i] - b[i];
    if (y[i] > 3)
      product *= 2 * y[i] + 1;
  }
  PEMAP_LOOP_END;
  printf("%g %u\n", sum, product);
}

static void bitwise(void) {
  int all = -1, any = 0, parity = 5;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'all' is a bitwise and; 'any' is a bitwise or; 'parity' is a{{n?}} exclusive or
  for (int i = 0; i < n; i++) {
    all &= y[i] | 36;
    any |= y[i] << 2;
    parity ^= x[i];
  }
  PEMAP_LOOP_END;
  printf("%d %d %d\n", all, any, parity);
}

static void logical(void) {
  bool positive = true, large = false;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'positive' is a logical and; 'large' is a logical or
  for (int i = 0; i < n; i++) {
    positive = positive && b[i] > 0;
    large = large || x[i] > 140;
  }
  PEMAP_LOOP_END;
  printf("%d %d\n", positive, large);
}

static void extremes(void) {
  double least = a[0], widest = 0;
  int highest = -999;
  float farthest = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'least' is a minimum; 'widest' is a maximum; 'highest' is a maximum; 'farthest' is a maximum
  for (int i = 0; i < n; i++) {
    if (a[i] < least)
      least = a[i];
    widest = MAX(widest, fabs(a[i] - b[i]));
    highest = larger(highest, x[i]);
    farthest = fmax(farthest, a[i] / 4);
  }
  PEMAP_LOOP_END;
  printf("%g %g %d %g\n", least, widest, highest, farthest);
}

static void keepsNegativeZero(void) {
  double sum = -0.0;
  for (int i = 0; i < n; i++)
    c[i] = -0.0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'sum' is a sum
  for (int i = 0; i < n; i++)
    sum += c[i];
  PEMAP_LOOP_END;
  printf("%g\n", sum);
}

static void inMembers(void) {
  struct moments total = {1, 2};
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'total.sum' is a sum; 'total.squares' is a sum
  for (int i = 0; i < n; i++)
    record(&total, a[i]);
  PEMAP_LOOP_END;
  printf("%g %g\n", total.sum, total.squares);
}

static void inAnElement(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'a[0]' is a sum
  for (int i = 1; i < n; i++)
    a[0] += a[i];
  PEMAP_LOOP_END;
}

static void atTwoLevels(void) {
  double sum = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'sum' is a sum
  for (int i = 0; i < n; i++) {
    sum += 1;
    for (int j = 0; j < m; j++)
      sum += a[i * m + j];
  }
  PEMAP_LOOP_END;
  printf("%g\n", sum);
}

static void lookAlikes(void) {
  int truncated = 0;
  unsigned squared = 1, mixed = 1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    b[i] = a[i] / 4;
  // CHECK: remark: loop stays serial: 'truncated'
  for (int i = 0; i < n; i++)
    truncated += b[i];
  // CHECK: remark: loop stays serial: 'squared'
  for (int i = 0; i < n; i++)
    squared += squared * squared + y[i];
  // CHECK: remark: loop stays serial: 'mixed' is updated in a way whose result depends on the order
  for (int i = 0; i < n; i++) {
    mixed += y[i];
    mixed ^= x[i];
  }
  PEMAP_LOOP_END;
  printf("%d %u %u\n", truncated, squared, mixed);
}

int main(void) {
  allocate();
  arithmetic();
  show("arithmetic");
  bitwise();
  show("bitwise");
  logical();
  show("logical");
  extremes();
  show("extremes");
  keepsNegativeZero();
  show("keepsNegativeZero");
  inMembers();
  show("inMembers");
  inAnElement();
  show("inAnElement");
  atTwoLevels();
  show("atTwoLevels");
  lookAlikes();
  show("lookAlikes");
}
