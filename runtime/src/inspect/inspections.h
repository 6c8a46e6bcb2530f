#ifndef PEMAP_RUNTIME_INSPECT_INSPECTIONS_H
#define PEMAP_RUNTIME_INSPECT_INSPECTIONS_H

#include "ledger.h"
#include "pattern_store.h"
#include "survey.h"

#include <unordered_map>

namespace pemap::runtime {

struct NestState;
struct RegionRun;

/// Decides when one thread's nests are inspected, and puts what is found in
/// their footprints. Any method may throw DeviceError.
class Inspections {
public:
  explicit Inspections(NestState &state) : state(state) {}

  void beginNest() {
    inspector.object = nullptr;
    pattern = nullptr;
  }

  /// For a nest that needs its inspector: whether it is worth describing.
  bool mayPay(NestSite site);
  /// Returns whether the nest may run.
  bool offer(RegionRun &offering, NestSite site,
             const detail::AnyInspector &any);
  /// Says how the offer of a nest that needs its inspector has ended.
  void noteOutcome(bool ran, bool isHopeless);

  // These are for the rest of the offer.

  /// Null if it has none.
  const Pattern *found() const { return pattern.get(); }
  Order<maxRank> order(bool onDevice) const;

  struct Gather {
    const Pattern::Trail &tables;
    detail::Launcher launch;
  };
  /// Whether the scatter into this array needs no accumulator.
  bool isDisjoint(Array array) const;
  /// If the scatter into this array has become a gather.
  std::optional<Gather> gatherOf(Array array) const;
  /// Null if the nest has no inspector.
  detail::Launcher packer() const {
    return inspector.object ? inspector.launchPacking : nullptr;
  }

  /// Inspects if need be. Changes whenever the pattern does; 0 if there is none
  /// that can be cut along the slowest axis.
  long patternSerial();
  /// What these iterations of the slowest axis may touch of an access of the
  /// footprint, if the inspector can tell.
  std::optional<ByteSet> touchedBy(const Access &access, Range iterations);

private:
  struct History {
    Ledger ledger;
    bool hasPattern = false;
    /// How many more inspections may run on the device before the indices are
    /// fetched in the hope that they stay, and how many after that.
    long deviceTurns = 3, nextDeviceTurns = 4;
    bool isNew = true;
    PatternStore::Shared fromDevice;
  };

  std::span<const Followed> trails() const {
    return {inspector.trails, static_cast<size_t>(inspector.trailCount)};
  }
  Address baseOf(const Followed &trail) const;
  bool canInspect() const;
  double serialTime() const;
  double excessBytes() const;
  bool mayUseGpu() const;
  double operationsPerIteration(const Pattern &known) const;
  double hopeOf(const Pattern &forecast) const;

  bool offerRequired();
  void offerOrdinary();
  Digest keyOf(Wishes wishes) const;
  Digest digestIndices(KnownPattern &candidate);
  bool findOnDevice();
  bool find(Wishes wishes, std::optional<double> cost);
  void lendTables();
  void declare();
  unsigned declareTable(const std::vector<unsigned> &table);

  NestState &state;
  PatternStore store;
  std::unordered_map<size_t, History> histories;

  // Of the offer.
  RegionRun *run = nullptr;
  History *history = nullptr;
  detail::AnyInspector inspector = {};
  PatternStore::Shared pattern;
  bool isReused = false;
  unsigned placesArray = 0, startsArray = 0;

  /// Those whose tables a device may have.
  std::vector<PatternStore::Shared> lent;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_INSPECT_INSPECTIONS_H
