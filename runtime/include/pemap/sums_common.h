// What the teams' reductions share. Include <pemap/sums.h>.
#ifndef PEMAP_SUMS_COMMON_H
#define PEMAP_SUMS_COMMON_H

#include <pemap/reductions.h>
#include <pemap/steps.h>

namespace pemap {

/// Which neighbours are neighbours in memory: terms, outputs along their last
/// axis, or each for one operand. As types, they select code at compile time.
struct Contiguous {
  enum AlongTerms : unsigned char { Terms };
  enum AlongOutputs : unsigned char { Outputs };
  enum AlongBoth : unsigned char { Both };
};

namespace detail {

template <class Along>
constexpr bool isAlongTerms = isSame<Along, Contiguous::AlongTerms>;

template <int Rank> PEMAP_INLINE Point<Rank> middleOf(const Box<Rank> &box) {
  Point<Rank> point = {};
  for (int axis = 0; axis != Rank; ++axis)
    point.at[axis] = box.spans[axis].at(box.spans[axis].count() / 2);
  return point;
}

} // namespace detail
} // namespace pemap

#endif // PEMAP_SUMS_COMMON_H
