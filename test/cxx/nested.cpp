// Vectors of vectors, and nests inside code that the host cannot follow.
// RUN: %compare %s
// expect: all
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <pemap.h>
#include <vector>

using Grid = std::vector<std::vector<double>>;

struct Node {
  double rank, next;
  std::vector<int> links;
};

static void diffuse(Grid &u, Grid &v, int steps) {
  PEMAP_LOOP_START;
  for (int t = 0; t < steps; ++t) {
    for (std::size_t i = 1; i + 1 < u.size(); ++i)
      for (std::size_t j = 1; j + 1 < u[i].size(); ++j)
        v[i][j] = (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]) / 4;
    u.swap(v);
  }
  PEMAP_LOOP_END;
}

template <typename T> static void scale(std::vector<T> &all, T factor) {
  for (T &x : all)
    x *= factor;
}

int main() {
  const int n = 43;
  Grid u(n, std::vector<double>(n)), v = u;
  PEMAP_LOOP_START;
  for (std::size_t i = 0; i < u.size(); ++i)
    for (std::size_t j = 0; j < u[0].size(); ++j)
      u[i][j] = std::pow(std::sin(i + 2.0F * j), 2) / u[0].size();
  PEMAP_LOOP_END;
  diffuse(u, v, 3);
  double total = 0;
  PEMAP_LOOP_START;
  for (const auto &row : u)
    for (double x : row)
      total += x;
  PEMAP_LOOP_END;
  std::printf("grid %.9g %.9g\n", total, u[7][9]);

  std::vector<Grid> cube(40);
  for (int i = 0; i < 40; ++i)
    cube[i].assign(i % 4, std::vector<double>(i % 7, i));
  PEMAP_LOOP_START;
  for (auto &plane : cube)
    for (auto &row : plane)
      for (auto &x : row)
        x += row.size() * 100 + plane.size();
  PEMAP_LOOP_END;
  std::printf("cube %.9g %.9g\n", cube[39][2][3], cube[13][0][5]);

  std::vector<Node> graph(301);
  for (int i = 0; i < 301; ++i) {
    graph[i].rank = i % 9;
    for (int k = 0; k < i % 5; ++k)
      graph[i].links.push_back((i * 17 + k * 29) % 301);
  }
  std::vector<double> ranks(301, 2), sums(301);
  PEMAP_LOOP_START;
  for (std::size_t i = 0; i < graph.size(); ++i)
    for (int other : graph[i].links)
      sums[i] += (ranks[other] + other) * graph[i].rank / graph[i].links.size();
  PEMAP_LOOP_END;
  std::printf("graph %.9g %.9g\n", sums[299], sums[13]);

  PEMAP_LOOP_START;
  for (double gain : {2.0, 3.0}) {
    std::vector<double> copy(301);
    for (int i = 0; i < 301; ++i)
      copy[i] = sums[300 - i] * gain;
    std::copy(copy.begin(), copy.end(), sums.begin());
  }
  PEMAP_LOOP_END;
  std::vector<int> counts(301, 3);
  PEMAP_LOOP_START;
  for (int t = 0; t < 3; ++t) {
    scale(sums, 0.5 + t);
    scale(counts, 2);
    sums[13] += counts[t];
  }
  PEMAP_LOOP_END;
  std::printf("scaled %.9g %.9g %d\n", sums[299], sums[13], counts[300]);
}
