// Butterflies, a bit reversal and an odd-even sort.
// RUN: %compare %s --seeds=1
// expect: all
#include <math.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
static unsigned rev(unsigned x, int bits) {
  unsigned r = 0;
  for (int b = 0; b < bits; b++)
    r = r << 1 | (x >> b & 1);
  return r;
}
int main(int argc, char **argv) {
  int bits = 9 + argc, n = 1 << bits;
  double *re = malloc(n * 8), *im = calloc(n, 8), *x = malloc(n * 8);
  int *key = malloc(n * 4);
  for (int i = 0; i < n; i++)
    x[i] = i % 17, key[i] = i * 7919 % 1009;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    re[i] = x[rev(i, bits) & (n - 1)];
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (int len = 2; len <= n; len <<= 1)
    for (int s = 0; s < n; s += len)
      for (int k = 0; k < len / 2; k++) {
        double a = -2 * M_PI * k / len, c = cos(a), d = sin(a);
        int p = s + k, q = p + len / 2;
        double u = re[q] * c - im[q] * d, v = re[q] * d + im[q] * c;
        re[q] = re[p] - u;
        im[q] = im[p] - v;
        re[p] += u;
        im[p] += v;
      }
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (int ph = 0; ph < 20; ph++)
    for (int i = ph & 1; i + 1 < n; i += 2)
      if (key[i] > key[i + 1]) {
        int t = key[i];
        key[i] = key[i + 1];
        key[i + 1] = t;
      }
  PEMAP_LOOP_END;
  printf("%.7g %.7g %d\n", re[60], im[61], key[100]);
}
