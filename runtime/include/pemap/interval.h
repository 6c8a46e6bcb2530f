// Bounds on a real number that a subscript is computed from, which a launcher
// works out for the whole nest. Nothing here sets errno.
#ifndef PEMAP_INTERVAL_H
#define PEMAP_INTERVAL_H

#include <pemap/formulas.h>

namespace pemap {

struct Interval {
  double low = -INFINITY, high = INFINITY;

  Interval() = default;
  explicit Interval(double value) : Interval(value, value) {}
  /// A NaN at either end says that nothing is known.
  Interval(double least, double greatest) {
    if (least <= greatest) {
      low = least;
      high = greatest;
    }
  }

  /// Of an array of reals, from the range of its bits as signed and as unsigned
  /// integers: those order the positive numbers, and the negative ones in
  /// reverse.
  template <class Real> static Interval of(Values asSigned, Values asUnsigned) {
    const auto real = [](Index bits) {
      Real value;
      const auto word = static_cast<unsigned long>(bits);
      const auto half = static_cast<unsigned>(bits);
      memcpy(&value,
             sizeof(Real) == sizeof(word) ? static_cast<const void *>(&word)
                                          : &half,
             sizeof(Real));
      return value;
    };
    if (asSigned.low > asSigned.high)
      return Interval(0);
    return {real(asSigned.low < 0 ? asUnsigned.high : asSigned.low),
            real(asSigned.high < 0 ? asSigned.low : asSigned.high)};
  }

  /// Leaves room for an operation's rounding, whether it is fused or not.
  template <class Real> Interval rounded() const {
    const double error = (sizeof(Real) == sizeof(float) ? 0x1p-22 : 0x1p-51) *
                         ::fmax(::fabs(low), ::fabs(high));
    return {low - error, high + error};
  }

  Values truncated() const {
    return {pemap::truncated(low), pemap::truncated(high)};
  }
  Interval floor() const { return {::floor(low), ::floor(high)}; }
  Interval ceil() const { return {::ceil(low), ::ceil(high)}; }
  Interval nearest() const { return {::ceil(low - 0.5), ::floor(high + 0.5)}; }
  Interval sqrt() const {
    return {::sqrt(::fmax(low, 0)), ::sqrt(::fmax(high, 0))};
  }
  Interval magnitude() const {
    return {::fmax(::fmax(low, -high), 0), ::fmax(-low, high)};
  }
  Interval least(Interval other) const {
    return {::fmin(low, other.low), ::fmin(high, other.high)};
  }
  Interval greatest(Interval other) const {
    return {::fmax(low, other.low), ::fmax(high, other.high)};
  }

  friend Interval operator|(Interval a, Interval b) {
    return {::fmin(a.low, b.low), ::fmax(a.high, b.high)};
  }
  friend Interval operator-(Interval a) { return {-a.high, -a.low}; }
  friend Interval operator+(Interval a, Interval b) {
    return {a.low + b.low, a.high + b.high};
  }
  friend Interval operator-(Interval a, Interval b) { return a + -b; }
  friend Interval operator*(Interval a, Interval b) {
    return Interval(a.low * b.low) | Interval(a.low * b.high) |
           Interval(a.high * b.low) | Interval(a.high * b.high);
  }
  friend Interval operator/(Interval a, Interval b) {
    if (b.low <= 0 && b.high >= 0)
      return {};
    return Interval(a.low / b.low) | Interval(a.low / b.high) |
           Interval(a.high / b.low) | Interval(a.high / b.high);
  }
};

} // namespace pemap

#endif // PEMAP_INTERVAL_H
