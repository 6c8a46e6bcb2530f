#include "forecast.h"

namespace pemap::runtime {

/// A nest is known by its arrays and the kinds of its accesses, since its boxes
/// may change from step to step.
void Forecast::noteNest(const Footprint &footprint, bool inHostLoop) {
  size_t nest = 0;
  for (const Access &access : footprint.accesses())
    nest = nest * 31 + footprint.arrays()[access.array].base +
           (access.writes ? 1 : 0);
  steps[++now % memory] = {nest, inHostLoop};
}

void Forecast::noteLayout(const Layout &layout) {
  if (std::ssize(bytesByNest) > 2 * memory)
    bytesByNest.clear();
  ByteSet &bytes = bytesByNest[step(now).nest] = {};
  for (const Layout::Span &span : layout.spans())
    bytes |= span.hull;
}

void Forecast::clear() {
  now = -1;
  bytesByNest.clear();
}

bool Forecast::uses(const Step &step, Range range) const {
  const auto known = bytesByNest.find(step.nest);
  return known != bytesByNest.end() && known->second.overlaps(range);
}

void Forecast::sortForEviction(std::vector<Range> &ranges) const {
  const long oldest = std::max(0L, now - memory + 1);
  long before = now - 1;
  while (before >= oldest && step(before).nest != step(now).nest)
    --before;
  // In a loop's first round, it is the loop's earlier nests that come again.
  const bool isNew = before < oldest;
  const auto comesAgain = [&](long time) {
    return !isNew || (step(now).inHostLoop && step(time).inHostLoop);
  };

  using Urgency = std::pair<long, long>;
  std::vector<std::pair<Urgency, Range>> ranked;
  for (const Range range : ranges) {
    long next = before + 1;
    while (next < now && !(comesAgain(next) && uses(step(next), range)))
      ++next;
    long last = now;
    while (last >= oldest && !uses(step(last), range))
      --last;
    ranked.emplace_back(Urgency{-next, last}, range);
  }
  std::ranges::sort(ranked, {}, &std::pair<Urgency, Range>::first);
  std::ranges::transform(ranked, ranges.begin(),
                         &std::pair<Urgency, Range>::second);
}

} // namespace pemap::runtime
