// Loops that look parallel, and are given memory that makes them serial.
// expect: any
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 | FileCheck %s
#include "../translate/Inputs/data.h"

enum { Items = 3001 };

static void overlappingRows(void) {
  double *rows[50];
  for (int i = 0; i < n; i++)
    rows[i] = a + i * 30;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      rows[i][j] = rows[i][j] / 2 + i;
  PEMAP_LOOP_END;
  show("overlappingRows");
}

static void repeatedRows(void) {
  double *rows[50];
  for (int i = 0; i < n; i++)
    rows[i] = a + i % 7 * 40;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      rows[i][j] = rows[i][j] / 2 + i;
  PEMAP_LOOP_END;
  show("repeatedRows");
}

static void rowsOfTwoTables(void) {
  double *to[50], *from[50];
  for (int i = 0; i < n; i++) {
    to[i] = a + i * 40;
    from[i] = a + (n - 1 - i) * 40;
  }
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      to[i][j] = from[i][j] + 1;
  PEMAP_LOOP_END;
  show("rowsOfTwoTables");
}

static void binsAreTheKeys(void) {
  int *bins = y;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; updates of
  for (int i = 0; i < Items; i++)
    bins[y[i] % 13]++;
  PEMAP_LOOP_END;
  show("binsAreTheKeys");
}

static void appendsOvertakeInput(void) {
  int kept = 0, *out = y + 100;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'kept' is a running sum
  for (int i = 0; i < Items; i++)
    if (y[i] > 2)
      out[kept++] = i % 5;
  PEMAP_LOOP_END;
  printf("%d\n", kept);
  show("appendsOvertakeInput");
}

static void bestIsOverwritten(void) {
  int best = 0, *out = x;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'best' goes with
  for (int i = 0; i < Items; i++) {
    if (x[i] > x[best])
      best = i;
    out[i] = -i;
  }
  PEMAP_LOOP_END;
  printf("%d\n", best);
  show("bestIsOverwritten");
}

static void wavefrontOnTwoRows(void) {
  int *rows[50];
  for (int i = 0; i < n; i++)
    rows[i] = x + i % 2 * m;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads, as a wavefront
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++)
      rows[i][j] = (rows[i - 1][j] + rows[i][j - 1] + i) % 97;
  PEMAP_LOOP_END;
  show("wavefrontOnTwoRows");
}

int main(void) {
  allocate();
  overlappingRows();
  repeatedRows();
  rowsOfTwoTables();
  binsAreTheKeys();
  appendsOvertakeInput();
  bestIsOverwritten();
  wavefrontOnTwoRows();
}
