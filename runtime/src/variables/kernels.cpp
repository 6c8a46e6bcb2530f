#include "kernels.h"

#include "../launch_watch.h"
#include "registry.h"

#include <cstring>

namespace pemap::runtime {
namespace {

/// By key.
std::map<std::string, std::vector<Kernel>, std::less<>> &kernels() {
  static auto &all =
      *new std::map<std::string, std::vector<Kernel>, std::less<>>;
  return all;
}

/// `ns::k` of `void ns::k<int>(int*)`.
std::string plainName(std::string spelling) {
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  if (const size_t at = spelling.rfind(unnamed); at != std::string::npos)
    spelling.erase(0, at + unnamed.size());
  spelling.erase(0, spelling.find_first_not_of("(:& "));
  spelling = spelling.substr(0, spelling.find_first_of("<()"));
  return kernelName(spelling.substr(0, spelling.find_last_not_of(' ') + 1));
}

bool namesVariables(const std::string &name, size_t parameters) {
  return std::ranges::any_of(kernels(), [&](const auto &entry) {
    return std::ranges::any_of(entry.second, [&](const Kernel &kernel) {
      return (kernel.traits & device::Exported) && !kernel.named.empty() &&
             kernel.parameters.size() == parameters &&
             ("::" + kernelName(entry.first)).ends_with("::" + name);
    });
  });
}

[[noreturn]] void refuse(const char *kernel, const std::string &problem) {
  stop("kernel '" + plainName(kernel) + "' " + problem +
       ", but is not launched with <<<>>> from a CUDA source that declares an "
       "annotated variable; an annotated parameter or an extern declaration "
       "will do");
}

} // namespace

std::vector<const Kernel *> candidatesFor(const device::Site &site) {
  const std::string_view key = site.kernel;
  const auto [first, last] = key.empty()
                                 ? std::pair(kernels().begin(), kernels().end())
                                 : kernels().equal_range(key);
  std::vector<const Kernel *> found;
  for (auto entry = first; entry != last; ++entry)
    for (const Kernel &kernel : entry->second)
      found.push_back(&kernel);
  if (site.instance != 0 &&
      std::ranges::count(found, site.instance, &Kernel::instance) > 0)
    std::erase_if(found, [&](const Kernel *kernel) {
      return kernel->instance != site.instance;
    });
  return found;
}

} // namespace pemap::runtime

using namespace pemap::runtime;

void pemap::device::declareKernel(const char *name, unsigned traits,
                                  std::initializer_list<unsigned> parameters,
                                  std::initializer_list<Named> named,
                                  std::initializer_list<Link> links,
                                  unsigned instance,
                                  void (*describeReach)(Reach &)) noexcept {
  Registry::with([&](Registry &) {
    kernels()[name].push_back(
        {traits, parameters, named, links, instance, describeReach});
  });
}

/// Such a kernel would get host addresses, and old or no values.
void pemap_observe_launch(const char *kernel, size_t count,
                          const void *const *arguments, const size_t *sizes) {
  if (OwnLaunch::isUnderWay())
    return;
  Registry::with([&](Registry &registry) {
    if (namesVariables(plainName(kernel), count))
      refuse(kernel, "uses an annotated variable");
    for (size_t index = 0; index < count; ++index) {
      for (size_t at = 0; at + sizeof(Address) <= sizes[index];
           at += sizeof(Address)) {
        const Address word =
            loadPointer(addressOf(arguments[index]) + static_cast<long>(at));
        const Object *object = registry.containing(word);
        // The program may have pinned an allocation for its own kernels.
        if (!object || (object->isDisowned && !object->name) ||
            (object->isAllocation && !object->name &&
             registry.queues().gpu().device->reaches(word) && !object->mirror))
          continue;
        refuse(kernel, "gets a pointer into " + object->description());
      }
    }
  });
}
