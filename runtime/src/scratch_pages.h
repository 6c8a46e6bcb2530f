#ifndef PEMAP_RUNTIME_SCRATCH_PAGES_H
#define PEMAP_RUNTIME_SCRATCH_PAGES_H

#include "byte_set.h"

#include <sys/mman.h>

namespace pemap::runtime {

/// Host memory of which only the pages that are touched cost anything.
class ScratchPages {
public:
  ScratchPages() = default;
  ScratchPages(const ScratchPages &) = delete;
  ScratchPages &operator=(const ScratchPages &) = delete;
  ~ScratchPages() { release(); }

  Address begin() const { return pages.begin; }
  long size() const { return pages.size(); }

  /// About how much of it has had its page faults, as its user reckons.
  double touchedBytes() const { return touched; }
  void noteTouched(double bytes) { touched = std::max(touched, bytes); }

  /// May lose the contents. False if there is no room.
  bool reserve(long bytes) {
    if (bytes <= size())
      return true;
    release();
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED)
      pages = {addressOf(memory), addressOf(memory) + bytes};
    return !pages.empty();
  }

  void release() {
    if (!pages.empty())
      munmap(pointerTo(pages.begin), pages.size());
    pages = {};
    touched = 0;
  }

private:
  Range pages;
  double touched = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_SCRATCH_PAGES_H
