#ifndef PEMAP_RUNTIME_INSPECT_SURVEY_H
#define PEMAP_RUNTIME_INSPECT_SURVEY_H

#include "../footprint.h"
#include "measurement.h"
#include "numbering.h"

namespace pemap::runtime {

class Session;

/// What a pattern is to have besides its hulls and its order.
struct Wishes {
  /// The exact bytes, which only a device needs.
  bool sets = false;
  bool gathers = false;
};

/// Runs an inspector's passes, and makes a pattern of what they find.
class Survey {
public:
  /// The inspector's counts must be plausible.
  Survey(const detail::AnyInspector &inspector, const Footprint &footprint);

  /// Says whether to go on, given the hulls, touches and jumps that the first
  /// levels suggest for all.
  using Judge = std::function<bool(const Pattern &forecast)>;

  /// Nothing if a load would fault, a limit is passed, or the judge says no.
  /// The session may be null. These two may throw DeviceError.
  std::optional<Pattern> onHost(Residence *session, Wishes wishes,
                                const Judge &mayPay = nullptr);
  /// Whether the device has each index array, and the host lacks some.
  bool findsStaleIndices(Session &session);
  /// Follows that. Nothing unless the iterations are independent.
  std::optional<Pattern> onDevice(Session &session);

  /// What some iterations touch of each trail, given the pattern of them all.
  std::optional<std::vector<Pattern::Trail>> partOf(const Pattern &whole,
                                                    Range some);

private:
  using Chosen = std::vector<bool>;

  bool has(int trail, Flags roles) const {
    return (inspector.trails[trail].roles & roles) != 0;
  }
  unsigned shiftOf(int trail) const { return inspector.trails[trail].shift; }

  std::optional<Pattern> patternOf(const Findings &found) const;
  bool take(const Findings &found);
  bool hasShortLoops(long measured) const;
  std::optional<Pattern> forecast(Measurement &measurement,
                                  long measured) const;
  bool mayMeetWithin(long measured);
  bool measureAll(Measurement &measurement, const Judge &mayPay);
  bool hasWildGuess() const;

  bool isSorted(int trail) const;
  bool fillsHull(int trail) const;
  Chosen wantedBits(bool wantsSets) const;
  bool mark(const Chosen &chosen, Range some);
  void keepParts(int trail);
  bool isReadAmong(int write, const auto &meets) const;
  bool certainlyMeets() const;
  bool touchesOnce(int trail) const;
  bool areApart() const;
  void findLevels();
  void findGather(int trail);

  const detail::AnyInspector &inspector;
  const Footprint &footprint;
  long iterations = 1;
  detail::HostPass pass = {};
  Pattern pattern;
  std::vector<Bits> bits;
  /// What the device has of each trail that steers.
  std::vector<Range> windows;
  std::optional<Numbering> numbering;
  Zeros zeros;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_SURVEY_H
