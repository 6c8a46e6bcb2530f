// The kernels that translated sources have declared.
#ifndef PEMAP_RUNTIME_VARIABLES_KERNELS_H
#define PEMAP_RUNTIME_VARIABLES_KERNELS_H

#include <pemap/variables.h>

#include <string>
#include <vector>

namespace pemap::runtime {

/// One overload or instance, as one file has it.
struct Kernel {
  unsigned traits;
  std::vector<unsigned> parameters;
  std::vector<device::Named> named;
  std::vector<device::Link> links;
  unsigned instance;
  void (*describeReach)(device::Reach &);
};

/// Those that the site may launch. Call under the registry's lock.
std::vector<const Kernel *> candidatesFor(const device::Site &site);

/// The key of a kernel with internal linkage has its file's name in front.
inline std::string kernelName(std::string_view key) {
  return std::string(key.substr(key.rfind(' ') + 1));
}

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_VARIABLES_KERNELS_H
