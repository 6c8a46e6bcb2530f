#include "survey.h"

#include "../host_memory.h"
#include "../residence.h"
#include "../threads.h"

#include <bit>

namespace pemap::runtime {
namespace {

/// Cells that are never touched cost only addresses.
constexpr long maxUnits = 1L << 34;
constexpr long maxTouches = 1L << 32;

long countOf(Bits bits) {
  long count = 0;
  for (const size_t word : bits)
    count += word == 0 ? 0 : word == ~size_t{0} ? 64 : std::popcount(word);
  return count;
}

/// Whether a bit is set in both, where the second's start so many bits later.
bool overlap(Bits first, Bits second, long distance) {
  if (distance < 0)
    return overlap(second, first, -distance);
  const long skipped = distance / 64;
  const long shift = distance % 64;
  for (long index = 0;
       index < std::ssize(second) && skipped + index < std::ssize(first);
       ++index) {
    size_t word = first[skipped + index] >> shift;
    if (shift != 0 && skipped + index + 1 < std::ssize(first))
      word |= first[skipped + index + 1] << (64 - shift);
    if ((word & second[index]) != 0)
      return true;
  }
  return false;
}

} // namespace

Survey::Survey(const detail::AnyInspector &inspector,
               const Footprint &footprint)
    : inspector(inspector), footprint(footprint), bits(inspector.trailCount) {
  for (int axis = 0; axis < inspector.rank; ++axis)
    iterations *= pass.counts[axis] =
        static_cast<unsigned>(inspector.counts[axis]);
  for (int trail = 0; trail < inspector.trailCount; ++trail)
    pass.views[trail].base =
        footprint.arrays()[inspector.trails[trail].array.index].base;
}

std::optional<Pattern> Survey::patternOf(const Findings &found) const {
  if (found.obstacle != 0)
    return std::nullopt;
  Pattern measured;
  measured.steps = found.steps;
  measured.trails.resize(inspector.trailCount);
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    const auto [low, high, bytes, mayRepeat] = found.reaches[trail];
    if (bytes == 0)
      continue;
    const auto base = static_cast<Address>(pass.views[trail].base);
    if (low < -base || high <= low || high > addressLimit - base || bytes < 0 ||
        (high - low) >> shiftOf(trail) > maxUnits ||
        bytes >> shiftOf(trail) > maxTouches)
      return std::nullopt;
    measured.trails[trail] = {{low, high}, bytes};
  }
  return measured;
}

bool Survey::take(const Findings &found) {
  pass.found = found;
  std::optional<Pattern> measured = patternOf(found);
  if (measured)
    pattern = std::move(*measured);
  return measured.has_value();
}

/// Otherwise the loops inside are the better ones to run in parallel.
bool Survey::hasShortLoops(long measured) const {
  constexpr long longLoop = 64;
  return (inspector.traits & inspection::Required) == 0 ||
         pattern.steps / measured <= std::max(iterations, longLoop);
}

/// What the first iterations and the very last suggest for all. Nothing if the
/// writes that order lie too far apart to have cells on a guess.
std::optional<Pattern> Survey::forecast(Measurement &measurement,
                                        long measured) const {
  constexpr long lastIterations = 16;
  constexpr long maxSparseness = 16;
  Findings ends = pass.found;
  ends.merge(
      measurement.of({std::max(iterations - lastIterations, 0L), iterations}));
  std::optional<Pattern> all = patternOf(ends);
  for (int trail = 0; all && trail < inspector.trailCount; ++trail) {
    Pattern::Trail &own = all->trails[trail];
    own.touchedBytes =
        pattern.trails[trail].touchedBytes * (iterations / measured);
    if (has(trail, trail::Orders) && has(trail, trail::Writes) &&
        own.hull.size() / maxSparseness > own.touchedBytes)
      return std::nullopt;
  }
  return all;
}

