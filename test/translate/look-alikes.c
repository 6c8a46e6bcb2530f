// Loops that resemble parallel ones closely enough to mislead an analysis.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -Rpass=pemap %s -o %t.cu 2>&1 | FileCheck %s
// expect: parallel
#include "Inputs/data.h"

#include <limits.h>
#include <math.h>

static int calls;
static int countedLimit(int limit) { return calls++, limit; }
static int limitThrough(int *count, int limit) { return ++*count, limit; }

// The last, failing test has effects too.
static void effectsInCondition(void) {
  int own = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < countedLimit(n); i++)
    a[i] = 1;
  for (int i = 0; i < limitThrough(&own, n); i++)
    b[i] = 2;
  PEMAP_LOOP_END;
  printf("%d %d\n", calls, own);
}

// A division that is never reached says nothing about its divisor.
static void untakenDivision(void) {
  int zero = n < 0;
  PEMAP_LOOP_START;
  for (int i = 1; i < n; i++)
    if (zero)
      b[i] = c[n / zero];
    else
      a[i] = a[i - 1] / 2 + 1;
  for (int i = 0; i < n; i++)
    if (zero)
      a[i + n / zero] = 1;
    else
      b[i] = 3;
  PEMAP_LOOP_END;
}

static void readBeforeItIsFilled(void) {
  double window[3] = {1, 2, 3};
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < 3; k++)
      b[i] += window[k];
    window[0] = a[i], window[1] = c[i], window[2] = i;
  }
  PEMAP_LOOP_END;
}

static void takesAnotherValueThanItCompares(void) {
  long least = 1000;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    if (x[i] < least)
      least = (unsigned)x[i];
  PEMAP_LOOP_END;
  printf("%ld\n", least);
}

static void passesTheOldValueOn(void) {
  int direct = -1, copied = -1;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    direct = y[i] == 3 ? i : direct;
  for (int i = 0; i < n; i++) {
    int next = copied;
    if (y[i] == 5)
      next = i;
    copied = next;
  }
  PEMAP_LOOP_END;
  printf("%d %d\n", direct, copied);
}

static void shortRowsNearTheLimit(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < m; i++)
    for (int j = INT_MAX - i; j < INT_MAX; j++)
      a[i * m + (INT_MAX - j)] = i;
  PEMAP_LOOP_END;
}

static double elementOf(const double *array, int i) { return array[i]; }

// The statement between nests leaves nothing but a scalar.
static void readsThroughAHelper(void) {
  double total = 0;
  PEMAP_LOOP_START;
  for (int step = 0; step < 4; step++) {
    for (int i = 0; i < n; i++)
      a[i] += i % 5 + 1;
    total += elementOf(a, step);
  }
  PEMAP_LOOP_END;
  printf("%g\n", total);
}

// In the IR, these loads are gone.
static void readsBackItsStores(void) {
  int running = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    x[i] = 1;
    running += x[i] += y[i];
    a[i] = running;
  }
  for (int i = 0; i < n; i++) {
    x[i] = y[i] + 20;
    double sum = 0;
    for (int j = 0; j < x[i]; j++)
      sum += b[i * m + j];
    c[i] = sum;
  }
  for (int i = 0; i < n; i++) {
    x[y[i]] += 0;
    x[y[i + 1]]++;
  }
  PEMAP_LOOP_END;
}

static void sumFeedsItselfThroughAnArray(void) {
  int running = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    int own[4] = {1, 2, 3, 4};
    own[y[i] & 3] = running;
    running += own[1] & 3;
    x[i] = running;
  }
  PEMAP_LOOP_END;
}

static void searchesWhoseOrderShows(void) {
  float rounded = 1e9f;
  int where = -1, afterNaN = 0, unused = 0;
  c[n / 2] = NAN;
  PEMAP_LOOP_START;
  for (int i = 0; i < 4 * n; i++)
    if (b[i] * 0.1 < rounded)
      rounded = b[i] * 0.1, where = i;
  for (int i = 1; i < n; i++)
    if (!(c[i] >= c[afterNaN]))
      afterNaN = i;
  for (int i = 1; i < n; i++)
    if (a[i] > a[unused])
      unused = i;
  PEMAP_LOOP_END;
  c[n / 2] = 0;
  printf("%d %d\n", where, afterNaN);
}

static void rowReadBeforeItChanges(void) {
  PEMAP_LOOP_START;
  for (int i = 1; i < n; i++) {
    int old = x[i * m + 3];
    for (int j = 1; j < m; j++)
      x[i * m + j] = (x[(i - 1) * m + j] + x[i * m + j - 1] + old) % 97;
  }
  PEMAP_LOOP_END;
}

static void addressesLeaveTheLoop(void) {
  struct Row { int *cells; } rows[50], copies[50];
  double *scratch = b;
  for (int i = 0; i < n; i++)
    rows[i].cells = x + i * m;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    rows[i].cells[1]++;
    copies[i] = rows[i];
  }
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < 8; j++)
      scratch[j] = a[i + j];
    c[i] = scratch[i % 8] + (scratch == b);
  }
  PEMAP_LOOP_END;
  printf("%d\n", copies[7].cells == rows[7].cells);
}

// Reported as parallel: each needs a range that only a search or a scan gives.
static void boundedByData(void) {
  int pivot = 0;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: loop runs in parallel on the GPU{{.*}}'y[i]' is a running sum
  for (int i = 0; i < n; i++)
    y[i + 1] = y[i] + (x[i] & 3);
  // CHECK: :[[@LINE+1]]:3: remark: loop runs in parallel on the GPU{{.*}}'pivot' goes with 'fabs(a[pivot])'
  for (int i = 1; i < n; i++)
    if (fabs(a[i]) > fabs(a[pivot]))
      pivot = i;
  // CHECK: :[[@LINE+1]]:3: remark: loop runs in parallel on the GPU
  for (int i = 0; i < n; i++) {
    int low = 0, high = m;
    while (low < high) {
      int middle = (low + high) / 2;
      if (y[middle] < b[i])
        low = middle + 1;
      else
        high = middle;
    }
    c[i] = y[low];
  }
  PEMAP_LOOP_END;
  printf("%d\n", pivot);
}

int main(void) {
  allocate();
  effectsInCondition();
  show("effectsInCondition");
  untakenDivision();
  show("untakenDivision");
  readBeforeItIsFilled();
  show("readBeforeItIsFilled");
  takesAnotherValueThanItCompares();
  show("takesAnotherValueThanItCompares");
  passesTheOldValueOn();
  show("passesTheOldValueOn");
  shortRowsNearTheLimit();
  show("shortRowsNearTheLimit");
  readsThroughAHelper();
  show("readsThroughAHelper");
  readsBackItsStores();
  show("readsBackItsStores");
  sumFeedsItselfThroughAnArray();
  show("sumFeedsItselfThroughAnArray");
  searchesWhoseOrderShows();
  show("searchesWhoseOrderShows");
  rowReadBeforeItChanges();
  show("rowReadBeforeItChanges");
  addressesLeaveTheLoop();
  show("addressesLeaveTheLoop");
  boundedByData();
  show("boundedByData");
}
