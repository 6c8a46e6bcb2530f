// Where the checks, the early copies and the small inputs go.
// RUN: %emulate %s -o %t.cu && FileCheck %s < %t.cu
// RUN: %compare %s --exact
// RUN: %if nvcc %{ nvcc -ptx -I %build/include %t.cu -o - | FileCheck %s --check-prefix=PTX %}
// expect: any
#include <cstdio>

constexpr int N = 2048;
__download__ int taps[4], lookup[256], input[N];
__readback__ int output[N];
// CHECK: PEMAP_SLOT(pemap_slot_taps, 16, 4);
// CHECK: PEMAP_SLOT(pemap_slot_lookup, 8, 8);

// PTX:     .entry
// PTX-DAG: ld.const.{{.*}}pemap_slot_taps
// PTX-DAG: ld.global.nc.u32
// PTX-DAG: ld.global.nc.s32
static __global__ void filter(int *in, int *out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = 0;
  for (int k = 0; k < 4; ++k)
    sum += taps[k] * lookup[in[(i + k) % N] & 255];
  out[i] = sum;
}

int main() {
  // CHECK: {{^}}  { pemap::host::expect(pemap::host::Write, &input, {{[^;]*}}); for
  // CHECK-NEXT: {{^}}    input[i] = i * i; } pemap::host::sendEarly(&input);
  for (int i = 0; i < N; ++i)
    input[i] = i * i;
  for (int i = 0; i < 256; ++i)
    lookup[i] = taps[i % 4] = i;
  // CHECK: {{^}}  PEMAP_RUN(filter){{.*}}::Awaited, "output"
  filter<<<N / 256, 256>>>(input, output);
  long sum = 0;
  // CHECK: {{^}}    sum += output[i] * (i + 1L); }
  for (int i = 0; i < N; ++i)
    sum += output[i] * (i + 1L);
  printf("%ld\n", sum);
}
