// The C interface of <pemap/region.h>, and the process's start and end: they
// are in one file so that any program with a region links them all.
#include "region_run.h"

#include "errno_guard.h"
#include "lookups.h"
#include "session.h"
#include "statistics.h"
#include "team.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <exception>
#include <malloc.h>
#include <pthread.h>
#include <utility>

namespace pemap::runtime {
namespace {

/// What a caller leaves for the calls of one expression.
struct Handover {
  pemap_region *region = nullptr;
  double repeats = 1;
  int calls = 0;
};
thread_local Handover handover;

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
  // Waits and copies between regions are the latest region's cost.
  RegionStatistics *owner =
      run.isBetweenRegions ? statisticsOf(*run.site) : nullptr;
  const long start = owner ? nanosecondsNow() : 0;
  try {
    action(*run.session);
  } catch (const DeviceError &error) {
    stop(run.describe(error.what()));
  }
  if (owner)
    owner->nanoseconds += nanosecondsNow() - start;
}

RegionRun &startRun(pemap_region &region) {
  return *new (static_cast<void *>(region.pemap_private)) RegionRun;
}

void startRegion(pemap_region &region, pemap_site &site) {
  RegionRun &run = RegionRun::of(region);
  std::ranges::fill(region.pemap_skip, 0);
  run.negligibleStreaks = {};
  run.site = &site;
  run.counted = Target::Serial;
  run.isBetweenRegions = false;
  if (RegionStatistics *statistics = statisticsOf(site)) {
    ++statistics->runsOn(run.counted);
    run.bookedUntil = nanosecondsNow();
  }
}

void bookTime(RegionRun &run) {
  if (run.isBetweenRegions)
    return;
  if (RegionStatistics *statistics = statisticsOf(*run.site)) {
    const long now = nanosecondsNow();
    statistics->nanoseconds += now - std::exchange(run.bookedUntil, now);
  }
}

bool isResident(const pemap_region *region) {
  return region && PEMAP_RESIDENT(region);
}

void hostOverwrites(pemap_region *region, const volatile void *at,
                    size_t bytes) {
  if (!region)
    return;
  RegionRun::of(*region).noteWrite(rangeOf(at, bytes));
  withSession(RegionRun::of(*region), [&](Session &session) {
    session.hostOverwrites(rangeOf(at, bytes));
  });
}

/// A program may replace free and leave out malloc_usable_size.
bool allocatorTellsSizes() {
  static const bool tells = [] {
    const ErrnoGuard guard;
    Dl_info ofFree = {}, ofSize = {};
    return dladdr(reinterpret_cast<void *>(&std::free), &ofFree) != 0 &&
           dladdr(reinterpret_cast<void *>(&malloc_usable_size), &ofSize) !=
               0 &&
           ofFree.dli_fbase == ofSize.dli_fbase;
  }();
  return tells;
}

void *hostAccesses(pemap_region *region, const volatile void *at, size_t bytes,
                   bool writes) {
  if (region && writes)
    RegionRun::of(*region).noteWrite(rangeOf(at, bytes));
  if (region)
    withSession(RegionRun::of(*region), [&](Session &session) {
      session.hostAccesses(rangeOf(at, bytes), writes);
    });
  return const_cast<void *>(at);
}

void enterForkedChild() {
  disownStatistics();
  Team::forgetOwn();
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
  lookups = nullptr;
  withSession(*this, [&](Session &ending) {
    const HostSpan named = span();
    ending.release();
  });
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

void RegionRun::noteWrite(Range range) {
  if (lookups && !lookups->outlasts(range))
    lookups = nullptr;
}

void RegionRun::watch(Range range) {
  const std::span known = std::span(watched).first(watchCount);
  // What is watched already was left to the host after the last kernel.
  if (std::ranges::any_of(known,
                          [&](Range old) { return old.contains(range); }))
    return;
  watched[watchCount++] = range;
  if (watchCount == watched.size()) {
    std::ranges::sort(watched, {}, &Range::begin);
    size_t nearest = 0;
    for (size_t at = 1; at + 1 < watched.size(); ++at)
      if (watched[at].gapTo(watched[at + 1]) <
          watched[nearest].gapTo(watched[nearest + 1]))
        nearest = at;
    watched[nearest] = watched[nearest].hullWith(watched[nearest + 1]);
    watched[nearest + 1] = watched[--watchCount];
  }
  yieldWatched();
}

void RegionRun::unwatch(Range range) {
  watchCount -=
      std::ranges::remove_if(std::span(watched).first(watchCount),
                             [&](Range old) { return range.contains(old); })
          .size();
}

void RegionRun::yieldWatched() {
  for (const Range range : std::span(watched).first(watchCount))
    noteWrite(range);
  withSession(*this, [&](Session &current) {
    for (const Range range : std::span(watched).first(watchCount))
      current.hostWritesExactly(range);
  });
}

HostSpan RegionRun::span() const {
  return {"region",
          [&] { return positionOf(site->pemap_file, site->pemap_line); }};
}

std::string RegionRun::describe(const char *text) const {
  return "region at " + positionOf(site->pemap_file, site->pemap_line) + ": " +
         text;
}

} // namespace pemap::runtime

using namespace pemap::runtime;

void pemap_enter(pemap_region *region, pemap_site *site) {
  if (!region)
    return;
  startRun(*region);
  startRegion(*region, *site);
}

void pemap_sync(pemap_region *region) {
  if (!region)
    return;
  RegionRun &run = RegionRun::of(*region);
  run.leaveDevice();
  if (run.site)
    run.history.interrupt();
  run.knowsReadablePages = false;
  bookTime(run);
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

void pemap_pass(pemap_region *region) { handover = {region, 1, 1}; }

pemap_region *pemap_take() { return std::exchange(handover, {}).region; }

void pemap_forget(pemap_region *region, const volatile void *at, size_t bytes) {
  if (region)
    RegionRun::of(*region).unwatch(rangeOf(at, bytes));
  hostOverwrites(region, at, bytes);
}

void pemap_storage_ends(pemap_storage *storage) {
  pemap_forget(storage->pemap_run, storage->pemap_address,
               storage->pemap_bytes);
}

void *pemap_memcpy(pemap_region *region, void *to, const void *from,
                   size_t bytes) {
  pemap_host_reads(region, from, bytes);
  hostOverwrites(region, to, bytes);
  return std::memmove(to, from, bytes);
}

void *pemap_memset(pemap_region *region, void *to, int value, size_t bytes) {
  hostOverwrites(region, to, bytes);
  return std::memset(to, value, bytes);
}

int pemap_memcmp(pemap_region *region, const void *first, const void *second,
                 size_t bytes) {
  pemap_host_reads(region, first, bytes);
  pemap_host_reads(region, second, bytes);
  return std::memcmp(first, second, bytes);
}

size_t pemap_fread(pemap_region *region, void *to, size_t size, size_t count,
                   void *file) {
  pemap_host_writes(region, to, size * count);
  return std::fread(to, size, count, static_cast<FILE *>(file));
}

size_t pemap_fwrite(pemap_region *region, const void *from, size_t size,
                    size_t count, void *file) {
  pemap_host_reads(region, from, size * count);
  return std::fwrite(from, size, count, static_cast<FILE *>(file));
}

void *pemap_calloc(pemap_region *region, size_t count, size_t size) {
  void *block = std::calloc(count, size);
  // A footprint that was too wide may have taken these bytes to the device.
  if (block)
    hostOverwrites(region, block, count * size);
  return block;
}

void pemap_free(pemap_region *region, void *block) {
  if (region)
    RegionRun::of(*region).knowsReadablePages = false;
  if (block && isResident(region)) {
    if (allocatorTellsSizes()) {
      const Range freed = rangeOf(block, malloc_usable_size(block));
      RegionRun::of(*region).noteWrite(freed);
      withSession(RegionRun::of(*region),
                  [&](Session &session) { session.hostFrees(freed); });
    } else {
      pemap_sync(region);
    }
  }
  std::free(block);
}

int pemap_tries_anyway(pemap_region *region) {
  if (settings().target != Target::Auto)
    return 1;
  // The loop is about to run without notice, unless there is a session.
  if (region)
    RegionRun::of(*region).lookups = nullptr;
  return isResident(region) ? 1 : 0;
}

long pemap_draws_wanted(pemap_region *region, double count, int isMarginal) {
  constexpr double fewest = 1 << 12, most = 1 << 28;
  const Target target = settings().target;
  const bool isWanted =
      target == Target::Gpu || target == Target::Threads ||
      (target == Target::Auto && count >= fewest && isMarginal == 0);
  return region && isWanted && count <= most ? static_cast<long>(count) : 0;
}

void *pemap_draw_buffer(pemap_region *region, long count) {
  const ErrnoGuard guard;
  void *buffer =
      count > 0 ? pemap_calloc(region, count, sizeof(long)) : nullptr;
  if (!buffer && isResident(region))
    pemap_sync(region);
  return buffer;
}

pemap_region *pemap_open(pemap_frame *frame) {
  const Handover given = std::exchange(handover, {});
  frame->pemap_run = given.region ? given.region : &frame->pemap_own;
  frame->pemap_repeats = given.repeats;
  frame->pemap_passes_left = given.calls - 1;
  if (given.calls > 1)
    frame->pemap_exceptions = std::uncaught_exceptions();
  if (!given.region)
    startRun(frame->pemap_own);
  return frame->pemap_run;
}

void pemap_close(pemap_frame *frame) {
  if (frame->pemap_run == &frame->pemap_own)
    pemap_yield(frame->pemap_run);
  else if (frame->pemap_passes_left > 0 &&
           frame->pemap_exceptions == std::uncaught_exceptions())
    handover = {frame->pemap_run, frame->pemap_repeats,
                frame->pemap_passes_left};
}

void pemap_pass_on(pemap_frame *frame, double repeats) {
  handover = {frame->pemap_run, frame->pemap_repeats * std::max(repeats, 1.0),
              handover.calls + 1};
}

void pemap_join(pemap_frame *frame, pemap_site *site, double repeats,
                int isFollowed) {
  startRegion(*frame->pemap_run, *site);
  RegionRun &run = RegionRun::of(*frame->pemap_run);
  run.repeats = frame->pemap_repeats * std::max(repeats, 1.0);
  run.isFollowed = isFollowed != 0 || frame->pemap_run != &frame->pemap_own;
}

void pemap_part(pemap_region *region) {
  RegionRun &run = RegionRun::of(*region);
  bookTime(run);
  run.isBetweenRegions = true;
}

void pemap_yield(pemap_region *region) {
  // A jump may have left the latest region.
  RegionRun::of(*region).isBetweenRegions = true;
  pemap_sync(region);
}

void pemap_fetch(pemap_region *region) {
  pemap_host_reads(region, nullptr, addressLimit);
}
