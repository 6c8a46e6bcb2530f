#ifndef PEMAP_RUNTIME_FORECAST_H
#define PEMAP_RUNTIME_FORECAST_H

#include "layout.h"

#include <array>
#include <unordered_map>

namespace pemap::runtime {

/// Guesses when data is needed next: the nests that followed the current one
/// last time will follow it again.
class Forecast {
public:
  void noteNest(const Footprint &footprint, bool inHostLoop);
  /// What the latest nest uses. It holds until that nest says otherwise.
  void noteLayout(const Layout &layout);
  void clear();

  /// Puts what is needed last first. Of ranges that no nest is expected to use,
  /// that is the one that has lain unused longest.
  void sortForEviction(std::vector<Range> &ranges) const;

private:
  struct Step {
    size_t nest;
    bool inHostLoop;
  };

  static constexpr long memory = 512;

  const Step &step(long time) const { return steps[time % memory]; }
  bool uses(const Step &step, Range range) const;

  std::array<Step, memory> steps = {};
  long now = -1;
  std::unordered_map<size_t, ByteSet> bytesByNest;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_FORECAST_H
