// Unmarked arithmetic follows its data only where no bit can change.
// RUN: %compare %s --exact --seeds=1 --targets=gpu
// RUN: pemap-cc %s -o %t.cu
// RUN: grep ^__global__ %t.cu | FileCheck %s --implicit-check-not=__global__
// expect: all
#include <math.h>
#include <pemap.h>
#include <stdio.h>

enum { N = 2000 };
static double u[N], v[N];

int main(void) {
  double sum = 0;
  for (int t = 0; t < 3; t++) {
    PEMAP_LOOP_START;
    // CHECK: __global__ {{.*}}main_[[@LINE+1]]_kernel
    for (int i = 0; i < N; i++)
      v[i] += 1.0 / (i + 1);
    PEMAP_LOOP_END;
    // CHECK: __global__ {{.*}}main_[[@LINE+1]]_kernel
    for (int i = 0; i < N; i++)
      u[i] -= v[i];
    // CHECK: __global__ {{.*}}main_[[@LINE+1]]_kernel
    u[0] = 0.3 * (u[1] + u[2]);
    u[1] = 0.3 * u[2] + u[3];
    for (int i = 0; i < N; i++)
      u[i] += 0.1 * v[i];
    for (int i = 0; i < N; i++)
      v[i] = exp(u[i]);
    for (int i = 0; i < N; i++)
      v[i] = sum += u[i];
  }
  printf("%a %a %a\n", u[0], u[N - 1], sum);
}
