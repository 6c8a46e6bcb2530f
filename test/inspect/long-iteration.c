// One iteration reads far more often than there are elements. Its inspection
// must not take memory for each read.
// RUN: %emulate -O2 %s -o %t
// RUN: %cc -O2 %s -o %t.plain && %t.plain > %t.expected
// RUN: env PEMAP_TARGET=threads PEMAP_STATS=%t.json %t | diff %t.expected -
// RUN: FileCheck %s < %t.json
// CHECK: "threads": 1
// CHECK: "inspections": 1
#include <pemap.h>
#include <stdio.h>
#include <sys/resource.h>

enum { N = 100000, Reads = 50000000 };
static unsigned x[N];
static int to[N], from[N], repeats[N];

static long peakBytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

int main(void) {
  for (int i = 0; i < N; i++) {
    to[i] = i * 37 % N;
    from[i] = i % 1009;
    repeats[i] = i == 5000 ? Reads : 1;
    x[i] = i;
  }
  const long before = peakBytes();
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++) {
    unsigned sum = i;
    for (int k = 0; k < repeats[i]; k++)
      sum = sum * 3 + x[(from[i] + k) & 1023];
    x[to[i]] = sum;
  }
  PEMAP_LOOP_END;
  unsigned all = 0;
  for (int i = 0; i < N; i++)
    all = all * 31 + x[i];
  printf("%u %s\n", all, peakBytes() - before < Reads ? "small" : "large");
}
