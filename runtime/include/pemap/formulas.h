// What a launcher computes a nest's sizes and guards with. It does so before it
// knows that the loop would get that far, so nothing here traps or sets errno.
#ifndef PEMAP_FORMULAS_H
#define PEMAP_FORMULAS_H

#include <pemap/nest.h>

namespace pemap {

/// The low bits of a value, as C's conversions keep them.
template <int Bits> constexpr Index asUnsigned(Index value) {
  return value & ((Index(1) << Bits) - 1);
}
template <int Bits> constexpr Index asSigned(Index value) {
  const Index half = Index(1) << (Bits - 1);
  return asUnsigned<Bits>(value + half) - half;
}

constexpr Index magnitude(Index a) { return a < 0 ? -a : a; }
constexpr Index quotient(Index a, Index b) { return b == 0 ? 0 : a / b; }
constexpr Index modulo(Index a, Index b) { return b == 0 ? 0 : a % b; }
constexpr Index shiftLeft(Index a, Index bits) {
  return bits < 0 || bits > 63 ? 0 : a * (Index(1) << bits);
}
constexpr Index shiftRight(Index a, Index bits) {
  return bits < 0 || bits > 63 ? 0 : a >> bits;
}

/// Beyond every integer of C if the real number is; below them for a NaN.
constexpr Index truncated(double real) {
  constexpr double beyond = 0x1p80;
  if (real > beyond)
    return Index(beyond);
  return real > -beyond ? Index(real) : -Index(beyond);
}

template <class T> T quietSqrt(T real) {
  return real >= 0 ? sqrt(real) : T(NAN);
}

template <class T> bool isNumber(T value) { return !__builtin_isnan(value); }
template <class T> bool isTruthValue(T value) {
  return value == 0 || value == 1;
}

inline Index address(const void *pointer) {
  return reinterpret_cast<size_t>(pointer);
}

template <class T> T *at(const void *base, Index bytes) {
  return reinterpret_cast<T *>(static_cast<size_t>(address(base) + bytes));
}

// Bounds on the result of an operation, from those on its operands.

constexpr Values either(Values a, Values b) {
  return {min(a.low, b.low), max(a.high, b.high)};
}

/// For an operation that is monotonic in each operand.
template <class Operation>
constexpr Values atCorners(Values a, Values b, Operation operation) {
  const auto along = [&](Index fixed) {
    const Index first = operation(fixed, b.low),
                second = operation(fixed, b.high);
    return Values{min(first, second), max(first, second)};
  };
  return either(along(a.low), along(a.high));
}

constexpr Values anyInteger = {-(Index(1) << 64), Index(1) << 64};

inline Values products(Values a, Values b) {
  const auto isHuge = [](Values v) {
    return max(magnitude(v.low), magnitude(v.high)) > Index(1) << 62;
  };
  return isHuge(a) || isHuge(b)
             ? anyInteger
             : atCorners(a, b, [](Index x, Index y) { return x * y; });
}
inline Values quotients(Values a, Values b) {
  return b.low <= 0 && b.high >= 0 ? either(a, {-a.high, -a.low})
                                   : atCorners(a, b, quotient);
}
inline Values shifted(Values a, Values bits) {
  return atCorners(a, {max(bits.low, 0), min(bits.high, 63)}, shiftRight);
}

/// In a type with these limits.
constexpr Values wrapped(Values a, Index least, Index greatest) {
  return a.low >= least && a.high <= greatest ? a : Values{least, greatest};
}

/// One term of a subscript: stride * k, where |k| is at most reach.
struct Term {
  Index stride;
  Index reach;
};

/// Whether the terms add up to zero only if every k is zero, because each
/// stride exceeds all that the smaller ones can reach.
inline bool separated(std::initializer_list<Term> terms) {
  for (const Term &term : terms) {
    Index others = 0;
    for (const Term &other : terms)
      if (&other != &term && other.reach > 0 &&
          magnitude(other.stride) <= magnitude(term.stride))
        others += magnitude(other.stride) * other.reach;
    if (term.reach > 0 && others >= magnitude(term.stride))
      return false;
  }
  return true;
}

} // namespace pemap

#endif // PEMAP_FORMULAS_H
