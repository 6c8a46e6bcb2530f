// The page faults of an inspection's tables cost as much as a pass of its loop.
#ifndef PEMAP_RUNTIME_INSPECT_FRESH_MEMORY_H
#define PEMAP_RUNTIME_INSPECT_FRESH_MEMORY_H

#include "../scratch_pages.h"

#include <deque>
#include <vector>

namespace pemap::runtime {

/// Makes the page faults of untouched memory few: the team takes those of a
/// small range at once, and a large range gets large pages where it is touched.
void expectUseOf(Range bytes);

/// So many zeros, whose page faults the team has shared.
std::vector<unsigned> tableOfZeros(long count);

/// Gives zeros that last as long as it does, and cost only where touched.
class Zeros {
public:
  /// May throw std::bad_alloc.
  template <class T> std::span<T> take(long count) {
    return {static_cast<T *>(takeBytes(count * long{sizeof(T)})),
            static_cast<size_t>(count)};
  }

private:
  void *takeBytes(long bytes);

  std::deque<ScratchPages> pages;
};

Range bytesIn(const auto &values) {
  return rangeOf(values.data(), std::span(values).size_bytes());
}

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_FRESH_MEMORY_H
