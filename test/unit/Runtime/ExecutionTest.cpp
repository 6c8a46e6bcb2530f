// How nests run on each target, and the runtime's life in a process.
#include "Launchers.h"
#include "team.h"
#include "threads.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <ranges>
#include <sstream>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace {
/// The CUDA call that brings this to zero fails.
std::atomic<long> callsUntilFailure = 0;
} // namespace

#define PEMAP_FALLIBLE(name, parameters, arguments, isFull)                    \
  extern "C" cudaError_t __real_##name parameters;                             \
  extern "C" cudaError_t __wrap_##name parameters {                            \
    if (isFull)                                                                \
      return cudaErrorMemoryAllocation;                                        \
    return --callsUntilFailure == 0 ? cudaErrorInvalidValue                    \
                                    : __real_##name arguments;                 \
  }
PEMAP_FALLIBLE(cudaMalloc, (void **memory, size_t bytes), (memory, bytes),
               bytes > pemap::test::largestAllocation)
PEMAP_FALLIBLE(cudaStreamSynchronize, (cudaStream_t stream), (stream), false)
PEMAP_FALLIBLE(cudaEventSynchronize, (cudaEvent_t event), (event), false)
PEMAP_FALLIBLE(cudaMemcpyAsync,
               (void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                cudaStream_t stream),
               (to, from, bytes, kind, stream), false)

