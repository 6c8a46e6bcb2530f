// What C and its compilers have built in, for both host and device.
#ifndef PEMAP_BUILTINS_H
#define PEMAP_BUILTINS_H

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>

namespace pemap {
namespace detail {
template <class T> struct Exactly {
  using Type = T;
};
} // namespace detail

/// Assigns anything, arrays too, from an initialiser.
template <class T>
__host__ __device__ T &assign(T &to,
                              const typename detail::Exactly<T>::Type &from) {
  memcpy(&to, &from, sizeof(T));
  return to;
}

/// An object without its last padding, where a derived class may have a member.
template <class T> struct Data {
  T value;
  size_t bytes;

  __host__ __device__ T &into(T &to) const {
    size_t done = 0;
#ifdef __CUDA_ARCH__
    // There memcpy stores byte by byte, whatever the alignment.
    using Word [[gnu::may_alias]] = unsigned;
    for (; alignof(T) >= 4 && done + 4 <= bytes; done += 4)
      reinterpret_cast<Word *>(&to)[done / 4] =
          reinterpret_cast<const Word *>(&value)[done / 4];
#endif
    memcpy(reinterpret_cast<char *>(&to) + done,
           reinterpret_cast<const char *>(&value) + done, bytes - done);
    return to;
  }
};
/// As in an assignment, the value is computed before its place.
template <class T> __host__ __device__ Data<T> dataOf(T value, size_t bytes) {
  return {value, bytes};
}

/// A value as an object that lasts to the end of the full expression.
template <class T>
__host__ __device__ T &temporary(const T &value, T &&copy = T()) {
  return copy = value;
}

/// From a class to its base, or back. Null stays null.
template <class To>
__host__ __device__ To *shifted(const void *from, long bytes) {
  return from ? (To *)((const char *)from + bytes) : nullptr;
}

/// The number inside the result of a <=> b.
template <class T>
__host__ __device__ signed char threeWay(T a, T b, int less, int equal,
                                         int greater, int unordered) {
  return static_cast<signed char>(a < b    ? less
                                  : a == b ? equal
                                  : a > b  ? greater
                                           : unordered);
}

/// Named as GCC's __builtin_ functions are, with the results that those give.
namespace builtin {

#define PEMAP_REAL template <class T> __host__ __device__ int
#define PEMAP_REALS template <class A, class B> __host__ __device__ int
// NOLINTNEXTLINE(misc-redundant-expression): true of a NaN.
PEMAP_REAL isnan(T x) { return x != x; }
PEMAP_REAL isinf_sign(T x) { return (x == T(INFINITY)) - (x == -T(INFINITY)); }
PEMAP_REAL isinf(T x) { return isinf_sign(x) != 0; }
PEMAP_REAL isfinite(T x) { return fabs(x) < T(INFINITY); }
PEMAP_REAL signbit(T x) { return copysign(T(1), x) < 0; }
PEMAP_REAL isnormal(T x) {
  if constexpr (sizeof(T) > sizeof(double))
    return __builtin_isnormal(x);
  else
    return isfinite(x) &&
           fabs(x) >= (sizeof(T) == sizeof(float) ? 0x1p-126 : 0x1p-1022);
}
PEMAP_REAL fpclassify(int nan, int infinite, int normal, int subnormal,
                      int zero, T x) {
  if (!isfinite(x))
    return isnan(x) ? nan : infinite;
  if (x == 0)
    return zero;
  return isnormal(x) ? normal : subnormal;
}
PEMAP_REALS isgreater(A a, B b) { return a > b; }
PEMAP_REALS isgreaterequal(A a, B b) { return a >= b; }
PEMAP_REALS isless(A a, B b) { return a < b; }
PEMAP_REALS islessequal(A a, B b) { return a <= b; }
PEMAP_REALS islessgreater(A a, B b) { return a < b || a > b; }
PEMAP_REALS isunordered(A a, B b) { return isnan(a) || isnan(b); }
#undef PEMAP_REAL
#undef PEMAP_REALS

#define PEMAP_BITS __host__ __device__ inline
#ifdef __CUDA_ARCH__
PEMAP_BITS int popcountll(unsigned long long x) { return __popcll(x); }
PEMAP_BITS int clzll(unsigned long long x) { return __clzll(x); }
PEMAP_BITS int ctzll(unsigned long long x) { return __ffsll(x) - 1; }
#else
PEMAP_BITS int popcountll(unsigned long long x) {
  return __builtin_popcountll(x);
}
PEMAP_BITS int clzll(unsigned long long x) { return __builtin_clzll(x); }
PEMAP_BITS int ctzll(unsigned long long x) { return __builtin_ctzll(x); }
#endif
PEMAP_BITS int popcountl(unsigned long x) { return popcountll(x); }
PEMAP_BITS int popcount(unsigned x) { return popcountll(x); }
PEMAP_BITS int clzl(unsigned long x) { return clzll(x); }
PEMAP_BITS int clz(unsigned x) { return clzll(x) - 32; }
PEMAP_BITS int ctzl(unsigned long x) { return ctzll(x); }
PEMAP_BITS int ctz(unsigned x) { return ctzll(x); }
PEMAP_BITS unsigned short bswap16(unsigned short x) {
  return static_cast<unsigned short>(x << 8 | x >> 8);
}
PEMAP_BITS unsigned bswap32(unsigned x) {
  return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
}
PEMAP_BITS unsigned long bswap64(unsigned long x) {
  return static_cast<unsigned long>(bswap32(static_cast<unsigned>(x))) << 32 |
         bswap32(static_cast<unsigned>(x >> 32));
}
PEMAP_BITS long expect(long value, long /*likely*/) { return value; }
#undef PEMAP_BITS

} // namespace builtin
} // namespace pemap

#endif // PEMAP_BUILTINS_H
