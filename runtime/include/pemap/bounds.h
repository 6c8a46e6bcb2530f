// What the formulas and stores of a generated schedule call.
#ifndef PEMAP_BOUNDS_H
#define PEMAP_BOUNDS_H

#include <pemap/boxes.h>

#include <string.h>

namespace pemap {

template <class A, class B> PEMAP_INLINE constexpr auto lower(A a, B b) {
  return b < a ? b : a;
}
template <class A, class B> PEMAP_INLINE constexpr auto higher(A a, B b) {
  return a < b ? b : a;
}
/// The divisor is positive.
template <class T> PEMAP_INLINE constexpr T floorOf(T number, int divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}

template <class A, class B> PEMAP_INLINE float tripsOf(A first, B last) {
  return last < first ? 0 : float(last - first) + 1;
}

/// The product of some lengths, or more than any memory holds.
template <class... Lengths> PEMAP_INLINE long volume(Lengths... lengths) {
  constexpr long huge = 1L << 56;
  return (double(lengths) * ...) > double(huge) ? huge : (long(lengths) * ...);
}

/// Wide enough to share cache lines, as far as every multiprocessor gets a
/// tile.
PEMAP_INLINE int tileWidth(Span span) {
  return int(higher(8U, lower(32U, span.count() / 128 * 2)));
}

namespace detail {
template <class Bits, class T> PEMAP_INLINE Bits asInteger(T value) {
  Bits bits = 0;
  memcpy(&bits, &value, sizeof(T));
  return bits;
}

/// In forms that compilers vectorise. Equal reals may differ, as 0 and -0 do.
template <class T> PEMAP_INLINE bool differ(T a, T b) {
  if constexpr (T(0.5) == T(0.25))
    return a != b;
  else if constexpr (sizeof(T) > sizeof(unsigned))
    return asInteger<unsigned long>(a) != asInteger<unsigned long>(b);
  else
    return asInteger<unsigned>(a) != asInteger<unsigned>(b);
}
} // namespace detail

/// Stores only a change, as the user's conditional store would.
template <class T> PEMAP_INLINE void replace(T &place, T value) {
  if (detail::differ(place, value))
    place = value;
}

} // namespace pemap

#endif // PEMAP_BOUNDS_H
