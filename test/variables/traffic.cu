// How many bytes move. Each array has 40,000.
// RUN: %emulatexx -O1 %s -o %t
// DEFINE: %{run} = env PEMAP_STATS=%t.json %t
// DEFINE: %{check} = FileCheck %s --input-file=%t.json --check-prefix

// Single elements, short loops, rare writes and sized library calls.
// RUN: %{run} edits && %{check}=EDITS
// EDITS: "bytes_to_device": 40{{[0-9][0-9][0-9]}},
// EDITS: "bytes_to_host": 40{{[0-9][0-9][0-9]}},

// What is unset or zero is not sent, and what nobody reads is not fetched.
// RUN: %{run} outputs && %{check}=OUTPUTS
// OUTPUTS: "bytes_to_device": 0,
// OUTPUTS: "bytes_to_host": 8,

// Ten rounds over four arrays with room for three. Evicting the least recently
// used would send 40.
// RUN: env PEMAP_DEVICE_MEMORY=120000 %{run} cycle && %{check}=CYCLE
// CYCLE: "bytes_to_device": 640000,
// CYCLE: "peak_device_bytes": 120000,

// RUN: env PEMAP_DEVICE_MEMORY=70000 not %t outputs 2>&1 | FileCheck %s --check-prefix=FULL
// FULL: pemap: error: kernel 'copy' needs 80000 bytes on the device ('result' 40000, 'zeros' 40000), which do not fit PEMAP_DEVICE_MEMORY=70000

// RUN: not %t unknown 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: pemap: error: kernel 'bump' uses 'pointer', whose memory is not known
// RUN: not %t keeps 2>&1 | FileCheck %s --check-prefix=KEEPS
// KEEPS: pemap: error: kernel 'keep' stores the device's address of 'a' in memory
#include <algorithm>
#include <string>

constexpr int N = 10000;
__share__ int a[N], b[N], c[N], d[N];
__device__ int *kept;

__global__ void bump(int *to) { ++to[blockIdx.x * 100 + threadIdx.x]; }
__global__ void copy(int *to, const int *from) {
  extern __shared__ int staged[];
  staged[0] = from[1];
  to[1] = staged[0];
}
__global__ void keep(int *pointer) { kept = pointer; }

static bool edits() {
  std::fill(a, a + N, 1);
  const int zeros[4] = {};
  int *stored = a + 5000, wrong = 0;
  for (int step = 1; step <= 3; ++step) {
    bump<<<N / 100, 100>>>(a);
    wrong += a[9000] != step + 1;
    stored[step] = 0;
    for (int i = 100; i < 120; ++i)
      a[i] = 0;
    memcpy(a + 200, zeros, sizeof zeros);
  }
  wrong += std::count(a, a + N, 4) != N - 27;
  for (int i = 0; i < N; ++i)
    if (i == 77)
      a[i] = 9;
  bump<<<N / 100, 100>>>(a);
  return wrong == 0 && a[77] == 10;
}

static bool outputs() {
  __download__ int *zeros = (int *)calloc(N, sizeof(int));
  __readback__ int *result = new int[N];
  copy<<<1, 1, sizeof(int)>>>(result, zeros);
  copy<<<1, 1, sizeof(int)>>>(a, result);
  const bool isRight = result[1] == 0 && a[1] == 0;
  free(zeros);
  delete[] result;
  return isRight;
}

static bool cycle() {
  for (int i = 0; i < N; ++i)
    a[i] = b[i] = c[i] = d[i] = i;
  for (int round = 0; round < 10; ++round) {
    bump<<<N / 100, 100>>>(a);
    bump<<<N / 100, 100>>>(b);
    bump<<<N / 100, 100>>>(c);
    bump<<<N / 100, 100>>>(d);
  }
  return a[0] + b[0] + c[0] + d[0] == 40;
}

int main(int, char **arguments) {
  const std::string part = arguments[1];
  static int plain[100];
  __share__ int *pointer = plain;
  if (part == "unknown")
    bump<<<1, 1>>>(pointer);
  if (part == "keeps")
    keep<<<1, 1>>>(a);
  return !(part == "edits" ? edits() : part == "cycle" ? cycle() : outputs());
}
