// Scratch in containers, updates through operators, totals and optionals.
// expect: parallel
// RUN: %compare %s --exact --seeds=1 --flag=-std=c++20
// RUN: pemap-cc -Rpass=pemap -Rpass-missed=pemap %s -o %t.cu 2>&1 | FileCheck %s --implicit-check-not='stays serial'
#include <pemap.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

constexpr int Count = 300;

struct Vec {
  double x = 0, y = 0;
  Vec &operator+=(const Vec &other) {
    x += other.x;
    y += other.y;
    return *this;
  }
  friend Vec operator+(Vec left, const Vec &right) { return left += right; }
};

static void show(const std::vector<double> &values) {
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i)
    sum += values[i] * (i % 17 + 1);
  std::printf("%.3f\n", sum);
}

struct Smoother {
  int width = 6;
  std::vector<double> forward = std::vector<double>(6), backward = forward;

  void run(std::vector<double> &rows) {
    PEMAP_LOOP_START;
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; each iteration has its own
    for (int i = 0; i < Count / 6; ++i) {
      for (int k = 0; k < width; ++k)
        forward[k] = rows[i * width + k] + (k ? forward[k - 1] : 0);
      for (int k = 0; k < width; ++k)
        backward[k] = forward[width - 1 - k];
      for (int k = 0; k < width; ++k)
        rows[i * width + k] = backward[k] - forward[k] / 2;
    }
    PEMAP_LOOP_END;
  }
};

static void scratch(std::vector<double> values, int width) {
  Smoother smoother;
  smoother.run(values);
  show(smoother.forward);
  std::vector<double> window(5, 9), out(Count);
  PEMAP_LOOP_START;
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; each iteration has its own 'window'
  for (int i = 0; i < Count - 5; ++i) {
    for (int k = 0; k < width; ++k)
      window[k] = values[i + k];
    for (double &value : window)
      out[i] += value *= 2;
  }
  PEMAP_LOOP_END;
  show(window);
  show(out);
}

static void updates(const std::vector<double> &values) {
  std::vector<Vec> force(Count), other(Count), kept(Count);
  std::array<int, 8> bins{};
  std::vector<double> top(8), sums(8);
  size_t next = 0;
  PEMAP_LOOP_START;
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; updates of
  for (int i = 0; i < Count; ++i) {
    const Vec push = Vec{values[i], 1} + Vec{2, 1.0 * i};
    force[i] += push;
    force[i * 7 % Count] += push + push;
    other[i / 3] += push;
  }
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; updates of
  for (double value : values) {
    ++bins[std::clamp(int(value / 9), 0, 7)];
    const int bin = int(value) & 7;
    top[bin] = std::max(top[bin], value);
    sums[bin] = sums[bin] + value;
  }
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; 'next' is a running sum
  for (const Vec &own : force)
    if (own.x > 150)
      kept[next++] = own;
  PEMAP_LOOP_END;
  std::printf("%zu %g %g %d\n", next, kept[next - 1].y, other[9].x, bins[7]);
  show(top);
  show(sums);
}

static double dot(const std::vector<double> &a, const std::vector<double> &b) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; '{{.*}}' is a sum
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

static void totals(std::vector<double> values) {
  std::vector<double> twice(Count);
  PEMAP_LOOP_START;
  for (int i = 0; i < Count; ++i)
    twice[i] = 2 * values[i];
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; '{{.*}}' is a sum
  const auto mean = std::accumulate(twice.begin(), twice.end(), 0.0) / 4;
  const double ratio = dot(values, twice) / dot(values, values);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; '{{.*}}' is a sum
  auto large = std::count_if(twice.begin(), twice.end(),
                             [&](double value) { return value > 9 * ratio; });
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; '{{.*}}' is a sum
  large += std::count(twice.begin(), twice.end(), 14);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; '{{.*}}' is a sum
  double norm = std::sqrt(std::transform_reduce(
      twice.begin(), twice.end(), 1.0, std::plus<>(),
      [](double value) { return value * value; }));
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads; '{{.*}}' is a sum
  norm -= std::reduce(twice.begin(), twice.end());
  PEMAP_LOOP_END;
  std::printf("%g %g %ld %g\n", mean, ratio, large, norm);
}

static std::optional<double> root(double value) {
  if (value < 20)
    return std::nullopt;
  return std::floor(std::sqrt(value));
}

static void optionals(std::vector<double> values) {
  int i = 0;
  PEMAP_LOOP_START;
  // CHECK-DAG: :[[@LINE+1]]:{{.*}}GPU or CPU threads
  while (true) {
    if (i >= Count)
      break;
    std::optional<Vec> best;
    for (int k = 0; k < 3; ++k)
      if (const auto found = root(values[i] - 9 * k))
        best = Vec{*found, best ? best->x : -1};
    if (i % 7 == 0)
      best.reset();
    values[i] = best.value_or(Vec{3, 4}).y + root(values[i]).value_or(50);
    ++i;
  }
  PEMAP_LOOP_END;
  show(values);
}

int main() {
  std::vector<double> values(Count);
  for (int i = 0; i < Count; ++i)
    values[i] = i * 37 % 101;
  scratch(values, 5);
  // The end of the window then carries a value.
  scratch(values, 4);
  updates(values);
  totals(values);
  optionals(values);
}
