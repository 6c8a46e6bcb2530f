// A triangle comes back once, but for its first and last rows. So does a
// red-black sweep that a later nest reads. The matrix has 80,000 bytes.
// env: PEMAP_COPY_SLOT=4096
// limit: bytes_to_host <= 165000
// RUN: %compare %s --exact --seeds=2 --targets=gpu
#include <pemap.h>
#include <stdio.h>

enum { N = 100 };
static long matrix[N * N];

static void print(void) {
  unsigned long hash = 0;
  for (int i = 0; i < N * N; i++)
    hash = hash * 31 + matrix[i];
  printf("%lu\n", hash);
}

static void triangle(int n) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      matrix[i * n + j] += i * j;
  PEMAP_LOOP_END;
}

static long redBlack(long (*cell)[N]) {
  long sum = 0;
  PEMAP_LOOP_START;
  for (int colour = 0; colour < 2; colour++)
    for (int i = 1; i < N - 1; i++)
      for (int j = 1; j < N - 1; j++)
        if ((i + j) % 2 == colour)
          cell[i][j] = cell[i - 1][j] + cell[i][j + 1];
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      sum += cell[i][j];
  PEMAP_LOOP_END;
  return sum;
}

int main(int count, char **arguments) {
  for (int i = 0; i < N * N; i++)
    matrix[i] = i % 17;
  triangle(N + 1 - count);
  print();
  printf("%ld\n", redBlack((long (*)[N])matrix));
  print();
}
