#include "moments.h"

#include <pemap.h>

template <class T> static T square(T value) { return value * value; }

double meanSquare(int n, const double *values) {
  double sum = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; ++i)
    sum += square(values[i]);
  PEMAP_LOOP_END;
  return sum / n;
}
