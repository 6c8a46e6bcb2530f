// The C interface of <pemap/region.h>, and the process's start and end: they
// are in one file so that any program with a region links them all.
#include "region_run.h"

#include "errno_guard.h"
#include "session.h"
#include "statistics.h"

#include <chrono>
#include <pthread.h>
#include <utility>

namespace pemap::runtime {
namespace {

thread_local pemap_region *passedRegion = nullptr;

long nanosecondsNow() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

Range rangeOf(const volatile void *at, size_t bytes) {
  const Address begin = std::clamp(addressOf(at), 0L, addressLimit);
  return {begin,
          begin + static_cast<long>(std::min<size_t>(bytes, addressLimit))};
}

/// Outside a nest there is nothing to run again, so a failure is final.
template <class Action> void withSession(RegionRun &run, Action action) {
  if (!run.session)
    return;
  const ErrnoGuard guard;
  try {
    action(*run.session);
  } catch (const DeviceError &error) {
    stop(run.describe(error.what()));
  }
}

void *hostAccesses(pemap_region *region, const volatile void *at, size_t bytes,
                   bool writes) {
  if (region)
    withSession(RegionRun::of(*region), [&](Session &session) {
      session.hostAccesses(rangeOf(at, bytes), writes);
    });
  return const_cast<void *>(at);
}

void enterForkedChild() {
  disownStatistics();
  forgetTeam();
  Gpu::abandonIfInherited();
}

__attribute__((constructor)) void startProcess() {
  const ErrnoGuard guard;
  if (pthread_atfork(nullptr, nullptr, enterForkedChild) != 0)
    stop("cannot register a fork handler");
  if (settings().target != Target::Gpu)
    return;
  try {
    Session::acquire().release();
  } catch (const DeviceError &error) {
    stop(std::string("PEMAP_TARGET is gpu, but no GPU can be used: ") +
         error.what());
  }
}

/// Runs after the user's exit handlers and destructors, which may have regions.
__attribute__((destructor(101))) void endProcess() { writeStatistics(); }

} // namespace

void RegionRun::leaveDevice() {
  withSession(*this, [](Session &ending) { ending.release(); });
  if (std::exchange(session, nullptr))
    history.evict();
}

void RegionRun::countAs(Target used) {
  if (used <= counted)
    return;
  if (RegionStatistics *statistics = statisticsOf(*site)) {
    --statistics->runsOn(counted);
    ++statistics->runsOn(used);
  }
  counted = used;
}

void RegionRun::watch(Range range) {
  std::array<Range, std::tuple_size_v<decltype(watched)> + 1> all;
  std::ranges::copy(watched, all.begin());
  all.back() = range;
  // An empty range has no gap to any other, and an overlap a negative one.
  std::pair<size_t, size_t> nearest = {0, 1};
  for (size_t second = 1; second < all.size(); ++second)
    for (size_t first = 0; first < second; ++first)
      if (all[first].gapTo(all[second]) <
          all[nearest.first].gapTo(all[nearest.second]))
        nearest = {first, second};
  all[nearest.first] = all[nearest.first].hullWith(all[nearest.second]);
  all[nearest.second] = all.back();
  std::copy_n(all.begin(), watched.size(), watched.begin());
  yieldWatched();
}

void RegionRun::yieldWatched() {
  withSession(*this, [&](Session &current) {
    for (const Range range : watched)
      current.hostWritesExactly(range);
  });
}

std::string RegionRun::describe(const char *text) const {
  return std::string("region at ") + site->pemap_file + ':' +
         std::to_string(site->pemap_line) + ": " + text;
}

} // namespace pemap::runtime

using namespace pemap::runtime;

void pemap_enter(pemap_region *region, pemap_site *site) {
  if (!region)
    return;
  std::ranges::fill(region->pemap_skip, 0);
  RegionRun &run = *new (static_cast<void *>(region->pemap_private)) RegionRun;
  run.site = site;
  if (RegionStatistics *statistics = statisticsOf(*site)) {
    ++statistics->runsOn(run.counted);
    run.bookedUntil = nanosecondsNow();
  }
}

void pemap_sync(pemap_region *region) {
  if (!region)
    return;
  RegionRun &run = RegionRun::of(*region);
  run.leaveDevice();
  run.history.interrupt();
  run.knowsReadablePages = false;
  if (RegionStatistics *statistics = statisticsOf(*run.site)) {
    const long now = nanosecondsNow();
    statistics->nanoseconds += now - std::exchange(run.bookedUntil, now);
  }
}

void *pemap_host_reads(pemap_region *region, const volatile void *at,
                       size_t bytes) {
  return hostAccesses(region, at, bytes, false);
}

void *pemap_host_writes(pemap_region *region, const volatile void *at,
                        size_t bytes) {
  return hostAccesses(region, at, bytes, true);
}

void *pemap_watch(pemap_region *region, const volatile void *at, size_t bytes) {
  if (region)
    RegionRun::of(*region).watch(rangeOf(at, bytes));
  return const_cast<void *>(at);
}

void pemap_pass(pemap_region *region) { passedRegion = region; }

pemap_region *pemap_take() { return std::exchange(passedRegion, nullptr); }
