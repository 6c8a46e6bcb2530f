// How a translated CUDA source tells which bytes a kernel can touch: it does
// the kernel's integer arithmetic once, on intervals.
#ifndef PEMAP_REACH_H
#define PEMAP_REACH_H

#include <limits>

namespace pemap::device {

/// What an integer may be in any thread. Empty on a path that none takes.
struct Values {
  using Wide = __int128_t;

  Values(Wide only) : low(only), high(only) {}
  Values(Wide low, Wide high) : low(low), high(high) {}

  bool isEmpty() const { return high < low; }
  bool contains(Values other) const {
    return other.isEmpty() || (low <= other.low && other.high <= high);
  }

  Wide low, high;
};

// These do not wrap around. Where they cannot tell, the result exceeds any
// type.
Values operator+(Values left, Values right);
Values operator-(Values left, Values right);
Values operator*(Values left, Values right);
Values operator/(Values left, Values right);
Values operator%(Values left, Values right);
Values operator<<(Values left, Values right);
Values operator>>(Values left, Values right);
Values operator&(Values left, Values right);
Values lesser(Values left, Values right);
Values greater(Values left, Values right);
Values either(Values first, Values second);
/// Those for which the comparison may hold.
Values atMost(Values values, Values bound);
Values atLeast(Values values, Values bound);
inline Values both(Values first, Values second) {
  return atLeast(atMost(first, second), second);
}
/// Of a variable that a loop steps.
Values upFrom(Values first);
Values downFrom(Values first);

template <class T> Values any() {
  return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
}
/// After a conversion, or arithmetic that wraps around.
template <class T> Values as(Values values) {
  return any<T>().contains(values) ? values : any<T>();
}
/// Given what a test has shown of them after a conversion to T.
template <class T> Values unconverted(Values values, Values converted) {
  return any<T>().contains(values) ? converted : values;
}

/// One launch. A root is the index of a parameter that is a pointer, or the
/// complement of that of a variable which the kernel names.
class Reach {
public:
  /// Of threadIdx, blockIdx, blockDim and gridDim.
  Values thread(int axis) const { return {0, threads(axis).high - 1}; }
  Values block(int axis) const { return {0, blocks(axis).high - 1}; }
  virtual Values threads(int axis) const = 0;
  virtual Values blocks(int axis) const = 0;
  virtual Values argument(int index) const = 0;
  /// Of a variable that the kernel names.
  template <class T> Values value(int index) const {
    T copy;
    __builtin_memcpy(&copy, slot(index), sizeof copy);
    return copy;
  }

  /// Once one of these is called for a root, they tell of all its uses.
  virtual void reads(int root, Values offsets, long bytes) = 0;
  virtual void writes(int root, Values offsets, long bytes) = 0;
  /// Nothing holds unless each iteration leaves a variable as it was assumed.
  virtual void assume(Values atStart, Values atEnd) = 0;

protected:
  virtual const void *slot(int index) const = 0;
  ~Reach() = default;
};

} // namespace pemap::device

#endif // PEMAP_REACH_H
