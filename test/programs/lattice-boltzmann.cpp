// A lattice-Boltzmann solver as a class with a base and constant tables.
// RUN: %compare %s --seeds=1
// expect: all
#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <pemap.h>
#include <vector>
namespace lb {
constexpr int Q = 9;
constexpr std::array<int, Q> cx{0, 1, 0, -1, 0, 1, -1, -1, 1},
    cy{0, 0, 1, 0, -1, 1, 1, -1, -1};
static const double w[Q] = {4. / 9,  1. / 9,  1. / 9,  1. / 9, 1. / 9,
                            1. / 36, 1. / 36, 1. / 36, 1. / 36};
struct Shape {
  int nx, ny;
  std::size_t at(int x, int y) const { return std::size_t(y) * nx + x; }
};
class Lattice : public Shape {
  std::vector<std::array<double, Q>> f, g;
  std::vector<char> solid;
  double tau;

public:
  Lattice(int x, int y)
      : Shape{x, y}, f(x * y), g(x * y), solid(x * y), tau(.8) {
    for (int i = 0; i < x * y; i++) {
      solid[i] = i % 37 == 5;
      for (int q = 0; q < Q; q++)
        f[i][q] = w[q] * (1 + .01 * (i % 7) * cx[q]);
    }
  }
  static double eq(int q, double r, double u, double v) {
    double c = 3 * (cx[q] * u + cy[q] * v);
    return w[q] * r * (1 + c + c * c / 2 - 1.5 * (u * u + v * v));
  }
  void step() {
    PEMAP_LOOP_START;
    for (int y = 0; y < ny; ++y)
      for (int x = 0; x < nx; ++x) {
        std::array<double, Q> in;
        double r = 0, u = 0, v = 0;
        for (int q = 0; q < Q; ++q) {
          in[q] = f[at((x - cx[q] + nx) % nx, (y - cy[q] + ny) % ny)][q];
          r += in[q];
          u += cx[q] * in[q];
          v += cy[q] * in[q];
        }
        auto &out = g[at(x, y)];
        if (solid[at(x, y)]) {
          out = in;
          continue;
        }
        for (int q = 0; q < Q; ++q)
          out[q] = in[q] - (in[q] - eq(q, r, u / r, v / r)) / tau;
      }
    PEMAP_LOOP_END;
    f.swap(g);
  }
  double energy() const {
    double e = 0;
    PEMAP_LOOP_START;
    for (const auto &c : f)
      for (double v : c)
        e += v * v;
    PEMAP_LOOP_END;
    return e;
  }
};
} // namespace lb
int main() {
  auto l = std::make_unique<lb::Lattice>(41, 23);
  lb::Lattice m(9, 8);
  for (int t = 0; t < 5; t++)
    l->step(), m.step();
  printf("%.8g %.8g %d\n", l->energy(), m.energy(), m.nx);
}
