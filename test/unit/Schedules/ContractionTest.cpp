// Contractions on every team, against plain loops.
#include "Harness.h"

#include <pemap/contraction.h>

#include <limits>
#include <span>

namespace pemap::test {
namespace {

constexpr Cost product = {2, 16};
constexpr double infinity = std::numeric_limits<double>::infinity();

class Contractions : public ScheduleTest {};
PEMAP_ON_EVERY_TEAM(Contractions);

struct Size {
  int rows, columns, terms;
};

std::ostream &operator<<(std::ostream &out, Size size) {
  return out << size.rows << " x " << size.columns << " x " << size.terms;
}

/// With three blocks these take, in turn: large tiles, small tiles, split terms
/// if they may be regrouped, and a thread for each cell.
constexpr Size ofEachDivision[] = {
    {253, 189, 21}, {37, 45, 70}, {19, 23, 801}, {2, 301, 5}};
constexpr Size degenerate[] = {{40, 33, 0}, {0, 9, 9}, {9, -3, 9}, {1, 1, 1}};

/// Calls visit(i, j, k) in the order of the user's loops.
template <class Visit> void forEachTerm(Size size, const Visit &visit) {
  for (int i = 0; i < size.rows; ++i)
    for (int j = 0; j < size.columns; ++j)
      for (int k = 0; k < size.terms; ++k)
        visit(i, j, k);
}

PEMAP_INLINE auto axesOf(Size size) {
  return axes(box(), box({0, size.rows - 1}), box({0, size.columns - 1}),
              box({0, size.terms - 1}));
}

template <class T> std::vector<T> matrix(int rows, int columns, unsigned seed) {
  return smallNumbers<T>(greater(rows * columns, 1), seed);
}

TEST(ContractionPlans, TheSizesReachEveryDivision) {
  const auto one = [](int, int) { return operands(1.0); };
  const auto zero = [](int, int) { return 0.0; };
  using Problem =
      detail::Contraction<Adjacent::Terms, Adjacent::Cells, Axes<0, 1, 1, 1>,
                          decltype(one), decltype(one), decltype(zero),
                          Products<>, int, Everywhere, Everywhere>;
  const auto plan = [](long batches, Size size, int blocks) {
    const detail::Division division = detail::divide<Problem>(
        {batches, size.rows, size.columns, size.terms}, blocks);
    return std::pair(division.kind, division.splits);
  };
  using enum detail::Division::Kind;
  EXPECT_EQ(plan(1, ofEachDivision[0], 3), std::pair(LargeTiles, 1));
  EXPECT_EQ(plan(1, ofEachDivision[1], 3), std::pair(SmallTiles, 1));
  EXPECT_EQ(plan(1, ofEachDivision[2], 3), std::pair(SmallTiles, 3));
  EXPECT_EQ(plan(1, ofEachDivision[3], 3), std::pair(ThreadForEachCell, 1));

  EXPECT_EQ(plan(1, {55000, 270, 270}, 264), std::pair(LargeTiles, 1));
  EXPECT_EQ(plan(1, {500, 500, 64}, 264), std::pair(SmallTiles, 1));
  EXPECT_EQ(plan(1, {60, 60, 1000000}, 264), std::pair(SmallTiles, 66));
  EXPECT_EQ(plan(100000, {8, 8, 8}, 264), std::pair(ThreadForEachCell, 1));
  EXPECT_EQ(plan(1L << 31, {64, 64, 8}, 264), std::pair(ThreadForEachCell, 1));
}

TEST_P(Contractions, ProductsWithPrologueAndEpilogue) {
  for (const auto &sizes : {ofEachDivision, degenerate})
    for (const Size size : std::span(sizes, 4)) {
      const auto [m, n, terms] = size;
      auto a = matrix<double>(m, terms, 1), b = matrix<double>(terms, n, 2);
      auto c = matrix<double>(m, n, 3), expected = c;
      std::vector<int> calls(c.size()), expectedCalls = calls;
      forEachTerm({m, n, 1}, [&](int i, int j, int) {
        double cell = 3 * c[i * size.columns + j];
        for (int k = 0; k < size.terms; ++k)
          cell += 2 * a[i * size.terms + k] * b[k * size.columns + j];
        expected[i * size.columns + j] = cell + i;
        expectedCalls[i * size.columns + j] = 2;
      });
      run(
          [=](auto &team, double *a, double *b, double *c, int *calls) {
            const int n = size.columns;
            contract<Adjacent::Terms, Adjacent::Cells>(
                team, axesOf(size), product,
                [=](int i, int k) {
                  return operands(2 * a[i * size.terms + k]);
                },
                [=](int j, int k) { return operands(b[k * n + j]); },
                [=](int i, int j) {
                  ++calls[i * n + j];
                  return 3 * c[i * n + j];
                },
                Products<>{},
                [=](int i, int j, double cell) {
                  calls[i * n + j] *= 2;
                  c[i * n + j] = cell + i;
                });
          },
          a, b, c, calls);
      EXPECT_EQ(c, expected) << size;
      EXPECT_EQ(calls, expectedCalls) << size;
    }
}

TEST_P(Contractions, AnyUpdateTakesItsTermsInOrder) {
  for (const Size size : ofEachDivision) {
    auto a = matrix<signed char>(size.terms, size.rows, 1);
    auto b = matrix<float>(size.columns, size.terms, 2);
    auto c = matrix<unsigned>(size.rows, size.columns, 3), expected = c;
    const auto hash = [](unsigned &cell, const auto &left, const auto &right) {
      if (left.a < right.a)
        cell = cell * 31 + left.b + int(right.a);
    };
    forEachTerm(size, [&](int i, int j, int k) {
      hash(expected[i * size.columns + j], operands(a[k * size.rows + i], k),
           operands(b[j * size.terms + k]));
    });
    run(
        [=](auto &team, signed char *a, float *b, unsigned *c) {
          contract<Adjacent::Cells, Adjacent::Terms>(
              team, axesOf(size), product,
              [=](int i, int k) { return operands(a[k * size.rows + i], k); },
              [=](int j, int k) { return operands(b[j * size.terms + k]); },
              [=](int i, int j) { return c[i * size.columns + j]; }, hash,
              [=](int i, int j, unsigned cell) {
                c[i * size.columns + j] = cell;
              });
        },
        a, b, c);
    EXPECT_EQ(c, expected) << size;
  }
}

/// Both cells and terms lie in bands whose edges cross tiles, and whatever is
/// outside would spoil a result that it touched.
TEST_P(Contractions, BoundsKeepInfinitiesOut) {
  for (const Size size : ofEachDivision) {
    const int n = size.columns, terms = size.terms;
    const auto cellBounds = [=](int i, int j) -> unsigned {
      return (j > i + n / 4) | (i - j > 150) << 1;
    };
    const auto leftBounds = [=](int i, int k) -> unsigned {
      return k > terms * 7 / 8 - 3 + i;
    };
    const auto rightBounds = [=](int j, int k) -> unsigned {
      return k * n < j * terms - n;
    };
    const auto termBounds = [=](int i, int j, int k) {
      return leftBounds(i, k) | rightBounds(j, k) << 1;
    };
    auto a = matrix<double>(size.rows, terms, 1);
    auto b = matrix<double>(n, terms, 2);
    auto c = matrix<double>(size.rows, n, 3), expected = c;
    forEachTerm(size, [&](int i, int j, int k) {
      double &left = a[i * terms + k], &right = b[j * terms + k];
      left = leftBounds(i, k) ? infinity : left;
      right = rightBounds(j, k) ? -infinity : right;
      if (!cellBounds(i, j) && !termBounds(i, j, k))
        expected[i * n + j] += left * right + (left + i) * k;
    });
    run(
        [=](auto &team, double *a, double *b, double *c) {
          contract<Adjacent::Terms, Adjacent::Terms>(
              team, axesOf(size), product,
              [=](int i, int k) {
                return operands(a[i * terms + k], a[i * terms + k] + i);
              },
              [=](int j, int k) { return operands(b[j * terms + k], 1.0 * k); },
              [=](int i, int j) { return c[i * n + j]; }, Products<>{},
              [=](int i, int j, double cell) { c[i * n + j] = cell; },
              cellBounds, termBounds);
        },
        a, b, c);
    EXPECT_EQ(c, expected) << size;
  }
}

/// Every box has several axes, and none starts at zero.
TEST_P(Contractions, BatchedConvolution) {
  constexpr int far = (1 << 30) - 40;
  for (const Size size : {Size{11, 31, 3}, Size{3, 13, 50}, Size{1, 1, 2}}) {
    const auto all =
        axes(box({-1, 0}, {far, far}), box({1, size.rows}, {-5, 5}, {7, 7}),
             box({2, 3}, {far, far + size.columns - 1}),
             box({1, size.terms}, {-1, 1}, {-far, 3 - far}));
    const auto left = [](int p, int q, int x, int y, int z, int u, int v,
                         int w) {
      return operands(float((p + q % 5 + (x + u) * (y + v) + z + w % 3) % 7));
    };
    const auto right = [](int p, int, int f, int g, int u, int v, int w) {
      return operands(float((p + f * u + g % 11 * v + w % 5) % 4));
    };
    const auto index = [=](int p, int x, int y, int f, int g) {
      return ((((p + 1) * size.rows + x - 1) * 11 + y + 5) * 2 + f - 2) *
                 size.columns +
             (g - far);
    };
    std::vector<float> c(2 * all.rows.count() * all.columns.count());
    std::vector<float> expected = c;
    for (int p = -1; p <= 0; ++p)
      forEachTerm(
          {int(all.rows.count()), int(all.columns.count()),
           int(all.terms.count())},
          [&](int i, int j, int k) {
            const int x = i / 11 + 1, y = i % 11 - 5;
            const int f = j / size.columns + 2, g = j % size.columns + far;
            const int u = k / 12 + 1, v = k / 4 % 3 - 1, w = k % 4 - far;
            expected[index(p, x, y, f, g)] += left(p, far, x, y, 7, u, v, w).a *
                                              right(p, far, f, g, u, v, w).a;
          });
    run(
        [=](auto &team, float *c) {
          contract<Adjacent::Terms, Adjacent::Cells>(
              team, all, product, left, right,
              [](int, int, int, int, int, int, int) { return 0.0F; },
              Products<>{},
              [=](int p, int, int x, int y, int, int f, int g, float cell) {
                c[index(p, x, y, f, g)] += cell;
              });
        },
        c);
    EXPECT_EQ(c, expected) << size;
  }
}

/// Nothing but the skeleton keeps one call's shared memory and scratch from the
/// next, in the whole team and in a tile.
TEST_P(Contractions, FollowEachOtherWithoutBarriers) {
  constexpr int side = 17, terms = 770, count = 6;
  std::vector<long> c(count * side * side), expected = c;
  forEachTerm({count * side, side, terms}, [&](int i, int j, int k) {
    expected[i * side + j] += i * k + j + k * j * k - i / side * k;
  });
  run(
      [=](auto &team, long *c) {
        const auto multiply = [=](auto &members, int step) {
          contract<Adjacent::Cells, Adjacent::Cells>(
              members,
              axes(box(), box({step * side, step * side + side - 1}),
                   box({0, side - 1}), box({0, terms - 1})),
              product,
              [=](long i, long k) { return operands(i, 1L, k, -long(step)); },
              [](long j, long k) { return operands(k, j, j * k, k); },
              [](int, int) { return 0L; }, Products<>{},
              [=](int i, int j, long cell) { c[i * side + j] = cell; });
        };
        repeat(team, {0, 2}, [&](int step) { multiply(team, step); });
        forEachTile(team, box({3, count - 1}), 1, [&](auto &block, Span tile) {
          multiply(block, tile.first);
        });
      },
      c);
  EXPECT_EQ(c, expected);
}

TEST(ContractionsOnThreads, RoundTheSameWithAnyNumberOfThreads) {
  constexpr Size size = {301, 530, 410};
  std::vector<std::vector<double>> results;
  for (const int threads : {1, 7}) {
    TeamChoice{Target::Threads, 1}.apply();
    runtime::settings().threads = threads;
    std::vector<double> &c = results.emplace_back(size.rows * size.columns);
    CpuTeam team;
    team.forkCycles = 0;
    contract<Adjacent::Terms, Adjacent::Cells>(
        team, axesOf(size), product,
        [](int i, int k) { return operands(1.0 / (1 + i + k)); },
        [](int j, int k) { return operands(1.0 / (1 + j + 2 * k)); },
        [](int, int) { return 0.0; }, Products<>{},
        [&](int i, int j, double cell) { c[i * size.columns + j] = cell; },
        Everywhere{}, [](int i, int, int k) -> unsigned { return k < i; });
  }
  EXPECT_EQ(results[0], results[1]);
  for (int at = 0; at < size.rows * size.columns; at += 97) {
    const int i = at / size.columns, j = at % size.columns;
    double sum = 0;
    for (int k = i; k < size.terms; ++k)
      sum += 1.0 / (1 + i + k) / (1 + j + 2 * k);
    ASSERT_NEAR(results[0][at], sum, 1e-13) << i << ", " << j;
  }
}

} // namespace
} // namespace pemap::test
