#include "device.h"

namespace pemap::runtime {

bool Device::canBeFast() { return false; }

void Device::pushRange(const char * /*name*/) {}

void Device::popRange() {}

std::unique_ptr<Device> Device::open() {
  throw DeviceError("the program was built with -fpemap-device=none");
}

} // namespace pemap::runtime
