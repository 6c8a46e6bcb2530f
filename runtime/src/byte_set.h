#ifndef PEMAP_RUNTIME_BYTE_SET_H
#define PEMAP_RUNTIME_BYTE_SET_H

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace pemap::runtime {

using Address = std::intptr_t;

/// Above every address, yet far from overflow.
constexpr Address addressLimit = Address{1} << 56;
/// The smallest page of any host.
constexpr long pageBytes = 4096;

inline Address addressOf(const volatile void *pointer) {
  return reinterpret_cast<Address>(pointer);
}

inline char *pointerTo(Address address) {
  return reinterpret_cast<char *>(address);
}

constexpr long ceilDiv(long a, long b) { return (a + b - 1) / b; }
constexpr long roundUp(long a, long b) { return ceilDiv(a, b) * b; }
constexpr long roundDown(long a, long b) { return a / b * b; }

struct Range {
  Address begin = 0;
  Address end = 0;

  bool empty() const { return end <= begin; }
  long size() const { return empty() ? 0 : end - begin; }
  bool contains(Range other) const {
    return begin <= other.begin && other.end <= end;
  }
  Range within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  bool overlaps(Range other) const { return !within(other).empty(); }
  Range hullWith(Range other) const {
    if (empty() || other.empty())
      return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  long gapTo(Range other) const {
    return hullWith(other).size() - size() - other.size();
  }
  Range shifted(long distance) const {
    return {begin + distance, end + distance};
  }
  /// Widened to whole blocks.
  Range aligned(long block) const {
    return {roundDown(begin, block), roundUp(end, block)};
  }
  /// One of `count` consecutive parts whose sizes differ by at most one.
  Range part(long index, long count) const {
    const auto start = [&](long at) {
      return begin + at * (size() / count) + std::min(at, size() % count);
    };
    return {start(index), start(index + 1)};
  }
  bool operator==(const Range &) const = default;
};

inline Range rangeOf(const volatile void *at, size_t bytes) {
  const Address begin = std::clamp(addressOf(at), 0L, addressLimit);
  return {begin,
          begin + static_cast<long>(std::min<size_t>(bytes, addressLimit))};
}

/// Rows of `width` bytes that start `pitch` bytes apart.
struct Rectangle {
  Address begin;
  long width;
  long pitch = 0;
  long rows = 1;

  long size() const { return width * rows; }
  Range row(long index) const {
    return {begin + index * pitch, begin + index * pitch + width};
  }
  Range hull() const { return {begin, row(rows - 1).end}; }
  /// The rows that lie wholly inside the window, perhaps none.
  Rectangle rowsWithin(Range window) const;
  bool operator==(const Rectangle &) const = default;
};

/// Adds a row, as part of the last rectangle if it continues that one.
void addRow(std::vector<Rectangle> &rectangles, Range row);

/// An exact set of addresses. Strided stretches are kept as repeating patterns,
/// so the cost of an operation does not grow with a matrix's number of rows.
class ByteSet {
public:
  ByteSet() = default;
  explicit ByteSet(Range range);
  /// The rows must not touch each other.
  explicit ByteSet(const Rectangle &rectangle);

  bool empty() const { return segments.empty(); }
  long size() const;
  Range hull() const;
  bool contains(Range range) const;
  bool contains(const ByteSet &other) const { return (other - *this).empty(); }
  bool overlaps(Range range) const;
  bool overlaps(const ByteSet &other) const { return !(*this & other).empty(); }

  /// Members on both sides of this one, without a gap. Empty if it is none.
  Range runAround(Address member) const;

  ByteSet &operator|=(const ByteSet &other);
  ByteSet &operator|=(Range range);
  ByteSet &operator-=(const ByteSet &other);
  ByteSet operator|(const ByteSet &other) const;
  ByteSet operator-(const ByteSet &other) const;
  ByteSet operator&(const ByteSet &other) const;

  /// Adds the gaps that are cheaper to copy than to skip. Each is shorter than
  /// a page, so it is readable if its neighbours are.
  ByteSet withSmallGapsFilled() const { return withGapsFilled(0); }
  /// Adds those, and all that are shorter than this.
  ByteSet withGapsFilled(long shorterThan) const;

  /// Disjoint rectangles that cover exactly the set.
  std::vector<Rectangle> rectangles() const;

  /// Calls visit(Range) for the members inside the window, in rising order.
  template <class Visit> void forEachRun(Range window, Visit visit) const {
    for (const Segment &segment : near(window))
      forEachRun(segment.pattern.get(), segment.range.within(window), visit);
  }

private:
  /// Holds the addresses whose remainder by the period lies in a tooth. Teeth
  /// are sorted and apart, and cover neither nothing nor everything.
  struct Pattern {
    long period;
    std::vector<Range> teeth;

    /// The first tooth that ends after this remainder.
    auto toothAfter(long phase) const {
      return std::ranges::upper_bound(teeth, phase, {}, &Range::end);
    }
    Address firstMemberFrom(Address address) const;
    Address endOfMembersBefore(Address address) const;
    long membersBefore(Address address) const;
    bool operator==(const Pattern &) const = default;
  };

  /// Starts and ends with a member. Solid if it has no pattern.
  struct Segment {
    Range range;
    std::shared_ptr<const Pattern> pattern;
  };

  using Segments = std::span<const Segment>;
  using Operation = bool (*)(bool, bool);

  template <class Visit>
  static void forEachRun(const Pattern *pattern, Range window, Visit &&visit) {
    if (!pattern) {
      visit(window);
      return;
    }
    Address origin = roundDown(window.begin, pattern->period);
    for (auto tooth = pattern->toothAfter(window.begin - origin);; ++tooth) {
      if (tooth == pattern->teeth.end()) {
        tooth = pattern->teeth.begin();
        origin += pattern->period;
      }
      if (origin + tooth->begin >= window.end)
        return;
      visit(Range{origin + tooth->begin, origin + tooth->end}.within(window));
    }
  }

  static ByteSet expanded(const Pattern &pattern, Range window);
  static ByteSet combined(Segments left, Segments right, Operation operation);

  Segments near(Range window) const;
  void update(const ByteSet &other, Operation operation);
  void append(Range range);
  void append(Range range, const std::shared_ptr<const Pattern> &pattern);
  void appendRepeated(Range range, long period, const ByteSet &teeth);
  void appendCombined(Segments left, Segments right, Operation operation);
  void appendStretch(Range range, const Segment *left, const Segment *right,
                     Operation operation);
  void appendTwoPatterns(Range range, const Segment &left, const Segment &right,
                         Operation operation);

  std::vector<Segment> segments; // Sorted and disjoint.
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_BYTE_SET_H
