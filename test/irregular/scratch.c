// Work space that is declared outside the loop, and that each iteration fills.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 | FileCheck %s
#include "../translate/Inputs/data.h"
#include <string.h>

enum { Items = 3001 };

static double table[8];

static double pick(int k) { return table[k]; }

static void median(void) {
  int window[9];
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; each iteration has its own 'window'
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m - 1; j++) {
      int count = 0;
      for (int p = -1; p <= 1; p++)
        for (int q = -1; q <= 1; q++)
          window[count++] = x[(i + p) * m + j + q];
      for (int p = 1; p < 9; p++) {
        int value = window[p], q = p - 1;
        for (; q >= 0 && window[q] > value; q--)
          window[q + 1] = window[q];
        window[q + 1] = value;
      }
      y[i * m + j] = window[4];
    }
  PEMAP_LOOP_END;
  show("median");
}

static void onTheHeap(void) {
  double *work = b;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; each iteration has its own 'work'
  for (int i = 0; i < Items; i++) {
    memcpy(work, a + i, m * sizeof *work);
    c[i] = work[i % m];
  }
  PEMAP_LOOP_END;
  show("onTheHeap");
}

static void cleared(void) {
  double marks[8], stale[2] = {0};
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; each iteration has its own 'marks'
  for (int i = 0; i < Items; i++) {
    memset(marks, 0, sizeof marks);
    marks[y[i] % 8] = 1;
    c[i] = marks[3] + marks[i % 8];
  }
  // CHECK: remark: loop stays serial: 'stale[
  for (int i = 0; i < Items; i++) {
    stale[i % 2] = a[i];
    b[i] = stale[1 - i % 2];
  }
  PEMAP_LOOP_END;
  printf("%g %g\n", marks[2], marks[3]);
  show("cleared");
}

static void structure(void) {
  struct {
    double u, v;
  } pair;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; each iteration has its own 'pair'
  for (int i = 0; i < Items; i++) {
    pair.u = a[i];
    pair.v = b[i];
    const double *chosen = i & 1 ? &pair.u : &pair.v;
    c[i] = *chosen;
  }
  PEMAP_LOOP_END;
  printf("%g\n", pair.u);
  show("structure");
}

static void readByCallee(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; each iteration has its own 'table'
  for (int i = 0; i < Items; i++) {
    for (int j = 0; j < 8; j++)
      table[j] = a[i + j];
    c[i] = pick(i % 8);
  }
  PEMAP_LOOP_END;
  printf("%g\n", table[1]);
  show("readByCallee");
}

int main(void) {
  allocate();
  median();
  onTheHeap();
  cleared();
  structure();
  readByCallee();
}
