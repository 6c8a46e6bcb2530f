// The values that one side of a contraction brings to a term.
#ifndef PEMAP_CONTRACTION_OPERANDS_H
#define PEMAP_CONTRACTION_OPERANDS_H

#include <pemap/boxes.h>
#include <pemap/work.h>

namespace pemap {

template <class... Members> struct Operands;
template <class A> struct Operands<A> {
  A a;
};
template <class A, class B> struct Operands<A, B> {
  A a;
  B b;
};
template <class A, class B, class C> struct Operands<A, B, C> {
  A a;
  B b;
  C c;
};
template <class A, class B, class C, class D> struct Operands<A, B, C, D> {
  A a;
  B b;
  C c;
  D d;
};

template <class... Members>
PEMAP_INLINE Operands<Members...> operands(Members... members) {
  return {members...};
}

namespace detail {

template <class Values> inline constexpr int memberCount = 0;
template <class... Members>
inline constexpr int memberCount<Operands<Members...>> = sizeof...(Members);

/// Calls visit(all.a...), then visit(all.b...), and so on.
template <int Count, class Visit, class... All>
PEMAP_INLINE void forEachMember(const Visit &visit, All &...all) {
  visit(all.a...);
  if constexpr (Count > 1)
    visit(all.b...);
  if constexpr (Count > 2)
    visit(all.c...);
  if constexpr (Count > 3)
    visit(all.d...);
}

/// An array of operands that keeps each member in an array of its own, for the
/// sake of vectors and of shared memory's banks.
template <class Values, int Length> struct Strip;
template <class... Members, int Length>
struct Strip<Operands<Members...>, Length> {
  using Values = Operands<Members...>;
  static constexpr int count = sizeof...(Members);

  Operands<Members[Length]...> members;

  PEMAP_INLINE Values get(int at) const {
    Values values;
    forEachMember<count>([at](auto &to, const auto &from) { to = from[at]; },
                         values, members);
    return values;
  }
  PEMAP_INLINE void set(int at, const Values &values) {
    forEachMember<count>([at](auto &to, const auto &from) { to[at] = from; },
                         members, values);
  }
};

} // namespace detail

/// The update `cell += left.a * right.a + left.b * right.b ...`, whose terms
/// may be regrouped and fused.
template <class = void> struct Products {
  template <class Cell, class Values>
  PEMAP_INLINE void operator()(Cell &cell, const Values &left,
                               const Values &right) const {
    static_assert(detail::isSame<Cell, decltype(left.a)>,
                  "the operands must have the cell's type");
    detail::forEachMember<detail::memberCount<Values>>(
        [&](Cell x, Cell y) { cell += x * y; }, left, right);
  }
};

} // namespace pemap

#endif // PEMAP_CONTRACTION_OPERANDS_H
