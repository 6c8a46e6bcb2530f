// Prefix sums and compaction, beside running values that steer their loop.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 | FileCheck %s
#include "../translate/Inputs/data.h"

enum { Items = 3001 };

static void inclusive(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'a[i - 1]' is a running sum
  for (int i = 1; i < Items; i++)
    a[i] += a[i - 1];
  // CHECK: remark: loop stays serial: 'b[i - 1]'
  for (int i = 1; i < Items; i++)
    b[i] -= b[i - 1];
  PEMAP_LOOP_END;
  show("inclusive");
}

static void exclusiveInPlace(void) {
  int sum = 0, capped = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'sum' is a running sum
  for (int i = 0; i < Items; i++) {
    int count = x[i];
    x[i] = sum;
    sum += count;
  }
  // CHECK: remark: loop stays serial: {{.*}}'capped'
  for (int i = 0; i < Items; i++) {
    if (capped < 500)
      capped += y[i];
    c[i] = capped;
  }
  PEMAP_LOOP_END;
  printf("%d %d\n", sum, capped);
  show("exclusiveInPlace");
}

static void highestPrefix(void) {
  int sum = 0, best = -1, at = -1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'sum' is a running sum
  for (int i = 0; i < Items; i++) {
    sum += x[i] - 25;
    if (sum > best) {
      best = sum;
      at = i;
    }
  }
  PEMAP_LOOP_END;
  printf("%d %d %d\n", sum, best, at);
  show("highestPrefix");
}

static void partition(void) {
  int kept = 5, dropped = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'kept' is a running sum
  for (int i = 0; i < Items; i++) {
    if (x[i] > 0) {
      y[kept++] = i;
      continue;
    }
    c[dropped++] = i;
  }
  PEMAP_LOOP_END;
  printf("%d %d\n", kept, dropped);
  show("partition");
}

static void leavesGaps(void) {
  int kept = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'kept' is a running sum
  for (int i = 0; i < Items; i++)
    if (x[i] > 50) {
      y[kept] = i;
      kept += 2;
    }
  PEMAP_LOOP_END;
  printf("%d\n", kept);
  show("leavesGaps");
}

static void throughPointer(void) {
  double *out = c;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'out' is a running sum
  for (int i = 0; i < Items; i++)
    if (x[i] > 50) {
      *out++ = i;
      if (y[i] > 4)
        *out++ = 2;
    }
  PEMAP_LOOP_END;
  printf("%td\n", out - c);
  show("throughPointer");
}

static void compressesRows(void) {
  int kept = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'kept' is a running sum
  for (int i = 0; i < n; i++) {
    x[i] = kept;
    for (int j = 0; j < m; j++)
      if (a[i * m + j] > 20) {
        y[kept] = j;
        c[kept] = a[i * m + j];
        kept++;
      }
  }
  PEMAP_LOOP_END;
  printf("%d\n", kept);
  show("compressesRows");
}

int main(void) {
  allocate();
  inclusive();
  exclusiveInPlace();
  highestPrefix();
  partition();
  leavesGaps();
  throughPointer();
  compressesRows();
}
