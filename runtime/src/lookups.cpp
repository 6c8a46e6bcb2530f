#include "lookups.h"

#include "errno_guard.h"
#include "host_memory.h"
#include "nest_state.h"
#include "region_run.h"
#include "session.h"
#include "trace.h"

#include <atomic>
#include <bit>
#include <cstring>
#include <limits>
#include <mutex>

namespace pemap::runtime {
namespace {

constexpr long maxRows = 1L << 26;
/// Waking the team pays from a few pieces of this many integers.
constexpr long integersPerPiece = 1L << 16;
constexpr long minPiecesForTeam = 4;

constexpr Values noValues = {0, -1};

template <class T> T load(Address at) {
  T value;
  std::memcpy(&value, pointerTo(at), sizeof(T));
  return value;
}

Values hullOf(Values a, Values b) {
  if (a.low > a.high || b.low > b.high)
    return a.low > a.high ? b : a;
  return {min(a.low, b.low), max(a.high, b.high)};
}

Values allValuesOf(detail::IntegerType type) {
  const Index count = Index{1} << (8 * type.bytes);
  return type.isSigned ? Values{-count / 2, count / 2 - 1}
                       : Values{0, count - 1};
}

template <class T> Values scanRun(const Rectangle &run) {
  T low = std::numeric_limits<T>::max();
  T high = std::numeric_limits<T>::min();
  const auto scanAt = [&](auto pitch) {
    for (long index = 0; index < run.rows; ++index) {
      const T value = load<T>(run.begin + index * pitch);
      low = std::min(low, value);
      high = std::max(high, value);
    }
  };
  if (run.pitch == sizeof(T))
    scanAt(std::integral_constant<long, sizeof(T)>());
  else
    scanAt(run.pitch);
  return {low, high};
}

using Scanner = Values (*)(const Rectangle &);

#ifdef __x86_64__
/// The baseline instructions have no minimum of 32 bits, nor a comparison
/// of 64.
template <class T>
[[gnu::target("avx2"), gnu::flatten]] Values
scanWithAvx2(const Rectangle &run) {
  return scanRun<T>(run);
}

template <class T> Scanner scannerOf() {
  return __builtin_cpu_supports("avx2") ? scanWithAvx2<T> : scanRun<T>;
}
#else
template <class T> Scanner scannerOf() { return scanRun<T>; }
#endif

template <class Signed> Scanner scannerOf(bool isSigned) {
  return isSigned ? scannerOf<Signed>()
                  : scannerOf<std::make_unsigned_t<Signed>>();
}

Scanner scannerOf(detail::IntegerType type) {
  const std::array bySize = {scannerOf<std::int8_t>(type.isSigned),
                             scannerOf<std::int16_t>(type.isSigned),
                             scannerOf<std::int32_t>(type.isSigned),
                             scannerOf<std::int64_t>(type.isSigned)};
  return bySize[std::countr_zero(type.bytes)];
}

Values scan(const std::vector<Rectangle> &runs, detail::IntegerType type) {
  std::vector<Rectangle> pieces;
  long integers = 0;
  for (const Rectangle &run : runs) {
    integers += run.rows;
    for (long first = 0; first < run.rows; first += integersPerPiece)
      pieces.push_back({run.row(first).begin, run.width, run.pitch,
                        std::min(integersPerPiece, run.rows - first)});
  }

  const Scanner scanner = scannerOf(type);
  const long count = std::ssize(pieces);
  const long shares = std::min(count, ceilDiv(integers, integersPerPiece));
  std::atomic<long> next = 0;
  std::mutex mutex;
  Values all = noValues;
  auto work = [&](int /*member*/) {
    Values own = noValues;
    for (long share = next++; share < shares; share = next++) {
      const Range part = Range{0, count}.part(share, shares);
      for (long index = part.begin; index < part.end; ++index)
        own = hullOf(own, scanner(pieces[index]));
    }
    const std::scoped_lock lock(mutex);
    all = hullOf(all, own);
  };
  if (shares < minPiecesForTeam)
    work(0);
  else
    runTeam(work);
  return all;
}

/// A launcher has changed nothing yet, but the device may hold earlier results.
template <class Ask> auto withSession(pemap_region &region, Ask ask) {
  const ErrnoGuard guard;
  const RegionRun &run = RegionRun::of(region);
  try {
    return ask(run.session);
  } catch (const DeviceError &error) {
    stop(run.describe(error.what()));
  }
}

} // namespace

void Lookups::beginNest() {
  constexpr long weightAlwaysKept = 1L << 20;
  constexpr long itemsAlwaysKept = 64;
  readForThisNest.clear();
  if (weight > weightAlwaysKept + itemsAlwaysKept * heaviest)
    *this = {};
}

void Lookups::addWeight(long rows) {
  constexpr long weightOfItem = 64;
  weight += weightOfItem + rows;
  heaviest = std::max(heaviest, rows);
}

Lookups::Answer &Lookups::answerToQuestion() {
  const size_t hash = question.positions.hash();
  const auto [first, last] = answers.equal_range(hash);
  for (auto entry = first; entry != last; ++entry)
    if (entry->second.question == question)
      return entry->second;
  addWeight(0);
  return answers.emplace(hash, Answer{question, {}, {}, {}})->second;
}

/// Brings the positions up to date on the host, and returns those that can be
/// read. Nothing if they are absurd.
std::optional<std::vector<Rectangle>> Lookups::prepareToRead(Answer &answer,
                                                             Session *session) {
  answer.witness = {};
  const Footprint &positions = question.positions;
  if (!positions.isPlausible())
    return std::nullopt;
  if (positions.accesses().empty())
    return std::vector<Rectangle>();

  // The positions come first, and the ends of rows may follow.
  const Access &access = positions.accesses().front();
  ByteSet bytes;
  std::vector<Rectangle> runs;
  try {
    bytes = positions.bytesWhere([](const Access &) { return true; });
    runs = positions.positionsOf(access);
  } catch (const TooIntricate &) {
    return std::nullopt;
  }
  if (access.has(Maybe)) {
    const std::optional<ByteSet> pages = readablePagesOf(bytes);
    if (!pages)
      return std::nullopt;
    bytes = bytes & *pages;
    // An entry is of use only if its end can be read too.
    const long toEnd = question.endDistance;
    for (const long distance : {0L, toEnd}) {
      std::vector<Rectangle> readable;
      for (const Rectangle &run : runs)
        pages->forEachRun(run.hull().shifted(distance), [&](Range window) {
          const Rectangle part = run.rowsWithin(window.shifted(-distance));
          if (part.rows > 0)
            readable.push_back(part);
        });
      runs = std::move(readable);
    }
  }
  if (session)
    session->hostReads(bytes);
  answer.witness.bytes = std::move(bytes);
  readForThisNest.push_back(&answer);
  return runs;
}

Values Lookups::values(detail::IntegerType type, Session *session) {
  question.asksForRows = false;
  question.isSigned = type.isSigned;
  question.endDistance = 0;
  Answer &answer = answerToQuestion();
  if (!session || !session->isUnchanged(answer.witness)) {
    const HostSpan span("check", [] { return "index range"; });
    const auto runs = prepareToRead(answer, session);
    answer.values = runs ? scan(*runs, type) : allValuesOf(type);
  }
  return answer.values;
}

std::shared_ptr<const RowSelection> Lookups::rows(long endDistance,
                                                  Session *session) {
  question.asksForRows = true;
  question.isSigned = false;
  question.endDistance = endDistance;
  if (endDistance != 0)
    question.positions.repeatPositionsAt(endDistance);
  Answer &answer = answerToQuestion();
  if (session && session->isUnchanged(answer.witness))
    return answer.rows;

  const HostSpan span("check", [] { return "table of rows"; });
  const auto runs = prepareToRead(answer, session);
  long count = 0;
  if (!runs || std::ranges::any_of(*runs, [&](const Rectangle &run) {
        return (count += run.rows) > maxRows;
      }))
    return answer.rows = nullptr;
  rowsRead.resize(count);
  auto row = rowsRead.begin();
  for (const Rectangle &run : *runs) {
    for (long index = 0; index < run.rows; ++index) {
      const Address slot = run.row(index).begin;
      *row++ = {slot, load<Address>(slot),
                endDistance == 0 ? 0 : load<Address>(slot + endDistance)};
    }
  }
  if (!answer.rows || answer.rows->rows() != rowsRead) {
    answer.rows = std::make_shared<const RowSelection>(rowsRead, endDistance);
    addWeight(count);
  }
  return answer.rows;
}

void Lookups::entrustTo(const Session &session, const Footprint &footprint) {
  for (Answer *answer : readForThisNest) {
    const ByteSet &bytes = answer->witness.bytes;
    const ByteSet written = footprint.bytesWhere([&](const Access &access) {
      return access.writes && access.byKernel() && bytes.overlaps(access.hull);
    });
    if (!written.overlaps(bytes))
      session.vouchFor(answer->witness);
  }
}

bool Lookups::hasConflict(const Footprint &footprint) {
  if (!footprint.hasRows())
    return footprint.hasConflict();
  const auto [first, last] = withoutConflict.equal_range(footprint.hash());
  if (std::any_of(first, last,
                  [&](const auto &known) { return known.second == footprint; }))
    return false;
  if (footprint.hasConflict())
    return true;
  withoutConflict.emplace(footprint.hash(), footprint);
  addWeight(0);
  return false;
}

} // namespace pemap::runtime

