// What the tests write in place of the translator's output.
#ifndef PEMAP_TEST_UNIT_RUNTIME_LAUNCHERS_H
#define PEMAP_TEST_UNIT_RUNTIME_LAUNCHERS_H

#include "settings.h"
#include "statistics.h"

#include <pemap/nest.h>

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace pemap::test {

using runtime::Target;

/// cudaMalloc runs out of memory for anything larger.
inline size_t largestAllocation = SIZE_MAX;

class RuntimeTest : public testing::Test {
protected:
  RuntimeTest() {
    // Small slots let small arrays reach the copy threads and the chunks.
    runtime::settings() = {Target::Gpu, "", LONG_MAX, 256};
    runtime::settings().threads = 3;
    runtime::DeviceStatistics &totals = runtime::deviceStatistics();
    totals.launches = totals.copies = 0;
    totals.bytesToDevice = totals.bytesToHost = 0;
    largestAllocation = SIZE_MAX;
    pemap_enter(&region, &site);
  }
  ~RuntimeTest() override { pemap_sync(&region); }

  pemap_site site = {"test.c", 7, nullptr};
  pemap_region region;
  const runtime::DeviceStatistics &counted = runtime::deviceStatistics();
};

inline NestSite siteWith(Flags flags = NoFlags) {
  return {"test.c", 8, 0, flags};
}

template <class T> struct Total {
  T value = 0;
  void merge(const Total &other) { value += other.value; }
};

template <int Rank, class Body>
__global__ void mapKernel(Grid<Rank> grid, Body body) {
  forEachIteration(grid, body);
}

template <int Rank, class Body, class Results>
__global__ void reduceKernel(Grid<Rank> grid, Body body,
                             Partials<Results> partials) {
  Results results = {};
  forEachIteration(grid, [&](auto... indices) { body(indices..., results); });
  reduceGrid(results, partials);
}

/// makeBody(at) returns the body, where at(array, pointer) gives the pointer
/// that the body has to use.
template <int Rank, class MakeBody> bool runMap(Nest &nest, MakeBody makeBody) {
  const auto onGpu = [&](const Launch<Rank> &launch) {
    PEMAP_LAUNCH(mapKernel)(launch.blocks, launch.threads, 0, launch.stream)(
        launch.grid, makeBody([&](Array array, auto *pointer) {
          return nest.onDevice(array, pointer);
        }));
  };
  if constexpr (Rank == 0)
    return nest.run<0>(onGpu, nullptr);
  else
    return nest.run<Rank>(
        onGpu, makeBody([](Array, auto *pointer) { return pointer; }));
}

template <int Rank, class Results, class MakeBody>
bool runReduction(Nest &nest, Results &results, MakeBody makeBody) {
  return nest.run<Rank>(
      results,
      [&](const Launch<Rank> &launch, Partials<Results> partials) {
        PEMAP_LAUNCH(reduceKernel)(launch.blocks, launch.threads, 0,
                                   launch.stream)(
            launch.grid, makeBody([&](Array array, auto *pointer) {
              return nest.onDevice(array, pointer);
            }),
            partials);
      },
      makeBody([](Array, auto *pointer) { return pointer; }));
}

/// out[i] = in[i] + 1. Returns whether the runtime ran it.
inline bool increment(pemap_region *region, int *out, const int *in, long count,
                      Flags flags = NoFlags) {
  Nest nest(region, siteWith(flags));
  if (!nest.iterates({count}, 2, 1))
    return false;
  const Array outArray = nest.array("out", out, sizeof(int));
  const Array inArray = nest.array("in", in, sizeof(int));
  nest.writes(outArray, {0}, {along(count, 1)});
  nest.reads(inArray, {0}, {along(count, 1)});
  nest.mayCoincide(outArray, inArray);
  return runMap<1>(nest, [&](auto at) {
    return [out = at(outArray, out), in = at(inArray, in)](long i) {
      out[i] = in[i] + 1;
    };
  });
}

inline std::vector<int> countingFrom(int first, size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

} // namespace pemap::test

#endif // PEMAP_TEST_UNIT_RUNTIME_LAUNCHERS_H
