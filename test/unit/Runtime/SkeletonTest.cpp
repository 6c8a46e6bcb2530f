// Scatter updates, wavefronts, scans and lanes, each against its serial loop.
#include "Launchers.h"
#include "cost_model.h"
#include "team.h"

#include <pemap/lanes.h>
#include <pemap/scan.h>
#include <pemap/scatter.h>
#include <pemap/wavefront.h>

#include <algorithm>
#include <cerrno>
#include <cfloat>
#include <random>
#include <sys/mman.h>

namespace pemap::test {
namespace {

class Skeletons : public RuntimeTest,
                  public testing::WithParamInterface<Target> {
protected:
  Skeletons() { runtime::settings().target = GetParam(); }

  bool isOnGpu() const { return GetParam() == Target::Gpu; }

  /// Fetches the results, and checks that they came from the right target.
  void finish() {
    pemap_sync(&region);
    EXPECT_EQ(counted.launches > 0, isOnGpu());
  }

  std::vector<int> randomBelow(int limit, size_t count) {
    std::vector<int> values(count);
    for (int &value : values)
      value = static_cast<int>(random() % limit);
    return values;
  }

  template <class Operator, class T>
  bool scatter(T *bins, long binCount, const std::vector<int> &where,
               const std::vector<T> &what, long firstBin = 0);
  template <class T, class Operator> void expectSerialBins(int binCount);
  template <class T> T sumOf(T start, const std::vector<T> &terms);

  std::seed_seq seed = {7};
  std::mt19937_64 random{seed};
};

INSTANTIATE_TEST_SUITE_P(, Skeletons,
                         testing::Values(Target::Gpu, Target::Threads),
                         [](const auto &info) {
                           return runtime::nameOf(info.param);
                         });

/// Gives a body its pointers, for either side.
auto onDevice(const Nest &nest) {
  return
      [&](Array array, auto *pointer) { return nest.onDevice(array, pointer); };
}
const auto onHost = [](Array, auto *pointer) { return pointer; };

template <int Rank, class Body, class... Updates>
__global__ void scatterKernel(Grid<Rank> grid, Body body,
                              Partials<Total<long>> partials,
                              Updates... updates) {
  Total<long> results;
  beginUpdates(updates...);
  forEachIteration(
      grid, [&](auto... indices) { body(indices..., updates..., results); });
  endUpdates(updates...);
  reduceGrid(results, partials);
}

template <int Rank, class MakeBody, class... Scatters>
bool runScatter(Nest &nest, Total<long> &total, MakeBody makeBody,
                Scatters... scatters) {
  const auto onGpu = [&](const Launch<Rank> &launch,
                         Partials<Total<long>> partials) {
    PEMAP_LAUNCH(scatterKernel)(launch.blocks, launch.threads, 0,
                                launch.stream)(
        launch.grid, makeBody(onDevice(nest)), partials,
        nest.onDevice(scatters)...);
  };
  return nest.run<Rank>(total, onGpu,
                        withUpdates(makeBody(onHost), scatters...));
}

/// bins[where[i]] op= what[i]
template <class Operator, class T>
bool Skeletons::scatter(T *bins, long binCount, const std::vector<int> &where,
                        const std::vector<T> &what, long firstBin) {
  const long count = std::ssize(where);
  // A temporary may have the address of an earlier call's.
  pemap_host_writes(&region, where.data(), count * sizeof(int));
  pemap_host_writes(&region, what.data(), count * sizeof(T));
  Nest nest(&region, siteWith());
  EXPECT_TRUE(nest.iterates({count}, 4, 1));
  const Array binArray = nest.array("bins", bins, sizeof(T));
  const Array whereArray = nest.array("where", where.data(), sizeof(int));
  const Array whatArray = nest.array("what", what.data(), sizeof(T));
  nest.reads(whereArray, {0}, {along(count, 1)});
  nest.reads(whatArray, {0}, {along(count, 1)});
  nest.updates(binArray, {firstBin}, {along(binCount, 1)});
  Total<long> total;
  const auto makeBody = [&](auto at) {
    return [bins = at(binArray, bins), where = at(whereArray, where.data()),
            what = at(whatArray, what.data())](long i, auto updates,
                                               Total<long> &results) {
      updates.apply(&bins[where[i]], what[i]);
      ++results.value;
    };
  };
  const bool ran =
      runScatter<1>(nest, total, makeBody, nest.scatter<T, Operator>(binArray));
  EXPECT_EQ(total.value, ran ? count : 0);
  return ran;
}

template <class T, class Operator>
void Skeletons::expectSerialBins(int binCount) {
  SCOPED_TRACE(testing::Message() << sizeof(T) << " bytes, " << binCount);
  const std::vector<int> where = randomBelow(binCount, 1500);
  std::vector<T> what(where.size());
  std::vector<T> bins(binCount + 2);
  for (std::vector<T> *values : {&what, &bins})
    for (T &value : *values)
      value = detail::isReal<T> ? T(static_cast<int>(random() % 4001) - 2000)
                                : T(random());
  std::vector<T> expected = bins;
  // The second run finds the data, and the scratch memory, as the first left
  // it.
  for (int run = 0; run < 2; ++run) {
    for (size_t i = 0; i < where.size(); ++i)
      expected[where[i] + 1] = Operator::apply(expected[where[i] + 1], what[i]);
    EXPECT_TRUE(scatter<Operator>(&bins[1], binCount, where, what));
  }
  finish();
  EXPECT_EQ(bins, expected);
}

TEST_P(Skeletons, ScattersEveryTypeAndOperator) {
  // Few enough for shared memory and whole private copies, and too many.
  for (const int bins : {101, 66001}) {
    expectSerialBins<signed char, Least>(bins);
    expectSerialBins<unsigned char, Sum>(bins);
    expectSerialBins<short, Xor>(bins);
    expectSerialBins<unsigned short, Greatest>(bins);
    expectSerialBins<int, And>(bins);
    expectSerialBins<unsigned, Or>(bins);
    expectSerialBins<long, Sum>(bins);
    expectSerialBins<long, Greatest>(bins);
    expectSerialBins<float, Sum>(bins);
    expectSerialBins<double, Sum>(bins / 2);
  }
}

template <class T> T Skeletons::sumOf(T start, const std::vector<T> &terms) {
  const std::vector<int> where(terms.size());
  EXPECT_TRUE(scatter<Sum>(&start, 1, where, terms));
  finish();
  return start;
}

TEST_P(Skeletons, ScattersSpecialReals) {
  constexpr double infinity = INFINITY;
  EXPECT_EQ(sumOf(1.0, {2, infinity, 3}), infinity);
  EXPECT_EQ(sumOf(1.0, {-infinity, DBL_MAX}), -infinity);
  EXPECT_TRUE(std::isnan(sumOf(1.0, {infinity, 2, -infinity})));
  EXPECT_TRUE(std::isnan(sumOf(1.0F, {2, NAN})));
  EXPECT_EQ(sumOf(0.0, {DBL_MAX, DBL_MAX}), infinity);
  EXPECT_EQ(sumOf(0.0F, {-FLT_MAX, -FLT_MAX}), -INFINITY);
  EXPECT_TRUE(std::signbit(sumOf(-0.0, {-0.0, -0.0})));
  EXPECT_FALSE(std::signbit(sumOf(-0.0, {-0.0, 0.0})));
  EXPECT_FALSE(std::signbit(sumOf(-0.0, {1, -1})));
  for (const double only : {DBL_MAX, -DBL_MAX, DBL_MIN, -DBL_TRUE_MIN, 0.1})
    EXPECT_EQ(sumOf(0.0, {only}), only);
  for (const float only : {FLT_MAX, -FLT_MIN, FLT_TRUE_MIN, -0.1F})
    EXPECT_EQ(sumOf(0.0F, {only}), only);
}

TEST_P(Skeletons, ScattersRealsOfEveryMagnitude) {
  // Enough equal terms make limbs wrap around, upwards or downwards.
  constexpr int binCount = 1 << 15;
  std::vector<double> bins(binCount);
  std::vector<double> expected(binCount);
  std::vector<int> where;
  std::vector<double> what;
  for (int bin = 0; bin < 120; ++bin) {
    const double term = std::ldexp(bin % 2 == 0 ? 7 : -7, 17 * bin - 1070);
    where.insert(where.end(), 600, bin);
    what.insert(what.end(), 600, term);
    expected[bin] = 600 * term;
  }
  ASSERT_TRUE(scatter<Sum>(bins.data(), binCount, where, what));
  finish();
  EXPECT_EQ(bins, expected);
}

TEST_P(Skeletons, ScattersRealsToTheSameBitsEveryTime) {
  const std::vector<int> where = randomBelow(9, 3000);
  std::vector<double> what(where.size());
  std::vector<long double> precise(9);
  for (size_t i = 0; i < where.size(); ++i) {
    what[i] = std::ldexp(static_cast<double>(random()), -int(random() % 90));
    precise[where[i]] += what[i];
  }
  for (const long binCount : {9, 40000}) {
    std::vector<double> first;
    for (const int threads : {1, 2, 5}) {
      runtime::settings().threads = threads;
      std::vector<double> bins(binCount);
      ASSERT_TRUE(scatter<Sum>(bins.data(), binCount, where, what));
      finish();
      bins.resize(9);
      if (first.empty())
        first = bins;
      EXPECT_EQ(bins, first);
    }
    for (int bin = 0; bin < 9; ++bin)
      EXPECT_NEAR(first[bin] / static_cast<double>(precise[bin]), 1, 1e-14);
  }
}

TEST_P(Skeletons, ScatterLeavesTheRestOfItsBoxAlone) {
  // The box takes in a page that is not mapped and one that is read-only.
  constexpr long page = 4096;
  auto *pages = static_cast<char *>(
      mmap(nullptr, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages, page, PROT_NONE), 0);
  ASSERT_EQ(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
  auto *reals = reinterpret_cast<double *>(pages + page);
  auto *integers = reinterpret_cast<long *>(pages + page);
  EXPECT_TRUE(scatter<Sum>(reals, 1536, {0, 0}, {1.5, 2.0}, -512));
  EXPECT_TRUE(scatter<Sum>(integers, 1000, {511}, {4L}, -200));
  finish();
  EXPECT_EQ(reals[0], 3.5);
  EXPECT_EQ(integers[511], 4);
  munmap(pages, 3 * page);
}

TEST_P(Skeletons, ScattersInputThatDoesNotFitTheDevice) {
  runtime::settings().deviceMemory = 60000;
  const std::vector<int> where = randomBelow(2, 9000);
  std::vector<double> bins(2);
  ASSERT_TRUE(scatter<Sum>(bins.data(), 2, where, std::vector(9000, 1.0)));
  finish();
  EXPECT_EQ(bins[0], std::ranges::count(where, 0));
  EXPECT_EQ(bins[1], std::ranges::count(where, 1));
}

TEST_F(RuntimeTest, AutoScattersOnThreadsOnlyWhereUpdatesStayClose) {
  runtime::settings().target = Target::Auto;
  runtime::settings().threads = 2;
  constexpr long count = 1200000, binCount = 300000;
  const auto threadsUsedWith = [&](auto binOf) {
    std::vector<int> bins(binCount);
    Nest nest(&region, siteWith());
    EXPECT_TRUE(nest.iterates({count}, 10, 1000));
    const Array array = nest.array("bins", bins.data(), sizeof(int));
    nest.updates(array, {0}, {{binCount, 1}});
    const auto body = [&](long i, auto updates, Total<long> &inTeam) {
      updates.apply(&bins[binOf(i)], 1);
      inTeam.value += runtime::Team::isInTask();
    };
    Total<long> inTeam;
    EXPECT_TRUE(nest.run<1>(inTeam, nullptr,
                            withUpdates(body, nest.scatter<int, Sum>(array))));
    EXPECT_EQ(bins, std::vector(binCount, 4));
    return inTeam.value > 0;
  };
  EXPECT_TRUE(threadsUsedWith([](long i) { return i / 4; }));
  EXPECT_FALSE(threadsUsedWith([](long i) { return i * 7919 % binCount; }));
}

TEST_P(Skeletons, ScatterDeclinesWhereItsBoxMeetsAnInput) {
  std::vector<int> where = {1, 0, 1};
  EXPECT_FALSE(scatter<Sum>(where.data(), 2, where, {5, 5, 5}));
  EXPECT_EQ(where, std::vector({1, 0, 1}));
}

TEST_P(Skeletons, ScattersIntoFieldsOfSeparateRows) {
  struct Cell {
    double sum;
    int count;
    short flags;
    bool operator==(const Cell &) const = default;
  };
  constexpr long rows = 5, columns = 7, points = 300;
  std::vector cells(rows, std::vector<Cell>(columns));
  auto expected = cells;
  std::vector<Cell *> table(rows);
  for (long row = 0; row < rows; ++row)
    table[row] = cells[row].data();
  for (long i = 0; i < points; ++i)
    for (long j = 0; j < columns; ++j) {
      Cell &cell = expected[i * i % rows][j];
      cell.sum += static_cast<double>(i - j);
      ++cell.count;
      cell.flags = static_cast<short>(cell.flags | 1 << i % 15);
    }

  Nest nest(&region, siteWith());
  ASSERT_TRUE(nest.iterates({points, columns}, 9, 1));
  const Array tableArray = nest.array("table", table.data(), sizeof(Cell *));
  const Array family = nest.family("table[]", sizeof(Cell));
  nest.reads(tableArray, {0}, {{rows, 1}});
  nest.updates(nest.rows(family, tableArray, 0, {{rows, 1}}), {0},
               {{columns, 1}});
  const auto makeBody = [&](auto at) {
    return [table = at(tableArray, table.data())](
               long i, long j, auto sums, auto counts, auto flags, auto &) {
      Cell &cell = table[i * i % rows][j];
      sums.apply(&cell.sum, static_cast<double>(i - j));
      counts.apply(&cell.count, 1);
      flags.apply(&cell.flags, static_cast<short>(1 << i % 15));
    };
  };
  Total<long> unused;
  ASSERT_TRUE(runScatter<2>(
      nest, unused, makeBody, nest.scatter<double, Sum>(family),
      nest.scatter<int, Sum>(family), nest.scatter<short, Or>(family)));
  finish();
  EXPECT_EQ(cells, expected);
}

template <class Body>
__global__ void wavefrontKernel(Grid<2> grid, Body body,
                                Partials<Total<long>> partials) {
  Total<long> results;
  forEachInWavefront(grid, [&](long i, long j) { body(i, j, results); });
  reduceGrid(results, partials);
}

TEST_P(Skeletons, WavefrontKeepsEveryDependence) {
  struct Shape {
    long rows, columns;
    int skew;
  };
  for (const auto [rows, columns, skew] :
       {Shape{150, 131, 0}, Shape{129, 70, 1}, Shape{200, 3, 2},
        Shape{1, 140, 1}, Shape{66, 1, 0}, Shape{5, 200, 64}}) {
    SCOPED_TRACE(testing::Message() << rows << " x " << columns);
    const auto bodyFor = [=](unsigned *cells) {
      return [=](long i, long j, Total<long> &results) {
        const auto at = [&](long row, long column) {
          const bool isInside =
              row >= 0 && row < rows && column >= 0 && column < columns;
          return isInside ? cells[row * columns + column] : 1U;
        };
        // Both what must come before this cell, and what must come after.
        cells[i * columns + j] +=
            3 * at(i, j - 1) + 5 * at(i - 1, j + skew) + 7 * at(i - 1, j - 1) +
            11 * at(i - 2, j + 2L * skew) + 13 * at(i + 1, j - skew);
        results.value += cells[i * columns + j];
      };
    };
    std::vector<unsigned> cells(rows * columns, 1);
    std::vector<unsigned> expected = cells;
    Total<long> expectedTotal;
    for (long i = 0; i < rows; ++i)
      for (long j = 0; j < columns; ++j)
        bodyFor(expected.data())(i, j, expectedTotal);

    Nest nest(&region, siteWith(LastInRegion));
    ASSERT_TRUE(nest.iterates({rows, columns}, 9, 1));
    const Array array = nest.array("cells", cells.data(), sizeof(unsigned));
    nest.reads(array, {0}, {{rows * columns, 1}});
    nest.writes(array, {0}, {along(rows, columns), {columns, 1}});
    const auto onGpu = [&](const Launch<2> &launch, auto partials) {
      PEMAP_LAUNCH(wavefrontKernel)(launch.blocks, launch.threads, 0,
                                    launch.stream)(
          launch.grid, bodyFor(nest.onDevice(array, cells.data())), partials);
    };
    Total<long> total;
    ASSERT_TRUE(nest.runWavefront(skew, total, onGpu, bodyFor(cells.data())));
    finish();
    EXPECT_EQ(cells, expected);
    EXPECT_EQ(total.value, expectedTotal.value);
  }
}

TEST_P(Skeletons, WavefrontLeavesTheLatestErrno) {
  Nest nest(&region, siteWith(KeepsErrno));
  ASSERT_TRUE(nest.iterates({300, 300}, 9, 1));
  errno = 0;
  EXPECT_TRUE(nest.runWavefront(0, nullptr, [](long i, long j) {
    if (i <= 201 && j % 100 == 0)
      errno = i == 201 && j == 200 ? EDOM : ERANGE;
  }));
  EXPECT_EQ(errno, EDOM);
}

struct Running {
  Reduce<int, Sum> kept;
  Reduce<double, Sum> sum;
  Reduce<int, Greatest> peak;

  void merge(const Running &other) {
    kept.merge(other.kept);
    sum.merge(other.sum);
    peak.merge(other.peak);
  }
};

template <class Body>
__global__ void scanKernel(Grid<1> grid, Body body, Scan<Running> scan,
                           Partials<Total<long>> partials) {
  forEachInScan(grid, scan, partials, body);
}

/// Replaces the values by their running sums, and lists the peaks so far at the
/// odd ones.
struct Compaction {
  double *values;
  int *out;

  template <class Commit>
  void operator()(Commit, long i, Running &running,
                  Total<long> &results) const {
    const auto value = static_cast<int>(values[i]);
    running.sum.value += values[i];
    running.peak.value = std::max(running.peak.value, value);
    results.value += running.kept.value;
    if constexpr (Commit::value)
      values[i] = running.sum.value;
    if (value % 2 == 0)
      return;
    if constexpr (Commit::value)
      out[running.kept.value] = running.peak.value;
    ++running.kept.value;
  }

  bool run(pemap_region &region, long count, Running &total,
           Total<long> &results) const {
    Nest nest(&region, siteWith(LastInRegion));
    EXPECT_TRUE(nest.iterates({count}, 5, 1));
    const Array valueArray = nest.array("values", values, sizeof(double));
    const Array outArray = nest.array("out", out, sizeof(int));
    nest.reads(valueArray, {0}, {along(count, 1)});
    nest.writes(valueArray, {0}, {along(count, 1)});
    const auto onGpu = [&](const Launch<1> &launch, Scan<Running> scan,
                           Partials<Total<long>> partials) {
      const Compaction body = {nest.onDevice(valueArray, values),
                               nest.onDevice(outArray, out)};
      PEMAP_LAUNCH(scanKernel)(launch.blocks, launch.threads, 0, launch.stream)(
          launch.grid, body, scan, partials);
    };
    const int first = total.kept.value;
    return nest.runScan(total, results, onGpu, *this, [&] {
      nest.writes(outArray, {first}, {{total.kept.value - first, 1}});
    });
  }
};

TEST_P(Skeletons, ScanGivesEachIterationItsTotals) {
  for (const long count : {1, 31, 257, 5003}) {
    SCOPED_TRACE(count);
    std::vector<double> values(count);
    for (long i = 0; i < count; ++i)
      values[i] = static_cast<double>(random() % (i + 9));
    std::vector<int> out(count + 2, -1);
    auto expectedValues = values;
    auto expectedOut = out;
    Running total = {{2}, {0.5}, {4}};
    Running expected = total;
    Total<long> results, expectedResults;
    for (long i = 0; i < count; ++i)
      Compaction{expectedValues.data(), expectedOut.data()}(
          Commit<true>(), i, expected, expectedResults);

    const Compaction loop = {values.data(), out.data()};
    ASSERT_TRUE(loop.run(region, count, total, results));
    finish();
    EXPECT_EQ(values, expectedValues);
    EXPECT_EQ(out, expectedOut);
    EXPECT_EQ(total.kept.value, expected.kept.value);
    EXPECT_EQ(total.sum.value, expected.sum.value);
    EXPECT_EQ(results.value, expectedResults.value);
  }
}

TEST_P(Skeletons, ScanAndScatterTakeTurnsWithScratchMemory) {
  std::vector<double> values(3000, 1), bins(1);
  std::vector<int> out(3000);
  const std::vector<int> where(3000);
  ASSERT_TRUE(scatter<Sum>(bins.data(), 1, where, values));
  Running total;
  Total<long> results;
  const Compaction loop = {values.data(), out.data()};
  ASSERT_TRUE(loop.run(region, 3000, total, results));
  ASSERT_TRUE(scatter<Sum>(bins.data(), 1, where, values));
  finish();
  EXPECT_EQ(bins[0], 3000 + 3000 * 1500.5);
}

TEST_P(Skeletons, ScanDeclinesWhereItsOutputTurnsOutToMeetItsInput) {
  std::vector<double> values(100, 1);
  const Compaction loop = {&values[10], reinterpret_cast<int *>(values.data())};
  Running total;
  Total<long> results;
  EXPECT_FALSE(loop.run(region, 90, total, results));
  finish();
  EXPECT_EQ(values, std::vector<double>(100, 1));
  EXPECT_EQ(results.value, 0);
}

template <class Body, class Updates>
__global__ void lanesKernel(Grid<1> grid, Body body, Updates updates) {
  beginUpdates(updates);
  forEachWithLanes(grid,
                   [&](long row, Lanes lanes) { body(row, lanes, updates); });
  endUpdates(updates);
}

TEST_P(Skeletons, LanesShareARow) {
  constexpr long rows = 203;
  std::vector<int> starts = {0};
  for (const int length : randomBelow(70, rows))
    starts.push_back(starts.back() + length);
  const std::vector<int> columns = randomBelow(50, starts.back());
  const auto bodyFor = [](const int *starts, const int *columns, long *sums,
                          int *uses) {
    return [=](long row, auto lanes, auto updates) {
      long sum = 0;
      for (int e = starts[row] + lanes.index; e < starts[row + 1];
           e += lanes.count) {
        sum += columns[e];
        updates.apply(&uses[columns[e]], 1);
      }
      // Every lane must have the sum, not only the first.
      sum = lanes.template combine<Least>(lanes.template combine<Sum>(sum));
      if (lanes.isFirst())
        sums[row] = sum * 100 + lanes.count;
    };
  };

  for (const auto &[trips, gpuLanes] :
       {std::pair{NAN, 1}, {1, 1}, {3, 2}, {7.4, 4}, {30, 16}, {1e30, 32}}) {
    std::vector<long> sums(rows), expectedSums(rows, isOnGpu() ? gpuLanes : 1);
    std::vector<int> uses(50), expectedUses(50);
    for (long row = 0; row < rows; ++row)
      for (int e = starts[row]; e < starts[row + 1]; ++e) {
        expectedSums[row] += columns[e] * 100;
        ++expectedUses[columns[e]];
      }

    Nest nest(&region, siteWith(LastInRegion));
    ASSERT_TRUE(nest.iterates({rows}, 100, 1));
    const Array startArray = nest.array("starts", starts.data(), sizeof(int));
    const Array columnArray = nest.array("columns", columns.data(), 4);
    const Array sumArray = nest.array("sums", sums.data(), sizeof(long));
    const Array useArray = nest.array("uses", uses.data(), sizeof(int));
    nest.reads(startArray, {0, 1}, {along(rows, 1)});
    nest.reads(columnArray, {0}, {{starts.back(), 1}});
    nest.writes(sumArray, {0}, {along(rows, 1)});
    nest.updates(useArray, {0}, {{50, 1}});
    nest.useLanes(trips);
    const auto scatter = nest.scatter<int, Sum>(useArray);
    const auto makeBody = [&](auto at) {
      return bodyFor(at(startArray, starts.data()),
                     at(columnArray, columns.data()), at(sumArray, sums.data()),
                     at(useArray, uses.data()));
    };
    const auto onGpu = [&](const Launch<1> &launch) {
      PEMAP_LAUNCH(lanesKernel)(launch.blocks, launch.threads, 0,
                                launch.stream)(
          launch.grid, makeBody(onDevice(nest)), nest.onDevice(scatter));
    };
    const auto onThreads = [body = makeBody(onHost)](long row, auto updates) {
      body(row, OneLane(), updates);
    };
    ASSERT_TRUE(nest.run<1>(onGpu, withUpdates(onThreads, scatter)));
    finish();
    EXPECT_EQ(sums, expectedSums);
    EXPECT_EQ(uses, expectedUses);
  }
}

TEST_F(RuntimeTest, ACompactionThatRunsAsWrittenFindsItsOutputOnTheHost) {
  std::vector<int> out(4);
  ASSERT_TRUE(increment(&region, out.data(), out.data(), 4));
  runtime::settings().target = Target::Auto;
  Nest nest(&region, siteWith());
  ASSERT_TRUE(nest.iterates({4}, 1, 1));
  const Array array = nest.array("out", out.data(), sizeof(int));
  Total<long> kept;
  ASSERT_FALSE(nest.runScan(
      kept, [](const Launch<1> &, Scan<Total<long>>) {},
      [](auto, long, Total<long> &running) { ++running.value; },
      [&] { nest.writes(array, {0}, {{kept.value, 1}}); }));
  out[0] = 7;
  pemap_sync(&region);
  EXPECT_EQ(out, std::vector({7, 1, 1, 1}));
}

TEST_F(RuntimeTest, AutoWantsNoDescriptionWithOneThreadAndNoGpu) {
  runtime::settings().target = Target::Auto;
  for (const int threads : {1, 3}) {
    runtime::settings().threads = threads;
    EXPECT_EQ(Nest(&region, siteWith()).iterates({1 << 30}, 9, 1), threads > 1);
  }
}

TEST(SkeletonCosts, ThreadsMustRepayWhatASkeletonAdds) {
  const runtime::Machine two = {2}, many = {16};
  runtime::NestSize twoPasses = {1e7, 20};
  twoPasses.added.threadOperations = 2e8;
  EXPECT_FALSE(runtime::Placer().choosesThreads(two, twoPasses));
  EXPECT_TRUE(runtime::Placer().choosesThreads(many, twoPasses));

  runtime::NestSize thin = {1e7, 20};
  thin.added.maxCores = 1;
  EXPECT_FALSE(runtime::Placer().choosesThreads(many, thin));

  // Scratch pages are paid for once their absence has cost as much.
  runtime::NestSize withCopies = {1e7, 20};
  withCopies.added.freshBytes = 5e8;
  runtime::Placer placer;
  int offers = 1;
  while (offers < 100 && !placer.choosesThreads(two, withCopies))
    ++offers;
  EXPECT_EQ(offers, 4);
}

} // namespace
} // namespace pemap::test
