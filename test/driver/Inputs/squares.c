#include <pemap.h>

long sumOfSquares(int n) {
  long sum = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; ++i)
    sum += (long)i * i;
  PEMAP_LOOP_END;
  return sum;
}
