// Updates by many GPU threads whose outcome does not depend on their order:
// atomic ones for integers, and exact sums and extremes for reals.
#ifndef PEMAP_ATOMICS_H
#define PEMAP_ATOMICS_H

#include <pemap/reductions.h>

#include <cuda_runtime.h>
#include <math.h>

namespace pemap::detail {

template <size_t Bytes, bool IsSigned> struct Integer;
template <> struct Integer<4, true> {
  using Type = int;
};
template <> struct Integer<4, false> {
  using Type = unsigned;
};
template <> struct Integer<8, true> {
  using Type = long long;
};
template <> struct Integer<8, false> {
  using Type = unsigned long long;
};

template <class Operator>
constexpr bool compares = isSame<Operator, Least> || isSame<Operator, Greatest>;

/// The type of CUDA's atomic function that does the operator's work on a T.
template <class T, class Operator>
using AtomicOf = typename Integer<(sizeof(T) < 4 ? 4 : sizeof(T)),
                                  compares<Operator> && (T(-1) < T(1))>::Type;

template <class Operator, class T>
__device__ inline void updateWord(T *at, T value) {
  if constexpr (isSame<Operator, Sum>)
    atomicAdd(at, value);
  else if constexpr (isSame<Operator, And>)
    atomicAnd(at, value);
  else if constexpr (isSame<Operator, Or>)
    atomicOr(at, value);
  else if constexpr (isSame<Operator, Xor>)
    atomicXor(at, value);
  else if constexpr (isSame<Operator, Least>)
    atomicMin(at, value);
  else if constexpr (isSame<Operator, Greatest>)
    atomicMax(at, value);
  else
    static_assert(sizeof(T) == 0, "no atomic function has this operator");
}

/// Shared memory adds only 32 bits at a time without a loop of retries.
template <class Operator, class T>
__device__ inline void updateShared(T *at, T value) {
  if constexpr (isSame<Operator, Sum> && sizeof(T) == 8) {
    auto *halves = reinterpret_cast<unsigned *>(at);
    const auto low = static_cast<unsigned>(value);
    const unsigned carry = atomicAdd(halves, low) + low < low ? 1 : 0;
    if (const unsigned high = static_cast<unsigned>(value >> 32) + carry)
      atomicAdd(halves + 1, high);
  } else {
    updateWord<Operator>(at, value);
  }
}

/// A narrow integer is changed through the aligned word around it.
template <class Operator, class T>
__device__ inline void updateGlobal(T *at, T value) {
  if constexpr (sizeof(T) >= 4) {
    using Word = AtomicOf<T, Operator>;
    updateWord<Operator>(reinterpret_cast<Word *>(at), Word(value));
  } else {
    const auto address = reinterpret_cast<size_t>(at);
    auto *word = reinterpret_cast<unsigned *>(address - address % 4);
    const unsigned shift = 8 * (address % 4);
    const unsigned mask = ((1U << 8 * sizeof(T)) - 1) << shift;
    // The body may use the rest of the word under another type.
    asm volatile("" ::: "memory");
    for (unsigned seen = *word;;) {
      const T updated = Operator::apply(T(seen >> shift), value);
      const unsigned wanted =
          (seen & ~mask) | (static_cast<unsigned>(updated) << shift & mask);
      const unsigned found = atomicCAS(word, seen, wanted);
      if (found == seen)
        break;
      seen = found;
    }
    asm volatile("" ::: "memory");
  }
}

/// A sum of reals as one long fixed-point number. Limb k is a signed 64-bit
/// count of 2^(56 k - 1074), and a word of flags says which limbs are in use.
/// All its words are zero when nothing was added.
template <class T> class ExactSum {
public:
  using Word = unsigned long long;

  /// The words of one sum are `stride` apart.
  __device__ ExactSum(Word *flags, size_t stride)
      : flags(flags), stride(stride) {}

  __device__ void add(double value) const {
    const auto bits = static_cast<Word>(__double_as_longlong(value));
    const bool isNegative = bits >> 63 != 0;
    const auto exponent = static_cast<int>(bits >> 52 & 0x7ff);
    const Word fraction = bits & ((Word{1} << 52) - 1);
    Word used = sawValue;
    if (exponent == 0x7ff) {
      // A NaN counts as both infinities, whose sum it is.
      used |= fraction != 0 ? sawPlusInfinity | sawMinusInfinity
              : isNegative  ? sawMinusInfinity
                            : sawPlusInfinity;
    } else if (value != 0) {
      const Word digits = exponent == 0 ? fraction : fraction | Word{1} << 52;
      const int position = exponent == 0 ? 0 : exponent - 1;
      const int limb = position / limbBits - firstLimb;
      const int shift = position % limbBits;
      const Word low = digits << shift & ((Word{1} << limbBits) - 1);
      const Word high = digits >> (limbBits - shift);
      used |= addTo(limb, isNegative ? -low : low);
      used |= addTo(limb + 1, isNegative ? -high : high);
    } else if (isNegative) {
      return;
    }
    atomicOr(flags, used);
  }

  /// Adds this sum and its replicas to the target, and clears them. The rounded
  /// value depends on the exact one alone, not on how the limbs share it.
  __device__ void settle(T *target, unsigned replicas, size_t spacing) const {
    const auto used = static_cast<Word>(take(flags, replicas, spacing, Or()));
    if (used == 0)
      return;
    double total = 0;
    int totalLimb = 0;
    Wide carry = 0;
    Word left = used & (sawValue - 1);
    for (int limb = 0; left != 0 || carry != 0; ++limb, left >>= 1) {
      if ((left & 1) != 0)
        carry += take(wordOf(limb), replicas, spacing, Sum());
      const long long digit =
          static_cast<long long>(static_cast<Word>(carry) << (64 - limbBits)) >>
          (64 - limbBits);
      carry = (carry - digit) >> limbBits;
      if (digit != 0) {
        total = ldexp(total, limbBits * (totalLimb - limb)) +
                static_cast<double>(digit);
        totalLimb = limb;
      }
    }
    total = ldexp(total, limbBits * (firstLimb + totalLimb) - 1074);
    if ((used & sawPlusInfinity) != 0)
      total = INFINITY;
    if ((used & sawMinusInfinity) != 0)
      total = (used & sawPlusInfinity) != 0 ? NAN : -INFINITY;
    *target = static_cast<T>(*target + total);
  }

  /// The flags, the limbs that a T can reach, and one for their carries.
  static constexpr unsigned words = sizeof(T) == 4 ? 9 : 40;

private:
  __extension__ typedef __int128 Wide;

  static constexpr int limbBits = 56;
  static constexpr int firstLimb = sizeof(T) == 4 ? 15 : 0;
  static constexpr Word sawValue = Word{1} << 60;
  static constexpr Word sawPlusInfinity = Word{1} << 61;
  static constexpr Word sawMinusInfinity = Word{1} << 62;

  __device__ Word *wordOf(int limb) const {
    return flags + (limb + 1) * stride;
  }

  /// Whoever makes a limb wrap around passes the loss on to the next one.
  /// Returns the flags of the limbs that it changed.
  __device__ Word addTo(int limb, Word amount) const {
    constexpr Word carry = Word{1} << (64 - limbBits);
    Word used = 0;
    for (; amount != 0; ++limb) {
      used |= Word{1} << limb;
      const Word before = atomicAdd(wordOf(limb), amount);
      const Word after = before + amount;
      if (((before ^ after) & (amount ^ after)) >> 63 == 0)
        break;
      amount = amount >> 63 != 0 ? -carry : carry;
    }
    return used;
  }

  template <class Operator>
  __device__ static Wide take(Word *word, unsigned replicas, size_t spacing,
                              Operator) {
    Wide all = 0;
    for (unsigned replica = 0; replica < replicas; ++replica)
      all = Operator::apply(
          all, Wide{static_cast<long long>(word[replica * spacing])});
    for (unsigned replica = 0; replica < replicas; ++replica)
      word[replica * spacing] = 0;
    return all;
  }

  Word *flags;
  size_t stride;
};

/// The least or greatest of some reals, as a word that grows with each better
/// one. It is zero when nothing was added. A NaN is passed over.
template <class T, class Operator> class RealExtreme {
public:
  using Word = unsigned long long;
  static constexpr unsigned words = 1;

  __device__ RealExtreme(Word *best, size_t /*stride*/) : best(best) {}

  __device__ void add(double value) const {
    const auto bits = static_cast<Word>(__double_as_longlong(upwards(value)));
    const Word rank = (bits & sign) != 0 ? ~bits : bits | sign;
    // NOLINTNEXTLINE(misc-redundant-expression): false of a NaN.
    if (value == value && rank > *best)
      atomicMax(best, rank);
  }

  /// As in ExactSum.
  __device__ void settle(T *target, unsigned replicas, size_t spacing) const {
    Word rank = 0;
    for (unsigned replica = 0; replica < replicas; ++replica) {
      rank = Greatest::apply(rank, best[replica * spacing]);
      best[replica * spacing] = 0;
    }
    if (rank == 0)
      return;
    const Word bits = (rank & sign) != 0 ? rank & ~sign : ~rank;
    double value = 0;
    memcpy(&value, &bits, sizeof(value));
    *target = Operator::apply(*target, static_cast<T>(upwards(value)));
  }

private:
  static constexpr Word sign = Word{1} << 63;

  __device__ static double upwards(double value) {
    return isSame<Operator, Least> || isSame<Operator, LeastNumber> ? -value
                                                                    : value;
  }

  Word *best;
};

/// What collects the updates of one real.
template <class T, class Operator> struct RealTotal : RealExtreme<T, Operator> {
  using RealExtreme<T, Operator>::RealExtreme;
};
template <class T> struct RealTotal<T, Sum> : ExactSum<T> {
  using ExactSum<T>::ExactSum;
};

} // namespace pemap::detail

#endif // PEMAP_ATOMICS_H
