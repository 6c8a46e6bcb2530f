// The basic steps, and how the runtime places a schedule.
#include "Harness.h"

#include "rehearsal.h"
#include "statistics.h"

namespace pemap::test {
namespace {

constexpr Cost cheap = {2, 8};

class Steps : public ScheduleTest {};
PEMAP_ON_EVERY_TEAM(Steps);

TEST_P(Steps, MapVisitsEachPointOnce) {
  constexpr int far = 1 << 30;
  for (const Box<3> shape :
       {box({-1, 3}, {2, 38}, {5, 37}), box({0, 0}, {0, 0}, {0, 9000}),
        box({0, 2999}, {7, 7}, {-1, 1}),
        box({far - 9, far}, {-far, 9 - far}, {far - 20, far}),
        box({0, 5}, {3, 2}, {0, 5}), box({0, 0}, {0, 0}, {0, 0})}) {
    std::vector<int> counts(shape.count() + 1);
    run(
        [=](auto &team, int *visits) {
          const auto cell = [=](int i, int j, int k) -> int & {
            const auto [a, b, c] = shape.spans;
            return visits[((i - a.first) * b.count() + (j - b.first)) *
                              c.count() +
                          (k - c.first)];
          };
          map(team, shape, cheap,
              [=](int i, int j, int k) { ++cell(i, j, k); });
          barrier(team);
          map(
              team, shape, cheap,
              [=](int i, int j, int k) { return cell(i, j, k) + 10; },
              [=](int i, int j, int k, int value) { cell(i, j, k) += value; });
          map(team, box(), cheap, [=] { visits[shape.count()] += 12; });
        },
        counts);
    EXPECT_EQ(counts, std::vector<int>(counts.size(), 12));
  }
}

/// Each step reverses the array and adds to it, through a temporary.
constexpr auto reversals(int n, int steps, bool hasBarriers) {
  return [=](auto &team, int *values) {
    temporary<char>(team, -5);
    int *const other = temporary<int>(team, n);
    repeat(team, {1, steps}, [&](int step) {
      map(team, box({0, n - 1}), cheap,
          [=](int i) { other[i] = values[n - 1 - i] + step; });
      when(team, hasBarriers, [&] { barrier(team); });
      map(team, box({0, n - 1}), cheap, [=](int i) { values[i] = other[i]; });
      barrier(team);
    });
  };
}

TEST_P(Steps, BarriersOrderSteps) {
  constexpr int n = 1001, steps = 100;
  std::vector<int> values = smallNumbers<int>(n, 1), expected = values;
  for (int &value : expected)
    value += steps * (steps + 1) / 2;
  run(reversals(n, steps, true), values);
  EXPECT_EQ(values, expected);

  if (isOnGpu()) {
    std::vector<int> racing = smallNumbers<int>(n, 1);
    run(
        [](auto &team, int *to) {
          map(team, box({0, n - 1}), cheap, [=](int i) { to[i] = i; });
          map(team, box({0, n / 2}), cheap,
              [=](int i) { to[i] += to[n - 1 - i]; });
        },
        racing);
    racing.resize(n / 2);
    EXPECT_NE(racing, std::vector<int>(n / 2, n - 1));
  }
}

TEST_P(Steps, TilesHaveTeamsOfTheirOwn) {
  constexpr int rows = 9, columns = 103;
  std::vector<int> cells(size_t{rows} * columns, 1), expected;
  for (int row = 1; row <= rows; ++row)
    expected.insert(expected.end(), columns, row);
  expected[0] = 3;
  run(
      [](auto &team, int *at) {
        forEachTile(
            team, box({0, columns - 1}), 16, [&](auto &block, Span tile) {
              repeat(block, {1, rows - 1}, [&](int i) {
                map(block, box(tile), cheap, [=](int j) {
                  at[i * columns + j] +=
                      at[(i - 1) * columns + tile.first + tile.last - j];
                });
                barrier(block);
              });
            });
        barrier(team);
        const auto bump = [=](auto &block, auto...) {
          map(block, box(), cheap, [=] { at[0] += 2; });
        };
        forEachTile(team, box({1, 0}), 16, bump);
        forEachTile(team, box(), 1, bump);
      },
      cells);
  EXPECT_EQ(cells, expected);
}

struct Results {
  long total;
};

template <class Team> void addTo(Team &team, int amount, Results *results) {
  map(team, box(), cheap, [=] { results->total += amount; });
}

__global__ void addKernel(GpuTeam team, int amount, Results *results) {
  addTo(team, amount, results);
}

TEST_P(Steps, ResultsGoBothWays) {
  pemap_site site = {"test.c", 7, nullptr};
  pemap_region region;
  pemap_enter(&region, &site);
  Nest nest(&region, {"test.c", 8, -1, NoFlags});
  ASSERT_TRUE(nest.schedules(10, 1));
  Results results = {40};
  EXPECT_TRUE(nest.runSchedule(
      results, [](const TeamLaunch &launch) { launch(addKernel, 2L); },
      [](auto &team, Results *own) { addTo(team, 2, own); }));
  EXPECT_EQ(results.total, 42);
  pemap_sync(&region);
}

/// A skeleton that passes each block's number on, through shared memory that
/// outlives a barrier and through scratch.
void rotate(GpuTeam &team, size_t sharedBytes, int *seen) {
  const GpuScratch<int> scratch(team);
  int &kept = team.shared<int>()[sharedBytes / sizeof(int) - 1];
  if (team.thread() == 0)
    scratch.data()[team.block()] = kept = team.block() + seen[team.block()];
  barrier(team);
  if (team.thread() == 1)
    seen[team.block()] =
        kept * 10 + scratch.data()[(team.block() + 1) % team.blocks];
  __syncthreads();
}
void rotate(CpuTeam &, size_t, int *) {}
void rotate(Rehearsal &team, size_t sharedBytes, int *) {
  team.needsShared(sharedBytes);
  team.needsScratch(0, sizeof(int));
}

class Placing : public testing::Test {
protected:
  Placing() {
    TeamChoice{Target::Gpu, 3}.apply();
    runtime::settings().statisticsPath = "/dev/null";
    pemap_enter(&region, &site);
  }
  ~Placing() override {
    pemap_sync(&region);
    runtime::settings().statisticsPath.clear();
  }

