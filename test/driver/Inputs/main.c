#include <stdio.h>

long sumOfSquares(int n);

int main(void) {
  printf("sum %ld\n", sumOfSquares(1000));
  return 0;
}
