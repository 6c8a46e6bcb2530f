// Each message appears once, at the user's line, and obeys the user's flags.
// RUN: %emulate -Wunused -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=UNUSED,SERIAL --implicit-check-not=warning:
// RUN: pemap-cc -Wunused -Wlogical-op %s -o %t.cu 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=UNUSED,SERIAL --implicit-check-not=warning:
// RUN: pemap-cc -fsyntax-only -Wno-pemap-serial %s 2>&1 | count 0
// RUN: pemap-cc -fsyntax-only -w %s 2>&1 | count 0
// RUN: not pemap-cc -fsyntax-only -Werror=pemap-serial %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ERROR
// RUN: not pemap-cc -fsyntax-only -Werror %s 2>&1 | FileCheck %s --check-prefix=ERROR
// RUN: pemap-cc -fsyntax-only -Werror -Wno-error=pemap-serial %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SERIAL
#include <pemap.h>

void decay(float *a, int n) {
  // SERIAL-DAG: messages.c:{{[0-9:]+}} warning: {{.*}}serial
  // ERROR: messages.c:{{[0-9:]+}} error: {{.*}}serial
  PEMAP_LOOP_START;
  for (int i = 1; i < n; ++i)
    a[i] = 1 / (1 + a[i - 1]);
  PEMAP_LOOP_END;
  // UNUSED-DAG: messages.c:[[@LINE+1]]:7: warning: unused variable
  int unused;
}
