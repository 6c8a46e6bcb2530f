// Host code in a region sees what the nests wrote, and they see what it wrote,
// however it reaches the data or leaves the region.
// RUN: %compare %s --exact --seeds=2
#include "Inputs/data.h"
#include <setjmp.h>

static jmp_buf escape;
static double table[64];

static double peek(int i) { return table[i]; }

static void escapeAt(int step) {
  if (step == 3)
    longjmp(escape, 1);
}

static void showAtExit(void) { show("at exit"); }

static void leftByReturn(void) {
  PEMAP_LOOP_START;
  for (int step = 0; step < 9; step++) {
    for (int i = 0; i < n; i++)
      a[i] += 1;
    if (a[0] > -46)
      return;
  }
  PEMAP_LOOP_END;
}

static void leftByGoto(void) {
  PEMAP_LOOP_START;
  for (int step = 0; step < 9; step++) {
    for (int i = 0; i < n; i++)
      a[i] += 1;
    if (step == 4)
      goto out;
  }
  PEMAP_LOOP_END;
out:
  printf("%g\n", a[1]);
}

static void leftByLongjmp(void) {
  if (setjmp(escape))
    return;
  PEMAP_LOOP_START;
  for (int step = 0; step < 9; step++) {
    for (int i = 0; i < n; i++)
      a[i] += 1;
    escapeAt(step);
  }
  PEMAP_LOOP_END;
}

static void shortLivedArrays(void) {
  PEMAP_LOOP_START;
  for (int step = 0; step < 4; step++) {
    double local[n + step], *heap = malloc(n * sizeof *heap);
    for (int i = 0; i < n; i++)
      local[i] = a[i] + step;
    for (int i = 0; i < n; i++)
      heap[i] = local[n - 1 - i];
    for (int i = 0; i < n; i++)
      a[i] = heap[i] + i;
    free(heap);
  }
  PEMAP_LOOP_END;
}

static void globalReadByACallee(void) {
  PEMAP_LOOP_START;
  for (int step = 0; step < 4; step++) {
    for (int i = 0; i < n; i++)
      table[i] += i;
    printf("%g\n", peek(5));
  }
  PEMAP_LOOP_END;
}

static void textForTheLibrary(void) {
  char text[32] = "";
  PEMAP_LOOP_START;
  for (int step = 0; step < 3; step++) {
    for (int i = 0; i < 20; i++)
      text[i] = 'a' + i + step;
    puts(text);
  }
  PEMAP_LOOP_END;
}

static void regionInARegion(void) {
  PEMAP_LOOP_START;
  for (int step = 0; step < 3; step++) {
    for (int i = 0; i < n; i++)
      b[i] += a[i];
    leftByReturn();
  }
  PEMAP_LOOP_END;
}

static void leftByExit(void) {
  atexit(showAtExit);
  PEMAP_LOOP_START;
  for (int step = 0; step < 9; step++) {
    for (int i = 0; i < n; i++)
      a[i] += 1;
    if (step == 4)
      exit(0);
  }
  PEMAP_LOOP_END;
}

int main(void) {
  allocate();
  leftByReturn();
  show("leftByReturn");
  leftByGoto();
  show("leftByGoto");
  leftByLongjmp();
  show("leftByLongjmp");
  shortLivedArrays();
  show("shortLivedArrays");
  globalReadByACallee();
  show("globalReadByACallee");
  textForTheLibrary();
  show("textForTheLibrary");
  regionInARegion();
  show("regionInARegion");
  leftByExit();
}
