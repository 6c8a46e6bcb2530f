// Runs a schedule that is written as a generic lambda, through the runtime.
#ifndef PEMAP_TEST_UNIT_SCHEDULES_HARNESS_H
#define PEMAP_TEST_UNIT_SCHEDULES_HARNESS_H

#include "settings.h"

#include <pemap/schedule.h>

#include <gtest/gtest.h>

#include <string>
#include <tuple>
#include <vector>

namespace pemap::test {

using runtime::Target;

struct TeamChoice {
  Target target;
  /// On a CPU, anything but 0 divides every step among the threads.
  long blocks;
  long vectorBytes = 64;

  std::string name() const {
    return runtime::nameOf(target) + ('_' + std::to_string(blocks)) + '_' +
           std::to_string(vectorBytes);
  }

  void apply() const {
    runtime::Settings &settings = runtime::settings() = {};
    settings.target = target;
    settings.threads = 3;
    settings.scheduleBlocks = blocks;
    settings.vectorBytes = vectorBytes;
  }
};

template <class Schedule, class... Pointers>
__global__ void scheduleKernel(GpuTeam team, Schedule schedule,
                               Pointers... pointers) {
  schedule(team, pointers...);
}

/// Calls schedule(team, pointers...) with the team that the settings ask for.
/// Every array goes to the device and comes back. Returns whether it ran.
template <class Schedule, class... T>
bool offerSchedule(pemap_region &region, Flags flags, const Schedule &schedule,
                   std::vector<T> &...vectors) {
  Nest nest(&region, {"test.c", 8, -1, flags});
  if (!nest.schedules(1e9, 1))
    return false;
  const auto declare = [&](auto &vector) {
    const Array array = nest.array("array", vector.data(), sizeof(vector[0]));
    nest.reads(array, {0}, {{std::ssize(vector), 1}});
    nest.writes(array, {0}, {{std::ssize(vector), 1}});
    return std::pair(array, vector.data());
  };
  const std::tuple<std::pair<Array, T *>...> arrays = {declare(vectors)...};
  return nest.runSchedule(
      [&](const TeamLaunch &launch) {
        std::apply(
            [&](auto... array) {
              launch(scheduleKernel<Schedule, T *...>, schedule,
                     nest.onDevice(array.first, array.second)...);
            },
            arrays);
      },
      [&](auto &team) { schedule(team, vectors.data()...); });
}

/// Derive a suite from this, and name it in PEMAP_ON_EVERY_TEAM.
class ScheduleTest : public testing::TestWithParam<TeamChoice> {
protected:
  ScheduleTest() { GetParam().apply(); }

  static bool isOnGpu() { return GetParam().target == Target::Gpu; }

  /// The schedule must capture by value.
  template <class Schedule, class... T>
  static void run(const Schedule &schedule, std::vector<T> &...vectors) {
    pemap_site site = {"test.c", 7, nullptr};
    pemap_region region;
    pemap_enter(&region, &site);
    EXPECT_TRUE(offerSchedule(region, NoFlags, schedule, vectors...));
    pemap_sync(&region);
  }
};

#define PEMAP_ON_EVERY_TEAM(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(                                                    \
      On, Suite,                                                               \
      testing::Values(TeamChoice{Target::Gpu, 1}, TeamChoice{Target::Gpu, 3},  \
                      TeamChoice{Target::Threads, 1},                          \
                      TeamChoice{Target::Threads, 0, 32},                      \
                      TeamChoice{Target::Threads, 0, 16}),                     \
      [](const auto &choice) { return choice.param.name(); })

/// Small integers, whose sums and products are exact in any order.
template <class T> std::vector<T> smallNumbers(size_t count, unsigned seed) {
  std::vector<T> numbers(count);
  for (T &number : numbers) {
    seed = seed * 1664525 + 1013904223;
    number = static_cast<T>(static_cast<int>(seed >> 28) - 7);
  }
  return numbers;
}

} // namespace pemap::test

#endif // PEMAP_TEST_UNIT_SCHEDULES_HARNESS_H
