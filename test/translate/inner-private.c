// An inner directive's private copy leaves the outer variable as it was.
// RUN: %compare %s --exact --seeds=1 --targets=gpu,threads --flag=-fopenmp
// RUN: %compare %s --exact --seeds=1 --targets=gpu --flag=-fopenmp --translate
// expect: parallel
#include <pemap.h>
#include <stdio.h>

enum { N = 40 };
static int grid[N][N], last[N];
static int scaled(int value);

int main(void) {
  int t;
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++) {
    t = i;
#pragma omp parallel for private(t)
    for (int j = 0; j < N; j++) {
      t = scaled(j);
      grid[i][j] = t;
    }
        last[i] = t;
  }
  for (int i = 0; i < N; i++)
    last[i] += scaled(i);

  PEMAP_LOOP_END;
  printf("%d %d\n", last[7], grid[3][5]);
}

// The loop cannot name this global, which the launcher must still find.
int factor = 3;
static int scaled(int value) { return factor * value; }
