// Kernels are C++, but compute what the C says.
// RUN: %compare %s --exact --seeds=1
// RUN: %if nvcc %{ pemap-cc -fpemap-device=cuda -c %s -o %t.o %}
#include "Inputs/data.h"
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum level { Low, High };

struct flags {
  unsigned small : 3;
  int sign : 5;
};

struct __attribute__((packed)) tagged {
  char tag;
  int value;
};

static double oldStyle(real, narrow)
float real;
signed char narrow;
{
  return real * narrow;
}

static void sizes(void) {
  double local[9] = {1};
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    a[i] = sizeof local + sizeof 'a' + sizeof(i < 2) + sizeof !i + local[i % 9];
  PEMAP_LOOP_END;
}

static void enumerations(void) {
  enum level low = Low;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    enum level level = y[i];
    level++;
    a[i] = (low - 1 > 0) + 2 * (Low - 1 > 0) + (level - 100) / 65536;
  }
  PEMAP_LOOP_END;
}

static void layouts(void) {
  struct flags flags[64] = {{0}};
  struct tagged tagged[64] = {{0}};
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    flags[i].small = x[i];
    flags[i].sign = y[i] - 6;
    tagged[i].value = (flags[i].small - 9) / 2 + flags[i].sign;
  }
  PEMAP_LOOP_END;
  for (int i = 0; i < n; i++)
    y[i] = tagged[i].value;
}

static void punning(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    union {
      float real;
      uint32_t bits;
    } value = {.real = b[i]};
    x[i] = value.bits >> 16;
  }
  PEMAP_LOOP_END;
}

static void conversions(void) {
  const void *untyped = b;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    const double *typed = untyped;
    float narrowed[] = {a[i], i};
    char unterminated[3] = "abc";
    bool truth = a[i] / 64;
    c[i] = typed[i] + narrowed[i % 2] + unterminated[i % 3] + truth +
           oldStyle(b[i] / 4, y[i]);
  }
  PEMAP_LOOP_END;
}

static void literalsAndOperators(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    x[i] = "a\"b\\c\n\0017"[i % 8] + '\377' + 010 + (-1 < 0u) - -y[i] -
           (y[i] - (i - 2)) + (int)0x1.8p1;
  PEMAP_LOOP_END;
}

static void mathLibrary(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    float single = b[i];
    int exponent;
    a[i] = frexp(single, &exponent);
    // C takes this root in double, and C++ in float.
    x[i] = (sqrt(single) - sqrtf(single)) * 0x1p30;
    y[i] = exponent + abs(y[i] - 6);
  }
  PEMAP_LOOP_END;
}

static void shadowing(void) {
  int offset = 5;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    int n = i + offset;
    {
      int offset = 2 * n, i = offset + 1;
      a[n] = i;
    }
  }
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  sizes();
  show("sizes");
  enumerations();
  show("enumerations");
  layouts();
  show("layouts");
  punning();
  show("punning");
  conversions();
  show("conversions");
  literalsAndOperators();
  show("literalsAndOperators");
  mathLibrary();
  show("mathLibrary");
  shadowing();
  show("shadowing");
}
