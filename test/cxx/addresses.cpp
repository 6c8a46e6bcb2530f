// Constants whose addresses matter, and objects that are parts of others.
// RUN: %compare %s --exact --seeds=1 --flag=-O2
// RUN: env PEMAP_CXX=clang++ %compare %s --exact --seeds=1 --flag=-O0
// RUN: %if nvcc %{ %compare %s --exact --device=cuda --flag=-O0 %}
// expect: parallel
#include <pemap.h>

#include <algorithm>
#include <cstdio>

constexpr int n = 64;
static long out[n];

static void show(const char *name) {
  long sum = 0;
  for (int i = 0; i < n; i++)
    sum += out[i] * (i % 11 + 1);
  std::printf("%s %ld\n", name, sum);
}

const double lowest = 5;
static const double &limited(const double &x) { return std::max(x, lowest); }
static const double &orSeven(const double &x) {
  static const double seven = 7;
  return x < 9 ? seven : x;
}
static const int masses[4] = {1, 4, 7, 9};
static const int *find(int z) { return &masses[z & 3]; }
static bool isThird(const int *mass) { return mass == masses + 2; }
struct Offsets {
  static constexpr int all[3] = {1, 2, 3};
  const int *begin() const { return all; }
  const int *end() const { return all + 3; }
};

static void constants() {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    const double x = i;
    out[i] = limited(x) + 3 * orSeven(x) + 100 * (find(i) - masses) +
             1000 * isThird(find(i));
    for (const int offset : Offsets{})
      out[i] += offset;
  }
  PEMAP_LOOP_END;
  show("constants");
}

template <class Derived> struct Formula {
  long value() const { return static_cast<const Derived &>(*this).number; }
};
struct Number : Formula<Number> {
  long number;
  explicit Number(long given) : number(given) {}
};
template <class T> long twice(const Formula<T> &own) { return 2 * own.value(); }

struct base {
  long first;
};
struct derived : base {
  static int rank() { return 2; }
};

static void bases() {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    derived own;
    own.first = i;
    out[i] = twice(Number(i)) + own.first;
  }
  for (int i = 0; i < n; i++) {
    derived both[2];
    int used = 0;
    out[i] += both[used++].rank();
    out[i] += used;
  }
  PEMAP_LOOP_END;
  show("bases");
}

struct Point {
  double x;
  int id;
  Point(int given = 0) : x(given), id(given) {}
};
struct Particle : Point {
  int kind = 7;
};

static void intoBases(Point **points) {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    *points[i] = Point(i);
  PEMAP_LOOP_END;
}

// These addresses are the program's own, and not those of a kernel's copies.
static void acrossTheNest(const int *end) {
  const int *kept[n], *last = nullptr;
  static const double *weights[n];
  for (int i = 0; i < n; i++)
    kept[i] = find(i);
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    out[i] = kept[i] == &masses[1];
  for (int i = 0; i < n; i++)
    out[i] += 2 * (kept[i] - masses);
  for (int i = 0; i < n; i++)
    for (const int *mass = masses; mass != end; mass++)
      out[i] += 100 * *mass;
  for (int i = 0; i < n; i++)
    weights[i] = &lowest;
  for (int i = 0; i < n; i++)
    if (out[i] % 2)
      last = find(i);
  PEMAP_LOOP_END;
  std::printf("%d %d\n", weights[9] == &lowest, last == masses + 1);
  show("across");
}

static void valueBeforePlace() {
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++) {
    Point both[2];
    int used = 0;
    *(both + used++) = Point(used + i);
    out[i] = both[0].id;
  }
  PEMAP_LOOP_END;
  show("order");
}

// The one element that is stored is a base.
static void intoFirst(Point *to, Point *chosen, int count) {
  static Point from[n];
  from[5] = Point(5);
  int used = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < count; i++)
    to[i] = from[i + 5];
  for (int i = 0; i < n; i++)
    if (from[i].id != 0)
      chosen[used++] = from[i];
  PEMAP_LOOP_END;
}

int main() {
  acrossTheNest(masses + 3);
  valueBeforePlace();
  constants();
  bases();
  static Particle particles[n];
  Point *points[n];
  for (int i = 0; i < n; i++)
    points[i] = &particles[i];
  intoBases(points);
  intoFirst(&particles[3], &particles[4], particles[1].id);
  for (int i = 0; i < n; i++)
    out[i] = particles[i].id + 100 * particles[i].kind;
  show("padding");
}
