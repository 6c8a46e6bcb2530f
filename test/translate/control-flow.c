// An iteration may branch and jump as it likes, so long as it stays inside.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="stays serial"
#include "Inputs/data.h"

static void whileAndBreak(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    int value = i + 1, steps = 0;
    // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs inside each thread
    while (value != 1) {
      if (++steps == 40)
        break;
      value = value % 2 ? 3 * value + 1 : value / 2;
    }
    x[i] = steps;
  }
  PEMAP_LOOP_END;
}

static void switchAndContinue(void) {
  double sum = 0;
  int last = -1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'sum' is a sum
  for (int i = 0; i < n; i++) {
    switch (y[i]) {
    case 0:
      b[i] = 0; // Falls through.
    case 1:
      b[i] += 1;
      break;
    case 2:
      continue;
    default:
      last = i;
    }
    sum += a[i];
  }
  PEMAP_LOOP_END;
  printf("%g %d\n", sum, last);
}

static void gotoPastADeclaration(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    if (y[i] < 3)
      goto done;
    double twice = 2 * b[i];
    a[i] = twice;
  done:;
  }
  PEMAP_LOOP_END;
}

static void gotoBackwards(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    int rest = i, digits = 0;
  again:
    digits++;
    if (rest /= 3)
      goto again;
    x[i] = digits;
  }
  PEMAP_LOOP_END;
}

static void gotoOutOfAnInnerLoop(void) {
  int complete = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'complete' is a sum
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) {
      if (x[i * m + j] > 147)
        goto next;
      a[i * m + j] = 1;
    }
    complete++;
  next:;
  }
  PEMAP_LOOP_END;
  printf("%d\n", complete);
}

static void continueAtBothLevels(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    if (y[i] == 3)
      continue;
    for (int j = 0; j < m; j++) {
      if (j == i)
        continue;
      a[i * m + j] = 1;
    }
  }
  PEMAP_LOOP_END;
}

static void redAndBlack(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop is restructured, and runs in parallel
  for (int colour = 0; colour < 2; colour++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++)
        if ((i + j) % 2 == colour)
          a[i * m + j] = a[i * m + j - 1] + a[(i + 1) * m + j];
  PEMAP_LOOP_END;
}

static void leavesEarly(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    a[i] += 1;
  // CHECK: remark: loop stays serial: 'break' can end it early
  for (int i = 0; i < n; i++) {
    b[i] = a[i];
    if (b[i] > 45)
      break;
  }
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  whileAndBreak();
  show("whileAndBreak");
  switchAndContinue();
  show("switchAndContinue");
  gotoPastADeclaration();
  show("gotoPastADeclaration");
  gotoBackwards();
  show("gotoBackwards");
  gotoOutOfAnInnerLoop();
  show("gotoOutOfAnInnerLoop");
  continueAtBothLevels();
  show("continueAtBothLevels");
  redAndBlack();
  show("redAndBlack");
  leavesEarly();
  show("leavesEarly");
}