  template <class Schedule>
  bool offer(const Schedule &schedule, Flags flags = NoFlags) {
    return offerSchedule(region, flags, schedule, values);
  }
  long runsOn(Target target) {
    return runtime::statisticsOf(site)->runsOn(target);
  }

  pemap_site site = {
      testing::UnitTest::GetInstance()->current_test_info()->name(), 7,
      nullptr};
  pemap_region region;
  std::vector<int> values = std::vector<int>(3);
  const runtime::DeviceStatistics &counted = runtime::deviceStatistics();
};

TEST_F(Placing, BlocksKeepSharedMemoryAndTakeTurnsWithScratch) {
  EXPECT_TRUE(offer([](auto &team, int *seen) {
    repeat(team, {0, 99}, [&](int step) {
      when(team, step >= 98, [&] { rotate(team, 200 << 10, seen); });
    });
  }));
  pemap_sync(&region);
  EXPECT_EQ(values, (std::vector{23, 152, 221}));
}

TEST_F(Placing, OneLaunchCountsAsGpu) {
  const long before = counted.launches;
  EXPECT_TRUE(offer(reversals(3, 50, true)));
  EXPECT_EQ(counted.launches, before + 1);
  EXPECT_EQ(runsOn(Target::Gpu), 1);
}

TEST_F(Placing, ForcedThreadsCountEvenForSmallSteps) {
  runtime::settings().target = Target::Threads;
  runtime::settings().scheduleBlocks = 0;
  EXPECT_FALSE(offer(reversals(3, 50, true), OnlySavesLaunches));
  EXPECT_TRUE(offer(reversals(3, 50, true)));
  EXPECT_EQ(runsOn(Target::Threads), 1);
}

TEST_F(Placing, DecliningLeavesDataOnTheDevice) {
  EXPECT_TRUE(offer(reversals(3, 2, true), OnlySavesLaunches));
  const long copies = counted.copies;
  EXPECT_FALSE(
      offer([](auto &team, int *seen) { rotate(team, 300 << 10, seen); }));
  EXPECT_FALSE(
      offer([](auto &team, int *) { temporary<int>(team, 1L << 40); }));
  EXPECT_FALSE(offer(reversals(1 << 23, 2, true), OnlySavesLaunches));
  EXPECT_FALSE(offerSchedule(
      region, NoFlags, [](auto &, int *, int *) {}, values, values));
  EXPECT_EQ(counted.copies, copies);
  pemap_sync(&region);
  EXPECT_EQ(values, std::vector<int>(3, 3));
}

TEST(Grid, GrowsWithTheSteps) {
  const auto blocksFor = [](int n) {
    const runtime::Hardware hardware;
    Rehearsal rehearsal(hardware);
    reversals(n, 1000, true)(rehearsal, nullptr);
    EXPECT_NEAR(rehearsal.totals.barriers, 2000, 1);
    return runtime::bestGrid(rehearsal.needs, rehearsal.totals, 132, 528);
  };
  EXPECT_EQ(blocksFor(4000), 1);
  EXPECT_GT(blocksFor(100'000), 8);
  EXPECT_LE(blocksFor(100'000), 264);
  EXPECT_EQ(blocksFor(30'000'000), 528);
}

TEST(Grid, IsFilledForArithmetic) {
  const runtime::Hardware hardware;
  Rehearsal rehearsal(hardware);
  rehearsal.add({.cycles = 1e10, .blocks = 500, .barriers = 1});
  EXPECT_EQ(runtime::bestGrid(rehearsal.needs, rehearsal.totals, 132, 264),
            264);
}

void faster(GpuTeam &, double) {}
void faster(CpuTeam &, double) {}
void faster(Rehearsal &team, double gain) {
  team.add({.cycles = 1e9, .cpuGain = gain});
}

TEST_F(Placing, AutoTakesOneThreadOnlyForAGain) {
  runtime::settings().target = Target::Auto;
  EXPECT_TRUE(offer([](auto &team, int *) { faster(team, 4); }));
  EXPECT_EQ(runsOn(Target::Threads), 0);
  EXPECT_FALSE(offer([](auto &team, int *) { faster(team, 1); }));
}

} // namespace
} // namespace pemap::test
