// A refusal points at the access in the way, in the user's words, and says what
// to change. A region warns only if nothing in it is parallel.
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=warning:
// RUN: pemap-cc -fpemap-fp=strict %s -o %t.cu 2>&1 | FileCheck %s --check-prefix=STRICT
// expect: parallel
// RUN: %compare %s --seeds=1
#include "Inputs/data.h"

static void readsEarlier(void) {
  PEMAP_LOOP_START;
  for (int i = 1; i < n; i++)
    b[i] = 1 / (1 + b[i - 1]);
  // CHECK: :[[@LINE-1]]:21: warning: loop stays serial: 'b[i - 1]' is written by the previous iteration [-Wpemap-serial]
  // CHECK: :[[@LINE-2]]:5: note: written here
  // CHECK: :[[@LINE-4]]:3: note: for this loop, write the results to a second array, if the old values are meant
  PEMAP_LOOP_END;
}

static void readsLater(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    a[i] = a[i + 1] * a[i];
  // CHECK: :[[@LINE-1]]:12: warning: loop stays serial: 'a[i + 1]' is overwritten by the next iteration
  // CHECK: :[[@LINE-2]]:5: note: written here
  PEMAP_LOOP_END;
}

static int draw(void) { return rand() % 100; }
// CHECK: :[[@LINE-1]]:32: warning: loop stays serial: it calls 'rand', which has one hidden state

static void sharesAGenerator(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    x[i] = draw();
  // CHECK: :[[@LINE-1]]:12: note: in this call to 'draw'
  // CHECK: :[[@LINE-3]]:3: note: for this loop, give each iteration a generator of its own
  PEMAP_LOOP_END;
}

static void hasNoLoop(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE-1]]:3: warning: region stays serial: it has no loop that could run in parallel
  a[0] = 1;
  PEMAP_LOOP_END;
}

static void hasParallelRows(void) {
  PEMAP_LOOP_START;
  for (int i = 1; i < n; i++)
    for (int j = 0; j < m; j++)
      b[i * m + j] = 1 / (1 + b[(i - 1) * m + j]);
  // CHECK: :[[@LINE-1]]:31: remark: loop stays serial: 'b[(i - 1) * m + j]' is written by the previous iteration [-Rpass-missed=pemap]
  // CHECK: :[[@LINE-3]]:5: remark: loop runs in parallel on the GPU or CPU threads [-Rpass=pemap]
  PEMAP_LOOP_END;
}

static void sumsReals(void) {
  double sum = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    sum += a[i];
  // CHECK: :[[@LINE-2]]:3: remark: loop runs in parallel on the GPU or CPU threads; 'sum' is a sum
  // STRICT: :[[@LINE-2]]:5: warning: loop stays serial: -fpemap-fp=strict keeps the order in which 'sum' accumulates
  PEMAP_LOOP_END;
  printf("%g\n", sum);
}

int main(void) {
  allocate();
  readsEarlier();
  show("readsEarlier");
  readsLater();
  show("readsLater");
  sharesAGenerator();
  show("sharesAGenerator");
  hasNoLoop();
  show("hasNoLoop");
  hasParallelRows();
  show("hasParallelRows");
  sumsReals();
  show("sumsReals");
}
