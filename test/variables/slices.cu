// A launch uses only the part of an array that its subscripts can reach. Each
// array has 40,000 bytes, in ten slices.
// RUN: %compare %s --exact --seeds=6 --flag=-O1
// RUN: %emulatexx -O1 %s -o %t
// RUN: %if nvcc %{ pemap-cc %s -o %t.cu && pemap-cc -c %t.cu -o %t.o %}
// RUN: %if nvcc %{ FileCheck %s --check-prefix=SOURCE < %t.cu %}
// DEFINE: %{run} = env PEMAP_STATS=%t.json %t
// DEFINE: %{check} = FileCheck %s --input-file=%t.json --check-prefix
// expect: any
// env: PEMAP_COPY_SLOT=4096

// SOURCE: {{^ *}}launch.writes(1,
// SOURCE: {{^ *}}PEMAP_RUN(plain){{.*}}::Awaited, "out"

// One copy each way for each batch, on the runtime's four streams and the one
// that the host waits on.
// RUN: %{run} batches && %{check}=BATCHES
// BATCHES: "copies": 20,
// BATCHES: "bytes_to_device": 40000,
// BATCHES: "bytes_to_host": 40000,
// BATCHES: "streams": {{[45]}},

// Eleven forms of subscript, each on one slice.
// RUN: %{run} forms && %{check}=FORMS
// FORMS: "bytes_to_device": 440{{[0-9][0-9]}},
// FORMS: "bytes_to_host": 44000,
#include <cstdio>
#include <string>
#ifdef PLAIN_BUILD
#include <cuda_builtins.h>
#endif

constexpr int Slice = 1000, N = 10 * Slice;
__share__ int in[N], out[N];
__download__ int count = Slice;

__global__ void plain(const int *from, int *to, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    to[i] = from[i] * 3 + 1;
}

static long digest(const int *values) {
  long sum = 0;
  for (int i = 0; i < N; ++i)
    sum = (sum * 31 + values[i]) % 1000003;
  return sum;
}

static void fill() {
  for (int i = 0; i < N; ++i)
    in[i] = i % 97 + 1;
}

static void batches() {
  fill();
  for (int b = 0; b < N / Slice; ++b)
    plain<<<8, 128>>>(in + b * Slice, out + b * Slice, Slice);
  long sum = 0;
  for (int i = 0; i < N; ++i)
    sum += out[i] * (i + 1L);
  printf("%ld\n", sum);
}

__device__ unsigned globalIndex() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}
__device__ void bump(int &value) { ++value; }

__global__ void returns(int *a, size_t n) {
  const int i = globalIndex();
  if (i >= n || i < 0)
    return;
  bump(a[i]);
}
__global__ void strides(int *a, int n) {
  for (int i = globalIndex(); i < n; i += gridDim.x * blockDim.x)
    a[i] += i;
}
__global__ void whiles(int *a, unsigned n) {
  unsigned i = globalIndex();
  while (i < n) {
    atomicAdd(a + i, 2);
    i += gridDim.x * blockDim.x;
  }
}
__global__ void offsets(int *a, int first, int n) {
  a += first;
  if (const int i = globalIndex(); i + 1 <= n)
    a[i] *= 2;
}
__global__ void named(int first) {
  if (const int i = globalIndex(); i < count)
    in[first + i] ^= 5;
}
__global__ void rows(int *a, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const bool isInside = x < width && y < height;
  if (isInside) {
    int *row = &a[y * width];
    row[x] += y;
  }
}
__global__ void clamps(int *a, int n) {
  const int first = threadIdx.x * 64, end = min(first + 64, n);
  for (int i = end - 1; i >= first; --i)
    a[i] += a[i < 0 ? 0 : i] & 1;
}
template <class T> __global__ void typed(T *a, int n) {
  if (const int i = globalIndex(); i < n)
    a[i] += 1;
}
struct Pair {
  int x, y;
  __device__ void flip() { x -= y; }
};
__global__ void pairs(Pair *a, int n) {
  if (const int i = globalIndex(); i < n) {
    a[i].flip();
    const Pair copy = a[i];
    a[i] = {copy.y, copy.x};
  }
}

