// Data comes back before anything that may see it: another thread, a handler, a
// destructor, a jump or the end of the program.
// RUN: %compare %s --exact --seeds=2 --targets=gpu
// expect: all
#include <atomic>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <pemap.h>
#include <thread>
#include <vector>

enum { N = 1000 };
static int shared[N];
static std::atomic<int> turn;
static std::jmp_buf escape;

static int bump(int *values) {
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++)
    values[i] += i % 5 + 1;
  PEMAP_LOOP_END;
  return 1;
}

static void show(const char *who, const int *values) {
  std::printf("%s %d %d\n", who, values[0], values[N - 1]);
}

static int bumpOrThrow(int *values, int round) {
  bump(values);
  if (round == 2)
    throw round;
  return 1;
}

static int throwing() {
  int calls = 0;
  for (int round = 0; round < 4; round++)
    calls += bumpOrThrow(shared, round) + bumpOrThrow(shared, round);
  return calls;
}

static void jumping() {
  for (int round = 0; round < 4; round++) {
    bump(shared);
    if (round == 2)
      std::longjmp(escape, 1);
  }
}

struct Witness {
  ~Witness() { show("destructor", shared); }
};

static void witnessed() {
  const Witness outer;
  for (int round = 0; round < 3; round++) {
    bump(shared);
    if (round == 1) {
      const Witness inner;
      bump(shared);
    }
  }
}

static void handOver() {
  std::thread other([] {
    while (turn != 1)
      std::this_thread::yield();
    shared[0] *= 2;
    turn = 2;
  });
  for (int round = 0; round < 3; round++) {
    bump(shared);
    if (round == 1) {
      turn = 1;
      while (turn != 2)
        ;
    }
  }
  other.join();
}

static void swapping() {
  std::vector<int> now(N), next(N, 7);
  for (int round = 0; round < 5; round++) {
    bump(now.data());
    std::swap(now, next);
    if (round == 2)
      now.assign(2 * N, 3);
  }
  show("vectors", next.data());
}

int main() {
  std::atexit([] { show("exit", shared); });
  try {
    throwing();
  } catch (int) {
    show("caught", shared);
  }
  if (!setjmp(escape))
    jumping();
  show("jumped", shared);
  witnessed();
  handOver();
  swapping();
  for (int round = 0; round < 3; round++)
    bump(shared);
}
