// The two passes of a scan, and the totals that go from one to the other.
#include <pemap/scan.h>

#include "launch_shape.h"
#include "nest_state.h"
#include "region_run.h"
#include "skeleton.h"
#include "workspace.h"

namespace pemap::runtime {
namespace {

/// Both passes cut the iterations into the same blocks, so they have to run on
/// the same target.
class ScanSkeleton final : public Skeleton {
public:
  ScanSkeleton(NestState &state, detail::AnyScan &scan)
      : state(state), scan(scan), counting(scan.counting) {
    isRehearsal = true;
    counting.results = this;
    counting.merge = [](void *self, const void *increments, size_t blocks) {
      static_cast<ScanSkeleton *>(self)->addUp(
          static_cast<const char *>(increments), blocks);
    };
  }

  const detail::Work &countingWork() const { return counting; }

  void beginCommitting() {
    isRehearsal = false;
    boundTo = countedOn;
  }

  Overheads overheads() const override {
    Overheads added;
    added.threadOperations = state.space.operations();
    added.threadBytes = state.footprint.neededBytes();
    added.forks = 2;
    added.gpuPasses = 3; // The second launch counts again.
    added.launches = 2;
    return added;
  }

  std::optional<ThreadsOutcome> runOnThreads(const Judge &) override {
    countedOn = Target::Threads;
    if (isRehearsal)
      return runtime::runOnThreads(counting, state.space, state.partials);
    return runWithOwnData(scan.committing, state.space,
                          {0, state.space.iterations},
                          blockCountOf(state.space),
                          std::as_bytes(std::span(prefixes)), state.partials);
  }

  bool prepareLaunches(Workspace &workspace) override {
    countedOn = Target::Gpu;
    if (isRehearsal)
      return true;
    scan.devicePrefixes = pointerTo(workspace.copyOf(prefixes));
    return scan.devicePrefixes != nullptr;
  }

private:
  /// Keeps the totals before each block.
  void addUp(const char *increments, size_t blocks) {
    const detail::Work &typed = scan.counting;
    const auto *total = static_cast<const char *>(typed.results);
    for (size_t block = 0; block < blocks; ++block) {
      prefixes.insert(prefixes.end(), total, total + typed.resultBytes);
      typed.merge(typed.results, increments + block * typed.resultBytes, 1);
    }
  }

  NestState &state;
  detail::AnyScan &scan;
  detail::Work counting;
  Target countedOn = Target::Auto;
  std::vector<char> prefixes;
};

} // namespace
} // namespace pemap::runtime

namespace pemap {

using namespace runtime;

bool Nest::executeScan(detail::AnyScan &scan) noexcept {
  Space &space = state->space;
  space.mayBeCut = false;
  space.blockResultBytes =
      std::max(scan.counting.resultBytes, scan.committing.resultBytes);
  // A kernel finds its block's totals by the block's number in one launch.
  if (space.iterations > maxIterationsPerLaunch)
    scan.counting.launch = nullptr;

  ScanSkeleton skeleton(*state, scan);
  if (!execute(skeleton.countingWork(), &skeleton)) {
    // The user's loop is about to write where nothing has said yet.
    if (scan.declaresMore)
      RegionRun::of(*region).leaveDevice();
    return false;
  }
  scan.noteTotal(scan.onTotal);
  skeleton.beginCommitting();
  return execute(scan.committing, &skeleton);
}

} // namespace pemap
