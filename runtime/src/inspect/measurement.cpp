#include "measurement.h"

#include "../host_memory.h"
#include "../residence.h"
#include "../threads.h"

#include <utility>

namespace pemap::runtime {

Measurement::Measurement(const detail::AnyInspector &inspector,
                         detail::HostPass start, Residence *session)
    : inspector(inspector), start(start), session(session),
      stale(session ? session->staleOnHost() : ByteSet()) {
  this->start.context = this;
  this->start.windowAround = [](void *self, size_t address) {
    const Range run = static_cast<Measurement *>(self)->readableAround(
        static_cast<Address>(address));
    return detail::Window{static_cast<size_t>(run.begin),
                          static_cast<size_t>(run.size())};
  };
}

Range Measurement::readableAround(Address at) {
  if (at <= 0 || at >= addressLimit)
    return {};
  const std::scoped_lock lock(mutex);
  if (readable.empty() && listsMappings)
    readable = ordinaryReadablePages() - stale;
  // Managed memory is a device's mapping, and has to be probed.
  constexpr long reach = 16 * pageBytes;
  if (readable.runAround(at).empty())
    readable |=
        readablePagesOf(ByteSet(Range{std::max(at - reach, 0L), at + reach}))
            .value_or(ByteSet()) -
        stale;
  return readable.runAround(at);
}

long Measurement::blocksOf(Range some) const {
  constexpr long bytesPerBlock = 1 << 15;
  long bytesPerIteration = 0;
  for (const Followed &trail :
       std::span(inspector.trails, inspector.trailCount))
    bytesPerIteration += trail.bytes;
  return std::clamp(some.size() * bytesPerIteration / bytesPerBlock, 1L,
                    some.size());
}

Findings Measurement::attempt(Range some,
                              const std::function<void()> &meanwhile) {
  constexpr long maxBlocks = 32;
  const long blocks = std::min(blocksOf(some), maxBlocks);
  const long others = meanwhile ? 1 : 0;
  listsMappings = listsMappings || blocks > 1;
  std::vector<Findings> ofBlock(blocks);
  std::atomic<bool> isStopped = false;
  auto runTask = [&](long task) {
    if (task < others)
      return meanwhile();
    if (isStopped)
      return;
    detail::HostPass own = start;
    const Range part = some.part(task - others, blocks);
    inspector.measure(inspector.object, own, part.begin, part.end);
    if (own.found.obstacle != 0)
      isStopped = true;
    ofBlock[task - others] = own.found;
  };
  runBlocks(others + blocks, runTask);
  // In loop order, in which the hulls of a sorted list stay apart.
  Findings all;
  for (const Findings &own : ofBlock)
    all.merge(own);
  return all;
}

Findings Measurement::of(Range some, std::function<void()> meanwhile) {
  // Each fetch brings one stretch of indices, and the last all that is left.
  constexpr int maxFetches = 8;
  for (;;) {
    const Findings found = attempt(some, std::exchange(meanwhile, nullptr));
    const Range wanted = stale.runAround(static_cast<Address>(found.obstacle));
    if (wanted.empty())
      return found;
    session->hostReads(++fetches < maxFetches ? ByteSet(wanted) : stale);
    stale = session->staleOnHost();
    readable = {};
  }
}

} // namespace pemap::runtime
