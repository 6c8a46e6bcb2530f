#include "inspections.h"

#include "../host_memory.h"
#include "../nest_state.h"
#include "../region_run.h"
#include "../session.h"
#include "../statistics.h"
#include "../this_machine.h"
#include "../trace.h"
#include "levels.h"

#include <utility>

namespace pemap::runtime {
namespace {

/// In sequential passes of the loop.
constexpr double costOfInspection = 3;

bool has(const Followed &trail, Flags roles) {
  return (trail.roles & roles) != 0;
}

/// What the loop does not load, another thread may change between the passes,
/// and AddressSanitizer may forbid.
bool mayGuessLoads() {
  if (hasAddressSanitizer())
    return false;
  return Gpu::count() > 0 ? Gpu::get().driverThreads.areTheOnlyOthers()
                          : DriverThreads().areTheOnlyOthers();
}

/// Whether the tables of a pattern, which may be a file's, have the nest's
/// sizes.
bool fits(const Pattern &pattern, const detail::AnyInspector &inspector) {
  size_t iterations = 1;
  for (int axis = 0; axis < inspector.rank; ++axis)
    iterations *= static_cast<size_t>(inspector.counts[axis]);
  return (pattern.places.empty() || pattern.places.size() == iterations) &&
         std::ranges::equal(
             pattern.trails, std::span(inspector.trails, inspector.trailCount),
             [&](const Pattern::Trail &own, const Followed &trail) {
               return own.links.empty() ||
                      (trail.launchGather &&
                       own.linkStarts.size() == iterations + 1 &&
                       own.elements.back() < unitsOf(own.hull, trail.shift));
             });
}

bool isForced() { return settings().target != Target::Auto; }

} // namespace

Address Inspections::baseOf(const Followed &trail) const {
  return state.footprint.arrays()[trail.array.index].base;
}

bool Inspections::canInspect() const {
  Index iterations = 1;
  for (int axis = 0; axis < inspector.rank; ++axis)
    iterations *= std::clamp<Index>(inspector.counts[axis], 0, Index{1} << 31);
  // The nest might write its own indices under another name.
  return iterations > 0 && iterations <= INT_MAX &&
         state.footprint.isPlausibleButForGuesses() &&
         !state.footprint.hasCoincidence();
}

double Inspections::serialTime() const {
  return serialSeconds(describedMachine(),
                       {static_cast<double>(state.space.iterations),
                        state.space.operationsPerIteration});
}

bool Inspections::mayUseGpu() const {
  return isForced() ? settings().target == Target::Gpu : Gpu::mayBeFast();
}

bool Inspections::mayPay(NestSite site) {
  history = &histories[offerOf(site, 0)];
  if (isForced())
    return !history->ledger.isResting();
  if (isTooSmall(describedMachine(),
                 {static_cast<double>(state.space.iterations),
                  state.space.operationsPerIteration}) ||
      history->ledger.isResting())
    return false;
  const double saved = mayUseGpu() ? 1 : 1 - 1.0 / teamSize();
  history->ledger.earn(saved * serialTime(), state.repeats);
  return history->hasPattern || !settings().patternFolder.empty() ||
         history->ledger.affords(costOfInspection * serialTime());
}

bool Inspections::offer(RegionRun &offering, NestSite site,
                        const detail::AnyInspector &any) {
  run = &offering;
  history = &histories[offerOf(site, 0)];
  inspector = any;
  const bool isRequired = (any.traits & inspection::Required) != 0;
  try {
    if (!canInspect())
      inspector.object = nullptr;
    else if (isRequired)
      return offerRequired();
    else
      offerOrdinary();
  } catch (const std::bad_alloc &) {
    // The footprint may have lost its guesses, and not have all that replaces
    // them.
    pattern = nullptr;
    return false;
  } catch (const TooIntricate &) {
    pattern = nullptr;
  }
  return !isRequired;
}

/// The compiler had to guess the inner loops' lengths, and expected vectors.
double Inspections::operationsPerIteration(const Pattern &known) const {
  constexpr double operationsPerTouch = 1.5;
  double touches = 0;
  for (size_t index = 0; index < trails().size(); ++index)
    touches += static_cast<double>(known.trails[index].touchedBytes >>
                                   trails()[index].shift);
  return std::max(state.space.operationsPerIteration,
                  operationsPerTouch * touches /
                      static_cast<double>(state.space.iterations));
}

/// What levels with so many jumps would save on threads if they were all wide,
/// as a fraction of what independent iterations do.
double Inspections::hopeOf(const Pattern &forecast) const {
  NestSize size = {static_cast<double>(state.space.iterations),
                   operationsPerIteration(forecast)};
  for (const Pattern::Trail &own : forecast.trails)
    size.bytes +=
        static_cast<double>(std::min(own.hull.size(), own.touchedBytes));
  const Machine machine = thisMachine();
  size.added.threadOperations =
      operationsOfOrder(machine, size.iterations, forecast.jumps, size.bytes);
  const double alone = serialSeconds(machine, size);
  return (alone - threadsSeconds(machine, size)) /
         (alone - alone / machine.threads);
}

bool Inspections::offerRequired() {
  const std::optional<double> cost =
      isForced() ? std::nullopt
                 : std::optional(costOfInspection * serialTime());
  if (!findOnDevice() && !find({.sets = mayUseGpu()}, cost))
    return false;
  if (!pattern->isParallel) {
    noteOutcome(false, true);
    return false;
  }
  declare();

  Space &space = state.space;
  space.operationsPerIteration = operationsPerIteration(*pattern);
  space.mayBeCut = false;
  space.levelStarts = pattern->levelStarts;
  return true;
}

/// By how much the guessed boxes exceed twice what the nest can touch of them.
double Inspections::excessBytes() const {
  constexpr double harmlessBytes = 1 << 14;
  if (!state.footprint.isPlausible())
    return INFINITY;
  const double passes =
      static_cast<double>(state.space.iterations) *
      ((inspector.traits & inspection::InnerLoops) != 0
           ? std::max(state.space.operationsPerIteration / 2, 1.0)
           : 1);
  double excess = 0;
  for (const Followed &trail : trails()) {
    const Footprint::ArrayUse &array =
        state.footprint.arrays()[trail.array.index];
    const auto boxes = static_cast<double>(
        has(trail, trail::Writes) ? array.writtenBytes : array.neededBytes);
    double touched = 0;
    for (const Followed &other : trails())
      if (other.array.index == trail.array.index)
        touched += passes * static_cast<double>(other.bytes);
    if (has(trail, trail::Bounds))
      excess += std::max(boxes - 2 * touched - harmlessBytes, 0.0);
  }
  return excess;
}

/// The nest can run without its inspector, on a wide guess.
void Inspections::offerOrdinary() {
  const Machine machine = thisMachine();
  NestSize size = {static_cast<double>(state.space.iterations),
                   state.space.operationsPerIteration, state.repeats};
  const double excess = excessBytes();
  const auto updates = [](const Followed &trail) {
    return has(trail, trail::Updates);
  };
  if (excess == 0 && std::ranges::none_of(trails(), updates))
    return;
  // More updates than elements cannot all be apart, but a branch may skip some.
  const auto mayBeDisjoint = [&](const Followed &trail) {
    constexpr double leastShare = 0.125;
    return updates(trail) &&
           leastShare * size.iterations * static_cast<double>(trail.bytes) <=
               static_cast<double>(
                   state.footprint.arrays()[trail.array.index].writtenBytes);
  };
  const bool mayScatterDirectly =
      machine.threads > 1 && std::ranges::any_of(trails(), mayBeDisjoint);
  Placer placer = state.placer;
  RunHistory unchanged = run->history;
  const bool suitsGpu =
      mayUseGpu() &&
      (isForced() || placer.choosesGpu(machine, size, {}, unchanged));
  const bool isBlocked =
      excess > 0 && (!state.footprint.isPlausible() ||
                     state.lookups.hasConflict(state.footprint));
  const bool gathers = suitsGpu && inspector.list;
  if (!(suitsGpu ? excess > 0 || gathers : isBlocked || mayScatterDirectly))
    return;

  // A gather spares three atomics for each update. On threads, a scatter's
  // private copies may well cost all that the threads gain.
  const double cost = costOfInspection * serialTime();
  history->ledger.earn(isForced() ? cost
                       : suitsGpu && !isBlocked
                           ? 3 * size.iterations / machine.gpuAtomicRate
                           : serialTime() * (1 - 1.0 / machine.threads),
                       state.repeats);
  const bool isFree =
      excess > 0 &&
      (isForced() ? suitsGpu || isBlocked
                  : suitsGpu && copySeconds(machine, excess, 0) > cost);
  const bool isResting = history->ledger.isResting();
  if (isResting || !find({.sets = suitsGpu || isBlocked, .gathers = gathers},
                         isFree ? std::nullopt : std::optional(cost))) {
    constexpr double maxExcess = 1 << 26;
    state.footprint.suitsDevice = !isFree || excess < maxExcess;
    return;
  }
  const bool helps = excess > 0 && (suitsGpu || isBlocked);
  const bool sparesCopies =
      std::ranges::any_of(pattern->trails, [](const Pattern::Trail &own) {
        return own.isDisjoint || !own.links.empty();
      });
  noteOutcome(helps || sparesCopies, true);
  if (helps || sparesCopies)
    declare();
  else
    pattern = nullptr;
}

void Inspections::noteOutcome(bool ran, bool isHopeless) {
  if (ran && isReused)
    history->ledger.noteReuse();
  if (ran)
    history->ledger.noteRun();
  else if (isHopeless && !isForced())
    history->ledger.noteFutile();
}

Digest Inspections::keyOf(Wishes wishes) const {
  const auto *parameters = static_cast<const size_t *>(inspector.object);
  std::vector<size_t> words(parameters,
                            parameters + inspector.parameterBytes / 8);
  words.insert(words.end(), {inspector.identity, wishes.sets, wishes.gathers});
  words.insert(words.end(), inspector.counts,
               inspector.counts + inspector.rank);
  if ((inspector.traits & inspection::UsesAddresses) != 0)
    for (const Followed &trail : trails())
      words.push_back(baseOf(trail));
  return digestOf(words);
}

/// Of all that the candidate's inspection loaded. While that stays the same, so
/// does each step of the inspector.
Digest Inspections::digestIndices(KnownPattern &candidate) {
  Footprint &positions = state.lookups.positions();
  positions.assignSteering(state.footprint);
  for (int index = 0; index < inspector.trailCount; ++index) {
    const Followed &trail = inspector.trails[index];
    if (has(trail, trail::Steers) && has(trail, trail::Bounds))
      positions.addExact(positions.addArray(baseOf(trail), 1),
                         candidate.bytesOf(index, baseOf(trail)), 0, Maybe,
                         false);
  }
  return state.lookups.digest(run->session);
}

/// Indices that kernels keep changing are inspected where they are. Others are
/// better fetched once, as the host then knows when they change.
bool Inspections::findOnDevice() {
  Session *session = run->session ? run->session->asSession() : nullptr;
  const bool isNew = std::exchange(history->isNew, false);
  if (!session || !inspector.launchSurvey || !mayUseGpu() ||
      (isNew && state.repeats > 1))
    return false;
  Survey survey(inspector, state.footprint);
  if (!survey.findsStaleIndices(*session))
    return false;
  if (history->deviceTurns-- < 0) {
    history->deviceTurns = history->nextDeviceTurns *= 4;
    return false;
  }
  const HostSpan span("check", [] { return "inspection"; });
  std::optional<Pattern> found = survey.onDevice(*session);
  if (!found)
    return false;
  ++deviceStatistics().inspections;
  PatternStore::Shared &latest = history->fromDevice;
  if (!latest || static_cast<const Pattern &>(*latest) != *found)
    latest = std::make_shared<KnownPattern>(std::move(*found));
  pattern = latest;
  isReused = true;
  return true;
}

/// Without a cost, it inspects whatever the ledger says.
bool Inspections::find(Wishes wishes, std::optional<double> cost) {
  const Digest key = keyOf(wishes);
  const bool isPortable = (inspector.traits & inspection::UsesAddresses) == 0;
  isReused = true;
  for (const PatternStore::Shared &known : store.candidates(key, isPortable))
    if (fits(*known, inspector) && digestIndices(*known) == known->indices) {
      store.noteUse(*known);
      history->hasPattern = true;
      pattern = known;
      return true;
    }
  isReused = false;
  if (cost && !history->ledger.affords(*cost)) {
    store.drop(key);
    return false;
  }
  Ledger unspent = history->ledger;
  history->ledger.spend(cost.value_or(0));
  const auto mayPay = [&](const Pattern &forecast) {
    if (!cost || mayUseGpu() || teamSize() == 1)
      return true;
    const double hope = hopeOf(forecast);
    unspent.revise(hope);
    history->ledger = unspent;
    history->ledger.spend(*cost);
    return hope > 0 && unspent.affords(*cost);
  };
  ++deviceStatistics().inspections;
  const HostSpan span("check", [] { return "inspection"; });
  std::optional<Pattern> found;
  if ((inspector.traits & inspection::GuessesLoads) == 0 || mayGuessLoads())
    found =
        Survey(inspector, state.footprint).onHost(run->session, wishes, mayPay);
  if (!found) {
    history->ledger.noteFutile();
    return false;
  }
  pattern = std::make_shared<KnownPattern>(std::move(*found));
  pattern->indices = digestIndices(*pattern);
  store.add(key, pattern, isPortable);
  history->hasPattern = true;
  return true;
}

/// Gives the notices that the program would give of its own memory.
void Inspections::lendTables() {
  const auto forget = [&](const Pattern &own) {
    if (run->session)
      own.forEachTable([&](const std::vector<unsigned> &table) {
        run->session->hostFrees(bytesIn(table));
      });
  };
  if (std::ranges::find(lent, pattern) != lent.end())
    return;
  // A session that waits for this run to end cannot be told.
  const bool isAlone = Session::countOfThread() <= (run->session ? 1 : 0);
  std::erase_if(lent, [&](const PatternStore::Shared &other) {
    const bool goes = isAlone && other.use_count() == 1;
    if (goes)
      forget(*other);
    return goes;
  });
  forget(*pattern);
  lent.push_back(pattern);
}

unsigned Inspections::declareTable(const std::vector<unsigned> &table) {
  const Range bytes = bytesIn(table);
  const unsigned array = state.footprint.addArray(bytes.begin, 1, "(pattern)");
  state.footprint.addAccess(array, {0}, {{bytes.size(), 1}}, NoFlags, false);
  return array;
}

void Inspections::declare() {
  Footprint &footprint = state.footprint;
  footprint.dropGuesses();
  lendTables();
  for (int index = 0; index < inspector.trailCount; ++index) {
    const Followed &trail = inspector.trails[index];
    const Pattern::Trail &own = pattern->trails[index];
    if (!has(trail, trail::Bounds))
      continue;
    const auto bytes = pattern->bytesOf(index, baseOf(trail));
    const Flags flags =
        (own.parts.empty() || has(trail, trail::Maybe) ? Maybe : NoFlags) |
        (has(trail, trail::Updates) ? Maybe | Updated : NoFlags);
    const long size = own.parts.empty() ? own.hull.size() : own.touchedBytes;
    const bool writes = has(trail, trail::Writes);
    if (writes && has(trail, trail::Mixed) && flags == NoFlags)
      footprint.addExact(trail.array.index, bytes, size, flags, false);
    footprint.addExact(trail.array.index, bytes, size, flags, writes);
    footprint.suitsDevice = footprint.suitsDevice && !own.isTooSparse();
    if (!own.links.empty())
      for (const auto *table :
           {&own.linkStarts, &own.links, &own.elements, &own.slotStarts})
        declareTable(*table);
  }
  if (!pattern->places.empty()) {
    placesArray = declareTable(pattern->places);
    startsArray = declareTable(pattern->levelStarts);
  }
}

Order<maxRank> Inspections::order(bool onDevice) const {
  Order<maxRank> order = {};
  std::copy_n(inspector.counts, inspector.rank, order.counts);
  if (pattern->places.empty())
    return order;
  const auto at = [&](unsigned array) {
    return reinterpret_cast<const unsigned *>(
        state.footprint.arrays()[array].base +
        (onDevice ? state.distances[array] : 0));
  };
  order.places = at(placesArray);
  order.levelStarts = at(startsArray);
  return order;
}

bool Inspections::isDisjoint(Array array) const {
  for (int index = 0; pattern && index < inspector.trailCount; ++index)
    if (inspector.trails[index].array.index == array.index &&
        pattern->trails[index].isDisjoint)
      return true;
  return false;
}

std::optional<Inspections::Gather> Inspections::gatherOf(Array array) const {
  for (int index = 0; pattern && index < inspector.trailCount; ++index)
    if (inspector.trails[index].array.index == array.index &&
        !pattern->trails[index].links.empty())
      return Gather{pattern->trails[index],
                    inspector.trails[index].launchGather};
  return std::nullopt;
}

long Inspections::patternSerial() {
  if (!inspector.object ||
      (inspector.traits & inspection::AlongSlowestAxis) == 0)
    return 0;
  try {
    return pattern || find({}, std::nullopt) ? pattern->serial : 0;
  } catch (const std::bad_alloc &) {
    return 0;
  }
}

std::optional<ByteSet> Inspections::touchedBy(const Access &access,
                                              Range iterations) {
  constexpr size_t maxStretches = 1024;
  if (!(access.has(Guessed) || access.exact) || patternSerial() == 0)
    return std::nullopt;
  auto &stretches = pattern->stretches;
  const std::pair key(iterations.begin, iterations.end);
  if (!stretches.contains(key)) {
    auto found =
        Survey(inspector, state.footprint).partOf(*pattern, iterations);
    if (!found)
      return std::nullopt;
    if (stretches.size() >= maxStretches)
      stretches.clear();
    stretches[key] = std::move(*found);
  }
  ByteSet bytes;
  for (int index = 0; index < inspector.trailCount; ++index) {
    const Followed &trail = inspector.trails[index];
    const bool writes = has(trail, trail::Writes);
    if (trail.array.index == access.array && has(trail, trail::Bounds) &&
        (access.writes ? writes : !writes || has(trail, trail::Mixed)))
      bytes |= stretches[key][index].bytesAt(baseOf(trail));
  }
  return bytes;
}

} // namespace pemap::runtime