bool Survey::mayMeetWithin(long measured) {
  if (areApart() || certainlyMeets())
    return !areApart();
  Chosen chosen(inspector.trailCount);
  for (int trail = 0; trail < inspector.trailCount; ++trail)
    chosen[trail] = has(trail, trail::Orders);
  const bool meets = mark(chosen, {0, measured}) && !areApart();
  bits.assign(inspector.trailCount, {});
  return meets;
}

/// Where the first iterations meet, one thread numbers the levels of each round
/// while the others measure the next.
bool Survey::measureAll(Measurement &measurement, const Judge &mayPay) {
  constexpr long maxRounds = 32;
  constexpr long blocksPerRound = 4;
  const Range all = {0, iterations};
  const long rounds =
      inspector.level ? std::clamp(measurement.blocksOf(all) / blocksPerRound,
                                   1L, maxRounds)
                      : 1;
  long measured = 0;
  const auto measureTo = [&](long end, std::function<void()> meanwhile) {
    Findings found = pass.found;
    found.merge(measurement.of({measured, end}, std::move(meanwhile)));
    measured = end;
    return take(found);
  };
  if (!measureTo(all.part(0, rounds).end, nullptr))
    return false;
  std::optional<Pattern> expected;
  if (rounds > 1 && hasShortLoops(measured) && mayMeetWithin(measured))
    expected = forecast(measurement, measured);
  if (expected) {
    numbering.emplace(inspector, pass, iterations, expected->trails, true);
    numbering->expect(measured, pattern.trails);
  }

  for (long round = 1; numbering && round < rounds; ++round) {
    if (!numbering->covers(pattern.trails))
      break;
    if (!measureTo(all.part(round, rounds).end,
                   [&, end = measured] { numbering->advanceTo(end); }))
      return false;
    if (round > 1)
      continue;
    expected->jumps = jumpsIn(numbering->levels()) * rounds;
    if (mayPay && !mayPay(*expected))
      return false;
    numbering->expect(iterations, expected->trails);
  }
  return measured == iterations || measureTo(iterations, nullptr);
}

/// Indices that only a guessed branch uses may be junk, and each would cost a
/// page of cells.
bool Survey::hasWildGuess() const {
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    const Pattern::Trail &found = pattern.trails[trail];
    if (!has(trail, trail::Orders) || !has(trail, trail::Maybe) ||
        !has(trail, trail::Writes) || found.isDense())
      continue;
    const ByteSet hull(
        found.hull.shifted(static_cast<Address>(pass.views[trail].base)));
    if (found.isTooSparse() &&
        !readablePart(hull).value_or(ByteSet()).contains(hull))
      return true;
  }
  return false;
}

/// Whether each write lies beyond all the earlier ones, or before them.
bool Survey::isSorted(int trail) const {
  return has(trail, trail::Writes) && pass.found.reaches[trail].mayRepeat == 0;
}

bool Survey::fillsHull(int trail) const {
  const Pattern::Trail &found = pattern.trails[trail];
  return isSorted(trail) && !found.hull.empty() &&
         found.touchedBytes == found.hull.size();
}

/// A dense read is taken whole, unless the nest writes in its gaps.
Survey::Chosen Survey::wantedBits(bool wantsSets) const {
  Chosen chosen(inspector.trailCount);
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    const bool isDense = pattern.trails[trail].isDense();
    chosen[trail] =
        has(trail, trail::Bounds) && !fillsHull(trail) &&
        (has(trail, trail::Steers)
             ? !isDense || has(trail, trail::Mixed)
             : wantsSets && (!isDense || has(trail, trail::Writes)));
  }
  return chosen;
}

