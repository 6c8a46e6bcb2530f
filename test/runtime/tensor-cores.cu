// Products of doubles use the tensor cores that each GPU has, and floats use none.
// REQUIRES: nvcc
// DEFINE: %{ptx} = nvcc -std=c++17 -Werror all-warnings -Wno-deprecated-gpu-targets -I%build/include -ptx %s -o -
// RUN: %{ptx} -arch=sm_90 | FileCheck %s --check-prefixes=CHECK,SM90
// RUN: %{ptx} -arch=sm_80 | FileCheck %s --check-prefixes=CHECK,SM80
// RUN: %{ptx} -arch=sm_75 | FileCheck %s --implicit-check-not=mma.
#include <pemap/contraction.h>

template <class T>
__device__ void square(pemap::GpuTeam &team, int n, const T *a, T *c) {
  const auto all = pemap::box({0, n - 1});
  pemap::contract<pemap::Adjacent::Terms, pemap::Adjacent::Cells>(
      team, pemap::axes(pemap::box(), all, all, all), {2, 16},
      [=](int i, int k) { return pemap::operands(a[i * n + k]); },
      [=](int j, int k) { return pemap::operands(a[k * n + j]); },
      [](int, int) { return T(0); }, pemap::Products<>{},
      [=](int i, int j, T cell) { c[i * n + j] = cell; });
}

// CHECK: .entry doubles
// SM90:  mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64
// SM80:  mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64
extern "C" __global__ void doubles(pemap::GpuTeam team, int n, double *a, double *c) {
  square(team, n, a, c);
}

// CHECK:     .entry floats
// CHECK-NOT: mma.
extern "C" __global__ void floats(pemap::GpuTeam team, int n, float *a, float *c) {
  square(team, n, a, c);
}
