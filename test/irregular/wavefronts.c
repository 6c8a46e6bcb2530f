// Nests whose cells wait for their neighbours in both directions.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 | FileCheck %s
#include "../translate/Inputs/data.h"

static int larger(int p, int q) { return p > q ? p : q; }

static void alignment(void) {
  int best = 0, row = 0, column = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads, as a wavefront; 'best' is a maximum
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++) {
      int score =
          larger(x[(i - 1) * m + j - 1] + (y[i] % 4 == y[j] % 4 ? 3 : -3),
                 larger(x[(i - 1) * m + j], x[i * m + j - 1]) - 2) %
          50;
      x[i * m + j] = score;
      if (score > best) {
        best = score;
        row = i;
        column = j;
      }
    }
  PEMAP_LOOP_END;
  printf("%d %d %d\n", best, row, column);
  show("alignment");
}

static void backwards(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads, as a wavefront
  for (int i = n - 1; i >= 0; i--)
    for (int j = m - 2; j >= 0; j--)
      x[i * m + j] = (x[(i + 1) * m + j] + x[i * m + j + 1]) % 97;
  PEMAP_LOOP_END;
  show("backwards");
}

static void skewed(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads, as a wavefront
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m - 1; j++)
      x[i * m + j] = (x[(i - 1) * m + j + 1] + x[i * m + j - 1]) % 97;
  // CHECK: remark: loop stays serial: 'y[
  for (int i = 1; i < n; i++)
    for (int j = 0; j < m; j++)
      y[i * m + j] = (y[(i - 1) * m + j] + y[i * m + j - 1]) % 97;
  PEMAP_LOOP_END;
  show("skewed");
}

static void skipsCells(void) {
  int i, j, value = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads, as a wavefront
  for (i = 1; i < n; i++)
    for (j = 1; j < m; j++) {
      value = (x[(i - 1) * m + j] + x[i * m + j - 1] + 400) % 7;
      if (value == 2)
        continue;
      x[i * m + j] = value;
    }
  PEMAP_LOOP_END;
  printf("%d %d %d\n", i, j, value);
  show("skipsCells");
}

static void twoRows(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads, as a wavefront
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++)
      x[i % 2 * m + j] =
          (x[(i - 1) % 2 * m + j] + x[i % 2 * m + j - 1] + y[i]) % 97;
  PEMAP_LOOP_END;
  show("twoRows");
}

int main(void) {
  allocate();
  alignment();
  backwards();
  skewed();
  skipsCells();
  twoRows();
}
