#ifndef PEMAP_RUNTIME_INSPECT_LEVELS_H
#define PEMAP_RUNTIME_INSPECT_LEVELS_H

#include "../skeleton.h"
#include "pattern.h"

namespace pemap::runtime {

/// What it adds on CPU threads to take the iterations in the order of their
/// levels. `bytes` are those of the nest's data.
double operationsOfOrder(const Machine &machine, double iterations, long jumps,
                         double bytes);

/// Runs a nest level after level, and the iterations of a level side by side.
class LevelSkeleton final : public Skeleton {
public:
  /// The work counts its iterations in the pattern's order. `bytes` are those
  /// of the nest's data.
  LevelSkeleton(const Pattern &pattern, const Space &space, double bytes,
                const detail::Work &work, std::vector<char> &partials);

  Overheads overheads() const override { return added; }
  bool suitsHost(const Judge &isWorthwhile) override {
    return isWorthwhile(added);
  }
  std::optional<ThreadsOutcome> runOnThreads(const Judge &) override;

private:
  bool isWorthDividing(long width) const;
  ThreadsOutcome divide(Range positions);
  void runAlone(Range positions);

  const Pattern &pattern;
  const Space &space;
  const detail::Work &work;
  std::vector<char> &partials;
  Overheads added;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_LEVELS_H
