// Time loops that exchange their arrays after each step.
// RUN: %compare %s --exact --seeds=1 --flag=-ffp-contract=off --flag=-O0
// RUN: pemap-c++ -Rpass=pemap %s -o %t.cu 2>&1 | FileCheck %s
// expect: all
// limit: launches <= 20
#include <pemap.h>

#include <cstdio>
#include <utility>
#include <vector>

using Line = std::vector<double>;
using Matrix = std::vector<Line>;

static Line numbers(int count, int seed) {
  Line all(count);
  for (int i = 0; i < count; i++)
    all[i] = (i * i + seed * i) % 37;
  return all;
}

static void show(const char *name, const double *cells, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++)
    sum += cells[i] * (i % 17 + 1);
  std::printf("%s %a\n", name, sum);
}

static void clamped(int m, int n, int steps) {
  Line first = numbers(m * n, 1), second = numbers(m * n, 2);
  double *now = first.data(), *next = second.data(), time = 0;
  int total = 5;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (int t = 0; t < steps; t++, total++) {
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n; j++) {
        const int here = i * n + j;
        const int up = i == 0 ? here : here - n;
        const int right = j == n - 1 ? here : here + 1;
        next[here] = 0.25 * (now[up] + now[here] + now[right]) + t;
      }
    double *spare = now;
    now = next;
    next = spare;
    time += 0.25;
  }
  PEMAP_LOOP_END;
  std::printf("%d %d %g\n", now == first.data(), total, time);
  show("now", now, m * n), show("next", next, m * n);
}

static void wave(int n, int steps) {
  Line before = numbers(n, 1), now = numbers(n, 2), after = numbers(n, 3);
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      after[i] = 1.5 * now[i] - before[i] + 0.25 * (now[i - 1] + now[i + 1]);
    before.swap(now);
    std::swap(now, after);
  }
  PEMAP_LOOP_END;
  for (const Line *line : {&before, &now, &after})
    show("wave", line->data(), n);
}

struct Plate {
  int m, n;
  Matrix u, next;

  void run(int steps) {
    PEMAP_LOOP_START;
    // CHECK: :[[@LINE+1]]:5: remark: {{.*}}several sweeps share each pass
    for (int t = 0; t < steps; t++) {
      for (int i = 1; i < m - 1; i++)
        for (int j = 1; j < n - 1; j++)
          next[i][j] =
              0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
      std::swap(u, next);
    }
    PEMAP_LOOP_END;
    for (int i = 0; i < m; i += 3)
      show("u", u[i].data(), n), show("next", next[i].data(), n);
  }
};

// The limit may be one of the arrays under another name.
static void limited(Line &now, Line &next, const Line &limit, int steps) {
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}several sweeps share each pass
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < int(limit.size()) - 101; i++)
      next[i] = 0.5 * (now[i - 1] + now[i + 1]);
    now.swap(next);
  }
  PEMAP_LOOP_END;
  show("limited", now.data(), int(now.size()));
}

int main() {
  for (const int steps : {1, 3, 12, 13}) {
    clamped(9, 131, steps);
    wave(300, 2 * steps);
  }
  Plate plate = {13, 50, Matrix(13, numbers(50, 4)),
                 Matrix(13, numbers(50, 5))};
  plate.run(11);
  Line a = numbers(300, 1), b = numbers(400, 2), c = numbers(350, 3);
  limited(a, b, c, 9);
  limited(a, b, a, 9);
}
