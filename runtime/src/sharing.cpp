#include "sharing.h"

#include "host_memory.h"
#include "settings.h"
#include "team.h"

#include <dirent.h>
#include <unistd.h>

namespace pemap::runtime {
namespace {

/// Empty if the system does not tell.
std::set<long> listThreads() {
  std::set<long> threads;
  DIR *folder = opendir("/proc/self/task");
  if (!folder)
    return threads;
  while (const dirent *entry = readdir(folder))
    if (const long id = std::strtol(entry->d_name, nullptr, 10); id > 0)
      threads.insert(id);
  closedir(folder);
  return threads;
}

/// Another thread's write to these would be a race in the program itself.
ByteSet certainlyReadPart(const ByteSet &bytes, const Footprint &footprint) {
  return bytes & footprint.bytesWhere([&](const Access &access) {
    return !access.writes && !access.has(Maybe | Speculative) &&
           bytes.overlaps(access.hull);
  });
}

} // namespace

DriverThreads::DriverThreads() : before(listThreads()) {}

void DriverThreads::noteStarted() {
  if (!before.empty())
    std::ranges::set_difference(listThreads(), before,
                                std::inserter(started, started.end()));
}

bool DriverThreads::areTheOnlyOthers() const {
  std::set<long> known = Team::own().workerIds();
  known.insert(gettid());
  // Any other thread of that time might have started some itself.
  if (std::ranges::includes(known, before))
    known.insert(started.begin(), started.end());
  const std::set<long> all = listThreads();
  return !all.empty() && std::ranges::includes(known, all);
}

ByteSet unsharedPart(const ByteSet &maybeWritten, const Footprint &footprint,
                     const DriverThreads &driverThreads) {
  if (maybeWritten.size() < settings().slotBytes)
    return {};
  ByteSet enclosed;
  for (const Access &access : footprint.accesses())
    if (access.writes && access.has(Tight))
      enclosed |= footprint.enclosedPartOf(access);

  ByteSet own = certainlyReadPart(maybeWritten, footprint);
  if (!own.contains(enclosed) && driverThreads.areTheOnlyOthers())
    own |= maybeWritten & enclosed;
  return own.empty() ? own : privatelyWritablePart(own);
}

ByteSet unsharedSinceRead(const ByteSet &maybeWritten,
                          const Footprint &footprint) {
  const ByteSet own = certainlyReadPart(maybeWritten, footprint);
  return own.size() < settings().slotBytes ? ByteSet()
                                           : privatelyWritablePart(own);
}

} // namespace pemap::runtime
