// Where the updates of a scatter go before they reach the user's array.
#include <pemap/scatter.h>

#include "nest_state.h"
#include "skeleton.h"
#include "workspace.h"

#include <bit>
#include <span>

namespace pemap::runtime {
namespace {

using detail::AnyScatter;
using detail::Granule;

constexpr long granuleBytes = detail::granuleBytes;
constexpr long cacheLineBytes = 64;

/// Each block of iterations has private copies. There are as many blocks as
/// leave this much work for every element that may have to be merged.
constexpr double operationsPerCopiedElement = 8;
constexpr double minCopies = 4;
constexpr double maxCopies = 256;
/// Beyond the fewest copies, none is made past this size, and no more is kept.
constexpr long ordinaryCopyBytes = 1L << 30;
constexpr long maxHullBytes = 1L << 34;
/// Fewer granules than this are merged sooner than a team could start.
constexpr long granulesForTeam = 128;

/// Few elements get several exact sums each, so that threads seldom queue.
constexpr long sumsWorthSpreading = 1L << 15;
constexpr long maxReplicas = 32;
/// Every element of the hull needs a sum, whether it can be updated or not.
constexpr long maxSparseness = 64;
constexpr long harmlessHullBytes = 1L << 23;
/// A copy in shared memory has to be cleared and flushed by every block.
constexpr long alwaysSharedElements = 1024;
constexpr long iterationsPerSharedElement = 512;

class ScatterSkeleton final : public Skeleton {
public:
  ScatterSkeleton(NestState &state, const detail::Work &work,
                  std::span<AnyScatter> scatters)
      : state(state), work(work), scatters(scatters) {
    for (const AnyScatter &scatter : scatters) {
      Range hull;
      for (const Access &access : state.footprint.accesses())
        if (updates(access, scatter))
          hull = hull.hullWith(access.hull);
      hull = hull.aligned(granuleBytes);
      parts.push_back({hull, copyBytes / granuleBytes});
      copyBytes += hull.size();
      elements += hull.size() / static_cast<long>(scatter.elementBytes);
    }
    const double affordable =
        std::min(state.space.operations() / (operationsPerCopiedElement *
                                             static_cast<double>(elements + 1)),
                 static_cast<double>(ordinaryCopyBytes) /
                     static_cast<double>(copyBytes + 1));
    copies = std::min(blockCountOf(state.space),
                      static_cast<long>(std::bit_floor(static_cast<unsigned>(
                          std::clamp(affordable, minCopies, maxCopies)))));
  }

  Overheads overheads() const override;
  std::optional<ThreadsOutcome> runOnThreads() override;
  bool prepareLaunches(Workspace &workspace) override;
  void finishLaunches(Workspace &workspace) override;

private:
  /// A scatter's share of each private copy.
  struct Part {
    Range hull;
    long firstGranule;
  };

  bool updates(const Access &access, const AnyScatter &scatter) const {
    const auto &arrays = state.footprint.arrays();
    return access.has(Updated) &&
           arrays[access.array].family == arrays[scatter.array.index].family;
  }

  bool fitsHost() const { return copyBytes <= maxHullBytes; }
  long granuleCount() const { return copyBytes / granuleBytes; }
  long markBytes() const { return roundUp(granuleCount(), cacheLineBytes); }
  long hostBytes() const { return copies * (copyBytes + markBytes()); }
  void mergeGranule(long granule, Address memory, const Granule *marks) const;

