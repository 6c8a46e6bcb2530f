// Host accesses in code that no call names, and what changes a loop's
// subscripts under another name.
// RUN: pemap-c++ -std=c++20 -fpemap-device=emulator %s -o %t
// RUN: %t | FileCheck %s --match-full-lines
// RUN: %if nvcc %{ pemap-c++ -std=c++20 -c %s -o %t.o %}
#include <algorithm>
#include <coroutine>
#include <cstdio>
#include <memory>
#include <vector>

constexpr int n = 2048;
__share__ int a[n], b[n], nextId;

__global__ void fill(int *values, int first) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = first + i;
}
__global__ void reserve() { nextId += 100; }
static void renew(int first) {
  fill<<<8, 256>>>(a, first);
  fill<<<8, 256>>>(b, first);
}
static void show(const char *what, long value) { printf("%s %ld\n", what, value); }

struct Implicit { int seen = a[3]; };
struct Defaulted { Defaulted() = default; int *at = b, seen = at[3]; };
struct Outer : Implicit { Defaulted inner; };
template <class T> struct Generic { T seen = a[1000]; };
struct Copy { std::vector<int> all{a, a + n}; };
struct Numbered { int id = nextId++; };
struct Base { int given; explicit Base(const int *from) : given(from[7]) {} };
struct Heir : Base { using Base::Base; int seen = b[1500]; };
struct Values : std::vector<int> { using vector::vector; };
struct Renewer { Renewer() { renew(9000); } };
struct HasRenewer { Renewer part; };

static void initializers() {
  renew(10);
  const Outer outer;
  show("outer", outer.seen + outer.inner.seen); // CHECK: outer 26
  renew(20);
  show("generic", Generic<long>().seen); // CHECK: generic 1020
  renew(30);
  Copy copy;
  show("copy", copy.all[1000]); // CHECK: copy 1030
  renew(40);
  show("library", std::make_unique<Implicit>()->seen); // CHECK: library 43
  renew(50);
  const Heir heir(a);
  show("heir", heir.given + heir.seen); // CHECK: heir 1607
  renew(60);
  const Values values(a, a + n);
  show("values", values[2000]); // CHECK: values 2060
  reserve<<<1, 1>>>();
  Numbered first;
  reserve<<<1, 1>>>();
  Numbered second;
  show("ids", 1000 * first.id + second.id); // CHECK: ids 100201
}

struct Reader { int seen = a[threadIdx.x + 1024]; __device__ Reader() {} };
struct Slot { int *at; __device__ explicit Slot(int *to) : at(to) {} };
struct Cell : Slot { using Slot::Slot; };
struct Peek { int seen = b[5]; };
__global__ void construct(int *out) {
  Peek peek;
  *Cell(out + 9).at = Reader().seen + peek.seen;
}

static void onDevice() {
  static __share__ int out[16];
  a[1024] = 5;
  b[5] = 70;
  construct<<<1, 1>>>(out);
  show("device", out[9]); // CHECK: device 75
}

static int made;
struct Counted { int id; Counted() : id(made++) {} };
struct Tagged { int id = made++; };
struct Cursor { static inline int at; };

static void subscripts(int count) {
  long sum = 0;
  int *now = a, *next = b, *&current = now, position = 0, &at = position;
  renew(1);
  for (int k = 0; k < count; k++) {
    sum += current[k];
    int *kept = now;
    now = next;
    next = kept;
  }
  show("pointer", sum); // CHECK: pointer 2098176
  renew(1), sum = 0;
  for (int k = 0; k < count; k++, position++)
    sum += a[at];
  show("index", sum); // CHECK: index 2098176
  renew(1), sum = made = 0;
  for (int k = 0; k < count; k++) {
    sum += a[made];
    Counted one;
  }
  show("constructor", sum); // CHECK: constructor 2098176
  std::vector<Tagged> all;
  renew(1), sum = made = 0;
  for (int k = 0; k < count; k++) {
    sum += a[made];
    all.emplace_back();
  }
  show("emplaced", sum); // CHECK: emplaced 2098176
  renew(1), sum = 0;
  Cursor cursor;
  for (int k = 0; k < count; k++) {
    sum += a[Cursor::at];
    cursor.at++;
  }
  show("static", sum); // CHECK: static 2098176
  std::vector<HasRenewer> renewers;
  renew(1), sum = 0;
  for (int k = 0; k < count / 64; k++) {
    sum += a[k];
    renewers.emplace_back();
  }
  show("launching", sum); // CHECK: launching 279497
}

