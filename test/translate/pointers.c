// Arrays are found behind plain pointers, VLAs, globals and structures, with no
// restrict and no sizes.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="stays serial"
#include "Inputs/data.h"

struct field {
  int size;
  double *values;
};

struct model {
  struct field current, *forcing;
  double *buffers[2];
  int active;
};

struct series {
  int size;
  double values[];
};

static double planes[2][64];

static void variableLengthArrays(void) {
  int width = m;
  double (*rows)[width] = (void *)a;
  double copy[n][width];
  width = 3; // The types keep the length that they had.
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop is collapsed
    for (int j = 0; j < m; j++)
      copy[i][j] = rows[i][j] + sizeof *rows;
  PEMAP_LOOP_END;
  printf("%g\n", copy[7][30]);
}

static void nestedStructures(void) {
  struct field forcing = {n, b};
  struct model whole = {{n, a}, &forcing, {c, c + 100}, 1}, *p = &whole;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < p->current.size; i++)
    p->current.values[i] = p->forcing->values[i] + p->buffers[p->active][i];
  PEMAP_LOOP_END;
}

static void flexibleMember(void) {
  struct series *s = malloc(sizeof *s + n * sizeof(double));
  s->size = n;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < s->size; i++)
    s->values[i] = a[i];
  PEMAP_LOOP_END;
  printf("%g\n", s->values[n - 1]);
  free(s);
}

static void alternatingPlanes(void) {
  PEMAP_LOOP_START;
  // CHECK: remark: loop stays serial:
  for (int step = 0; step < 9; step++)
    // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
    for (int i = 1; i < n; i++)
      planes[(step + 1) % 2][i] = planes[step % 2][i - 1] + i;
  PEMAP_LOOP_END;
  printf("%g\n", planes[1][40]);
}

static void negativeStride(void) {
  int stride = -m;
  double *bottom = a + (n - 1) * m;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      bottom[i * stride + j] = i;
  PEMAP_LOOP_END;
}

static void periodic(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      b[i * m + j] = a[(i + n - 1) % n * m + (j + 1) % m];
  PEMAP_LOOP_END;
}

static void chosenArray(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    double *target = y[i] % 2 ? a : b;
    target[i] = 0;
  }
  PEMAP_LOOP_END;
}

static void optionalArguments(void) {
  const double *weights = n > 99 ? c : NULL, *scale = weights;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    a[i] = (weights ? weights[i] : 1) + (scale ? *scale : b[i]);
  PEMAP_LOOP_END;
}

static void interleaved(void) {
  double *real = a, *imaginary = a + 1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    real[2 * i] += 1;
    imaginary[2 * i] -= 1;
  }
  PEMAP_LOOP_END;
}

static void bytesOfOtherElements(void) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++)
    x[i] += i;
  // CHECK: remark: loop stays serial: 'x[i]' is overwritten by a later iteration
  for (int i = 0; i < n; i++)
    ((char *)x)[i] = x[i] % 100;
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  variableLengthArrays();
  show("variableLengthArrays");
  nestedStructures();
  show("nestedStructures");
  flexibleMember();
  show("flexibleMember");
  alternatingPlanes();
  show("alternatingPlanes");
  negativeStride();
  show("negativeStride");
  periodic();
  show("periodic");
  chosenArray();
  show("chosenArray");
  optionalArguments();
  show("optionalArguments");
  interleaved();
  show("interleaved");
  bytesOfOtherElements();
  show("bytesOfOtherElements");
}
