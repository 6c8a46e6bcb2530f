// Objects that are larger than their static type says, or end inside a callee.
// RUN: %compare %s --exact --seeds=1
// expect: parallel
#include <cstdio>
#include <pemap.h>
#include <vector>

constexpr int N = 500;

template <class Derived> struct Field {
  std::vector<double> values = std::vector<double>(N, 1.0);
  double work[2];

  void transform() {
    PEMAP_LOOP_START;
    for (int i = 0; i < N; i++)
      values[i] = static_cast<Derived *>(this)->apply(values[i] + i);
    for (int i = 0; i < N; i++) {
      work[0] = values[i], work[1] = i;
      values[i] = static_cast<Derived *>(this)->apply(work[i % 2]);
    }
    PEMAP_LOOP_END;
  }
};

struct Scaled : Field<Scaled> {
  double factor = 3;
  double apply(double x) const { return x * factor; }
};

static double total[N];

static void addFromSecond(const double &first) {
  PEMAP_LOOP_START;
  for (int i = 0; i < N - 1; i++)
    if (total[i] >= 0)
      total[i] += (&first)[i + 1];
  PEMAP_LOOP_END;
}

static void addTemporary() {
  std::vector<double> ones(N, 1.0);
  for (int i = 0; i < N; i++)
    total[i] += ones[i];
}

int main() {
  Scaled field;
  field.transform();
  std::printf("%g %g\n", field.values[6], field.values[7]);

  addFromSecond(field.values[0]);
  PEMAP_LOOP_START;
  for (int step = 0; step < 3; step++)
    addTemporary();
  PEMAP_LOOP_END;
  std::printf("%g\n", total[N / 2]);
}
