#include "memory_pool.h"

#include "settings.h"
#include "statistics.h"

namespace pemap::runtime {

Range MemoryPool::acquire(long bytes) {
  const std::scoped_lock lock(mutex);
  const long room = settings().deviceMemory - lentBytes;
  if (bytes > room)
    return {};

  Address memory = 0;
  const auto idle = idleBySize.lower_bound(bytes);
  if (idle != idleBySize.end() &&
      idle->first <= std::min(room, bytes + bytes / 4)) {
    bytes = idle->first;
    memory = idle->second;
    idleBytes -= bytes;
    idleBySize.erase(idle);
  } else {
    // Ever-changing sizes must not fill the device with idle blocks.
    shrinkIdleTo(std::min(room - bytes, 2 * mostLentBytes));
    memory = device.allocate(bytes);
    if (memory == 0 && idleBytes > 0) {
      shrinkIdleTo(0);
      memory = device.allocate(bytes);
    }
    if (memory == 0)
      return {};
  }
  lentBytes += bytes;
  mostLentBytes = std::max(mostLentBytes, lentBytes);
  Counter &peak = deviceStatistics().peakDeviceBytes;
  peak = std::max(peak.load(), lentBytes + idleBytes);
  return {memory, memory + bytes};
}

void MemoryPool::release(Range block) {
  if (block.empty())
    return;
  const std::scoped_lock lock(mutex);
  lentBytes -= block.size();
  idleBytes += block.size();
  idleBySize.emplace(block.size(), block.begin);
}

void MemoryPool::freeIdle() {
  const std::scoped_lock lock(mutex);
  shrinkIdleTo(0);
}

long MemoryPool::available() {
  const std::scoped_lock lock(mutex);
  return std::min(settings().deviceMemory - lentBytes,
                  device.freeBytes() + idleBytes);
}

void MemoryPool::shrinkIdleTo(long bytes) {
  while (idleBytes > bytes) {
    const auto [size, memory] = *idleBySize.begin();
    idleBySize.erase(idleBySize.begin());
    idleBytes -= size;
    device.deallocate(memory);
  }
}

} // namespace pemap::runtime