/// Blocks have bits of their own, so that they need no atomics.
bool Survey::mark(const Chosen &chosen, Range some) {
  constexpr long maxCopies = 8;
  constexpr long touchesPerCopy = 1 << 14;
  std::vector<long> firstWords;
  long words = 0;
  long touches = 0;
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    const Pattern::Trail &found = pattern.trails[trail];
    firstWords.push_back(words);
    if (chosen[trail] && affordsBits(found, shiftOf(trail))) {
      words += ceilDiv(unitsOf(found.hull, shiftOf(trail)), 64);
      touches += found.touchedBytes >> shiftOf(trail);
    } else if (chosen[trail] && has(trail, trail::Steers)) {
      return false;
    }
  }
  firstWords.push_back(words);
  if (words == 0)
    return true;
  const long copies =
      std::max(std::min<long>({touches / touchesPerCopy, touches / (2 * words),
                               teamSize(), maxCopies, some.size()}),
               1L);
  size_t *all = zeros.take<size_t>(copies * words).data();
  if (touches > words)
    expectUseOf(rangeOf(all, copies * words * sizeof(size_t)));
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    bits[trail] = {all + firstWords[trail], all + firstWords[trail + 1]};
    giveCells(pass.views[trail], pattern.trails[trail].hull, shiftOf(trail),
              nullptr);
  }
  auto markBlock = [&](long block) {
    detail::HostPass own = pass;
    for (int trail = 0; trail < inspector.trailCount; ++trail)
      if (!bits[trail].empty())
        own.views[trail].cells = all + block * words + firstWords[trail];
    const Range part = some.part(block, copies);
    inspector.mark(inspector.object, own, part.begin, part.end);
  };
  runBlocks(copies, markBlock);
  for (long copy = 1; copy < copies; ++copy)
    for (long index = 0; index < words; ++index)
      all[index] |= all[copy * words + index];
  return true;
}

void Survey::keepParts(int trail) {
  // Where parts lie closer, their span is quicker to move and to keep track of.
  constexpr long bytesPerPart = 512;
  constexpr long fewParts = 64;
  Pattern::Trail &found = pattern.trails[trail];
  if (!has(trail, trail::Bounds))
    return;
  if (fillsHull(trail))
    return addRow(found.parts, found.hull);
  if (bits[trail].empty())
    return;
  const long most = has(trail, trail::Steers) && has(trail, trail::Mixed)
                        ? LONG_MAX
                        : found.hull.size() / bytesPerPart + fewParts;
  if (auto parts = partsOf(bits[trail], found.hull, shiftOf(trail), most))
    found.parts = std::move(*parts);
}

/// Whether the hull of a read that orders overlaps that of these writes, and
/// `meets` says so of that trail.
bool Survey::isReadAmong(int write, const auto &meets) const {
  for (int read = 0; read < inspector.trailCount; ++read)
    if (has(read, trail::Orders) && has(read, trail::Reads) &&
        inspector.trails[read].array.index ==
            inspector.trails[write].array.index &&
        pattern.trails[write].hull.overlaps(pattern.trails[read].hull) &&
        meets(read))
      return true;
  return false;
}

/// Whether some read falls among writes that are too many to leave a gap.
bool Survey::certainlyMeets() const {
  for (int write = 0; write < inspector.trailCount; ++write) {
    const Pattern::Trail &written = pattern.trails[write];
    if (has(write, trail::Orders) && has(write, trail::Writes) &&
        (written.touchedBytes > written.hull.size() ||
         (written.touchedBytes == written.hull.size() &&
          isReadAmong(write, [](int) { return true; }))))
      return true;
  }
  return false;
}

bool Survey::touchesOnce(int trail) const {
  return isSorted(trail) ||
         countOf(bits[trail]) ==
             pattern.trails[trail].touchedBytes >> shiftOf(trail);
}

/// Whether the hulls, and the bits where there are any, show that no unit that
/// is written is touched again, even by its own iteration.
bool Survey::areApart() const {
  for (int write = 0; write < inspector.trailCount; ++write) {
    const auto meets = [&](int read) {
      return bits[write].empty() || bits[read].empty() ||
             overlap(bits[write], bits[read],
                     pass.views[read].first - pass.views[write].first);
    };
    if (has(write, trail::Orders) && has(write, trail::Writes) &&
        (!touchesOnce(write) || isReadAmong(write, meets)))
      return false;
  }
  return true;
}

