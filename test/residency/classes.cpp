// Vectors stay on the device through methods, swaps, clocks and streams, and a
// stream's output is split off a loop.
// RUN: %compare %s --exact --seeds=1
// expect: all
// limit: bytes_to_device <= 40000
// limit: bytes_to_host <= 40000
#include <chrono>
#include <iostream>
#include <pemap.h>
#include <vector>

struct Solver {
  std::vector<int> now, next;

  void step() {
    const int n = now.size();
    PEMAP_LOOP_START;
    for (int i = 1; i < n - 1; i++) {
      next[i] = (now[i - 1] + now[i + 1] + i) % 1009;
      if (next[i] > 2000)
        std::cout << "overflow at " << i << std::endl;
    }
    PEMAP_LOOP_END;
    now.swap(next);
  }
};

int main() {
  Solver solver{std::vector<int>(4000, 1), std::vector<int>(4000)};
  double seconds = 0;
  for (int t = 0; t < 20; t++) {
    const auto start = std::chrono::steady_clock::now();
    solver.step();
    seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    std::cout << "step " << t << ": " << solver.now[2000] << std::endl;
  }
  std::vector<int> small(300);
  PEMAP_LOOP_START;
  for (size_t i = 0; i < small.size(); i++) {
    small[i] = i * 7 % 100;
    if (small[i] == 50)
      std::cout << "found " << i << ' ' << small[i] << '\n';
  }
  PEMAP_LOOP_END;
  return seconds < 0;
}
