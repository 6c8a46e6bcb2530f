// A dense layer: a matrix product between a bias and a rectifier.
// expect: any
// variants: tidy flat
#include "nests.h"

static void tidy(int m, int n, int depth, double in[m][depth],
                 double weight[depth][n], double bias[n], double out[m][n]) {
#pragma scop
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double sum = -0.5 * depth * bias[j];
      for (int k = 0; k < depth; k++)
        sum += in[i][k] * weight[k][j];
      out[i][j] = sum > 0 ? sum : 0;
    }
#pragma endscop
}

static void flat(int m, int n, int depth, const double *in,
                 const double *weight, const double *bias, double *out) {
#pragma scop
  for (int i = 0; i < m; i++) {
    double *row = out + i * n;
    for (int j = 0; j < n; j++)
      row[j] = -0.5 * depth * bias[j];
    for (int k = 0; k < depth; k++)
      for (int j = 0; j < n; j++)
        row[j] += in[i * depth + k] * weight[k * n + j];
    for (int j = 0; j < n; j++)
      row[j] = row[j] > 0 ? row[j] : 0;
  }
#pragma endscop
}

static void measure(int is_flat, int large) {
  int m = (large ? 2000 : 48) - is_flat, n = (large ? 1600 : 40) + is_flat;
  int depth = (large ? 1800 : 32) + is_flat;
  void *in = noisy_double(m * depth), *weight = noisy_double(depth * n);
  void *bias = noisy_double(n), *out = noisy_double(m * n);
  double start = wall_time();
  if (is_flat)
    flat(m, n, depth, in, weight, bias, out);
  else
    tidy(m, n, depth, in, weight, bias, out);
  report_work(start, 8.0 * (m * depth + depth * n + m * n));
  digest_double(out, m * n);
  free(in);
  free(weight);
  free(bias);
}
