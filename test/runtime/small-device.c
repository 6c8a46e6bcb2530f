// Nests that the device cannot hold pass through it in chunks: halos, results,
// conditional writes, scatters, a reversal and a time loop. Each array alone
// exceeds the limit. A nest that gives back a pointer stays on the CPU.
// expect: parallel
// env: PEMAP_DEVICE_MEMORY=60000
// limit: peak_device_bytes <= 60000
// limit: launches >= 95
// limit: streams >= 2
// RUN: %compare %s --exact --seeds=3 --targets=gpu
#include <pemap.h>
#include <stdio.h>

enum { N = 24, Rows = 200, Columns = 70, Cells = N * N * N };
static long cube[2][N][N][N], matrix[Rows][Columns], vector[Columns];
static long product[Rows];

struct state {
  long *now, *next;
};

static void print(const long *values, int count) {
  unsigned long hash = 0;
  for (int i = 0; i < count; i++)
    hash = hash * 31 + values[i];
  printf("%lu\n", hash);
}

static void relax(void) {
  long total = 0;
  PEMAP_LOOP_START;
  for (int step = 0; step < 3; step++) {
    long (*in)[N][N] = cube[step % 2], (*out)[N][N] = cube[1 - step % 2];
    for (int i = 1; i < N - 1; i++)
      for (int j = 1; j < N - 1; j++)
        for (int k = 1; k < N - 1; k++) {
          out[i][j][k] = in[i - 1][j][k] - in[i + 1][j][k] + in[i][j - 1][k] +
                         2 * in[i][j][k + 1];
          total += in[i][j][k];
        }
  }
  PEMAP_LOOP_END;
  printf("%ld\n", total);
}

static void multiply(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < Rows; i++)
    for (int j = 0; j < Columns; j++)
      if (matrix[i][j] % 3 == 0)
        matrix[i][j] += vector[j];
  for (int i = 0; i < Rows; i++) {
    product[i] = 0;
    for (int j = 0; j < Columns; j++)
      product[i] += matrix[i][j] * vector[j];
  }
  PEMAP_LOOP_END;
}

static void count(const long *values) {
  PEMAP_LOOP_START;
  for (int i = 0; i < Cells; i++)
    product[values[i] & 127] += i;
  PEMAP_LOOP_END;
}

static void reverse(struct state *s) {
  PEMAP_LOOP_START;
  for (int i = 0; i < Cells; i++)
    s->next[Cells - 1 - i] = s->now[i] + i;
  PEMAP_LOOP_END;
}

static long findLast(long *values) {
  long *found = values;
  PEMAP_LOOP_START;
  for (int i = 0; i < Cells; i++)
    if (values[i] % 1000 == 7 && i < Cells / 2)
      found = &values[i];
  PEMAP_LOOP_END;
  return found - values;
}

int main(void) {
  long *cells = &cube[0][0][0][0];
  for (int i = 0; i < 2 * Cells; i++)
    cells[i] = i * 7919L % 1009;
  for (int i = 0; i < Rows * Columns; i++)
    matrix[i / Columns][i % Columns] = vector[i % Columns] = i * 31L % 101;
  printf("%ld\n", findLast(cells));
  relax();
  multiply();
  struct state s = {cells, cells + Cells};
  reverse(&s);
  count(cells);
  print(cells, 2 * Cells);
  print(matrix[0], Rows * Columns);
  print(product, Rows);
}