namespace pemap {

using namespace runtime;

Values Nest::scan(detail::IntegerType type, Array array, Index offset,
                  std::initializer_list<Extent> extents, Flags flags) noexcept {
  // After a failed guard the box may be anywhere.
  if (!guardsHold)
    return noValues;
  return withSession(*region, [&](Session *session) {
    state->lookups.positions().assignPositions(
        state->footprint.arrays()[array.index], offset, extents, flags,
        static_cast<long>(type.bytes));
    return state->lookups.values(type, session);
  });
}

Array Nest::family(const char *name, size_t unit) noexcept {
  return array(name, nullptr, unit);
}

Array Nest::rows(Array family, Array table, Index offset,
                 std::initializer_list<Extent> extents, Flags flags,
                 long endDistance) noexcept {
  if (!guardsHold)
    return family;
  auto selection = withSession(*region, [&](Session *session) {
    state->lookups.positions().assignPositions(
        state->footprint.arrays()[table.index], offset, extents, flags,
        sizeof(void *));
    return state->lookups.rows(endDistance, session);
  });
  require(selection != nullptr);
  if (!selection)
    return family;
  const Flags inherited = flags | state->footprint.arrays()[table.index].flags;
  const std::vector<Access> &read = state->lookups.positions().accesses();
  return {state->footprint.addSelection(
      family.index, std::move(selection), inherited & Maybe,
      {table.index, read.empty() ? Range() : read.front().offsets})};
}

} // namespace pemap
