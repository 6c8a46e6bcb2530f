// What a thread collects over its iterations. Each collector starts as "nothing
// happened", merges with another in any order, and is finally applied to the
// user's variable, which it does not touch if nothing happened.
#ifndef PEMAP_REDUCTIONS_H
#define PEMAP_REDUCTIONS_H

#include <pemap/work.h>

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>

namespace pemap {
namespace detail {

template <class T> constexpr bool isReal = T(0.5) != T(0) && T(0.5) != T(1);

template <class T> __host__ __device__ T greatestOf() {
  if constexpr (isReal<T>)
    return T(INFINITY);
  else if constexpr (T(-1) > T(0))
    return T(-1);
  else
    return T(((T(1) << (8 * sizeof(T) - 2)) - 1) * 2 + 1);
}

template <class T> __host__ __device__ T leastOf() {
  if constexpr (isReal<T>)
    return -T(INFINITY);
  else
    return T(~greatestOf<T>());
}

/// A partial total may overflow where the user's running one does not, so
/// integers are combined as unsigned.
template <class T> __host__ __device__ auto wrapping(T value) {
  if constexpr (isReal<T>)
    return value;
  else if constexpr (sizeof(T) <= sizeof(long))
    return static_cast<unsigned long>(value);
  else
    return static_cast<__uint128_t>(value);
}

} // namespace detail

#define PEMAP_OPERATOR(Name, start, result)                                    \
  struct Name {                                                                \
    template <class T> __host__ __device__ static T identity() {               \
      return T(start);                                                         \
    }                                                                          \
    template <class T> __host__ __device__ static T apply(T a, T b) {          \
      return T(result);                                                        \
    }                                                                          \
  }

// Adding -0 changes nothing; adding +0 would turn -0 into +0.
PEMAP_OPERATOR(Sum, -0.0, detail::wrapping(a) + detail::wrapping(b));
PEMAP_OPERATOR(Product, 1, detail::wrapping(a) * detail::wrapping(b));
PEMAP_OPERATOR(And, -1, (a & b));
PEMAP_OPERATOR(Or, 0, a | b);
PEMAP_OPERATOR(Xor, 0, a ^ b);
PEMAP_OPERATOR(Least, detail::greatestOf<T>(), b < a ? b : a);
PEMAP_OPERATOR(Greatest, detail::leastOf<T>(), b > a ? b : a);
PEMAP_OPERATOR(LeastNumber, NAN, fmin(a, b));
PEMAP_OPERATOR(GreatestNumber, NAN, fmax(a, b));

#undef PEMAP_OPERATOR

template <class T, class Operator> struct Reduce {
  T value = Operator::template identity<T>();

  __host__ __device__ void merge(const Reduce &other) {
    value = Operator::apply(value, other.value);
  }

  __host__ __device__ void applyTo(T *variable) const {
    const T identity = Operator::template identity<T>();
    if constexpr (detail::isReal<T>) {
      // NOLINTNEXTLINE(misc-redundant-expression): true of a NaN.
      const bool bothNaN = value != value && identity != identity;
      if (bothNaN || (value == identity &&
                      copysign(T(1), value) == copysign(T(1), identity)))
        return;
    } else if (value == identity) {
      return;
    }
    *variable = Operator::apply(*variable, value);
  }
};

enum Tie { EarlierWins, LaterWins };

/// For an extreme that starts again after a NaN.
struct NaNWatch {
  bool sawNaN = false;

  template <class T> __host__ __device__ T noteNaN(T assigned) {
    // NOLINTNEXTLINE(misc-redundant-expression): true of a NaN.
    sawNaN = sawNaN || assigned != assigned;
    return assigned;
  }

