// Value types, structured bindings and a pointer to the nearest hit.
// RUN: %compare %s --seeds=1
// expect: all
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <pemap.h>
#include <utility>
#include <vector>
struct V {
  double x{}, y{}, z{};
  V operator+(V o) const { return {x + o.x, y + o.y, z + o.z}; }
  V operator-(V o) const { return {x - o.x, y - o.y, z - o.z}; }
  V operator*(double s) const { return {x * s, y * s, z * s}; }
  friend double dot(V a, V b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
};
enum class Kind : std::uint8_t { Matte, Mirror };
struct Ball {
  V c;
  double r;
  Kind kind;
  V colour;
  std::pair<bool, double> hit(V o, V d) const {
    V e = o - c;
    double b = dot(e, d), q = b * b - dot(e, e) + r * r;
    if (q < 0)
      return {false, 0};
    double t = -b - std::sqrt(q);
    if (t < 1e-6)
      return {};
    return {true, t};
  }
};
static V trace(const std::vector<Ball> &scene, V o, V d) {
  double w = 1;
  for (int depth = 0; depth < 4; ++depth) {
    const Ball *near = nullptr;
    double best = 1e30;
    for (const Ball &b : scene)
      if (auto [hits, t] = b.hit(o, d); hits && t < best)
        best = t, near = &b;
    if (!near)
      break;
    o = o + d * best;
    V n = (o - near->c) * (1 / near->r);
    if (near->kind == Kind::Matte)
      return near->colour * (w * std::max(0.0, n.y));
    d = d - n * (2 * dot(d, n));
    w *= .8;
  }
  return V{.2, .3, .5} * w;
}
int main() {
  std::vector<Ball> scene{{{0, 0, 5}, 1, Kind::Mirror, {}},
                          {{2, 0, 5}, .8, Kind::Matte, {1, 0, 0}},
                          {{0, -101, 5}, 100, Kind::Matte, {.5, .5, .5}}};
  const int w = 48, h = 32;
  std::vector<V> img(w * h);
  PEMAP_LOOP_START;
  for (int p = 0; p < w * h; ++p) {
    auto [y, x] = std::pair{p / w, p % w};
    V d{(x - w / 2.) / h, (h / 2. - y) / h, 1};
    img[p] = trace(scene, {}, d * (1 / std::sqrt(dot(d, d))));
  }
  PEMAP_LOOP_END;
  V s;
  for (auto v : img)
    s = s + v;
  printf("%.7g %.7g\n", s.x, s.z);
}
