#ifndef PEMAP_RUNTIME_GPU_H
#define PEMAP_RUNTIME_GPU_H

#include "copies.h"
#include "device.h"
#include "memory_pool.h"
#include "sharing.h"

#include <memory>

namespace pemap::runtime {

/// A started device, with what all threads share of it.
struct Gpu {
  /// Starts it on first use, which throws DeviceError if there is none.
  static Gpu &get();

  /// False once it is known to be absent or out of use. Starts nothing.
  static bool mayBeUsable();
  static bool mayBeFast() { return Device::canBeFast() && mayBeUsable(); }

  /// Takes it out of use. Returns whether it had been working until now.
  static bool abandon();

  /// Call in a forked child, which cannot use its parent's context.
  static void abandonIfInherited();

  DriverThreads driverThreads;
  std::unique_ptr<Device> device = Device::open();
  MemoryPool pool{*device};
  CopyCrew crew{*device};
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_GPU_H
