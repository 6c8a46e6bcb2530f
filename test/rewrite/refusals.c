// What would lose its meaning is named, with its place and the way out.
// RUN: rm -f %t.cu
// RUN: not pemap-cc -w %s -o %t.cu 2>&1 | FileCheck %s --implicit-check-not=error:
// RUN: not test -e %t.cu
// RUN: pemap-cc -w -fpemap-device=none -c %s -o %t.o
// RUN: echo 'int main(void) { return 0; }' > %t.c
// RUN: not pemap-cc -fshort-enums %t.c -o %t.cu 2>&1 | FileCheck %s --check-prefix=FLAG
// FLAG: :1:1: error: cannot convert a program built with -fshort-enums
#include <string.h>

enum later *early;
// CHECK: refusals.c:[[@LINE-1]]:6: error: cannot convert an enum that is used before it is defined to CUDA C++; building with 'pemap-cc file.c -o prog' keeps host code as C

struct ring {
  struct ring *next;
};
struct ring ring = {&(struct ring){&ring}};
// CHECK: :[[@LINE-1]]:22: error: cannot convert a compound literal that points into its own declaration

union number {
  int whole;
};
struct wide {
  unsigned long bits : 40;
};
enum { DEPTH };
_Atomic int shared;

int refused(int n, struct wide w) {
  union number u = (union number)n;
  // CHECK: :[[@LINE-1]]:20: error: cannot convert a cast to a union
  int counts[] = {[0 ... 3] = n++};
  // CHECK: :[[@LINE-1]]:18: error: cannot convert a range designator whose value has an effect
  n = w.bits + 1;
  // CHECK: :[[@LINE-1]]:14: error: cannot convert arithmetic on a bit-field wider than int
  shared *= 2;
  // CHECK: :[[@LINE-1]]:10: error: cannot convert '*=' on this atomic type
  char *(*find)(const char *, int) = strchr;
  // CHECK: :[[@LINE-1]]:38: error: cannot convert a pointer to 'strchr'
  if (sizeof(enum {DEPTH = 1}))
    // CHECK: :[[@LINE-1]]:14: error: cannot convert a type that is defined here with a name
    goto inside;
  for (int i = 0; i < n; i++) {
    // CHECK: :[[@LINE-1]]:8: error: cannot convert a jump into a loop that declares its counter
  inside:
    n--;
  }
  return DEPTH;
}
