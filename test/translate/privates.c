// Each iteration gets its own scalars and small arrays, and the last values
// survive the loop.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="stays serial"
#include "Inputs/data.h"

static double shared;
static int counter;

static double squareOfShared(void) { return shared * shared + counter; }

static void lastValue(void) {
  double twice;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    twice = 2 * a[i];
    b[i] = twice;
  }
  PEMAP_LOOP_END;
  printf("%g\n", twice);
}

static void lastAssigned(void) {
  int position = -1, never = -1;
  double *element = NULL;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      if (x[i * m + j] > 140) {
        position = i * m + j;
        element = a + position;
      }
      if (y[j] > 99)
        never = j;
    }
  PEMAP_LOOP_END;
  printf("%d %d %td\n", position, never, element - a);
}

static void globalsOfACallee(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (counter = 0; counter < n; counter++) {
    shared = a[counter];
    c[counter] = squareOfShared();
  }
  PEMAP_LOOP_END;
  printf("%g %d\n", shared, counter);
}

static void oneMember(void) {
  struct {
    double changing, fixed;
  } pair = {1, 2};
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    pair.changing = a[i];
    b[i] = pair.changing + pair.fixed;
  }
  PEMAP_LOOP_END;
  printf("%g %g\n", pair.changing, pair.fixed);
}

static void median(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    double window[5];
    for (int k = 0; k < 5; k++) {
      int slot = k;
      for (; slot > 0 && window[slot - 1] > a[i + k]; slot--)
        window[slot] = window[slot - 1];
      window[slot] = a[i + k];
    }
    c[i] = window[2];
  }
  PEMAP_LOOP_END;
}

static void scratchOutside(void) {
  double scratch[4] = {1, 2, 3, 4};
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; each iteration has its own 'scratch'
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < 3; k++)
      scratch[k] = b[i + k];
    a[i] = scratch[i % 3];
  }
  PEMAP_LOOP_END;
  printf("%g %g\n", scratch[1], scratch[3]);
}

static void pivotBeforeItsRow(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    double pivot = b[i * n + i];
    // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs inside each thread
    for (int j = 0; j < n; j++)
      b[i * n + j] -= pivot;
  }
  PEMAP_LOOP_END;
}

static void constantTable(void) {
  static const int offsets[] = {-1, 0, 2};
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 1; i < n; i++)
    for (int k = 0; k < 3; k++)
      c[i] += a[i + offsets[k]];
  PEMAP_LOOP_END;
}

static void carried(void) {
  int state = 1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    x[i] = y[i] + i;
  // CHECK: remark: loop stays serial: 'state'
  for (int i = 0; i < n; i++) {
    y[i] = state;
    state = (state * state + x[i]) % 97;
  }
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  lastValue();
  show("lastValue");
  lastAssigned();
  show("lastAssigned");
  globalsOfACallee();
  show("globalsOfACallee");
  oneMember();
  show("oneMember");
  median();
  show("median");
  scratchOutside();
  show("scratchOutside");
  pivotBeforeItsRow();
  show("pivotBeforeItsRow");
  constantTable();
  show("constantTable");
  carried();
  show("carried");
}
