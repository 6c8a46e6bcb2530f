// The extents of variable-length types read what the device has written.
// RUN: %compare %s --exact --seeds=1 --targets=gpu --flag=-O0
// expect: parallel
#include <pemap.h>
#include <stdio.h>

enum { N = 2000 };
static int widths[N], cells[N], width;

static void widen(int *values, int n) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    values[i]++;
  PEMAP_LOOP_END;
}

static size_t rowBytes(const int *extents, int rows[][extents[0]]) {
  return sizeof rows[0];
}

static size_t namedRowBytes(int rows[][width]) { return sizeof rows[0]; }

static void throughName(void) {
  for (int t = 0; t < 3; t++) {
    widen(&width, 1);
    printf("%zu\n", namedRowBytes((void *)cells));
  }
}

int main(void) {
  throughName();
  for (int t = 0; t < 3; t++) {
    widen(widths, N);
    int (*rows)[widths[1]] = (void *)cells;
    widen(widths, N);
    typedef int (*Rows)[widths[2]];
    const Rows same = (Rows)cells;
    widen(widths, N);
    int scratch[widths[3]];
    widen(widths, N);
    const int *second = ((int (*)[widths[4]])cells)[1];
    widen(widths, N);
    printf("%zu %zu %zu %td %zu\n", sizeof *rows, sizeof *same, sizeof scratch,
           second - cells, rowBytes(widths, (void *)cells));
  }
}
