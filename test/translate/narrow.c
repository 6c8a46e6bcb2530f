// Loops over narrow elements move 16 bytes at a time, whatever the alignment
// and the length; and the loops that cannot, do not.
// RUN: %compare %s --exact --targets=gpu,threads --seeds=1 --flag=-fpemap-fp=strict
// RUN: pemap-cc %s -o %t.cu -Rpass=pemap 2>&1 | FileCheck %s --implicit-check-not="16 bytes"
#include <pemap.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  uint8_t r, g, b;
} Pixel;

static void to_gray(const uint8_t *rgb, uint8_t *gray, int pitch, int w, int h) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      int at = y * pitch + x;
      gray[at] = (77 * rgb[3 * at] + 150 * rgb[3 * at + 1] + 29 * rgb[3 * at + 2]) >> 8;
    }
  PEMAP_LOOP_END;
}

static void to_planes(const Pixel *in, uint8_t *r, uint8_t *b, int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int i = 0; i < n; i++) {
    r[i] = in[i].r;
    b[i] = in[i].b;
  }
  PEMAP_LOOP_END;
}

static void tint(uint8_t *rgb, const uint8_t *alpha, int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int i = 0; i < n; i++)
    for (int c = 1; c <= 3; c++)
      rgb[3 * i + c - 1] += alpha[i] >> c;
  PEMAP_LOOP_END;
}

static void edges(const uint8_t *in, int16_t *out, int w, int h) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      out[y * w + x] = 4 * in[y * w + x] - in[y * w + x - 1] - in[y * w + x + 1] -
                       in[(y - 1) * w + x] - in[(y + 1) * w + x];
  PEMAP_LOOP_END;
}

static void clip(int16_t *a, int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int i = 0; i < n; i++) {
    if (a[i] > 9000)
      a[i] = a[i] / 2;
    else if (a[i] < -9000)
      a[i] = -9000;
    a[i] ^= 1;
  }
  PEMAP_LOOP_END;
}

static void threshold(const int8_t *in, uint8_t *out, const uint8_t *table, int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int i = 0; i < n; i++) {
    if (*in > 0)
      *out = table[*in];
    else
      *out = 7;
    in++, out++;
  }
  PEMAP_LOOP_END;
}

static long widen(const uint8_t *a, const uint8_t *b, float *out, int n) {
  long distance = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int i = 0; i < n; i++) {
    out[i] = a[i] * 0.25f;
    distance += abs(a[i] - b[2 * i]);
  }
  PEMAP_LOOP_END;
  return distance;
}

static void count(const uint8_t *a, int *bins, int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int i = 0; i < n; i++)
    bins[a[i]]++;
  PEMAP_LOOP_END;
}

// Where sum is a, the second statement reads what the first wrote.
static void butterfly(const uint8_t *a, const uint8_t *b, uint8_t *sum,
                      uint8_t *difference, int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}16 bytes
  for (int i = 0; i < n; i++) {
    sum[i] = a[i] + b[i];
    difference[i] = a[i] - b[i];
  }
  PEMAP_LOOP_END;
}

static void near_misses(const uint8_t *in, uint8_t *out, int n) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) // The gaps are not this loop's to write.
    out[2 * i] = in[i];
  for (int i = 0; i < n; i++) // Nor are the elements that it skips.
    if (in[i] & 1)
      out[i] = in[i];
  for (int i = 0; i < n; i++) // One of the two ends may not exist.
    out[i] += in[i] > 99 ? in[i + 1] : 0;
  for (int i = 0; i < n; i++)
    out[i] ^= in[n - 1 - i];
  for (int i = 0; i < n; i++)
    for (int c = 0; c < 3; c++) {
      if (in[i] % 4 == c)
        break;
      out[3 * i + c] = c;
    }
  PEMAP_LOOP_END;
}

// Other rows reach the same elements, so each row has a launch of its own.
static void columns(const uint8_t *in, int16_t *sums, uint8_t *marks, int n) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+2]]:5: remark: {{.*}}16 bytes
  for (int y = 0; y < 9; y++)
    for (int x = 0; x < n; x++)
      sums[x + y] += in[y * n + x];
  for (int x = 0; x < n; x++) // Several iterations mark one element.
    marks[in[x]] = 1;
  PEMAP_LOOP_END;
}

enum { Bytes = 4096 };
static _Alignas(16) uint8_t A[Bytes], B[Bytes], C[Bytes];
static _Alignas(16) int16_t S[Bytes];
static float F[Bytes];
static int Bins[256];

static unsigned hash(const void *data, size_t bytes) {
  unsigned h = 0;
  for (size_t i = 0; i < bytes; i++)
    h = h * 31 + ((const uint8_t *)data)[i];
  return h;
}

int main(void) {
  unsigned seed = 1;
  for (int round = 0; round < 48; round++) {
    for (int i = 0; i < Bytes; i++) {
      seed = seed * 1664525 + 1013904223;
      A[i] = seed >> 24, B[i] = seed >> 16, C[i] = seed >> 8, S[i] = seed >> 12;
    }
    int p = round % 16, q = (round * 7 + round / 16) % 16, n = 120 + round * 5;
    to_gray(A + p, B + q, n + round % 3, n, 3);
    printf("%u", hash(B, Bytes));
    to_planes((const Pixel *)(A + p), B + q, C + (round % 2 ? q : p), n);
    tint(A + q, B + p, n);
    edges(A + p, S + q, n, 5);
    printf(" %u %u", hash(C, Bytes), hash(S, sizeof S));
    clip(S + 2000 + p, n);
    threshold((const int8_t *)A + q, C + p, B, n);
    printf(" %ld", widen(A + p, B + q, F + round % 5, n));
    count(C + q, Bins, n);
    printf(" %u", hash(C, Bytes));
    butterfly(A + p, B + q, round % 2 ? A + p : A + 1024 + p, C + p, n);
    printf(" %u", hash(C, Bytes));
    near_misses(A + p, C + q, n);
    columns(A + p, S + 3000 + q, B + 2000 + q, n);
    printf(" %u %u %u %u %u %u\n", hash(A, Bytes), hash(B, Bytes), hash(C, Bytes),
           hash(S, sizeof S), hash(F, sizeof F), hash(Bins, sizeof Bins));
  }
}
