// Objects that come and go while data is on the device, in forms that the
// random programs lack.
// RUN: %compare %s --exact --seeds=1 --targets=gpu
// expect: parallel
#include <array>
#include <cstdio>
#include <pemap.h>
#include <type_traits>
#include <utility>
#include <vector>

constexpr int N = 1200;
using Ints = std::vector<int>;

template <class T> void add(std::vector<T> &to, const int *amount) {
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++)
    to[i] += amount[i % 2] + i;
  PEMAP_LOOP_END;
}
template void add(std::vector<long> &, const int *);

static const int ones[] = {1, 1};

struct Thief {
  Ints loot;
  explicit Thief(Ints &from) { loot.swap(from); }
};
struct Pair {
  Ints first, second;
};
// Assigning it copies, so moving a Holder does too.
struct Unmoved {
  Ints values = Ints(N);
  Unmoved() = default;
  Unmoved(Unmoved &&) = default;
  Unmoved &operator=(const Unmoved &) = default;
};
struct Holder {
  Unmoved part;
};
struct Loud {
  Ints values = Ints(N);
  ~Loud() { std::printf("end %d\n", values[N - 1]); }
};

static Ints either(int which) {
  Ints a(N, 1), b(N, 2);
  add(a, ones);
  add(b, ones);
  if (which % 2)
    return a;
  return b;
}

static int withScratch(const Ints &from) {
  static Ints scratch(N, 3);
  add(scratch, from.data());
  return scratch[11];
}

static void loudly() {
  Loud loud;
  add(loud.values, ones);
}

struct Report {
  const Ints &values;
  ~Report() { std::printf("report %d\n", values[5]); }
};

static void reportAtEnd() {
  Ints values(N);
  [[maybe_unused]] const auto &report = Report{values};
  for (int t = 0; t < 2; t++)
    add(values, ones);
}

static void moveHolders() {
  Holder from, to;
  for (int t = 0; t < 2; t++) {
    add(from.part.values, ones);
    to = std::move(from);
    std::printf("moved %d\n", to.part.values[7]);
  }
}

template <class T> T last(std::vector<T> &values) {
  if constexpr (std::is_same_v<T, int>)
    add(values, ones);
  else
    values[N - 1]++;
  add(values, ones);
  return values.back();
}

template <class... Vectors> void addToAll(Vectors &&...all) {
  (add(all, ones), ...);
}

static std::pair<int, int> ends(const Ints &v) { return {v[0], v[N - 1]}; }

int main() {
  Ints u(N), spare;
  std::vector<long> wide(N);
  std::array<Ints, 2> blocks = {u, u};
  const auto twice = [](auto &values) {
    PEMAP_LOOP_START;
    for (auto &value : values)
      value = value % 1000 * 2;
    PEMAP_LOOP_END;
  };
  for (int t = 0; t < 3; t++) {
    add(u, std::array{t, 2 * t}.data());
    add(u, ones);
    Thief thief(u);
    add(thief.loot, ones);
    u = std::move(thief.loot);
    Pair pair{either(t), Ints(N, t)};
    add(pair.second, pair.first.data());
    spare = pair.second;
    add(spare, u.data());
    u = either(t + spare[5]);
    u[1] += withScratch(u) % 7;
    loudly();
    twice(u);
    twice(wide);
    const int fromInts = last(u);
    const long fromLongs = last(wide);
    addToAll(u, wide);
    for (Ints &block : blocks)
      add(block, u.data());
    auto [low, high] = ends(blocks[1]);
    add(u, u[0] % 2 ? ones : spare.data());
    std::printf("%d %ld %d %d %d\n", fromInts, fromLongs, low, high, u[9]);
  }
  moveHolders();
  reportAtEnd();
  std::printf("%d %ld %d\n", spare[N - 1], wide[7], blocks[0][3]);
}
