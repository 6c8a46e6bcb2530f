#ifndef PEMAP_RUNTIME_REGION_RUN_H
#define PEMAP_RUNTIME_REGION_RUN_H

#include "byte_set.h"
#include "cost_model.h"
#include "settings.h"
#include "trace.h"

#include <pemap/region.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <new>
#include <string>

namespace pemap::runtime {

class Lookups;
class Residence;
class Session;
class Verification;

/// One run of a region, or of several that share their data. It lives inside
/// the user's pemap_region, and is dropped without notice at any time after
/// sync().
struct RegionRun {
  static RegionRun &of(pemap_region &region) {
    return *std::launder(reinterpret_cast<RegionRun *>(region.pemap_private));
  }

  /// Does nothing without a session. Outside a nest there is nothing to run
  /// again, so a failure is final.
  template <class Action> void withSession(const Action &action) {
    if (session)
      callWithSession(std::cref(action));
  }
  void callWithSession(const std::function<void(Residence &)> &action);

  /// Brings the host up to date and gives the device back.
  void leaveDevice();

  /// Does that after a failure before or in a nest, which can then run on the
  /// CPU. Stops the program if its data cannot be had. `used` is the session
  /// that the failure is known to be confined to, if the run is spread.
  void recoverFrom(const std::exception &failure, Session *used = nullptr);

  /// Counts the run under this target, if it outranks those so far.
  void countAs(Target used);

  /// The host changes these bytes, or may.
  void noteWrite(Range range);
  /// It changes all of them, or frees them. Neither fetches anything.
  void overwrite(Range range);
  void release(Range range);

  void watch(Range range);
  void unwatch(Range range);
  /// Leaves the watched bytes to the host.
  void yieldWatched();

  /// Names the region in traces while it lives.
  HostSpan span() const;

  /// Such as "region at file.c:12: " followed by the text.
  std::string describe(const char *text) const;

  /// Null while nothing is on the device. PEMAP_RESIDENT expects it first.
  Residence *session = nullptr;
  /// Set, and then only without a session, while some answers about the data
  /// depend on notices. PEMAP_RESIDENT expects it second.
  Lookups *lookups = nullptr;
  /// Set while the user's loop repeats a nest. PEMAP_VERIFIES expects it third.
  size_t verifiedNest = 0;
  Verification *verification = nullptr;
  /// The latest region; null before the first.
  pemap_site *site = nullptr;
  /// How often the code around the region is expected to run it.
  double repeats = 1;
  /// Whether another region may use the data that this one leaves.
  bool isFollowed = false;
  bool isBetweenRegions = true;
  long bookedUntil = 0;
  RunHistory history;
  /// Modelled, of the nests that might have been spread since the last sync.
  float undisturbedSeconds = 0;
  /// More are merged, which costs copies but is never wrong.
  std::array<Range, 32> watched;
  unsigned watchCount = 0;
  /// How many offers in a row found each skip slot's nest negligible.
  std::array<std::uint8_t, PEMAP_SKIP_SLOTS> negligibleStreaks = {};
  Target counted = Target::Serial;
  /// The same without its tasks.
  Target ofNests = Target::Serial;
  /// Whether the thread's record of readable pages dates from after the last
  /// sync, since when the program cannot have unmapped any.
  bool knowsReadablePages = false;
};

/// Brings home the data that the calling thread keeps away even during calls to
/// code that it cannot see.
void syncSealedRun();

static_assert(offsetof(RegionRun, session) == 0);
static_assert(offsetof(RegionRun, lookups) == sizeof(void *));
static_assert(offsetof(RegionRun, verifiedNest) == 2 * sizeof(void *));
static_assert(sizeof(RegionRun) <= sizeof(pemap_region::pemap_private));

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_REGION_RUN_H