namespace pemap::test {
namespace {

using testing::ExitedWithCode;
using testing::HasSubstr;

class BothTargets : public RuntimeTest,
                    public testing::WithParamInterface<Target> {
protected:
  BothTargets() { runtime::settings().target = GetParam(); }

  /// Each iteration marks its own cell, and adds its number to a sum.
  template <class... Counts> void expectEachIterationOnce(Counts... counts) {
    const long cells = (1L * ... * counts);
    std::vector<int> marks(cells);
    Nest nest(&region, siteWith());
    ASSERT_TRUE(nest.iterates({counts...}, 1, 1));
    const Array array = nest.array("marks", marks.data(), sizeof(int));
    nest.reads(array, {0}, {{cells, 1}});
    nest.writes(array, {0}, {{cells, 1}});
    Total<long> total;
    ASSERT_TRUE(runReduction<sizeof...(Counts)>(nest, total, [&](auto at) {
      return [=, marks = at(array, marks.data())](
                 decltype(0L + counts)... indices, Total<long> &results) {
        long cell = 0;
        ((cell = cell * counts + indices), ...);
        ++marks[cell];
        results.value += cell;
      };
    }));
    pemap_sync(&region);
    EXPECT_EQ(std::ranges::count(marks, 1), cells);
    EXPECT_EQ(total.value, cells * (cells - 1) / 2);
  }
};

INSTANTIATE_TEST_SUITE_P(, BothTargets,
                         testing::Values(Target::Gpu, Target::Threads),
                         [](const auto &info) { return nameOf(info.param); });

TEST_P(BothTargets, RunEachIterationOnce) {
  for (const int count : {1, 31, 33, 257, 40001})
    expectEachIterationOnce(count);
  expectEachIterationOnce(1, 700);
  expectEachIterationOnce(700, 1);
  expectEachIterationOnce(2101, 33);
  expectEachIterationOnce(7, 11, 3);
  expectEachIterationOnce(2, 3, 1, 5, 4, 7);
}

TEST_P(BothTargets, MergeLargeAndOddlySizedResults) {
  struct Histogram {
    unsigned char counts[301] = {};
    void merge(const Histogram &other) {
      for (int bin = 0; bin < 301; ++bin)
        counts[bin] += other.counts[bin];
    }
  } histogram;
  Nest nest(&region, siteWith());
  ASSERT_TRUE(nest.iterates({602}, 1, 1));
  ASSERT_TRUE(runReduction<1>(nest, histogram, [](auto) {
    return [](long i, Histogram &results) { ++results.counts[i % 301]; };
  }));
  EXPECT_THAT(histogram.counts, testing::Each(2));
}

TEST_P(BothTargets, DeclineWithHostMemoryCurrent) {
  std::vector<int> values = countingFrom(0, 50);
  const auto declines = [&](Index count, Index offset, Index stride,
                            bool guard) {
    const int before = values[0];
    EXPECT_TRUE(increment(&region, values.data(), values.data(), 50));
    Nest nest(&region, siteWith());
    if (nest.iterates({count}, 1, 1)) {
      nest.require(guard);
      nest.reads(nest.array("values", values.data(), sizeof(int)), {offset},
                 {{count, stride}});
      EXPECT_FALSE(runMap<1>(nest, [](auto) { return [](long) {}; }));
    }
    EXPECT_EQ(values[0], before + 1);
  };
  const Index huge = Index{1} << 70;
  declines(5, 0, 1, false);
  declines(huge, 0, 1, true);
  declines(5, huge, 1, true);
  declines(5, -huge, 1, true);
  declines(5, 0, huge, true);
  declines(Index{1} << 50, 0, -huge, true);
  EXPECT_FALSE(increment(&region, &values[1], values.data(), 49));
  EXPECT_FALSE(increment(&region, nullptr, nullptr, -3));
  EXPECT_FALSE(increment(nullptr, values.data(), values.data(), 50));
}

TEST_P(BothTargets, KeepTheCallersRoundingMode) {
  std::vector<int> modes(500);
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    const long launchesBefore = counted.launches;
    // On a busy machine, the workers may be left out for a while.
    while (runtime::Team::own().isCrowded())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::fesetround(mode);
    Nest nest(&region, siteWith());
    ASSERT_TRUE(nest.iterates({500}, 1, 1));
    const Array array = nest.array("modes", modes.data(), sizeof(int));
    nest.writes(array, {0}, {{500, 1}});
    const bool onThreads = GetParam() == Target::Threads || mode == FE_UPWARD;
    std::atomic<int> begun = 0;
    ASSERT_TRUE(runMap<1>(nest, [&](auto at) {
      return [&, modes = at(array, modes.data())](long i) {
        // The first thread waits for a second, so that a worker takes part.
        if (onThreads && ++begun == 1)
          while (begun == 1)
            std::this_thread::yield();
        modes[i] = std::fegetround();
      };
    }));
    pemap_sync(&region);
    EXPECT_THAT(modes, testing::Each(mode));
    EXPECT_EQ(counted.launches == launchesBefore, onThreads);
  }
}

TEST_P(BothTargets, ServeSeveralThreadsAtOnce) {
  constexpr long slice = 1001;
  std::vector<int> values = countingFrom(0, 4 * slice);
  const auto work = [&](int *mine) {
    for (int round = 0; round < 5; ++round) {
      pemap_region own;
      pemap_enter(&own, &site);
      EXPECT_TRUE(increment(&own, mine, mine, slice));
      pemap_sync(&own);
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int index = 0; index < 4; ++index)
    threads.emplace_back(work, values.data() + index * slice);
  threads.clear();
  EXPECT_EQ(values, countingFrom(5, 4 * slice));
}

TEST_P(BothTargets, WorkInAForkedChild) {
  std::vector<int> values = countingFrom(0, 1000);
  const auto stepsTo = [&](int first) {
    const bool ran = increment(&region, values.data(), values.data(), 1000);
    pemap_sync(&region);
    return ran && values == countingFrom(first, 1000);
  };
  ASSERT_TRUE(stepsTo(1));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(stepsTo(2) && stepsTo(3) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(stepsTo(2));
}

using Threads = RuntimeTest;

TEST_F(Threads, SumInAnOrderThatIgnoresTheirNumber) {
  const auto sumOn = [&](int threads) {
    Total<float> total;
    runtime::settings().threads = threads;
    Nest nest(&region, siteWith());
    EXPECT_TRUE(nest.iterates({100000}, 3, 1));
    EXPECT_TRUE(nest.run<1>(total, nullptr, [](long i, Total<float> &sum) {
      sum.value += 1 / static_cast<float>(i + 1);
    }));
    return total.value;
  };
  EXPECT_NEAR(sumOn(2), 12.0901, 1e-3);
  EXPECT_EQ(sumOn(2), sumOn(5));
}

TEST_F(Threads, DoNotWaitForAWorkerThatCannotRun) {
  static std::atomic<bool> isStuck, mayGoOn;
  isStuck = mayGoOn = false;
  runtime::Team team;
  std::atomic<int> calls = 0;
  const auto count = [](void *counter, int /*member*/) {
    ++*static_cast<std::atomic<int> *>(counter);
  };
  ASSERT_EQ(team.run(2, count, &calls), 2);

  // Workers block most signals, but not this one.
  const auto before = std::signal(SIGPROF, [](int) {
    isStuck = true;
    while (!mayGoOn)
      usleep(100);
  });
  tgkill(getpid(), static_cast<pid_t>(*team.workerIds().begin()), SIGPROF);
  while (!isStuck)
    std::this_thread::yield();
  calls = 0;
  for (int step = 0; step < 100; ++step)
    team.run(2, count, &calls);
  EXPECT_EQ(calls, 100);
  mayGoOn = true;
  std::signal(SIGPROF, before);
}

TEST_F(Threads, AreLeftOutAfterAStallAndThenComeBack) {
  runtime::Team team;
  std::atomic<bool> hasJoined = false;
  const auto stall = [](void *flag, int member) {
    std::atomic<bool> &joined = *static_cast<std::atomic<bool> *>(flag);
    if (member != 0) {
      joined = true;
      usleep(60000);
    }
    for (int tries = 0; !joined && tries < 100; ++tries)
      usleep(100);
  };
  const auto getsHelp = [&] {
    hasJoined = false;
    team.run(2, stall, &hasJoined);
    return hasJoined.load();
  };
  const auto getsHelpInTheEnd = [&] {
    return std::ranges::any_of(std::views::iota(0, 2000),
                               [&](int) { return getsHelp(); });
  };
  ASSERT_TRUE(getsHelpInTheEnd());
  EXPECT_FALSE(getsHelp());
  EXPECT_TRUE(getsHelpInTheEnd());
}

TEST_F(Threads, RunEachBlockOnceAndEndWithTheirLeader) {
  const auto threadCount = [] {
    return std::ranges::distance(
        std::filesystem::directory_iterator("/proc/self/task"));
  };
  const long before = threadCount();
  runtime::settings().threads = 7;
  std::jthread([] {
    std::vector<int> visits(40);
    auto visit = [&](long block) { ++visits[block]; };
    for (int step = 0; step < 5000; ++step)
      runtime::runBlocks(40, visit);
    EXPECT_EQ(visits, std::vector(40, 5000));
  }).join();
  // The kernel lists a thread for a moment after it was joined.
  for (int tries = 0; threadCount() > before && tries < 5000; ++tries)
    usleep(1000);
  EXPECT_LE(threadCount(), before);
}

TEST_F(Threads, CountPastTwoToThe31) {
  const auto body = [](long i, long j, Total<long> &sum) {
    sum.value += i + j;
  };
  const long counts[] = {2, 1L << 32};
  Total<long> total;
  detail::runRange<2, Total<long>, decltype(body)>(&body, counts, counts[1] - 1,
                                                   counts[1] + 2, &total);
  EXPECT_EQ(total.value, (counts[1] - 1) + 1 + 2);
}

TEST_F(Threads, LeaveTheLastErrnoOnlyIfAsked) {
  const auto errnoAfter = [&](Flags flags, bool fails) {
    errno = EILSEQ;
    Nest nest(&region, siteWith(flags));
    const bool ran =
        nest.iterates({1000}, 1, 1) && nest.run<1>(nullptr, [=](long i) {
          if (fails && i % 300 == 0)
            errno = i == 900 ? EDOM : ERANGE;
        });
    return ran ? errno : -1;
  };
  EXPECT_EQ(errnoAfter(KeepsErrno, true), EDOM);
  EXPECT_EQ(errnoAfter(KeepsErrno, false), EILSEQ);
  EXPECT_EQ(errnoAfter(NoFlags, true), EILSEQ);
}

using Placement = RuntimeTest;

TEST_F(Placement, AutoPassesOverTinyNestsAndNeverUsesTheEmulator) {
  runtime::settings().target = Target::Auto;
  std::vector<int> values(10);
  int offers = 0;
  for (int step = 0; step < 10000; ++step) {
    if (PEMAP_OFFER(&region, 0)) {
      ++offers;
      ASSERT_FALSE(
          increment(&region, values.data(), values.data(), 10, InHostLoop));
    }
  }
  EXPECT_LT(offers, 200);
  EXPECT_GT(offers, 16);

  Nest nest(&region, siteWith());
  ASSERT_TRUE(nest.iterates({100000}, 1e9, 1000));
  runMap<1>(nest, [](auto) { return [](long) {}; });
  EXPECT_EQ(counted.launches, 0);
}

TEST_F(Placement, NoNestIsPassedOverWhileDataIsOnTheDevice) {
  int value = 0;
  region.pemap_skip[3] = 100;
  ASSERT_TRUE(increment(&region, &value, &value, 1));
  EXPECT_TRUE(PEMAP_OFFER(&region, 3));
  pemap_sync(&region);
}

TEST_F(Placement, APassedRegionIsTakenOnce) {
  pemap_pass(&region);
  EXPECT_EQ(pemap_take(), &region);
  EXPECT_EQ(pemap_take(), nullptr);
}

TEST(Statistics, CountRunsByTheirWidestTargetAndQuoteAnyName) {
  runtime::settings() = {Target::Gpu, "/dev/null", LONG_MAX, 256};
  pemap_site site = {"a\"b\\\n\xc3\xa9\xff\xed\xa0\x80.c", 3, nullptr};
  pemap_site twin = site;
  std::vector<int> values(10);
  const auto enter = [&](pemap_site &where, Target target, long count) {
    runtime::settings().target = target;
    pemap_region region;
    pemap_enter(&region, &where);
    for (int step = 0; step < 2; ++step) {
      increment(&region, values.data(), values.data(), count);
      pemap_sync(&region);
    }
  };
  enter(site, Target::Gpu, 10);
  enter(twin, Target::Gpu, 10);
  enter(site, Target::Threads, 10);
  enter(site, Target::Gpu, 1);
  enter(site, Target::Threads, 0);
  enter(site, Target::Serial, 10);
  const std::string json = runtime::statisticsAsJson();
  EXPECT_THAT(json, HasSubstr(R"("a\"b\\\u000a)"
                              "\xc3\xa9"
                              R"(\ufffd\ufffd\ufffd\ufffd.c", "line": 3,)"));
  EXPECT_THAT(json,
              HasSubstr(R"({"gpu": 2, "threads": 1, "simd": 0, "serial": 3})"));
}

/// Each death test runs in a new process, which reads the environment anew.
class Process : public testing::Test {
protected:
  Process() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  ~Process() override {
    for (const char *name : changed)
      unsetenv(name);
  }

  void set(const char *name, const std::string &value) {
    changed.push_back(name);
    setenv(name, value.c_str(), 1);
  }

  /// Exits with 0 if the nests give the right values.
  [[noreturn]] static void runRegion(int nests, long count) {
    pemap_site site = {"test.c", 7, nullptr};
    pemap_region region;
    std::vector<int> values = countingFrom(0, count);
    pemap_enter(&region, &site);
    for (int left = nests; left > 0; --left)
      if (!increment(&region, values.data(), values.data(), count,
                     left == 1 ? LastInRegion : NoFlags))
        std::ranges::for_each(values, [](int &value) { ++value; });
    pemap_sync(&region);
    std::exit(values == countingFrom(nests, count) ? 0 : 2);
  }

private:
  std::vector<const char *> changed;
};

TEST_F(Process, RejectsABadTarget) {
  set("PEMAP_TARGET", "cpu");
  EXPECT_EXIT(runRegion(1, 1), ExitedWithCode(1),
              "PEMAP_TARGET is 'cpu'; it must be auto, gpu");
}

TEST_F(Process, RejectsABadSize) {
  set("PEMAP_DEVICE_MEMORY", "4G");
  EXPECT_EXIT(runRegion(1, 1), ExitedWithCode(1),
              "PEMAP_DEVICE_MEMORY is '4G'; it must be a number of bytes");
}

TEST_F(Process, NeedsAGpuIfOneIsForced) {
  set("PEMAP_TARGET", "gpu");
  set("PEMAP_EMULATOR_DEVICES", "0");
  EXPECT_EXIT(runRegion(1, 1), ExitedWithCode(1), "no GPU can be used");
}

TEST_F(Process, WritesStatisticsAtExitButNotFromAChild) {
  const std::string path =
      testing::TempDir() + "pemap-statistics-" + std::to_string(getpid());
  set("PEMAP_STATS", path);
  set("PEMAP_TARGET", "serial");
  const auto forkThenRun = [] {
    if (fork() == 0)
      runRegion(1, 5);
    wait(nullptr);
    if (std::ifstream(runtime::settings().statisticsPath))
      _exit(3);
    runRegion(1, 5);
  };
  EXPECT_EXIT(forkThenRun(), ExitedWithCode(0), "");
  std::stringstream written;
  written << std::ifstream(path).rdbuf();
  std::remove(path.c_str());
  EXPECT_THAT(written.str(), HasSubstr(R"({"file": "test.c", "line": 7,)"));
  EXPECT_THAT(written.str(), HasSubstr(R"("serial": 1})"));
}

TEST_F(Process, WarnsOfStatisticsThatCannotBeWritten) {
  set("PEMAP_STATS", "/dev/full");
  EXPECT_EXIT(runRegion(1, 1), ExitedWithCode(0), "cannot write PEMAP_STATS");
}

TEST_F(Process, RecoversFromARefusedLaunchWithDataOnTheDevice) {
  set("PEMAP_TARGET", "gpu");
  const auto launchBadly = [] {
    pemap_site site = {"test.c", 7, nullptr};
    pemap_region region;
    std::vector<int> values = countingFrom(0, 10);
    pemap_enter(&region, &site);
    increment(&region, values.data(), values.data(), 10);
    Nest nest(&region, siteWith());
    nest.iterates({10}, 1, 1);
    const auto body = [&](long i) { values[i] += 10; };
    nest.run<1>(
        [&](const Launch<1> &launch) {
          PEMAP_LAUNCH(mapKernel)(1, 5000, 0, launch.stream)(launch.grid, body);
        },
        body);
    pemap_sync(&region);
    _exit(values == countingFrom(11, 10) ? 0 : 2);
  };
  EXPECT_EXIT(launchBadly(), ExitedWithCode(0),
              "region at test.c:7: cudaLaunchKernel: .*without the GPU");
}

TEST_F(Process, RecoversOrStopsWhicheverCallFails) {
  set("PEMAP_TARGET", "gpu");
  set("PEMAP_COPY_SLOT", "64");
  std::array<int, 2> outcomes = {};
  const auto recoveredOrStopped = [&](int status) {
    const bool isEither = WIFEXITED(status) && WEXITSTATUS(status) < 2;
    return isEither && ++outcomes[WEXITSTATUS(status)] > 0;
  };
  const auto failAt = [](long call, int nests, long count) {
    callsUntilFailure = call;
    runRegion(nests, count);
  };
  const char *message = "region at test.c:7: cuda.*: invalid argument";
  for (long call = 1; call <= 3; ++call)
    EXPECT_EXIT(failAt(call, 1, 10), ExitedWithCode(0), message);
  for (long call = 1; call <= 5; ++call)
    EXPECT_EXIT(failAt(call, 2, 10), recoveredOrStopped, message);
  for (long call = 1; call < 700; call += 50)
    EXPECT_EXIT(failAt(call, 1, 3000), recoveredOrStopped, message);
  EXPECT_GT(outcomes[0], 0);
  EXPECT_GT(outcomes[1], 0);
}

} // namespace
} // namespace pemap::test