static void forms() {
  const auto step = [](int slice) {
    long sum = 0;
    for (int i = slice * Slice; i < (slice + 1) * Slice; ++i)
      sum += in[i] * (i + 1L);
    printf("%ld\n", sum);
    fill();
  };
  fill();
  int *const third = in + 2 * Slice;
  returns<<<8, 128>>>(third, Slice);
  step(2);
  strides<<<2, 32>>>(third, Slice);
  step(2);
  whiles<<<2, 32>>>(third, Slice);
  step(2);
  offsets<<<8, 128>>>(in, 3 * Slice, Slice);
  step(3);
  named<<<8, 128>>>(4 * Slice);
  step(4);
  rows<<<dim3(3, 2), dim3(16, 16)>>>(third, 40, 25);
  step(2);
  clamps<<<1, 16>>>(third, Slice);
  step(2);
  typed<<<8, 128>>>(third, Slice);
  step(2);
  typed<<<32, 128>>>((char *)third, 4 * Slice);
  step(2);
  pairs<<<4, 128>>>((Pair *)third, Slice / 2);
  step(2);
  plain<<<8, 128>>>(third, third, Slice);
  step(2);
}

// Each of these reaches further than a careless reading shows.
__global__ void gathers(int *a, int n) {
  if (const int i = threadIdx.x; i < n)
    a[a[i] * 50 + 100 + i % 50] = 7;
}
__global__ void backwards(int *a, int step) {
  for (int i = 0, k = 0; k < 20; i += step, ++k)
    a[i] += 3;
}
__global__ void reassigns(int *a, int n) {
  int i = threadIdx.x;
  if (i < n) {
    i += 3000;
    a[i] += 5;
  }
}
__device__ void leap(int &i) { i += 2000; }
__global__ void aliases(int *a) {
  int i = threadIdx.x;
  a[i] += 1;
  leap(i);
  a[i] += 1;
}
__global__ void swaps(int *a, int *b) {
  for (int round = 0; round < 3; ++round) {
    a[round * 300] += 9;
    int *other = a;
    a = b, b = other;
  }
}
__global__ void wraps(int *a, int n) {
  const unsigned char small = threadIdx.x + n;
  a[small] += 1;
}
__global__ void falls(int *a, int which) {
  int i = 0;
  switch (which) {
  case 0:
    if (which == 0)
      break;
  case 1:
    i = 1500;
  default:
    a[i + which] += 4;
  }
}
__global__ void captures(int first) {
  in[first] += 1;
  const auto far = [=] { in[first + 4000] += 1; };
  far();
}
__global__ void leaves(int *a, int n) {
  int i = 0;
  for (; i < n; ++i)
    if (a[i] == 5) {
      i += 2500;
      break;
    }
  a[i] += 6;
}

static void traps() {
  const auto step = [] { printf("%ld\n", digest(in)), fill(); };
  fill();
  gathers<<<1, 32>>>(in, 32);
  step();
  backwards<<<1, 1>>>(in + 5000, -200);
  step();
  reassigns<<<1, 32>>>(in, 20);
  step();
  aliases<<<1, 32>>>(in);
  step();
  swaps<<<1, 1>>>(in, in + 5000);
  step();
  wraps<<<1, 32>>>(in + 1000, 240);
  step();
  falls<<<1, 1>>>(in, 1);
  step();
  captures<<<1, 1>>>(10);
  step();
  leaves<<<1, 1>>>(in, 50);
  step();
}

/// Each launch reads the edges of the slices that its neighbours write.
__global__ void smooth(const int *from, int *to, int first, int n) {
  const int i = first + globalIndex();
  if (i > 0 && i < first + n && i < N - 1)
    to[i] = (from[i - 1] + from[i] + from[i + 1]) % 1009;
}

static void halos() {
  fill();
  int *from = in, *to = out;
  for (int round = 0; round < 4; ++round) {
    for (int first = 0; first < N; first += Slice) {
      smooth<<<8, 128>>>(from, to, first, Slice);
      from[first + Slice - 1] += to[first + 1];
    }
    std::swap(from, to);
  }
  printf("%ld %ld\n", digest(in), digest(out));
}

int main(int count, char **arguments) {
  const std::string part = count > 1 ? arguments[1] : "";
  if (part != "forms")
    batches();
  if (part != "batches")
    forms();
  if (part.empty())
    traps(), halos();
}
