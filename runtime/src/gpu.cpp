#include "gpu.h"

#include "statistics.h"

#include <atomic>

namespace pemap::runtime {
namespace {

std::atomic<bool> touched = false;
std::atomic<bool> abandoned = false;

} // namespace

Gpu &Gpu::get() {
  static Gpu &instance = []() -> Gpu & {
    touched = true;
    Gpu &gpu = *new Gpu;
    gpu.driverThreads.noteStarted();
    deviceStatistics().devices = 1;
    return gpu;
  }();
  return instance;
}

bool Gpu::mayBeUsable() { return !abandoned; }

bool Gpu::abandon() {
  return !abandoned.exchange(true) && deviceStatistics().devices > 0;
}

void Gpu::abandonIfInherited() {
  if (touched)
    abandoned = true;
}

} // namespace pemap::runtime
