// Comments, macros and layout stay; an invocation is expanded only when its
// macro cannot be edited for all its uses.
// RUN: pemap-cc %s -o %t.cu
// RUN: FileCheck %s --match-full-lines < %t.cu
#include <stdlib.h>

#define NEW_ROW(p) p = calloc(8, sizeof(int))
// CHECK: #define NEW_ROW(p) p = (int *)calloc(8, sizeof(int))
#define NEW(p) p = malloc(sizeof *p)
// CHECK: #define NEW(p) p = malloc(sizeof *p)

const char *names[] = {
    [0] = "zero", /* first */
    [2] = "two",
};
// CHECK: "zero", /* first */
// CHECK-NEXT: 0, "two"

void allocate(int *new, int *row, char *text) {
  NEW_ROW(new), NEW_ROW(row); /* Both are rows. */
  // CHECK: NEW_ROW(new_), NEW_ROW(row); /* Both are rows. */
  NEW(row), NEW(text);
  // CHECK: row = (int *)malloc(sizeof *row), text = (char *)malloc(sizeof *text);
}
