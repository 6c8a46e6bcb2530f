// The host sees kernels' results through loops, library objects and pointers
// that lie before their objects.
// RUN: pemap-c++ -std=c++20 -fpemap-device=emulator %s -o %t
// RUN: %t | FileCheck %s --match-full-lines
#include <bitset>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <vector>

struct Bag {
  int items[2];
};
int *begin(Bag &bag) { return bag.items; }
int *end(Bag &bag) { return bag.items + 2; }

__share__ int before[4], a[2];
__share__ Bag bag;
__share__ std::bitset<32> bits;
__share__ int *heap;

__global__ void increment(int *values) { ++values[threadIdx.x]; }
__global__ void incrementFromOne(int *values) { ++values[threadIdx.x + 1]; }
static void bump() { increment<<<1, 2>>>(a); }
static void show(const char *what, int value) { printf("%s %d\n", what, value); }

static void loops() {
  int sum = 0;
  bump();
  for (int value : a)
    sum += value;
  show("copies", sum); // CHECK: copies 2
  bump();
  for (const long &value : a)
    sum += value;
  show("converted", sum); // CHECK: converted 6
  increment<<<1, 2>>>(bag.items);
  for (int value : bag)
    sum += value;
  show("free begin", sum); // CHECK: free begin 8
  auto negated = std::views::transform(a, std::negate<int>());
  bump();
  for (int value : negated)
    sum += value;
  show("view", sum); // CHECK: view 2
  bump();
  auto [x, y] = a;
  show("bindings", x + y); // CHECK: bindings 8
}

static void library() {
  std::map<int, int> counts;
  bump();
  ++counts[a[0]];
  show("key", counts.begin()->first); // CHECK: key 5
  increment<<<1, 1>>>((int *)&bits);
  show("bit", bits[0]); // CHECK: bit 1

  auto bound = std::bind(std::negate<int>(), std::cref(a[0]));
  std::pair<int &, int &> both(a[0], a[1]);
  std::vector<std::reference_wrapper<int>> references(a, a + 1);
  auto [left, right] = both;
  bump();
  show("bound", bound()); // CHECK: bound -6
  bump();
  const std::pair<int, int> copy = both;
  show("pair", copy.first); // CHECK: pair 7
  bump();
  // CHECK: wrappers 8
  show("wrappers", std::accumulate(references.begin(), references.end(), 0));
  bump();
  for (int value : references)
    show("wrapper", value); // CHECK: wrapper 9
  bump();
  show("binding", left); // CHECK: binding 10
}

static void oneBased(int count) {
  heap = (int *)calloc(count, sizeof(int));
  int *shifted = heap - 1, sum = 0;
  increment<<<1, count>>>(heap);
  for (int i = 0; i < count; ++i)
    sum += shifted[i % count + 1];
  show("heap", sum); // CHECK: heap 64
  incrementFromOne<<<1, count>>>(shifted);
  show("argument", heap[0]); // CHECK: argument 2

  shifted = a - 1;
  incrementFromOne<<<1, 2>>>(a - 1);
  for (int i = 1; i <= count / 32; ++i)
    sum += shifted[i];
  show("bounded", sum); // CHECK: bounded 86
  bump();
  for (int i = 0; i < count; ++i)
    sum += shifted[i % 2 + 1];
  show("unbounded", sum); // CHECK: unbounded 854
  free(heap);
}

int main() {
  loops();
  library();
  oneBased(64);
}
