// Complex arithmetic keeps C's infinities and range, on the host and by the
// formulas that only a GPU uses.
// RUN: %compare %s --targets=gpu --seeds=1
// RUN: %cxx -std=c++17 -I %build/include/pemap/emulator %S/Inputs/portable.cpp -o %t && %t
#include <complex.h>
#include <math.h>
#include <pemap.h>
#include <stdio.h>

enum { Parts = 6, N = Parts * Parts };
static const double parts[Parts] = {0, -1.5, 3e200, 1e-200, INFINITY, NAN};
static double _Complex z[N], products[N][N];
static float _Complex mixed[N];

int main(void) {
  for (int i = 0; i < N; i++) {
    __real__ z[i] = parts[i / Parts];
    __imag__ z[i] = parts[i % Parts];
  }
  double _Complex sum = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++)
      products[i][j] = z[i] * z[j];
    mixed[i] = i - 2 * I;
    mixed[i] *= 0.5;
    sum += mixed[i] ? cabsf(mixed[i]) / conj(mixed[i]) : 1;
  }
  PEMAP_LOOP_END;
  int infinite = 0;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      infinite += isinf(creal(products[i][j])) || isinf(cimag(products[i][j]));
  printf("%d %.6g %.6g\n", infinite, creal(sum), cimag(sum));
}
