#ifndef PEMAP_RUNTIME_INSPECT_LEDGER_H
#define PEMAP_RUNTIME_INSPECT_LEDGER_H

#include <algorithm>
#include <cmath>
#include <utility>

namespace pemap::runtime {

/// What one nest may spend on inspections: a share of what it would have gained
/// so far, or is expected to. Each that brings nothing halves the share.
class Ledger {
public:
  /// Once for each offer. `gain` is what a pattern would save of one run.
  void earn(double gain, double repeats) {
    constexpr double share = 0.25;
    credit +=
        std::ldexp(share * hope * gain, -setbacks) * (isNew ? repeats : 1);
    isNew = false;
  }

  bool affords(double cost) const { return credit >= cost; }

  void spend(double cost) {
    constexpr double mostInspectionsAhead = 8;
    constexpr int maxSetbacks = 30;
    credit = std::clamp(credit - cost, 0.0, mostInspectionsAhead * cost);
    setbacks = std::min(setbacks + 1, maxSetbacks);
  }

  /// At best this fraction of each gain will come. Some hope is left, as the
  /// indices may change.
  void revise(double fraction) {
    constexpr double leastHope = 1.0 / 16;
    const double former =
        std::exchange(hope, std::clamp(fraction, leastHope, 1.0));
    credit *= hope / former;
  }

  /// A pattern has served again.
  void noteReuse() {
    setbacks = 0;
    hope = 1;
  }

  /// Even checking the pattern is waste, so ever more offers are passed over.
  void noteFutile() {
    constexpr long longestRest = 1024;
    offersToSkip = rest = std::min(2 * rest + 1, longestRest);
  }
  void noteRun() { rest = 0; }
  bool isResting() {
    if (offersToSkip == 0)
      return false;
    --offersToSkip;
    return true;
  }

private:
  double credit = 0;
  double hope = 1;
  int setbacks = 0;
  bool isNew = true;
  long rest = 0, offersToSkip = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_LEDGER_H
