// A gradient, a softmax and a nearest neighbour, on a matrix class.
// RUN: %compare %s --seeds=1
// expect: all
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>
#include <pemap.h>
#include <vector>
template <class T> class Matrix {
  std::size_t r_, c_;
  std::vector<T> d_;

public:
  Matrix(std::size_t r, std::size_t c) : r_(r), c_(c), d_(r * c) {}
  T &operator()(std::size_t i, std::size_t j) { return d_[i * c_ + j]; }
  const T &operator()(std::size_t i, std::size_t j) const {
    return d_[i * c_ + j];
  }
  const T *row(std::size_t i) const { return d_.data() + i * c_; }
  std::size_t rows() const { return r_; }
  std::size_t cols() const { return c_; }
};
struct Model {
  std::vector<double> w;
  double bias = 0;
};
struct Logistic : Model {
  double rate = .1;
  double epoch(const Matrix<float> &X, const std::vector<int> &y) {
    std::vector<double> grad(X.cols(), 0.0);
    double loss = 0, gb = 0;
    PEMAP_LOOP_START;
    for (std::size_t i = 0; i < X.rows(); ++i) {
      double z = std::inner_product(w.begin(), w.end(), X.row(i), bias),
             p = 1 / (1 + std::exp(-z));
      loss -= y[i] ? std::log(p) : std::log1p(-p);
      gb += p - y[i];
      for (std::size_t j = 0; j < X.cols(); ++j)
        grad[j] += (p - y[i]) * X(i, j);
    }
    PEMAP_LOOP_END;
    for (std::size_t j = 0; j < w.size(); ++j)
      w[j] -= rate * grad[j] / X.rows();
    bias -= rate * gb / X.rows();
    return loss;
  }
};
Matrix<double> softmax(const Matrix<float> &X) {
  Matrix<double> P(X.rows(), X.cols());
  PEMAP_LOOP_START;
  for (std::size_t i = 0; i < X.rows(); ++i) {
    const float m = *std::max_element(X.row(i), X.row(i) + X.cols());
    double s = 0;
    for (std::size_t j = 0; j < X.cols(); ++j)
      s += P(i, j) = std::exp(double(X(i, j) - m));
    for (std::size_t j = 0; j < X.cols(); ++j)
      P(i, j) /= s;
  }
  PEMAP_LOOP_END;
  return P;
}
std::pair<std::size_t, double> nearest(const Matrix<float> &X, std::size_t q) {
  std::size_t best = 0;
  double bd = std::numeric_limits<double>::infinity();
  PEMAP_LOOP_START;
  for (std::size_t i = 0; i < X.rows(); ++i) {
    if (i == q)
      continue;
    double d = 0;
    for (std::size_t j = 0; j < X.cols(); ++j)
      d += std::pow(X(i, j) - X(q, j), 2);
    if (d < bd) {
      bd = d;
      best = i;
    }
  }
  PEMAP_LOOP_END;
  return {best, bd};
}
int main() {
  Matrix<float> X(901, 7);
  std::vector<int> y(901);
  for (int i = 0; i < 901; i++) {
    for (int j = 0; j < 7; j++)
      X(i, j) = (i * 31 + j * j * 17 + i * j) % 23 * .1f - 1;
    y[i] = X(i, 2) > X(i, 4);
  }
  Logistic m;
  m.w.assign(7, 0);
  for (int e = 0; e < 3; e++)
    printf("%.8g %.6g\n", m.epoch(X, y), m.rate);
  auto [b, d] = nearest(X, 5);
  printf("%.8g %zu %.6g %.7g\n", softmax(X)(77, 3), b, d, m.bias);
}