struct Step { int *counter; ~Step() { ++*counter; } };
struct Flush { int first; ~Flush() { renew(first); } };
struct Alias { int &at; };
struct State { int at; };
struct Pooled {
  static void *operator new(size_t bytes) { return made++, ::operator new(bytes); }
};

static void stores(int count) {
  long sum = 0;
  int at = 0;
  renew(1);
  for (int k = 0; k < count; k++) {
    sum += a[at];
    Step step{&at};
  }
  show("aggregate", sum); // CHECK: aggregate 2098176
  renew(1), sum = 0;
  for (int k = 0; k < count / 64; k++) {
    sum += a[k];
    Flush flush{100};
  }
  show("flush", sum); // CHECK: flush 3597
  State state = {};
  const Alias alias = {state.at};
  renew(1), sum = 0;
  for (int k = 0; k < count; k++, state.at++)
    sum += a[alias.at];
  show("field", sum); // CHECK: field 2098176
  std::vector<int> order = {0, 1000, 2000};
  const int *tour = order.data();
  const auto first = order.begin(), last = order.end();
  renew(1), sum = 0;
  for (int k = 0; k < count / 64; k++) {
    sum += a[tour[0]];
    std::next_permutation(first, last);
  }
  show("iterators", sum); // CHECK: iterators 30032
  renew(1), sum = at = 0;
  for (int k = 0; k < count; k++) {
    sum += a[at];
    __atomic_fetch_add(&at, 1, __ATOMIC_RELAXED);
  }
  show("atomically", sum); // CHECK: atomically 2098176
  renew(1), sum = made = 0;
  for (int k = 0; k < count; k++) {
    sum += a[made];
    ::delete new Pooled;
  }
  show("new", sum); // CHECK: new 2098176
}

struct Sequence {
  struct promise_type {
    Sequence get_return_object() { return {Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) { return value = next, std::suspend_always(); }
    void return_void() {}
    void unhandled_exception() {}
    int value;
  };
  using Handle = std::coroutine_handle<promise_type>;
  Handle handle;
};

static Sequence samples(int count) {
  for (int k = 0; k < count; k++)
    co_yield a[k];
}

static Sequence renewals() {
  for (int k = 0;; k++) {
    renew(100 * k);
    co_await std::suspend_always();
  }
  co_return;
}

static void coroutines(int count) {
  const Sequence::Handle sampler = samples(count).handle, renewer = renewals().handle;
  long yielded = 0, read = 0;
  for (int k = 0; k < count; k++) {
    renewer.resume();
    read += a[k];
    sampler.resume();
    yielded += sampler.promise().value;
  }
  show("yielded", yielded); // CHECK: yielded 78780
  show("resumed", read);    // CHECK: resumed 78780
}

static long tail(const int *end, int count) {
  long sum = 0;
  for (int k = -count; k < -1; k++)
    sum += end[k / 2];
  return sum;
}

static void fillBackward(int *end) {
  const std::vector<int> sevens(n, 7);
  std::copy_backward(sevens.begin(), sevens.end(), end);
}

// One of the two arrays starts where the other ends.
static void ends() {
  for (int *values : {a, b}) {
    renew(1);
    show("tail", tail(values + n, n));
    renew(2);
    fillBackward(values + n);
    show("backward", values[1000]);
  }
  // CHECK: tail 3145727
  // CHECK-NEXT: backward 7
  // CHECK-NEXT: tail 3145727
  // CHECK-NEXT: backward 7
}

struct Walker {
  int *at;
  int &operator*() { return *at; }
  void operator++() { ++at; }
  bool operator!=(Walker &other) { return at != other.at; }
};
struct Row {
  Walker begin() { return {a}; }
  Walker end() { return {a + 4}; }
};

static void builtIns() {
  renew(1);
  __atomic_fetch_add(&b[5], 3, __ATOMIC_RELAXED);
  show("atomic", b[5]); // CHECK: atomic 9
  show("bits", __builtin_bit_cast(unsigned, a[2000])); // CHECK: bits 2001
  renew(2);
  long sum = 0;
  for (int value : Row())
    sum += value;
  show("iterator", sum); // CHECK: iterator 14
}

int main() {
  initializers();
  onDevice();
  subscripts(n);
  stores(n);
  coroutines(40);
  ends();
  builtIns();
}
