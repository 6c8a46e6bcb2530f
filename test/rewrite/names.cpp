// C++ needs only its clashes with CUDA's names resolved.
// RUN: %cxx -w -O2 %s -o %t.plain -lm
// RUN: pemap-cc -w %s -o %t.cu
// RUN: %{prints-the-same}
#include <algorithm>
#include <cstdio>
#include <limits>

struct float3 {
  explicit float3(int x) : x(x) {}
  ~float3() {}
  int min() const { return x - 1; }
  int x;
};

template <class T> T max(T a, T b) { return a % 10 > b % 10 ? a : b; }
static int min(int a, int b) { return a % 10 < b % 10 ? a : b; }

template <class T> int mixed(const T &point, int warpSize) {
  return max(point.min(), warpSize) + std::max<decltype(point.x)>(point.x, 1) +
         std::numeric_limits<decltype(point.x)>::max() % 10;
}

int main() {
  float3 threadIdx(20);
  std::printf("%d %d %d\n", mixed(threadIdx, 21), ::min(21, 13), std::min(21, 13));
#ifdef __CUDACC__
  std::puts("CUDA");
#endif
}
