// The passes of an inspector as kernels, for indices that the host lacks.
#include "survey.h"

#include "../session.h"

namespace pemap::runtime {
namespace {

/// Gives a kernel its views, and brings back the bits that it has set.
class SurveySkeleton final : public Skeleton {
public:
  using Prepare = std::function<void(Workspace &, Address bits)>;

  SurveySkeleton(std::span<size_t> words, Prepare prepare)
      : bytes(reinterpret_cast<char *>(words.data()), words.size_bytes()),
        prepare(std::move(prepare)) {}

  Overheads overheads() const override { return {}; }
  std::optional<ThreadsOutcome> runOnThreads(const Judge &) override {
    return std::nullopt;
  }

  bool prepareLaunches(Workspace &workspace) override {
    onDevice = bytes.empty() ? 0 : workspace.scratch(std::ssize(bytes));
    if (onDevice != 0)
      workspace.fillWithZeros({onDevice, onDevice + std::ssize(bytes)});
    prepare(workspace, onDevice);
    return bytes.empty() || onDevice != 0;
  }

  void finishLaunches(Workspace &workspace) override {
    if (onDevice != 0)
      workspace.download(bytes, onDevice);
  }

private:
  std::span<char> bytes;
  Prepare prepare;
  Address onDevice = 0;
};

} // namespace

/// Each index array is taken to be the stretch that the device has of it.
bool Survey::findsStaleIndices(Session &session) {
  const Coherence &table = session.coherence();
  if (table.staleOnHost().empty())
    return false;
  windows.assign(inspector.trailCount, {});
  bool isStale = false;
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    if (!has(trail, trail::Steers))
      continue;
    const Footprint::ArrayUse &array =
        footprint.arrays()[inspector.trails[trail].array.index];
    const Address inside =
        array.touched.empty() ? array.base : array.touched.begin;
    Range &window = windows[trail];
    window = table.onDevice().runAround(inside);
    for (const Range buffer : table.reservedRanges())
      if (buffer.contains({inside, inside + 1}))
        window = window.within(buffer);
    if (window.empty())
      return false;
    isStale = isStale || table.staleOnHost().overlaps(window);
  }
  return isStale;
}

std::optional<Pattern> Survey::onDevice(Session &session) {
  Footprint reads;
  for (const Range window : windows)
    reads.addAccess(reads.addArray(window.begin, 1), {0}, {{window.size(), 1}},
                    NoFlags, false);
  std::vector<size_t> words;
  std::vector<long> firstWords(inspector.trailCount + 1);
  detail::HostPass there = pass;
  const auto prepare = [&](Workspace &workspace, Address first) {
    for (int trail = 0; trail < inspector.trailCount; ++trail) {
      detail::TrailView &view = there.views[trail] = pass.views[trail];
      if (firstWords[trail + 1] > firstWords[trail])
        view.cells = pointerTo(first + 8 * firstWords[trail]);
      // An array may have a trail that steers, and others beside it.
      for (int other = 0; other < inspector.trailCount; ++other) {
        if (windows[other].empty() || inspector.trails[other].array.index !=
                                          inspector.trails[trail].array.index)
          continue;
        const Range window = workspace.deviceHullOf(ByteSet(windows[other]));
        view.base += window.begin - windows[other].begin;
        view.window = {static_cast<size_t>(window.begin),
                       static_cast<size_t>(window.size())};
      }
    }
  };
  const detail::DeviceSurvey context = {inspector.object, &there};
  const size_t resultBytes = sizeof(detail::Findings<1>) +
                             (inspector.trailCount - 1) * sizeof(detail::Reach);
  const auto runKernel = [&] {
    pass.found = {};
    const detail::Work work = {
        inspector.launchSurvey,  &context,    nullptr,    nullptr,
        inspector.mergeFindings, &pass.found, resultBytes};
    const Space space = {.rank = 1,
                         .counts = {iterations},
                         .iterations = iterations,
                         .operationsPerIteration = 4.0 * inspector.trailCount,
                         .mayBeCut = false};
    SurveySkeleton skeleton(words, prepare);
    std::vector<long> distances;
    return session.run({.footprint = reads,
                        .space = space,
                        .work = work,
                        .isLast = false,
                        .distances = distances,
                        .skeleton = &skeleton}) &&
           take(pass.found);
  };
  if (!runKernel() || pattern.steps / iterations > iterations ||
      certainlyMeets())
    return std::nullopt;

  const Chosen chosen = wantedBits(true);
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    const Pattern::Trail &found = pattern.trails[trail];
    const bool isWanted = chosen[trail] || has(trail, trail::Orders);
    if (isWanted && !affordsBits(found, shiftOf(trail)))
      return std::nullopt;
    giveCells(pass.views[trail], found.hull, shiftOf(trail), nullptr);
    firstWords[trail + 1] =
        firstWords[trail] +
        (isWanted ? ceilDiv(unitsOf(found.hull, shiftOf(trail)), 64) : 0);
  }
  words.resize(firstWords.back());
  if (!words.empty() && !runKernel())
    return std::nullopt;
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    bits[trail] = {words.data() + firstWords[trail],
                   words.data() + firstWords[trail + 1]};
    keepParts(trail);
  }
  return areApart() ? std::optional(std::move(pattern)) : std::nullopt;
}

} // namespace pemap::runtime
