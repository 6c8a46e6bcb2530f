// Rows have a constant length, and the loops use a part that is known only at
// run time. A flattened row may be overrun, and the user's loop then runs.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="stays serial"
// expect: parallel
#include "Inputs/data.h"

enum { Row = 60 };

static void sweepColumns(int size, double v[][Row], double p[][Row]) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: loop is restructured, and runs in parallel
  for (int i = 1; i < size - 1; i++) {
    p[i][0] = v[0][i];
    for (int j = 1; j < size - 1; j++)
      p[i][j] = p[i][j - 1] + v[j][i];
    v[size - 1][i] = 1;
    for (int j = size - 2; j >= 1; j--)
      v[j][i] = p[i][j] + v[j + 1][i];
  }
  PEMAP_LOOP_END;
}

static void fillBlock(int size, double block[][12][10]) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: loop runs in parallel
  for (int i = 0; i < size; i++)
    // CHECK: :[[@LINE+1]]:5: remark: loop is collapsed
    for (int j = 0; j < size; j++)
      // CHECK: :[[@LINE+1]]:7: remark: loop is collapsed
      for (int k = 0; k < size; k++)
        block[i][j][k] = block[i][j][k] * 2 + i - j * k;
  PEMAP_LOOP_END;
}

static void fillPadded(int rows, int columns) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: loop runs in parallel
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      a[i * Row + j] = b[j] - i;
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  sweepColumns(n, (double(*)[Row])a, (double(*)[Row])b);
  sweepColumns(Row, (double(*)[Row])a, (double(*)[Row])b);
  show("columns");
  fillBlock(n / 6, (double(*)[12][10])c);
  show("block");
  fillPadded(m, n);
  show("padded");
  fillPadded(m, Row + 1);
  show("overrun");
}
