// Code compiled with -fsanitize=kernel-address calls these hooks before each
// load and store. That shows what page protection cannot: a kernel that follows
// a host pointer, or reads just outside an allocation.
#include "faults.h"
#include "kernels.h"
#include "machine.h"

#include <array>
#include <link.h>

namespace pemap::emulator {
namespace {

using Range = std::span<const char>;

/// Ranges found legal during one launch.
struct {
  std::uint64_t launch = 0;
  std::array<Range, 16> ranges;
  size_t added = 0;
} recent;

/// Constants, `__device__` variables and, as thread-local storage, `__shared__`
/// ones lie in the segments of the program and its libraries.
Range segmentAround(const void *at) {
  struct Search {
    const void *at;
    Range found;
  } search = {at, {}};
  dl_iterate_phdr(
      [](dl_phdr_info *module, size_t, void *data) {
        auto &[at, found] = *static_cast<Search *>(data);
        for (const auto &segment :
             std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          const void *start = nullptr;
          if (segment.p_type == PT_TLS)
            start = module->dlpi_tls_data;
          else if (segment.p_type == PT_LOAD)
            start =
                reinterpret_cast<void *>(module->dlpi_addr + segment.p_vaddr);
          if (start &&
              holds({static_cast<const char *>(start), segment.p_memsz}, at, 1))
            found = {static_cast<const char *>(start), segment.p_memsz};
        }
        return found.empty() ? 0 : 1;
      },
      &search);
  return search.found;
}

Range legalRangeAround(const RunningKernel &kernel, const void *at) {
  const Range arguments = {static_cast<const char *>(kernel.call.arguments),
                           kernel.call.argumentBytes};
  for (const Range range : {kernel.stacks, arguments})
    if (holds(range, at, 1))
      return range;
  const Allocation *found = machine()->memory.around(at);
  if (!found)
    return segmentAround(at);
  const bool reachable =
      found->device == kernel.device || found->device == pinnedHost;
  return reachable && !found->freed ? found->bytes : Range();
}

bool recentlyLegal(const RunningKernel &kernel, const void *at, size_t bytes) {
  if (recent.launch != kernel.serial)
    recent = {kernel.serial, {}, 0};
  for (const Range range : recent.ranges)
    if (holds(range, at, bytes))
      return true;
  return false;
}

void check(const char *verb, const void *at, size_t bytes) {
  const RunningKernel *kernel = runningKernel;
  if (!kernel || bytes == 0)
    return;
  // The linker may have picked instrumented copies of the templates used below.
  runningKernel = nullptr;
  if (!recentlyLegal(*kernel, at, bytes)) {
    const Range range = legalRangeAround(*kernel, at);
    if (!holds(range, at, bytes))
      failAccess(kernel->call, verb,
                 holds(range, at, 1) ? range.data() + range.size() : at);
    recent.ranges[recent.added++ % recent.ranges.size()] = range;
  }
  runningKernel = kernel;
}

} // namespace

// NOLINTBEGIN: the compilers fix these names.
#define PEMAP_HOOKS(size, bytes, ...)                                          \
  void __asan_load##size##_noabort(__VA_ARGS__) { check("reads", at, bytes); } \
  void __asan_store##size##_noabort(__VA_ARGS__) { check("writes", at, bytes); }

extern "C" {
PEMAP_HOOKS(1, 1, const void *at)
PEMAP_HOOKS(2, 2, const void *at)
PEMAP_HOOKS(4, 4, const void *at)
PEMAP_HOOKS(8, 8, const void *at)
PEMAP_HOOKS(16, 16, const void *at)
PEMAP_HOOKS(N, bytes, const void *at, size_t bytes)
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char *) {}
void __asan_after_dynamic_init() {}
}
// NOLINTEND

} // namespace pemap::emulator
