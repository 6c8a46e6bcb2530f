// A write that may not happen is normally fetched twice, as it was and as it
// is, so that only changes are stored: the skipped bytes might be read-only,
// another thread's, or beyond the array. Here is where that cannot be so.
#ifndef PEMAP_RUNTIME_SHARING_H
#define PEMAP_RUNTIME_SHARING_H

#include "footprint.h"

#include <set>

namespace pemap::runtime {

/// The threads that appear while a device starts, which are its driver's.
class DriverThreads {
public:
  /// Before the start.
  DriverThreads();
  void noteStarted();

  /// Whether the process has no other threads than those, the caller and its
  /// idle team.
  bool areTheOnlyOthers() const;

private:
  std::set<long> before;
  std::set<long> started;
};

/// The part of these bytes, which the nest may write, that can be stored back
/// whether it did or not. Nothing if they are too few to repay the proof.
ByteSet unsharedPart(const ByteSet &maybeWritten, const Footprint &footprint,
                     const DriverThreads &driverThreads);

/// The same for bytes that earlier nests may have written.
ByteSet unsharedSinceRead(const ByteSet &maybeWritten,
                          const Footprint &footprint);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_SHARING_H
