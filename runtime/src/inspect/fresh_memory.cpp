#include "fresh_memory.h"

#include "../threads.h"

namespace pemap::runtime {
namespace {

constexpr long smallBytes = 4 << 20;

void advise(Range bytes, int advice) {
  const Range pages = bytes.aligned(pageBytes);
  madvise(pointerTo(pages.begin), pages.size(), advice);
}

void populate(Range bytes) {
  // MADV_POPULATE_WRITE, which older headers lack.
  constexpr int populateForWrites = 23;
  constexpr long bytesPerBlock = 1 << 18;
  const long blocks =
      std::clamp<long>(bytes.size() / bytesPerBlock, 1, teamSize());
  auto populateBlock = [&](long block) {
    advise(bytes.part(block, blocks), populateForWrites);
  };
  runBlocks(blocks, populateBlock);
}

} // namespace

void expectUseOf(Range bytes) {
  if (bytes.size() > smallBytes)
    advise(bytes, MADV_HUGEPAGE);
  else if (!bytes.empty())
    populate(bytes);
}

std::vector<unsigned> tableOfZeros(long count) {
  std::vector<unsigned> table;
  table.reserve(count);
  const Range bytes = rangeOf(table.data(), count * sizeof(unsigned));
  if (bytes.size() > smallBytes)
    advise(bytes, MADV_HUGEPAGE);
  populate(bytes);
  table.resize(count);
  return table;
}

void *Zeros::takeBytes(long bytes) {
  ScratchPages &own = pages.emplace_back();
  if (!own.reserve(std::max(bytes, 1L)))
    throw std::bad_alloc();
  return pointerTo(own.begin());
}

} // namespace pemap::runtime
