// What a line of <pemap/lines.h> is made of.
#ifndef PEMAP_LINES_PHASES_H
#define PEMAP_LINES_PHASES_H

#include <pemap/steps.h>

namespace pemap {

enum Heading { Forwards, Backwards };

/// Whether a stream's neighbours in memory belong to the same line, or to
/// lines that are neighbours on the box's last axis. It affects only speed.
enum Neighbours { Along, Across };

namespace detail::lines {

/// A line alone waits for each result, and takes about this many times the
/// cycles that its operations would if they overlapped.
constexpr double chainPenalty = 3;

template <int... Index> struct Indices {};
template <int Count, int... Index>
struct CountTo : CountTo<Count - 1, Count - 1, Index...> {};
template <int... Index> struct CountTo<0, Index...> {
  using Type = Indices<Index...>;
};

template <int Index, class T> struct Item {
  T value;
};
template <class Numbers, class... T> struct Items;
template <int... Index, class... T>
struct Items<Indices<Index...>, T...> : Item<Index, T>... {};

/// A tuple that device code can use.
template <class... T>
using Pack = Items<typename CountTo<sizeof...(T)>::Type, T...>;

template <int Index, class T> PEMAP_INLINE T &item(Item<Index, T> &own) {
  return own.value;
}
template <int Index, class T>
PEMAP_INLINE const T &item(const Item<Index, T> &own) {
  return own.value;
}

template <class Method> struct Pointee;
template <class T, class Lambda, class... Coordinates>
struct Pointee<T *(Lambda::*)(Coordinates...) const> {
  using Type = T;
};
template <class T, class Lambda, class... Coordinates>
struct Pointee<const T *(Lambda::*)(Coordinates...) const> {
  using Type = T;
};

template <Neighbours Layout, bool IsLoaded, bool IsStored, class Address>
struct Stream {
  using Element = typename Pointee<decltype(&Address::operator())>::Type;
  static constexpr bool isAlong = Layout == Along;
  static constexpr bool isLoaded = IsLoaded, isStored = IsStored;

  Address address;
};

template <class Body> struct Once {
  static constexpr bool hasStreamAlong = false;

  Body body;

  static double cycles() { return 4; }
  static double bytes() { return 0; }
};

template <Heading Direction, class Body, class StreamPack> struct Sweep;
template <Heading Direction, class Body, int... Index, class... Streams>
struct Sweep<Direction, Body, Items<Indices<Index...>, Streams...>> {
  using StreamIndices = Indices<Index...>;
  static constexpr bool hasStreamAlong = (Streams::isAlong || ...);
  static constexpr size_t elementBytes =
      (sizeof(typename Streams::Element) + ... + 0);
  static constexpr size_t loadedBytes =
      ((Streams::isLoaded ? sizeof(typename Streams::Element) : 0) + ... + 0);

  Span span;
  Cost cost;
  Body body;
  Items<StreamIndices, Streams...> streams;

  /// The coordinate after so many steps.
  PEMAP_INLINE int after(int steps) const {
    return Direction == Forwards ? span.first + steps : span.last - steps;
  }
  double cycles() const { return chainPenalty * cost.cycles * span.count(); }
  double bytes() const { return double(cost.bytes) * span.count(); }
};

/// Lines that advance together: neighbours on the box's last axis.
template <int Rank> struct Group {
  Point<Rank> first;
  /// How many lines it has, and how many a whole group has.
  int count, width;

  PEMAP_INLINE Point<Rank> line(int index) const {
    Point<Rank> point = first;
    point.at[Rank - 1] += index;
    return point;
  }
};

/// The box whose last axis counts groups.
template <int Rank>
PEMAP_INLINE Box<Rank> groupsOf(Box<Rank> box, unsigned width) {
  Span &lines = box.spans[Rank - 1];
  lines = {0, int(partsOf(lines.count(), width)) - 1};
  return box;
}

template <int Rank>
PEMAP_INLINE long groupCount(const Box<Rank> &box, unsigned width) {
  return groupsOf(box, width).count();
}

template <int Rank>
PEMAP_INLINE Group<Rank> groupAt(const Box<Rank> &box, unsigned width,
                                 long index) {
  Point<Rank> first = pointAt(groupsOf(box, width), index);
  const Span lines = box.spans[Rank - 1].tile(first.at[Rank - 1], width);
  first.at[Rank - 1] = lines.first;
  return {first, int(lines.count()), int(width)};
}

} // namespace detail::lines

// A stream has one element for each step of each line, at address(line...,
// step). All of them exist, and none is written by an earlier step of the
// sweep. The body gives a value to each element of writes(), and reaches what
// a stream writes in no other way.

template <Neighbours Layout, class Address>
PEMAP_INLINE detail::lines::Stream<Layout, true, false, Address>
reads(const Address &address) {
  return {address};
}
template <Neighbours Layout, class Address>
PEMAP_INLINE detail::lines::Stream<Layout, false, true, Address>
writes(const Address &address) {
  return {address};
}
template <Neighbours Layout, class Address>
PEMAP_INLINE detail::lines::Stream<Layout, true, true, Address>
updates(const Address &address) {
  return {address};
}

/// The phase that calls body(line..., carried...).
template <class Body>
PEMAP_INLINE detail::lines::Once<Body> once(const Body &body) {
  return {body};
}

/// The phase that calls body(line..., step, carried..., elements...) for each
/// step of the span, with an element of each stream.
template <Heading Direction, class Body, class... Streams>
PEMAP_INLINE
    detail::lines::Sweep<Direction, Body, detail::lines::Pack<Streams...>>
    sweep(Span span, Cost cost, const Body &body, const Streams &...streams) {
  return {span, cost, body, {{streams}...}};
}

} // namespace pemap

#endif // PEMAP_LINES_PHASES_H
