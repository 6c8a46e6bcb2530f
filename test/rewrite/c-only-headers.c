// <complex.h>, <tgmath.h> and <stdatomic.h> mean something else in C++.
// RUN: %cc -w -O2 %s -o %t.plain -lm
// RUN: pemap-cc -w %s -o %t.cu
// RUN: %{prints-the-same}
#include <complex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <tgmath.h>

static const double complex turn = 0.5 + 0.25 * I;
static atomic_int counter = 2;
static _Atomic long total;
static _Atomic(unsigned) mask = ATOMIC_VAR_INIT(7);
static atomic_flag lock = ATOMIC_FLAG_INIT;

int main(void) {
  double complex z = __builtin_complex(3.0, 4.0), table[] = {1, 2.0i, z};
  float complex narrow = z * turn;
  double real = z;
  z = conj(z) / turn + table[1];
  printf("%g %g %g %g %g %d\n", creal(z), cimag(z), cimag(narrow), real,
         cabs(table[2]), (int)z);

  volatile float f = 2;
  volatile int n = 2;
  printf("%.17g %.17g %g %zu %g\n", sqrt(f), sqrt(n), fabs(table[2]),
         sizeof pow(f, n), cimag(sqrt(-4 + 0 * I)));

  int expected = 4;
  counter++;
  total += 5;
  mask &= 3;
  atomic_fetch_add_explicit(&counter, 1, memory_order_relaxed);
  atomic_compare_exchange_strong(&counter, &expected, 9);
  atomic_thread_fence(memory_order_seq_cst);
  printf("%d %ld %u %d\n", counter, atomic_load(&total), mask,
         atomic_flag_test_and_set(&lock));
}
