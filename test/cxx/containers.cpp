// The standard containers, iterators and algorithms.
// RUN: %compare %s --flag=-std=c++20
// expect: all
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <pemap.h>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

constexpr int N = 1237;
static std::vector<double> global(N, 0.5);
static constexpr std::array<double, 3> weights = {0.25, 0.5, 0.25};

template <typename Range> static void show(const char *name, const Range &all) {
  double total = 0;
  int position = 0;
  for (const auto &x : all)
    total += x * (1 + position++ % 31);
  std::printf("%s %.9g\n", name, total);
}

static void smooth(std::span<const double> in, std::span<double> out) {
  PEMAP_LOOP_START;
  for (std::size_t i = 1; i + 1 < in.size(); ++i) {
    double sum = 0;
    for (std::size_t k = 0; k < weights.size(); ++k)
      sum += weights[k] * in[i + k - 1];
    out[i] = sum;
  }
  PEMAP_LOOP_END;
}

/// Its subscripts cannot reach the members that follow the array.
struct Table {
  std::array<double, N> values;
  int used = N - 5;
  double total = 0;

  void tabulate() {
    PEMAP_LOOP_START;
    for (int i = 0; i < used; ++i) {
      values[i] = std::pow(i * 0.5F, 2);
      total += values[i];
    }
    PEMAP_LOOP_END;
  }
};

static double halve(double x) { return x / 2; }

static void algorithms(std::vector<double> &a, std::vector<double> &b) {
  std::vector<int> ids(N);
  PEMAP_LOOP_START;
  std::iota(ids.begin(), ids.end(), 7);
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  std::fill(b.begin() + 3, b.end(), 2);
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  std::copy_n(ids.data(), 500, b.begin() + 100);
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  std::transform(a.begin(), a.end(), b.begin(), b.begin(), std::plus<>());
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  std::transform(b.rbegin(), b.rend(), a.begin(), halve);
  PEMAP_LOOP_END;
  double gain = 1.25, total = 0, dot = 0;
  PEMAP_LOOP_START;
  std::for_each(a.begin(), a.end(), [&](double &x) { x *= gain; });
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  total = std::accumulate(a.begin(), a.end(), 3.0);
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  dot = std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  PEMAP_LOOP_END;
  std::printf("total %.9g dot %.9g\n", total, dot);
}

int main() {
  std::vector<double> a(N), b(N);
  auto owned = std::make_unique<float[]>(N);
  static std::array<long, N> counts;
  const int n = N, top = 90;

  PEMAP_LOOP_START;
  for (int i = 0; i < n; ++i) {
    a[i] = std::sin(i * 0.1) + global[i];
    owned[i] = std::clamp(i % 100, 10, top) + std::min({i, 50, n - i});
    counts[i] = i * 37 % 101;
  }
  PEMAP_LOOP_END;
  smooth(a, b);
  show("smooth", b);

  double low = std::numeric_limits<double>::infinity();
  float high = 0;
  PEMAP_LOOP_START;
  for (auto it = b.cbegin(); it < b.cend(); it++) {
    low = std::min(low, *it);
    high = std::max(high, owned[it - b.cbegin()]);
  }
  PEMAP_LOOP_END;
  std::printf("extremes %.9g %.9g\n", low, high);

  long sum = 0;
  PEMAP_LOOP_START;
  for (long count : counts)
    for (int sign : {-1, 2})
      sum += sign * count;
  PEMAP_LOOP_END;
  std::printf("sum %ld\n", sum);

  std::vector<std::pair<int, double>> pairs(N);
  auto &alias = global;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; ++i) {
    const auto [whole, part] = std::make_tuple(i / 7, i % 7 / 7.0);
    pairs[i] = {whole, part + alias[i]};
  }
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  for (auto &[whole, part] : pairs)
    if (const int odd = whole % 2; odd)
      part += whole;
  PEMAP_LOOP_END;
  std::printf("pairs %.9g %.9g\n", pairs[8].second, pairs[N - 9].second);

  PEMAP_LOOP_START;
  for (int step = 0; step < 5; ++step) {
    for (std::size_t i = 1; i < a.size() - 1; ++i)
      b[i] = (a[i - 1] + a[i + 1]) / 2;
    b[0] = b[1];
    b.back() = 0;
    std::swap(a, b);
  }
  PEMAP_LOOP_END;
  algorithms(a, b);
  Table table;
  table.tabulate();
  std::printf("table %.9g %.9g\n", table.values[77], table.total);
  show("a", a);
  show("b", b);
}
