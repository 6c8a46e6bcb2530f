// A deposit and a push, by range-for.
// RUN: %compare %s --seeds=1
// expect: all
#include <cmath>
#include <cstdio>
#include <pemap.h>
#include <vector>
using namespace std;
struct Particle {
  double x, v;
};
int main() {
  const int ng = 64;
  const double L = 6.28, dx = L / ng;
  vector<Particle> ps(3000);
  vector<double> rho(ng), E(ng);
  for (size_t i = 0; i < ps.size(); i++)
    ps[i] = {L * i / ps.size(), i % 2 ? 1 + .1 * sin(i * .002) : -1};
  double ke = 0;
  for (int t = 0; t < 4; t++) {
    PEMAP_LOOP_START;
    fill(rho.begin(), rho.end(), 0.0);
    for (const auto &p : ps) {
      double s = p.x / dx;
      int j = int(floor(s));
      double f = s - j;
      rho[j % ng] += 1 - f;
      rho[(j + 1) % ng] += f;
    }
    PEMAP_LOOP_END;
    for (int j = 1; j < ng; j++)
      E[j] = E[j - 1] + (rho[j] * ng / ps.size() - 1) * dx;
    PEMAP_LOOP_START;
    ke = 0;
    for (auto &[x, v] : ps) {
      int j = static_cast<int>(x / dx);
      v += .1 * E[j];
      x = fmod(x + .1 * v + L, L);
      ke += v * v / 2;
    }
    PEMAP_LOOP_END;
  }
  printf("%.7g\n", ke);
}
