// Where an extreme or a last match is, with ties settled as in the serial loop.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 | FileCheck %s
#include "../translate/Inputs/data.h"
#include <limits.h>
#include <math.h>

enum { Items = 3001 };

static void firstOfTies(void) {
  int at = -1, records = 0;
  double best = 1e9, highest = -1e9;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'best' is a minimum; 'at' goes with 'best'
  for (int i = 0; i < Items; i++) {
    if (y[i] < 3 || a[i] >= best)
      continue;
    best = a[i];
    at = i;
  }
  // CHECK: remark: loop stays serial: 'highest'
  for (int i = 0; i < Items; i++)
    if (a[i] > highest) {
      highest = a[i];
      records++;
    }
  PEMAP_LOOP_END;
  printf("%d %d\n", at, records);
  show("firstOfTies");
}

static void backwards(void) {
  int at = 5;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'at' goes with 'a[at]'
  for (int i = Items - 1; i >= 0; i--)
    if (a[i] >= a[at])
      at = i;
  PEMAP_LOOP_END;
  printf("%d\n", at);
  show("backwards");
}

static void startsAtNaN(void) {
  int at = 0;
  a[0] = NAN;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'at' goes with 'a[at]'
  for (int i = 0; i < Items; i++)
    if (a[i] < a[at])
      at = i;
  PEMAP_LOOP_END;
  a[0] = 0;
  printf("%d\n", at);
  show("startsAtNaN");
}

static void allAtTheLimit(void) {
  int at = -1, best = INT_MIN;
  for (int i = 0; i < Items; i++)
    x[i] = INT_MIN;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'best' is a maximum; 'at' goes with 'best'
  for (int i = 0; i < Items; i++)
    if (x[i] >= best) {
      best = x[i];
      at = i;
    }
  PEMAP_LOOP_END;
  printf("%d\n", at);
  show("allAtTheLimit");
}

static void closestPair(void) {
  int first = -1, second = -1;
  double best = 1e9;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads; 'best' is a minimum; 'first' goes with 'best'; 'second' goes with 'best'
  for (int i = 0; i < 90; i++)
    for (int j = i + 1; j < 90; j++) {
      double distance = fabs(b[i] - b[j]);
      if (distance <= best) {
        best = distance;
        first = i;
        second = j;
      }
    }
  PEMAP_LOOP_END;
  printf("%d %d\n", first, second);
  show("closestPair");
}

static void lastMatch(void) {
  int at = -1, never = -1;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: remark: loop runs in parallel on the GPU or CPU threads
  for (int i = 0; i < Items; i++) {
    at = x[i] == 7 ? i : at;
    if (x[i] > 1000)
      never = i;
  }
  PEMAP_LOOP_END;
  printf("%d %d\n", at, never);
  show("lastMatch");
}

int main(void) {
  allocate();
  firstOfTies();
  backwards();
  startsAtNaN();
  allAtTheLimit();
  closestPair();
  lastMatch();
}
