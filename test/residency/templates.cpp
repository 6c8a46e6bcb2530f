// A solver class as it is usually written moves its fields once: through
// templates, temporaries, assignments, a range-based for and a try block.
// RUN: %compare %s --seeds=1 --targets=gpu,threads
// expect: all
// limit: bytes_to_device <= 130000
// limit: bytes_to_host <= 70000
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <memory>
#include <numeric>
#include <pemap.h>
#include <stdexcept>
#include <string>
#include <vector>

template <class T> class Field {
  int nx_, ny_;
  std::vector<T> v_;

public:
  Field(int nx, int ny, T value = T()) : nx_(nx), ny_(ny), v_(nx * ny, value) {}
  int nx() const { return nx_; }
  int ny() const { return ny_; }
  T &operator()(int i, int j) { return v_[i * ny_ + j]; }
  const T &operator()(int i, int j) const { return v_[i * ny_ + j]; }
  void fill(T x) { std::fill(v_.begin(), v_.end(), x); }
};

template <class T> Field<T> laplacian(const Field<T> &u) {
  Field<T> out(u.nx(), u.ny());
  PEMAP_LOOP_START;
  for (int i = 1; i < u.nx() - 1; i++)
    for (int j = 1; j < u.ny() - 1; j++)
      out(i, j) =
          u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j);
  PEMAP_LOOP_END;
  return out;
}

template <class T> class Wave {
  Field<T> u, v, acc;
  T time = 0;
  std::string name;

public:
  Wave(int n) : u(n, n), v(n, n), acc(n, n), name("wave") {
    u(n / 2, n / 2) = 1;
  }
  void kick(const Field<T> &a, T dt);
  void drift(T dt) {
    const int n = u.nx();
    PEMAP_LOOP_START;
    for (int i = 0; i < n; i++)
      for (int j = 0; j < u.ny(); j++)
        u(i, j) += dt * v(i, j);
    PEMAP_LOOP_END;
  }
  void walls() {
    for (int j = 0; j < u.ny(); j++) {
      u(0, j) = u(1, j);
    }
  }
  void step(T dt) {
    const auto a = laplacian(u);
    kick(a, dt);
    drift(dt);
    walls();
    acc = a;
    time += dt;
  }
  T energy() const {
    T e = 0;
    PEMAP_LOOP_START;
    for (int i = 0; i < v.nx(); i++)
      for (int j = 0; j < v.ny(); j++)
        e += v(i, j) * v(i, j);
    PEMAP_LOOP_END;
    return e;
  }
  T now() const { return time; }
  T probe() const { return acc(20, 21); }
  const std::string &label() const { return name; }
};
template <class T> void Wave<T>::kick(const Field<T> &a, T dt) {
  PEMAP_LOOP_START;
  for (int i = 0; i < v.nx(); i++)
    for (int j = 0; j < v.ny(); j++)
      v(i, j) += dt * a(i, j);
  PEMAP_LOOP_END;
}

template <class T> void simulate(int n) {
  auto wave = std::make_unique<Wave<T>>(n);
  std::ofstream log("/dev/null");
  const std::vector<T> steps(30, T(0.25));
  try {
    for (T dt : steps) {
      wave->step(dt);
      if (const T e = wave->energy(); !std::isfinite(e))
        throw std::runtime_error("diverged");
      else
        log << std::setw(8) << wave->now() << ' ' << e << '\n';
    }
  } catch (const std::exception &e) {
    std::cerr << e.what() << '\n';
  }
  std::printf("%s %.4g %.4g\n", wave->label().c_str(), wave->energy(),
              wave->probe());
}
int main() {
  simulate<float>(48);
  simulate<double>(40);
}
