// What stays serial says why, in the user's terms, and still runs.
// RUN: %emulatexx -c %s -o %t.o 2>&1 | FileCheck %s
// RUN: %compare %s --targets=gpu --seeds=1
// expect: any
#include <algorithm>
#include <cstdio>
#include <functional>
#include <pemap.h>
#include <vector>

struct Shape {
  virtual int area(int side) const { return side * side; }
};

int main() {
  std::vector<int> a(999, 1), b;
  const Shape shape;
  const std::function<int(int)> twice = [](int x) { return 2 * x; };
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+2]]:{{.*}} 'push_back' allocates or frees memory
  for (int x : a)
    b.push_back(x + static_cast<int>(b.size()));
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+2]]:{{.*}} it calls 'area', which is virtual
  for (int &x : b)
    x = shape.area(x);
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+2]]:{{.*}} it calls 'twice', which has no parallel form
  for (int &x : b)
    x = twice(x);
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+2]]:{{.*}} 'at' may throw
  for (int i = 0; i < 999; ++i)
    a[i] = b.at(i);
  PEMAP_LOOP_END;
  auto running = [sum = 0](int x) mutable { return sum = sum / 2 + x; };
  PEMAP_LOOP_START;
  // CHECK: warning: loop stays serial: 'running.sum'
  for (int &x : a)
    x = running(x);
  PEMAP_LOOP_END;

  // These two are parallel unless their names overlap, as they do.
  int &first = a[0];
  PEMAP_LOOP_START;
  for (int &x : a)
    x += first;
  PEMAP_LOOP_END;
  PEMAP_LOOP_START;
  std::copy(a.begin() + 1, a.end(), a.begin());
  PEMAP_LOOP_END;
  std::printf("%d %d %d\n", a[0], a[500], b[998]);
}
