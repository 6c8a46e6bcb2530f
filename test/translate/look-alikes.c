// Loops that resemble parallel ones closely enough to mislead an analysis.
// RUN: %compare %s --exact --seeds=1
// expect: parallel
#include "Inputs/data.h"

#include <limits.h>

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
}
