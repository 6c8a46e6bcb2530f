// A strided convolution, column statistics and transposes.
// RUN: %compare %s --seeds=1
// expect: all
#include <math.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct {
  int n, c, h, w;
  float *data;
} Tensor;
static inline float *at(Tensor t, int n, int c, int y, int x) {
  return t.data + ((n * t.c + c) * t.h + y) * t.w + x;
}
static Tensor make(int n, int c, int h, int w) {
  Tensor t = {n, c, h, w, malloc(4 * n * c * h * w)};
  for (int i = 0; i < n * c * h * w; i++)
    t.data[i] = i * 7 % 11 - 5;
  return t;
}
static void conv(Tensor in, Tensor k, Tensor out, int stride, int pad) {
  PEMAP_LOOP_START;
  for (int n = 0; n < out.n; n++)
    for (int o = 0; o < out.c; o++)
      for (int y = 0; y < out.h; y++)
        for (int x = 0; x < out.w; x++) {
          float s = 0;
          for (int c = 0; c < in.c; c++)
            for (int a = 0; a < k.h; a++)
              for (int b = 0; b < k.w; b++) {
                int yy = y * stride + a - pad, xx = x * stride + b - pad;
                if (yy < 0 || yy >= in.h || xx < 0 || xx >= in.w)
                  continue;
                s += *at(in, n, c, yy, xx) * *at(k, o, c, a, b);
              }
          *at(out, n, o, y, x) = fmaxf(s, 0);
        }
  PEMAP_LOOP_END;
}
static void stats(int rows, int cols, const float *x, double *mean, float *hi) {
  PEMAP_LOOP_START;
  for (int j = 0; j < cols; j++)
    mean[j] = 0, hi[j] = -INFINITY;
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++) {
      mean[j] += x[i * cols + j];
      if (x[i * cols + j] > hi[j])
        hi[j] = x[i * cols + j];
    }
  PEMAP_LOOP_END;
}
static void transpose(int n, float *a, float *b) {
  PEMAP_LOOP_START;
  for (int ii = 0; ii < n; ii += 8)
    for (int jj = 0; jj < n; jj += 8)
      for (int i = ii; i < ii + 8 && i < n; i++)
        for (int j = jj; j < (jj + 8 < n ? jj + 8 : n); j++)
          b[j * n + i] = a[i * n + j];
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      float t = a[i * n + j];
      a[i * n + j] = a[j * n + i];
      a[j * n + i] = t;
    }
  PEMAP_LOOP_END;
}
int main(void) {
  Tensor in = make(2, 3, 16, 16), k = make(4, 3, 3, 3), out = make(2, 4, 8, 8);
  conv(in, k, out, 2, 1);
  double m[64];
  float hi[64];
  stats(8, 64, out.data, m, hi);
  transpose(21, in.data, out.data);
  printf("%g %g %g %g\n", m[9], hi[20], in.data[50], out.data[51]);
}