  __host__ __device__ void merge(const NaNWatch &other) {
    sawNaN = sawNaN || other.sawNaN;
  }
};

/// A minimum or maximum that keeps its iteration, and so settles a tie as the
/// user's order would: between -0 and +0, or between two indices.
template <class T, class Operator, Tie Ties> struct Extreme : NaNWatch {
  T value = identity();
  long iteration = -1;

  __host__ __device__ static T identity() {
    return Operator::template identity<T>();
  }

  __host__ __device__ static bool beats(T a, T b) {
    return detail::isSame<Operator, Least> ? a < b : a > b;
  }

  /// This, merge and applyTo return whether they took the new value.
  __host__ __device__ bool add(T candidate, long own) {
    if (__builtin_expect(beats(value, candidate), 1))
      return false;
    const bool winsTie = Ties == LaterWins ? own > iteration : own < iteration;
    if (!beats(candidate, value) && !(candidate == value && winsTie))
      return false;
    value = candidate;
    iteration = own;
    return true;
  }

  __host__ __device__ bool merge(const Extreme &other) {
    NaNWatch::merge(other);
    return other.iteration >= 0 && add(other.value, other.iteration);
  }

  /// An iteration that found nothing may have added the identity, unless only
  /// those that found something were added.
  bool applyTo(T *variable, bool allWereFound = false) const {
    if (iteration < 0 || (value == identity() && !allWereFound) ||
        !(beats(value, *variable) || (Ties == LaterWins && value == *variable)))
      return false;
    *variable = value;
    return true;
  }
};

/// An extreme that starts again after a NaN, over a stretch of iterations that
/// run in order. It is merged only with the stretch that follows.
template <class T, class Operator, Tie Ties> struct ExtremeInOrder {
  T value = nothing();
  bool sawNaN = false;

  T noteNaN(T assigned) {
    const T none = nothing();
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): NaNs differ.
    if (__builtin_isnan(assigned) && memcmp(&assigned, &none, sizeof(T)) != 0)
      sawNaN = true;
    return assigned;
  }

  void merge(const ExtremeInOrder &later) {
    later.applyTo(&value);
    sawNaN = sawNaN || later.sawNaN;
  }

  void applyTo(T *variable) const {
    const bool stays = Extreme<T, Operator, Ties>::beats(*variable, value) ||
                       (Ties == EarlierWins && *variable == value) ||
                       __builtin_isnan(value);
    if (sawNaN || !stays)
      *variable = value;
  }

private:
  /// Anything replaces a NaN, and no arithmetic makes this one.
  static T nothing() { return T(__builtin_nanf("0x2b5ad3")); }
};

/// The value from the latest iteration that left one.
template <class T> struct Last {
  T value = {};
  long iteration = -1;

  __host__ __device__ void set(T own, long at = 0) {
    if (at > iteration) {
      value = own;
      iteration = at;
    }
  }

  __host__ __device__ void merge(const Last &other) {
    set(other.value, other.iteration);
  }

  void applyTo(T *variable) const {
    if (iteration >= 0)
      *variable = value;
  }
};

/// Stores the one value that any iteration may store there. A CPU thread looks
/// first, so that cores do not take a cache line from each other for nothing.
template <class T> __host__ __device__ void mark(T &place, T value) {
#ifdef __CUDA_ARCH__
  place = value;
#else
  T old;
  __atomic_load(&place, &old, __ATOMIC_RELAXED);
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): +0 is not -0.
  if (memcmp(&old, &value, sizeof(T)) != 0)
    __atomic_store(&place, &value, __ATOMIC_RELAXED);
#endif
}

/// The place itself in a scan's second pass, and a stand-in in its first.
template <bool Commit, class T>
__host__ __device__ T &deferred(T &place, T &&standIn = {}) {
  return Commit ? place : standIn;
}

/// The same, for a store that needs the old value.
template <bool Commit, class T>
__host__ __device__ T &deferredUpdate(T &place, T &&standIn = {}) {
  return Commit ? place : standIn = place;
}

} // namespace pemap

#endif // PEMAP_REDUCTIONS_H
