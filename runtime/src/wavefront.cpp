// A wavefront on CPU threads: each takes a band of rows, and works along it in
// tiles, behind the band above.
#include <pemap/nest.h>

#include "launch_shape.h"
#include "nest_state.h"
#include "settings.h"
#include "skeleton.h"
#include "team.h"

#include <atomic>
#include <cerrno>

namespace pemap::runtime {
namespace {

constexpr long maxSkew = 64;
constexpr long maxSide = (1L << 31) - 1;
/// More would take longer to launch than any CPU to run their tiles.
constexpr long maxDiagonals = 1L << 20;

/// Tiles are wide for the prefetcher's sake, as far as a row still has enough
/// of them to keep many threads busy.
constexpr long wantedTilesPerRow = 32;
constexpr long minTileWidth = 32;
constexpr long maxTileWidth = 2048;
constexpr long wantedBands = 64;
constexpr long usualBandHeight = 16;
constexpr long maxBands = 1L << 16;

/// Results are grouped by tile, so theirs cannot depend on the team.
long tilesPerRowFor(const detail::Work &work) {
  constexpr long tilesPerThread = 3;
  return work.merge ? wantedTilesPerRow
                    : std::min(wantedTilesPerRow, tilesPerThread * teamSize());
}

/// The skewed column up to which a band is finished.
struct alignas(64) Progress {
  std::atomic<long> column = 0;
  Doorbell moved;

  void moveTo(long reached) {
    column = reached;
    moved.ring();
  }
};

class WavefrontSkeleton final : public Skeleton {
public:
  WavefrontSkeleton(NestState &state, const detail::Work &work)
      : state(state), work(work), rows(state.space.counts[0]),
        columns(state.space.counts[1]), skew(*state.space.wavefrontSkew),
        width(std::clamp(columns / tilesPerRowFor(work), minTileWidth,
                         maxTileWidth)),
        height(std::max(std::clamp(rows / wantedBands, 1L, usualBandHeight),
                        ceilDiv(rows, maxBands))),
        bands(ceilDiv(rows, height)) {}

  Overheads overheads() const override {
    constexpr double operationsPerTileRow = 40;
    constexpr double operationsPerTile = 400;
    const auto tilesPerBand =
        static_cast<double>(ceilDiv(columns + skew * height, width));
    const double tiles = tilesPerBand * static_cast<double>(bands);
    const double lag =
        1 + static_cast<double>(skew * height) / static_cast<double>(width);

    Overheads added;
    added.threadOperations =
        tiles * (operationsPerTile +
                 operationsPerTileRow * static_cast<double>(height));
    added.maxCores =
        tiles / (tilesPerBand + lag * static_cast<double>(bands - 1));
    added.launches = static_cast<double>(diagonalsOf(state.space));
    added.barriers = added.launches * (2 * wavefrontTileSide - 1);
    return added;
  }

  std::optional<ThreadsOutcome> runOnThreads(const Judge &) override {
    // Bands would wait for threads that have no core, and alone the user's loop
    // is faster. Results must not depend on the load, though.
    if (settings().target == Target::Auto && !work.merge &&
        (team.isCrowded() || areAllCoresTaken()))
      return std::nullopt;
    state.partials.resize(bands * work.resultBytes);
    std::vector<Progress> progress(bands);
    std::atomic<long> nextBand = 0;
    bool wasCrowded = false;
    auto runBands = [&](int /*member*/) {
      // Taken in order, so the band above is always in some thread's hands.
      do {
        const long band = nextBand++;
        if (band >= bands)
          return;
        runBand(band, progress);
      } while (team.isCrowded() == wasCrowded);
    };
    // The team starts anew whenever its workers should leave or come back.
    int threads = 1;
    while (nextBand < bands) {
      wasCrowded = team.isCrowded();
      threads = runTeam(runBands);
    }
    if (work.merge)
      work.merge(work.results, state.partials.data(), bands);
    return ThreadsOutcome{threads, latestErrno.value()};
  }

private:
  void runRange(long begin, long end, char *results) const {
    work.runRange(work.onThreads, state.space.counts.data(), begin, end,
                  results);
  }

  void runBand(long band, std::vector<Progress> &progress) {
    const Range own = {band * height, std::min(rows, (band + 1) * height)};
    std::vector<char> results(2 * work.resultBytes);
    char *ofBand = results.data();
    char *ofRow = ofBand + work.resultBytes;
    runRange(0, 0, ofBand);

    const long end = columns + skew * (own.end - 1);
    // Alone, whole rows are faster; but results must keep their grouping.
    const long step =
        team.isCrowded() && !work.merge ? roundUp(end, width) : width;
    for (long left = roundDown(skew * own.begin, step); left < end;
         left += step) {
      if (band > 0)
        team.await(progress[band - 1].column, left + step,
                   progress[band - 1].moved);
      for (long row = own.begin; row < own.end; ++row) {
        const Range part =
            Range{left - skew * row, left - skew * row + step}.within(
                {0, columns});
        if (part.empty())
          continue;
        errno = 0;
        runRange(row * columns + part.begin, row * columns + part.end, ofRow);
        if (errno != 0)
          latestErrno.offer(row, errno);
        if (work.merge)
          work.merge(ofBand, ofRow, 1);
      }
      progress[band].moveTo(left + step);
    }
    std::copy_n(ofBand, work.resultBytes,
                state.partials.data() + band * work.resultBytes);
    // Every band above ends at or before this one, so they are all finished.
    progress[band].moveTo(LONG_MAX);
  }

  NestState &state;
  const detail::Work &work;
  Team &team = Team::own();
  long rows, columns, skew;
  long width, height, bands;
  LatestErrno latestErrno;
};

} // namespace
} // namespace pemap::runtime

namespace pemap {

using namespace runtime;

bool Nest::executeWavefront(detail::Work work, int skew) noexcept {
  Space &space = state->space;
  require(0 <= skew && skew <= maxSkew && space.counts[0] <= maxSide &&
          space.counts[1] <= maxSide);
  if (!guardsHold || space.iterations == 0)
    return execute(work);
  space.wavefrontSkew = skew;
  space.mayBeCut = false;
  if (diagonalsOf(space) > maxDiagonals)
    work.launch = nullptr;
  WavefrontSkeleton skeleton(*state, work);
  return execute(work, &skeleton);
}

} // namespace pemap
