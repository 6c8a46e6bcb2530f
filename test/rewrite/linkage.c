// A converted file links with C objects under the names it had.
// RUN: split-file %s %t
// RUN: pemap-cc %t/library.c -o %t/library.cu
// RUN: %cc -w -c %t/main.c -o %t/main.o
// RUN: %emulate %t/library.cu %t/main.o -o %t/emulated
// RUN: %t/emulated | FileCheck %s
// RUN: %if nvcc %{ pemap-cc %t/library.cu %t/main.o -o %t/native && %t/native | FileCheck %s %}
// CHECK: 21 3 4 0 10 7

//--- library.c
const int limit = 3;
int class = 4;
int tentative;
int tentative;
int delete(int);
int min(int a, int b) { return a % 10 < b % 10 ? a : b; }
extern inline int twice(int x) { return 2 * x; }
int call_back(void) { return delete(6); }

//--- main.c
#include <stdio.h>
extern const int limit;
extern int class, tentative;
int min(int, int), twice(int), call_back(void);
int delete(int x) { return x + 1; }
int main(void) {
  printf("%d %d %d %d %d %d\n", min(21, 13), limit, class, tentative, twice(5),
         call_back());
}
