#include "row_selection.h"

namespace pemap::runtime {
namespace {

/// Shorter runs come about by chance, and cost more than their rows.
constexpr long minRunRows = 4;

bool isAddress(Address address) {
  return pageBytes <= address && address < addressLimit;
}

} // namespace

RowSelection::RowSelection(std::vector<Row> rows, long endDistance,
                           bool hasEnds)
    : entries(std::move(rows)), distanceToEnd(endDistance),
      areEndsKnown(hasEnds) {
  std::vector<Run> singles;
  for (const Row &row : entries) {
    const Range window = windowOf(row);
    if (window.empty())
      continue;
    singles.push_back({row.begin, 0, 1, window});
    starts = starts.hullWith({row.begin, row.begin + 1});
    widest = widest.hullWith(window);
    windowBytes = std::min(windowBytes + window.size(), addressLimit);
  }
  std::ranges::sort(singles, {}, &Run::first);

  for (auto first = singles.begin(); first != singles.end();) {
    auto last = first + 1;
    const long spacing = last == singles.end() ? 0 : last->first - first->first;
    while (last != singles.end() && last->window == first->window &&
           last->first - last[-1].first == spacing)
      ++last;
    const long count = last - first < minRunRows ? 1 : last - first;
    evenRuns.push_back({first->first, spacing, count, first->window});
    first += count;
  }
}

Range RowSelection::windowOf(const Row &row) const {
  if (!isAddress(row.begin))
    return {};
  if (!areEndsKnown)
    return {-addressLimit, addressLimit};
  return isAddress(row.end) ? Range{0, row.end - row.begin} : Range{};
}

Range RowSelection::hullOf(Range offsets) const {
  offsets = offsets.within(widest);
  if (offsets.empty())
    return {};
  return {starts.begin + offsets.begin, starts.end - 1 + offsets.end};
}

long RowSelection::bytesUpTo(long perRow) const {
  const long count = std::ssize(entries);
  return count == 0 || perRow > windowBytes / count ? windowBytes
                                                    : perRow * count;
}

} // namespace pemap::runtime
