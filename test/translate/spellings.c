// Marks that macros make, and an error helper that no math error can reach.
// RUN: %compare %s --exact --seeds=1
// RUN: %compare %s --exact --seeds=1 --translate --targets=gpu
// RUN: pemap-cc -DREPORTS_LATER -Rpass-missed=pemap %s -o %t.cu 2>&1 | FileCheck %s
#include "Inputs/data.h"

#include <math.h>

#define BEGIN PEMAP_LOOP_START;
#define END PEMAP_LOOP_END;
#define SCOP _Pragma("scop")
#define ENDSCOP _Pragma("endscop")

static void die(const char *what) {
  perror(what);
  exit(1);
}

static void *allocated(size_t bytes) {
  void *memory = malloc(bytes);
  if (!memory)
    die("malloc");
  return memory;
}

int main(int argc, char **argv) {
  if (argc > 5)
    die(argv[0]);
  allocate();
  BEGIN
  for (int i = 0; i < Length; i++)
    // CHECK: :[[@LINE+1]]:{{.*}}stays off the GPU: 'sqrt' may set errno
    a[i] = floor(sqrt(b[i]));
  END
#ifdef REPORTS_LATER
  if (isnan(a[0]))
    die("sqrt");
#endif
  free(allocated(8));
  SCOP
  for (int i = 0;; i++) {
    if (i == Length - 3) {
      break;
    }
    b[i] += a[i];
  }
  ENDSCOP
  _Pragma("scop")
  for (int i = 0; i < Length; i++)
    c[i] -= b[i];
  _Pragma("endscop")
  show("all");
}
