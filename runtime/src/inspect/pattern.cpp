#include "pattern.h"

#include <bit>
#include <utility>

namespace pemap::runtime {
namespace {

constexpr long wordBits = 64;

/// The first position from this one on whose bit has that value, or the end.
long nextWith(Bits bits, long position, bool value) {
  const size_t flip = value ? 0 : ~size_t{0};
  size_t mask = ~size_t{0} << position % wordBits;
  for (long index = position / wordBits; index < std::ssize(bits); ++index) {
    if (const size_t word = (bits[index] ^ flip) & mask; word != 0)
      return index * wordBits + std::countr_zero(word);
    mask = ~size_t{0};
  }
  return std::ssize(bits) * wordBits;
}

} // namespace

bool Pattern::Trail::isTooSparse() const {
  constexpr long maxSparseness = 64;
  constexpr long harmlessBytes = 1L << 26;
  return hull.size() / maxSparseness > touchedBytes &&
         hull.size() > harmlessBytes;
}

ByteSet Pattern::Trail::bytesAt(Address base) const {
  if (parts.empty())
    return ByteSet(hull.shifted(base));
  constexpr long fewRows = 4;
  ByteSet bytes;
  for (Rectangle part : parts) {
    part.begin += base;
    if (part.rows > fewRows)
      bytes |= ByteSet(part);
    else
      for (long row = 0; row < part.rows; ++row)
        bytes |= part.row(row);
  }
  return bytes;
}

long Pattern::bytes() const {
  size_t all = 0;
  forEachTable(
      [&](const auto &table) { all += table.size() * sizeof(unsigned); });
  for (const Trail &trail : trails)
    all += trail.parts.size() * sizeof(Rectangle);
  return static_cast<long>(all);
}

long unitsOf(Range hull, unsigned shift) {
  return hull.empty() ? 0
                      : ((hull.end - 1) >> shift) - (hull.begin >> shift) + 1;
}

void giveCells(detail::TrailView &view, Range hull, unsigned shift,
               void *cells) {
  view.cells = cells;
  view.first = hull.begin >> shift;
  view.units = unitsOf(hull, shift);
}

bool affordsBits(const Pattern::Trail &trail, unsigned shift) {
  constexpr long wordsPerTouch = 16;
  constexpr long harmlessWords = 1L << 21;
  return unitsOf(trail.hull, shift) / wordBits <=
         wordsPerTouch * (trail.touchedBytes >> shift) + harmlessWords;
}

std::optional<std::vector<Rectangle>> partsOf(Bits bits, Range hull,
                                              unsigned shift, long most) {
  std::vector<Rectangle> parts;
  for (long begin = nextWith(bits, 0, true);
       begin < std::ssize(bits) * wordBits;) {
    const long end = nextWith(bits, begin, false);
    addRow(parts, Range{begin << shift, end << shift}.shifted(hull.begin));
    if (std::ssize(parts) > most)
      return std::nullopt;
    begin = nextWith(bits, end, true);
  }
  return parts;
}

void linkUpdates(std::span<const unsigned> elements, long units,
                 Pattern::Trail &trail) {
  // One thread adds all the slots of an element.
  constexpr unsigned maxSlots = 1024;
  std::vector<unsigned> next(units);
  for (const unsigned element : elements)
    ++next[element];
  if (std::ranges::max(next) > maxSlots) {
    trail.linkStarts = {};
    return;
  }
  trail.slotStarts = {0};
  for (long element = 0; element < units; ++element) {
    if (next[element] == 0)
      continue;
    const unsigned first = trail.slotStarts.back();
    trail.elements.push_back(element);
    trail.slotStarts.push_back(first + std::exchange(next[element], first));
  }
  trail.links.resize(2 * elements.size());
  unsigned *link = trail.links.data();
  for (const unsigned element : elements) {
    *link++ = element;
    *link++ = next[element]++;
  }
}

} // namespace pemap::runtime
