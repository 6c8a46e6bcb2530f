// Weighted inner products of all pairs of rows, of which half are computed.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int n, int length, double x[n][length], double weight[length],
                 double gram[n][n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      gram[i][j] = 0;
      for (int k = 0; k < length; k++)
        gram[i][j] += weight[k] * x[i][k] * x[j][k];
    }
#pragma endscop
}

static void flat(int n, int length, const float *x, const float *weight,
                 float *gram) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      const float *first = x + i * length, *second = x + j * length;
      float sum = 0;
      for (int k = 0; k < length; k++)
        sum += weight[k] * first[k] * second[k];
      gram[i * n + j] = sum;
    }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int n = (large ? 2400 : 48) - is_flat, length = (large ? 1600 : 32) + is_flat;
  void *(*noisy)(long) = is_flat ? noisy_float : noisy_double;
  void *x = noisy(n * length), *weight = noisy(length), *gram = noisy(n * n);
  double start = wall_time();
  if (is_flat)
    flat(n, length, x, weight, gram);
  else
    tidy(n, length, x, weight, gram);
  report_work(start, (is_flat ? 4.0 : 8.0) * (n * length + n * n / 2));
  (is_flat ? digest_float : digest_double)(gram, n * n);
  free(x);
  free(weight);
}