void Survey::findLevels() {
  if (!numbering || !numbering->covers(pattern.trails)) {
    numbering.emplace(inspector, pass, iterations, pattern.trails, false);
    numbering->expect(iterations, pattern.trails);
  }
  numbering->advanceTo(iterations);
  sortIntoLevels(numbering->levels(), pattern);
}

void Survey::findGather(int trail) {
  constexpr long maxUnitsPerUpdate = 16;
  Pattern::Trail &found = pattern.trails[trail];
  const long updates = found.touchedBytes >> shiftOf(trail);
  const long units = unitsOf(found.hull, shiftOf(trail));
  if (updates == 0 || updates > INT_MAX ||
      units > std::min<long>(maxUnitsPerUpdate * updates, INT_MAX))
    return;
  for (detail::TrailView &view : pass.views)
    view.cells = nullptr;
  const std::span elements = zeros.take<unsigned>(updates);
  expectUseOf(bytesIn(elements));
  giveCells(pass.views[trail], found.hull, shiftOf(trail), elements.data());
  found.linkStarts.resize(iterations + 1);
  pass.listEnds = found.linkStarts.data() + 1;
  inspector.list(inspector.object, pass, 0, iterations);
  linkUpdates(elements, units, found);
}

std::optional<Pattern> Survey::onHost(Residence *session, Wishes wishes,
                                      const Judge &mayPay) {
  if (session)
    session->hostReads(footprint.bytesWhere([](const Access &access) {
      return access.has(Steers) && !access.has(Guessed);
    }));
  pass.found = {};
  Measurement measurement(inspector, pass, session);
  if (!measureAll(measurement, mayPay) || hasWildGuess())
    return std::nullopt;
  pattern.isParallel = hasShortLoops(iterations);
  const bool mayMeet = inspector.level && pattern.isParallel && !areApart();
  const bool triesBits = mayMeet && !numbering && !certainlyMeets();
  Chosen chosen = wantedBits(wishes.sets && pattern.isParallel);
  for (int trail = 0; trail < inspector.trailCount; ++trail)
    chosen[trail] = chosen[trail] || (triesBits && has(trail, trail::Orders)) ||
                    (has(trail, trail::Updates) && !isSorted(trail) &&
                     pattern.trails[trail].touchedBytes <=
                         pattern.trails[trail].hull.size());
  if (!mark(chosen, {0, iterations}))
    return std::nullopt;
  for (int trail = 0; trail < inspector.trailCount; ++trail)
    if (wishes.sets || has(trail, trail::Steers))
      keepParts(trail);
  if (mayMeet && !(triesBits && areApart()))
    findLevels();
  for (int trail = 0; trail < inspector.trailCount; ++trail) {
    if (!has(trail, trail::Updates))
      continue;
    pattern.trails[trail].isDisjoint = touchesOnce(trail);
    if (wishes.gathers && inspector.trails[trail].launchGather &&
        !touchesOnce(trail))
      findGather(trail);
  }
  return std::move(pattern);
}

std::optional<std::vector<Pattern::Trail>> Survey::partOf(const Pattern &whole,
                                                          Range some) {
  some = some.within({0, iterations});
  if (some.empty())
    return std::vector<Pattern::Trail>(whole.trails.size());
  Chosen chosen(inspector.trailCount);
  for (int trail = 0; trail < inspector.trailCount; ++trail)
    chosen[trail] = has(trail, trail::Bounds);
  if (!take(Measurement(inspector, pass, nullptr).of(some)) ||
      !mark(chosen, some))
    return std::nullopt;
  for (int trail = 0; trail < inspector.trailCount; ++trail)
    if (Pattern::Trail &found = pattern.trails[trail]; !bits[trail].empty())
      found.parts = *partsOf(bits[trail], found.hull, shiftOf(trail), LONG_MAX);
  return std::move(pattern.trails);
}

} // namespace pemap::runtime
