#include "Harness.h"

#include <pemap/lines.h>

namespace pemap::test {
namespace {

class Lines : public ScheduleTest {};
PEMAP_ON_EVERY_TEAM(Lines);

/// Where the elements of planes of lines are, inside a border that no sweep may
/// write.
struct Shape {
  int planes, lines, length;
  Neighbours layout;

  size_t size() const { return size_t(planes) * (lines + 2) * (length + 2); }
  int at(int plane, int line, int step) const {
    return layout == Along ? (plane * (lines + 2) + line) * (length + 2) + step
                           : (plane * (length + 2) + step) * (lines + 2) + line;
  }
};

// No product is added, so fusing cannot change the bits.
template <class T> void eliminate(T &pivot, T &rest, T diagonal, T &right) {
  pivot = 1 / (diagonal + 20 - pivot);
  right = rest = (right - rest) / (diagonal + 20);
}
template <class T> void substitute(T &next, T pivot, T right, T &unknown) {
  unknown = next = right - next / (pivot + 2);
}

template <class T>
void solveInOrder(Shape in, Shape own, const T *diagonal, T *x, T *pivots) {
  for (int plane = 0; plane < in.planes; ++plane)
    for (int line = 1; line <= in.lines; ++line) {
      T pivot = 0, rest = x[in.at(plane, line, 0)];
      for (int k = 1; k <= in.length; ++k) {
        eliminate(pivot, rest, diagonal[in.at(plane, line, k)],
                  x[in.at(plane, line, k)]);
        pivots[own.at(plane, line, k)] = pivot;
      }
      rest += x[in.at(plane, line, in.length)];
      for (int k = in.length; k >= 1; --k) {
        T &unknown = x[in.at(plane, line, k)];
        substitute(rest, pivots[own.at(plane, line, k)], unknown, unknown);
      }
    }
}

template <class T, Neighbours In, Neighbours Own, class Team>
void solve(Team &team, Shape in, Shape own, const T *diagonal, T *x,
           T *pivots) {
  const auto xAt = [=](int p, int i, int k) { return &x[in.at(p, i, k)]; };
  const auto pivotAt = [=](int p, int i, int k) {
    return &pivots[own.at(p, i, k)];
  };
  forEachLine<T, T>(
      team, box({0, in.planes - 1}, {1, in.lines}),
      once([=](int p, int i, T &, T &rest) { rest = *xAt(p, i, 0); }),
      sweep<Forwards>(
          {1, in.length}, {8, 32},
          [](int, int, int, T &pivot, T &rest, T own, T &right, T &kept) {
            eliminate(pivot, rest, own, right);
            kept = pivot;
          },
          reads<In>(
              [=](int p, int i, int k) { return &diagonal[in.at(p, i, k)]; }),
          updates<In>(xAt), writes<Own>(pivotAt)),
      once([=](int p, int i, T &, T &rest) { rest += *xAt(p, i, in.length); }),
      sweep<Backwards>(
          {1, in.length}, {4, 24},
          [](int, int, int, T &, T &next, T pivot, T &unknown) {
            substitute(next, pivot, unknown, unknown);
          },
          reads<Own>(pivotAt), updates<In>(xAt)));
}

template <class T, Neighbours In, Neighbours Own, class Run>
void checkSolver(const Run &run) {
  for (const auto [planes, lines, length] : {std::tuple(1, 1, 1),
                                             {1, 13, 203},
                                             {1, 70, 49},
                                             {2, 131, 25},
                                             {3, 5, 0},
                                             {2, 0, 7}}) {
    const Shape in = {planes, lines, length, In},
                own = {planes, lines, length, Own};
    std::vector<T> diagonal = smallNumbers<T>(in.size(), 1),
                   x = smallNumbers<T>(in.size(), 2), pivots = x, wantedX = x,
                   wantedPivots = x;
    solveInOrder(in, own, diagonal.data(), wantedX.data(), wantedPivots.data());
    run(
        [=](auto &team, T *diagonal, T *x, T *pivots) {
          solve<T, In, Own>(team, in, own, diagonal, x, pivots);
        },
        diagonal, x, pivots);
    EXPECT_EQ(x, wantedX) << lines << " lines of " << length;
    EXPECT_EQ(pivots, wantedPivots) << lines << " lines of " << length;
  }
}

TEST_P(Lines, SolveInEachLayout) {
  const auto runner = [](const auto &schedule, auto &...arrays) {
    run(schedule, arrays...);
  };
  checkSolver<double, Across, Along>(runner);
  checkSolver<float, Along, Along>(runner);
  checkSolver<float, Across, Across>(runner);
}

TEST_P(Lines, ReadAheadOfTheirOwnStoresAndMixTypes) {
  constexpr int lines = 530, length = 101;
  std::vector<unsigned> a = smallNumbers<unsigned>(size_t(lines) * length, 3),
                        wanted = a;
  std::vector<short> weights = smallNumbers<short>(length, 4);
  std::vector<long> totals(lines), wantedTotals(lines);
  for (int i = 0; i < lines; ++i)
    for (int j = length - 1; j >= 1; --j)
      wantedTotals[i] += wanted[j * lines + i] =
          wanted[(j - 1) * lines + i] * weights[j] + unsigned(wantedTotals[i]);
  run(
      [=](auto &team, unsigned *a, short *weights, long *totals) {
        forEachLine<long>(
            team, box({0, lines - 1}),
            sweep<Backwards>(
                {1, length - 1}, {1, 8},
                [=](int, int j, long &total, unsigned next, unsigned &own) {
                  total += own = next * weights[j] + unsigned(total);
                },
                reads<Across>(
                    [=](int i, int j) { return &a[(j - 1) * lines + i]; }),
                writes<Across>(
                    [=](int i, int j) { return &a[j * lines + i]; })),
            once([=](int i, long &total) { totals[i] = total; }));
      },
      a, weights, totals);
  EXPECT_EQ(a, wanted);
  EXPECT_EQ(totals, wantedTotals);
}

} // namespace
} // namespace pemap::test
