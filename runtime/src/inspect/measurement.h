#ifndef PEMAP_RUNTIME_INSPECT_MEASUREMENT_H
#define PEMAP_RUNTIME_INSPECT_MEASUREMENT_H

#include "../byte_set.h"

#include <pemap/inspect.h>

#include <functional>
#include <mutex>

namespace pemap::runtime {

class Residence;

using Findings = detail::Findings<detail::maxTrails>;

/// An inspector's first pass on the host, which checks each load, and fetches
/// the indices that only a device has.
class Measurement {
public:
  /// The session may be null.
  Measurement(const detail::AnyInspector &inspector, detail::HostPass start,
              Residence *session);

  /// How many blocks for threads these iterations, one at least, are worth.
  long blocksOf(Range some) const;

  /// One thread runs `meanwhile`, which must not throw, before it helps. May
  /// throw DeviceError.
  Findings of(Range some, std::function<void()> meanwhile = nullptr);

private:
  Findings attempt(Range some, const std::function<void()> &meanwhile);
  Range readableAround(Address at);

  const detail::AnyInspector &inspector;
  detail::HostPass start;
  Residence *session;
  int fetches = 0;
  /// For a short loop, probing a few pages is quicker.
  bool listsMappings = false;
  ByteSet stale;
  std::mutex mutex;
  /// What is mapped, and current on the host. Empty until a load asks.
  ByteSet readable;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_MEASUREMENT_H
