// A recursive cycle over levels that hold raw arrays.
// RUN: %compare %s --seeds=1
// expect: all
#include <cmath>
#include <cstdio>
#include <pemap.h>
#include <valarray>
#include <vector>
struct Level {
  int n;
  double *u, *f;
  explicit Level(int n)
      : n(n), u(new double[(n + 1) * (n + 1)]()),
        f(new double[(n + 1) * (n + 1)]()) {}
  double &U(int i, int j) { return u[i * (n + 1) + j]; }
  double &F(int i, int j) { return f[i * (n + 1) + j]; }
};
void smooth(Level &l) {
  PEMAP_LOOP_START;
  for (int colour : {0, 1})
    for (int i = 1; i < l.n; ++i)
      for (int j = 1 + (i + colour) % 2; j < l.n; j += 2)
        l.U(i, j) = .25 * (l.U(i - 1, j) + l.U(i + 1, j) + l.U(i, j - 1) +
                           l.U(i, j + 1) + l.F(i, j));
  PEMAP_LOOP_END;
}
void cycle(std::vector<Level> &ls, size_t k) {
  Level &a = ls[k];
  smooth(a);
  if (k + 1 == ls.size())
    return;
  Level &b = ls[k + 1];
  PEMAP_LOOP_START;
  for (int i = 1; i < b.n; ++i)
    for (int j = 1; j < b.n; ++j) {
      b.U(i, j) = 0;
      b.F(i, j) = a.F(2 * i, 2 * j) - 4 * a.U(2 * i, 2 * j) +
                  a.U(2 * i - 1, 2 * j) + a.U(2 * i + 1, 2 * j) +
                  a.U(2 * i, 2 * j - 1) + a.U(2 * i, 2 * j + 1);
    }
  PEMAP_LOOP_END;
  cycle(ls, k + 1);
  PEMAP_LOOP_START;
  for (int i = 1; i < a.n; ++i)
    for (int j = 1; j < a.n; ++j)
      a.U(i, j) +=
          .25 * (b.U(i / 2, j / 2) + b.U((i + 1) / 2, j / 2) +
                 b.U(i / 2, (j + 1) / 2) + b.U((i + 1) / 2, (j + 1) / 2));
  PEMAP_LOOP_END;
}
int main() {
  std::vector<Level> ls;
  for (int n = 64; n >= 16; n /= 2)
    ls.emplace_back(n);
  ls[0].F(20, 30) = 1;
  for (int i = 0; i < 2; i++)
    cycle(ls, 0);
  std::valarray<double> r(65 * 65);
  double norm = 0;
  PEMAP_LOOP_START;
  for (size_t i = 0; i < r.size(); ++i) {
    r[i] = ls.front().u[i];
    norm = std::fmax(norm, std::abs(r[i]));
  }
  PEMAP_LOOP_END;
  printf("%.8g %.8g\n", norm, r.sum());
}