  NestState &state;
  const detail::Work &work;
  std::span<AnyScatter> scatters;
  std::vector<Part> parts;
  long copyBytes = 0;
  long elements = 0;
  long copies = 0;
};

Overheads ScatterSkeleton::overheads() const {
  constexpr double operationsPerUpdate = 1.5;
  constexpr double operationsPerMerge = 2;
  constexpr double operationsBetweenUpdates = 16;
  constexpr double atomicsPerReal = 3;
  const auto iterations = static_cast<double>(state.space.iterations);
  const double updateCount =
      std::max(iterations * static_cast<double>(scatters.size()),
               state.space.operations() / operationsBetweenUpdates);
  const bool hasReals = std::ranges::any_of(scatters, &AnyScatter::sumBytes);

  Overheads added;
  // At worst, every block updates every granule.
  added.threadOperations = operationsPerUpdate * updateCount +
                           operationsPerMerge * static_cast<double>(copies) *
                               static_cast<double>(elements);
  added.maxCores = static_cast<double>(copies);
  added.forks = 2;
  if (fitsHost() && hostBytes() > state.privateCopies.size())
    added.freshBytes = static_cast<double>(hostBytes());
  added.launches = hasReals ? 2 : 1;
  added.atomics = updateCount * (hasReals ? atomicsPerReal : 1);
  return added;
}

/// In the order of the blocks, whichever threads ran them.
void ScatterSkeleton::mergeGranule(long granule, Address memory,
                                   const Granule *marks) const {
  size_t index = parts.size() - 1;
  while (parts[index].firstGranule > granule)
    --index;
  char *target =
      pointerTo(parts[index].hull.begin +
                (granule - parts[index].firstGranule) * granuleBytes);
  for (long copy = 0; copy < copies; ++copy)
    if (marks[copy * markBytes() + granule] == Granule::Used)
      scatters[index].mergeGranule(target, pointerTo(memory + copy * copyBytes +
                                                     granule * granuleBytes));
}

std::optional<ThreadsOutcome> ScatterSkeleton::runOnThreads() {
  if (!fitsHost() || !state.privateCopies.reserve(hostBytes()))
    return std::nullopt;
  const Address memory = state.privateCopies.begin();
  auto *marks = reinterpret_cast<Granule *>(memory + copies * copyBytes);
  std::fill_n(marks, copies * markBytes(), Granule::Unused);

  std::vector<detail::PrivateCopy> views;
  for (long copy = 0; copy < copies; ++copy)
    for (const auto &[hull, first] : parts)
      views.push_back(
          {static_cast<size_t>(memory + copy * copyBytes +
                               first * granuleBytes - hull.begin),
           static_cast<size_t>(addressOf(marks) + copy * markBytes() + first -
                               hull.begin / granuleBytes)});
  const ThreadsOutcome outcome =
      runWithOwnData(work, state.space, copies, std::as_bytes(std::span(views)),
                     state.partials);

  const long pieces =
      std::min(granuleCount(), copies * granuleCount() < granulesForTeam
                                   ? 1
                                   : static_cast<long>(maxCopies));
  auto mergePiece = [&](long piece) {
    const Range granules = Range{0, granuleCount()}.part(piece, pieces);
    for (long granule = granules.begin; granule < granules.end; ++granule)
      mergeGranule(granule, memory, marks);
  };
  if (pieces == 1)
    mergePiece(0);
  else
    runBlocks(pieces, mergePiece);
  if (hostBytes() > ordinaryCopyBytes)
    state.privateCopies.release();
  return outcome;
}

bool ScatterSkeleton::prepareLaunches(Workspace &workspace) {
  const long sharedElements =
      std::max(alwaysSharedElements,
               state.space.iterations / iterationsPerSharedElement);
  long sharedBytes = 0;
  long sumBytes = 0;
  std::vector<long> sumOffsets;
  for (AnyScatter &scatter : scatters) {
    const auto size = static_cast<long>(scatter.elementBytes);
    const ByteSet bytes = state.footprint.bytesWhere(
        [&](const Access &access) { return updates(access, scatter); });
    const Range hull = workspace.deviceHullOf(bytes).aligned(size);
    const long count = hull.size() / size;
    detail::UpdateWindow &window = scatter.window;
    window = {static_cast<size_t>(hull.begin), static_cast<size_t>(count), -1,
              1, nullptr};
    sumOffsets.push_back(sumBytes);
    if (scatter.sumBytes != 0) {
      if (hull.size() > maxSparseness * bytes.size() + harmlessHullBytes)
        return false;
      window.replicas = std::bit_floor(static_cast<unsigned>(
          std::clamp(sumsWorthSpreading / (count + 1), 1L, maxReplicas)));
      sumBytes += count * window.replicas * static_cast<long>(scatter.sumBytes);
      continue;
    }
    const long cellBytes = roundUp(count * std::max(size, 4L), 8);
    if (count <= sharedElements &&
        sharedBytes + cellBytes <= long{detail::sharedUpdateBytes}) {
      window.sharedOffset = static_cast<int>(sharedBytes);
      sharedBytes += cellBytes;
    }
  }
  if (sumBytes == 0)
    return true;
  const Address sums = workspace.zeros(sumBytes);
  for (size_t index = 0; index < scatters.size(); ++index)
    scatters[index].window.sums =
        reinterpret_cast<unsigned long long *>(sums + sumOffsets[index]);
  return sums != 0;
}

void ScatterSkeleton::finishLaunches(Workspace &workspace) {
  for (const AnyScatter &scatter : scatters) {
    if (!scatter.launchSettling || scatter.window.elements == 0)
      continue;
    detail::Work settling = {};
    settling.launch = scatter.launchSettling;
    settling.onGpu = &scatter.window;
    workspace.launch(settling, static_cast<long>(scatter.window.elements));
  }
}

} // namespace
} // namespace pemap::runtime

namespace pemap {

void Nest::updates(Array array, std::initializer_list<Index> offsets,
                   std::initializer_list<Extent> extents) noexcept {
  writes(array, offsets, extents, Maybe | Updated);
}

bool Nest::executeScatter(const detail::Work &work, detail::AnyScatter *all,
                          size_t count) noexcept {
  // Each GPU block may have a copy to clear and flush, so they should be few.
  state->space.blockResultBytes = 1;
  runtime::ScatterSkeleton skeleton(*state, work, {all, count});
  return execute(work, &skeleton);
}

} // namespace pemap
