#ifndef PEMAP_RUNTIME_MEMORY_POOL_H
#define PEMAP_RUNTIME_MEMORY_POOL_H

#include "device.h"

#include <map>
#include <mutex>

namespace pemap::runtime {

/// Device memory, kept for reuse within the limit that PEMAP_DEVICE_MEMORY
/// sets.
class MemoryPool {
public:
  explicit MemoryPool(Device &device) : device(device) {}

  /// At least this many bytes, or an empty range if there is no room.
  Range acquire(long bytes);

  /// The device must have finished with the block, which may be empty.
  void release(Range block);

  /// Gives the idle blocks back, so that the next ones fit exactly.
  void freeIdle();

private:
  void shrinkIdleTo(long bytes);

  Device &device;
  std::mutex mutex;
  std::multimap<long, Address> idleBySize;
  long idleBytes = 0;
  long lentBytes = 0;
  long mostLentBytes = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_MEMORY_POOL_H
