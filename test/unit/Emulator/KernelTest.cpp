#include "Buffers.h"

#include <algorithm>
#include <cerrno>
#include <cfenv>
#include <cmath>
#include <set>

namespace {

constexpr unsigned allLanes = ~0U;

TEST(Kernel, RunsEveryThreadOnce) {
  const dim3 blocks(6, 2, 3), threads(5, 3, 4);
  constexpr int count = 36 * 60;
  int *visits = upload(Ints(count));
  runKernel(blocks, threads, [=] {
    const unsigned block =
        blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    const unsigned thread =
        threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    ++visits[block * 60 + thread];
  });
  EXPECT_EQ(download(visits, count), Ints(count, 1));
}

TEST(Kernel, VariesTheOrderOfBlocksAndThreads) {
  for (const bool ofBlocks : {false, true}) {
    std::set<Ints> orders;
    for (int launch = 0; launch < 8; ++launch) {
      int *log = upload(Ints(65));
      runKernel(ofBlocks ? 64 : 1, ofBlocks ? 1 : 64, [=] {
        log[atomicAdd(&log[64], 1)] = self() + static_cast<int>(blockIdx.x);
      });
      const Ints order = download(log, 64);
      EXPECT_TRUE(std::ranges::is_permutation(order, counting(64)));
      orders.insert(order);
    }
    EXPECT_GT(orders.size(), 4U);
  }
}

TEST(Kernel, CopiesArgumentsAtTheLaunchAndFillsInDefaults) {
  int *data = upload({0});
  int by = 10;
  PEMAP_LAUNCH(increment)(1, 1)(data, by);
  by = 100;
  PEMAP_LAUNCH(increment)(1, 1)(data, by);
  PEMAP_LAUNCH(increment)(1, 1)(data);
  EXPECT_EQ(download(data, 1), Ints{111});
}

TEST(Kernel, RefusesBadShapes) {
  int *data = upload({0});
  const auto errorOf = [&](dim3 blocks, dim3 threads, size_t shared = 0) {
    PEMAP_LAUNCH(increment)(blocks, threads, shared)(data);
    return cudaGetLastError();
  };
  EXPECT_EQ(errorOf(0, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(errorOf(1, 0), cudaErrorInvalidConfiguration);
  EXPECT_EQ(errorOf(1, 1025), cudaErrorInvalidConfiguration);
  EXPECT_EQ(errorOf(1, {33, 32}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(errorOf(1, {1, 1, 65}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(errorOf({1, 65536}, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(errorOf(1U << 31, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(errorOf(1, 1, (48 << 10) + 1), cudaErrorInvalidValue);
  EXPECT_CUDA(errorOf(1, 1, 48 << 10));
  EXPECT_EQ(download(data, 1), Ints{1});
}

template <class Body>
cudaError_t runTogether(unsigned blocks, size_t sharedBytes, Body body) {
  void *arguments[] = {&body};
  const cudaError_t error = cudaLaunchCooperativeKernel(
      callEachThread<Body>, blocks, 64, arguments, sharedBytes);
  EXPECT_EQ(cudaGetLastError(), error);
  EXPECT_CUDA(cudaDeviceSynchronize());
  return error;
}

TEST(Cooperation, BlocksMeetInChangingOrders) {
  constexpr int blocks = 5, rounds = 12;
  int *log = upload(Ints(blocks * rounds + 1));
  EXPECT_CUDA(runTogether(blocks, sizeof(int), [=] {
    int &own = *static_cast<int *>(pemap::emulator::sharedMemory());
    own = static_cast<int>(blockIdx.x);
    for (int round = 0; round < rounds; ++round) {
      pemap::emulator::meetGrid();
      if (self() == 7)
        log[1 + atomicAdd(log, 1)] = own;
    }
  }));
  std::set<Ints> orders;
  for (long round = 0; round < rounds; ++round) {
    const Ints order = download(log + 1 + round * blocks, blocks);
    EXPECT_TRUE(std::ranges::is_permutation(order, counting(blocks)));
    orders.insert(order);
  }
  EXPECT_GT(orders.size(), 3U);
}

TEST(Cooperation, NeedsRoomForEveryBlock) {
  const auto nothing = [] {};
  const auto kernel = callEachThread<std::decay_t<decltype(nothing)>>;
  constexpr int large = 200 << 10;
  EXPECT_EQ(runTogether(9, 0, nothing), cudaErrorCooperativeLaunchTooLarge);
  EXPECT_EQ(runTogether(1, large, nothing), cudaErrorInvalidValue);
  EXPECT_CUDA(cudaFuncSetAttribute(
      kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, large));
  int resident = 0;
  EXPECT_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel,
                                                            64, large));
  EXPECT_EQ(resident, 1);
  EXPECT_CUDA(runTogether(4, large, nothing));
  EXPECT_EQ(runTogether(5, large, nothing), cudaErrorCooperativeLaunchTooLarge);
  EXPECT_CUDA(cudaFuncSetAttribute(
      kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 0));
}

TEST(CooperationDeathTest, ReportsMisuse) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(runKernel(2, 1, [] { pemap::emulator::meetGrid(); }),
               "the launch was not cooperative");
  EXPECT_DEATH(runTogether(2, 0,
                           [] {
                             if (blockIdx.x == 0)
                               pemap::emulator::meetGrid();
                           }),
               "a block has ended while others wait");
  EXPECT_DEATH(
      runTogether(
          1, 16,
          [] { static_cast<int *>(pemap::emulator::sharedMemory())[4] = 0; }),
      "writes past its 16 bytes of dynamic shared memory");
}

TEST(Kernel, LeavesErrnoAndTheFloatingPointStateAlone) {
  int *result = pinnedInts(1);
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fesetround(FE_UPWARD);
  errno = EINTR;
  runKernel(1, 1, [=] {
    const volatile double negative = -1.25;
    *result = std::isnan(std::log(negative))
                  ? static_cast<int>(std::lrint(-negative))
                  : 0;
  });
  EXPECT_EQ(errno, EINTR);
  EXPECT_FALSE(std::fetestexcept(FE_INVALID));
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(*result, 1);
}

Ints reversedThroughSharedMemory(int first, bool withBarrier) {
  int *data = upload(counting(1024, first));
  runKernel(1, 1024, [=] {
    __shared__ int tile[1024];
    tile[self()] = data[self()];
    if (withBarrier)
      __syncthreads();
    data[self()] = tile[1023 - self()];
  });
  Ints result = download(data, 1024);
  std::ranges::reverse(result);
  return result;
}

TEST(Barrier, AMissingOneChangesTheResult) {
  EXPECT_EQ(reversedThroughSharedMemory(1, true), counting(1024, 1));
  EXPECT_NE(reversedThroughSharedMemory(5000, false), counting(1024, 5000));
}

__device__ int warpSum(int value) {
  for (unsigned delta = 16; delta; delta /= 2)
    value += __shfl_down_sync(allLanes, value, delta);
  return value;
}

Ints blockSums(bool withBarrier) {
  int *sums = deviceInts(16);
  runKernel(16, 256, [=] {
    __shared__ int ofWarp[8];
    const int sum = warpSum(static_cast<int>(blockIdx.x));
    if (self() % 32 == 0)
      ofWarp[self() / 32] = sum;
    if (withBarrier)
      __syncthreads();
    if (self() == 0)
      sums[blockIdx.x] = std::accumulate(ofWarp, ofWarp + 8, 0) / 256;
  });
  return download(sums, 16);
}

TEST(Barrier, ShufflesDoNotStandInForIt) {
  EXPECT_EQ(blockSums(true), counting(16));
  EXPECT_NE(blockSums(false), counting(16));
}

TEST(Barrier, CountsVotesAndIgnoresEndedThreads) {
  int *data = upload(Ints(100));
  runKernel(3, 100, [=] {
    if (self() >= 70)
      return;
    const int count = __syncthreads_count(self() % 10 == 0);
    const int all = __syncthreads_and(self() < 70);
    const int notAll = __syncthreads_and(self() < 69);
    const int any = __syncthreads_or(self() == 3);
    data[self()] = count * 1000 + all * 100 + notAll * 10 + any;
  });
  EXPECT_EQ(download(data, 70), Ints(70, 7101));
}

/// Runs two warps, laid out in two dimensions, and checks each thread's value.
template <class OnDevice, class Expected>
void expectPerThread(OnDevice onDevice, Expected expected) {
  int *data = deviceInts(64);
  runKernel(1, {8, 8}, [=] {
    const int thread = self() + 8 * static_cast<int>(threadIdx.y);
    data[thread] = static_cast<int>(onDevice(thread));
  });
  Ints wanted = counting(64);
  std::ranges::transform(wanted, wanted.begin(), expected);
  EXPECT_EQ(download(data, 64), wanted);
}

TEST(Warp, ShufflesWithinSegments) {
  expectPerThread([](int t) { return __shfl_sync(allLanes, t, 11, 8); },
                  [](int t) { return t / 8 * 8 + 3; });
  expectPerThread([](int t) { return __shfl_up_sync(allLanes, t, 3, 16); },
                  [](int t) { return t % 16 < 3 ? t : t - 3; });
  expectPerThread(
      [](int t) { return __shfl_down_sync(allLanes, t * 0.5, 5) * 2; },
      [](int t) { return t % 32 > 26 ? t : t + 5; });
  expectPerThread([](int t) { return __shfl_xor_sync(allLanes, t, 16, 16); },
                  [](int t) { return t & ~16; });
}

TEST(Warp, VotesWithinMasks) {
  expectPerThread(
      [](int t) { return __ballot_sync(0xfU << (t % 32 & ~3), t % 2); },
      [](int t) { return static_cast<int>(0xaU << (t % 32 & ~3)); });
  expectPerThread([](int t) { return __any_sync(allLanes, t == 40); },
                  [](int t) { return t >= 32; });
  expectPerThread([](int t) { return __all_sync(allLanes, t != 40); },
                  [](int t) { return t < 32; });
}

TEST(Warp, AnAbsentLaneGivesPoison) {
  int *data = deviceInts(20);
  runKernel(1, 20,
            [=] { data[self()] = __shfl_down_sync(allLanes, self(), 1); });
  EXPECT_EQ(download(data, 19), counting(19, 1));
  EXPECT_EQ(download(data + 19, 1), download(deviceInts(1), 1));
}

TEST(Atomics, UpdateAndReturnTheOldValue) {
  int *data = upload({0, 0, 99, 0, -1, 0, 0, 0, 0, 0, 0});
  runKernel(1, 10, [=] {
    atomicAdd(&data[1], atomicAdd(&data[0], 1));
    atomicMin(&data[2], self() + 5);
    atomicMax(&data[3], self());
    atomicAnd(&data[4], ~(1 << self()));
    atomicOr(&data[5], 1 << self() / 2);
    atomicXor(&data[6], self());
    atomicSub(&data[7], atomicCAS(&data[8], 0, 7) == 0);
    atomicInc(reinterpret_cast<unsigned *>(&data[9]), 3);
    atomicDec(reinterpret_cast<unsigned *>(&data[10]), 6);
  });
  EXPECT_EQ(download(data, 11),
            (Ints{10, 45, 5, 9, -1024, 31, 1, -1, 7, 2, 4}));
}

TEST(KernelDeathTest, ReportsMeetingsThatCannotHappen) {
  EXPECT_DEATH(
      runKernel(1, 32, [] { self() < 8 ? __syncthreads() : __syncwarp(); }),
      "deadlock: 8 threads wait at a barrier and 24 in warp calls");
  EXPECT_DEATH(runKernel(1, 2, [] { __syncwarp(1); }),
               R"(thread \(1,0,0\) is not in the mask)");
  EXPECT_DEATH(__syncthreads(), "host code called a barrier");
  EXPECT_DEATH(runKernel(1, 1, [] { cudaDeviceSynchronize(); }),
               "calls the host's CUDA API");
}

template <int Kilobytes> __device__ void fillLocalArray() {
  volatile char local[Kilobytes << 10];
  for (volatile char &byte : local)
    byte = 1;
}

TEST(KernelDeathTest, ReportsMoreLocalMemoryThanCudaHas) {
  runKernel(1, 1, [] { fillLocalArray<512>(); });
  EXPECT_DEATH(runKernel(1, 1, [] { fillLocalArray<700>(); }),
               "overflows its stack");
}

} // namespace
