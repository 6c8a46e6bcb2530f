// The sets of points that the steps of a schedule work on. Coordinates are at
// most 2^30 in magnitude.
#ifndef PEMAP_BOXES_H
#define PEMAP_BOXES_H

#include <cuda_runtime.h>

#define PEMAP_INLINE __host__ __device__ __forceinline__
#define PEMAP_DEVICE_INLINE __device__ __forceinline__

#ifdef __CUDA_ARCH__
#define PEMAP_UNROLL _Pragma("unroll")
#define PEMAP_NO_UNROLL _Pragma("unroll 1")
#else
#define PEMAP_UNROLL
#define PEMAP_NO_UNROLL
#endif

namespace pemap {

template <class T> PEMAP_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T> PEMAP_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
/// How many parts of some size cover a count, which is not negative.
template <class T> PEMAP_INLINE constexpr T partsOf(T count, T size) {
  return (count + size - 1) / size;
}

/// Inclusive.
struct Span {
  int first, last;

  PEMAP_INLINE bool isEmpty() const { return last < first; }
  PEMAP_INLINE bool contains(int at) const { return first <= at && at <= last; }
  PEMAP_INLINE unsigned count() const {
    return isEmpty() ? 0 : unsigned(last) - unsigned(first) + 1;
  }
  PEMAP_INLINE int at(unsigned offset) const {
    return int(unsigned(first) + offset);
  }
  /// One of the parts of some width. The last may be short.
  PEMAP_INLINE Span tile(unsigned index, unsigned width) const {
    const unsigned offset = index * width;
    return {at(offset), at(lesser(offset + width, count()) - 1)};
  }
};

/// The slowest axis comes first.
template <int Rank> struct Box {
  Span spans[Rank > 0 ? Rank : 1];

  PEMAP_INLINE bool isEmpty() const {
    bool empty = false;
    for (int axis = 0; axis != Rank; ++axis)
      empty = empty || spans[axis].isEmpty();
    return empty;
  }
  PEMAP_INLINE long count() const {
    unsigned long points = 1;
    for (int axis = 0; axis != Rank; ++axis)
      points *= spans[axis].count();
    return long(points);
  }
};

PEMAP_INLINE Box<0> box() { return {}; }
PEMAP_INLINE Box<1> box(Span a) { return {{a}}; }
PEMAP_INLINE Box<2> box(Span a, Span b) { return {{a, b}}; }
PEMAP_INLINE Box<3> box(Span a, Span b, Span c) { return {{a, b, c}}; }
PEMAP_INLINE Box<4> box(Span a, Span b, Span c, Span d) {
  return {{a, b, c, d}};
}

template <int Rank> struct Point {
  int at[Rank > 0 ? Rank : 1];
};

/// The point at a position in row-major order. Only the slowest axis can leave
/// the box, which must not be empty.
template <int Rank, class Position>
PEMAP_INLINE Point<Rank> pointAt(const Box<Rank> &box, Position position) {
  Point<Rank> point = {};
  for (int axis = Rank - 1; axis > 0; --axis) {
    const Position count = box.spans[axis].count();
    point.at[axis] = box.spans[axis].at(unsigned(position % count));
    position /= count;
  }
  point.at[0] = box.spans[0].at(unsigned(position));
  return point;
}

/// Calls function(coordinates..., more...).
template <int Rank, class Function, class... More>
PEMAP_INLINE decltype(auto) callAt(const Function &function,
                                   const Point<Rank> &point, More &&...more) {
  [[maybe_unused]] const int *const at = point.at;
  if constexpr (Rank == 0)
    return function(more...);
  else if constexpr (Rank == 1)
    return function(at[0], more...);
  else if constexpr (Rank == 2)
    return function(at[0], at[1], more...);
  else if constexpr (Rank == 3)
    return function(at[0], at[1], at[2], more...);
  else
    return function(at[0], at[1], at[2], at[3], more...);
}

/// Visits every stride-th point of a box that is not empty, in row-major order.
/// It divides only at the start, so the box may have any number of points.
template <int Rank> class Walk {
public:
  /// Both numbers must be below 2^26.
  PEMAP_INLINE Walk(const Box<Rank> &box, unsigned start, unsigned stride)
      : box(box), here(pointAt(box, start)), step(pointAt(box, stride)) {
    for (int axis = 0; axis != Rank; ++axis)
      step.at[axis] -= box.spans[axis].first;
  }

  /// Stays false for 15 steps past the end.
  PEMAP_INLINE bool isInside() const { return here.at[0] <= box.spans[0].last; }
  PEMAP_INLINE const Point<Rank> &point() const { return here; }

  PEMAP_INLINE void advance() {
    int carry = 0;
    for (int axis = Rank - 1; axis > 0; --axis) {
      int &at = here.at[axis];
      at += step.at[axis] + carry;
      carry = at > box.spans[axis].last ? 1 : 0;
      if (carry != 0)
        at = int(unsigned(at) - box.spans[axis].count());
    }
    here.at[0] += step.at[0] + carry;
  }

private:
  Box<Rank> box;
  Point<Rank> here, step;
};

/// Of one call of a body: the cycles of a CPU, and the traffic to memory.
struct Cost {
  float cycles, bytes;
};

} // namespace pemap

#endif // PEMAP_BOXES_H
