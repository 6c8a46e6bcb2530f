"""Print a random program of launches, host reads and host writes.

Usage: random_program.py SEED. The arrays are of every kind, and are reached in
every way, that gets a different check.
"""

import random
import sys

PRELUDE = """// expect: any
// env: PEMAP_COPY_SLOT=1024
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int N = 200;
__share__ unsigned a[N], b[N];
static __share__ unsigned c[N];
__share__ unsigned *heap;
__download__ unsigned input[N], salt;
__readback__ unsigned output[N], probe;
static unsigned *stored;

__global__ void mix(unsigned *to, const unsigned *from, int count) {
  if (int i = blockIdx.x * 100 + threadIdx.x; i < count)
    to[i] = to[i] * 3 + from[i] + salt;
}
__device__ unsigned pick(int i) { return heap[i] ^ input[N - 1 - i]; }
__global__ void byName(int chosen) {
  const int i = blockIdx.x * 100 + threadIdx.x;
  output[i] += a[i] + pick(i);
  if (i == chosen)
    probe = c[i]++;
}
static unsigned digest(const unsigned *values, int from, int to) {
  unsigned sum = 0;
  for (int i = from; i < to; ++i)
    sum = sum * 31 + values[i];
  return sum;
}

int main() {
  heap = (unsigned *)calloc(N, sizeof *heap);
  __share__ unsigned local[N] = {1, 2, 3};
  stored = b;
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);"""

SHARED = ["a", "b", "c", "heap", "local", "stored"]
STATEMENTS = 150


def statement(chance: random.Random) -> str:
    both = chance.choice(SHARED)
    written = chance.choice([*SHARED, "input"])
    read = chance.choice([*SHARED, "input", "output"])
    result = chance.choice([*SHARED, "output"])
    low, high = sorted(chance.sample(range(200), 2))
    value = chance.randrange(1000)
    # With one offset for both, a thread reads only the element that it writes.
    arguments = f"{result} + {low}, {read} + {low}, {high - low}"
    launches = [
        f"mix<<<2, 100>>>({result}, {read}, N);",
        f"mix<<<2, 100>>>({arguments});",
        f"mix<<<2, 100, 0, stream>>>({arguments});",
        f"byName<<<2, 100>>>({low});",
    ]
    accesses = [
        f"{written}[{low}] = {read}[{high}] + {value};",
        f"for (int i = {low}; i < {high}; ++i) {written}[i] += i + {value};",
        f"for (int i = 0; i < N; ++i) {written}[i] = i * {value};",
        f"for (int i = {high}; i >= {low}; --i) if (i % 50 == 0) {written}[i]++;",
        f"for (int i = 0; i < 40; ++i) {written}[i * {value} % N] ^= i;",
        f"memset({written} + {low}, {value % 2}, {high - low} * sizeof(unsigned));",
        f"std::reverse({both} + {low}, {both} + {high});",
        f"stored = {both};",
        f"salt = probe + {value};",
        f'printf("%u\\n", {read}[{low}]);',
        f'printf("%u\\n", digest({read}, {low}, {high}));',
        f"for (int i = 0; i < N; ++i) salt += i * {read}[i];",
    ]
    return chance.choice(launches if chance.random() < 0.5 else accesses)


def main() -> None:
    chance = random.Random(int(sys.argv[1]))
    print(PRELUDE)
    for _ in range(STATEMENTS):
        print("  " + statement(chance))
    for name in [*SHARED, "output"]:
        print(f'  printf("%u\\n", digest({name}, 0, N));')
    print("}")


if __name__ == "__main__":
    main()
