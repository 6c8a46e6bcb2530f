#ifndef PEMAP_RUNTIME_MEMORY_POOL_H
#define PEMAP_RUNTIME_MEMORY_POOL_H

#include "device.h"

#include <map>
#include <mutex>

namespace pemap::runtime {

/// Device addresses equal host addresses modulo this.
constexpr long bufferAlignment = 256;

class Allocator {
public:
  virtual ~Allocator() = default;

  /// At least this many bytes, or an empty range if there is no room.
  virtual Range acquire(long bytes) = 0;

  /// The device must have finished with the block.
  virtual void release(Range block) = 0;
};

/// Device memory, kept for reuse within the limit that PEMAP_DEVICE_MEMORY
/// sets.
class MemoryPool final : public Allocator {
public:
  explicit MemoryPool(Device &device) : device(device) {}

  Range acquire(long bytes) override;
  /// The block may be empty.
  void release(Range block) override;

  /// At most this much more can be acquired.
  long available();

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
