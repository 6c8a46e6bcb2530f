#ifndef PEMAP_TEST_EMULATOR_BUFFERS_H
#define PEMAP_TEST_EMULATOR_BUFFERS_H

#include <cuda_runtime.h>
#include <gtest/gtest.h>
#include <numeric>
#include <vector>

#define EXPECT_CUDA(...) EXPECT_EQ(__VA_ARGS__, cudaSuccess)

using Ints = std::vector<int>;

inline Ints counting(int count, int first = 0) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline int *deviceInts(size_t count) {
  int *data = nullptr;
  EXPECT_CUDA(cudaMalloc(&data, count * sizeof(int)));
  return data;
}

inline int *pinnedInts(size_t count) {
  int *data = nullptr;
  EXPECT_CUDA(cudaMallocHost(&data, count * sizeof(int)));
  return data;
}

inline int *upload(const Ints &values) {
  int *data = deviceInts(values.size());
  EXPECT_CUDA(cudaMemcpy(data, values.data(), values.size() * sizeof(int),
                         cudaMemcpyHostToDevice));
  EXPECT_CUDA(cudaDeviceSynchronize());
  return data;
}

/// Waits for the default stream and the blocking ones only.
inline Ints download(const int *data, size_t count) {
  Ints values(count);
  EXPECT_CUDA(cudaMemcpy(values.data(), data, count * sizeof(int),
                         cudaMemcpyDeviceToHost));
  return values;
}

template <class Body> __global__ void callEachThread(Body body) { body(); }

/// Launches a lambda, and waits.
template <class Body> void runKernel(dim3 blocks, dim3 threads, Body body) {
  PEMAP_LAUNCH(callEachThread)(blocks, threads)(body);
  EXPECT_CUDA(cudaDeviceSynchronize());
}

inline __global__ void increment(int *data, int by = 1) {
  data[blockIdx.x * blockDim.x + threadIdx.x] += by;
}

inline __device__ int self() { return static_cast<int>(threadIdx.x); }

#endif // PEMAP_TEST_EMULATOR_BUFFERS_H
