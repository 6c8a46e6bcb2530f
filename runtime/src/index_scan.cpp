#include "index_scan.h"

#include "host_memory.h"
#include "threads.h"

#include <limits>
#include <utility>

namespace pemap::runtime {
namespace {

using FieldValues = IndexScanner::FieldValues;

/// Waking the team pays from a few pieces of this many records.
constexpr long recordsPerPiece = 1L << 16;
constexpr long minPiecesForTeam = 4;
constexpr long minRecordsToShare = 256;

Values hullOf(Values a, Values b) {
  if (a.low > a.high || b.low > b.high)
    return a.low > a.high ? b : a;
  return {min(a.low, b.low), max(a.high, b.high)};
}

template <class T> Values scanOneField(const Rectangle &records) {
  T low = std::numeric_limits<T>::max();
  T high = std::numeric_limits<T>::min();
  const auto scanAt = [&](auto pitch) {
    for (long index = 0; index < records.rows; ++index) {
      const T value = load<T>(records.begin + index * pitch);
      low = std::min(low, value);
      high = std::max(high, value);
    }
  };
  if (records.pitch == sizeof(T))
    scanAt(std::integral_constant<long, sizeof(T)>());
  else
    scanAt(records.pitch);
  return {low, high};
}

/// Records of several fields have no gaps between them.
template <class T> void scanFields(const Rectangle &records, Values *found) {
  const long fields = records.width / static_cast<long>(sizeof(T));
  if (fields == 1) {
    *found = hullOf(*found, scanOneField<T>(records));
    return;
  }
  // Each lane sees one field, and there are enough of them to fill vectors.
  constexpr long lanesPerField = 64;
  std::array<T, IndexScanner::maxFields * lanesPerField> low, high;
  low.fill(std::numeric_limits<T>::max());
  high.fill(std::numeric_limits<T>::min());
  for (long first = 0; first < records.rows; first += lanesPerField) {
    const Address begin = records.row(first).begin;
    const long lanes = fields * std::min(lanesPerField, records.rows - first);
    for (long lane = 0; lane < lanes; ++lane) {
      const T value = load<T>(begin + lane * static_cast<long>(sizeof(T)));
      low[lane] = std::min(low[lane], value);
      high[lane] = std::max(high[lane], value);
    }
  }
  for (long lane = 0; lane < fields * lanesPerField; ++lane)
    found[lane % fields] =
        hullOf(found[lane % fields], {low[lane], high[lane]});
}

using Scanner = void (*)(const Rectangle &, Values *);

#ifdef __x86_64__
/// The baseline instructions have no minimum of 32 bits, nor a comparison
/// of 64.
template <class T>
[[gnu::target("avx2"), gnu::flatten]] void
scanWithAvx2(const Rectangle &records, Values *found) {
  scanFields<T>(records, found);
}

template <class T> Scanner scannerOf() {
  return __builtin_cpu_supports("avx2") ? scanWithAvx2<T> : scanFields<T>;
}
#else
template <class T> Scanner scannerOf() { return scanFields<T>; }
#endif

/// What `make` gives for a value of the type.
template <class Make> auto forType(detail::IntegerType type, Make make) {
  const auto withSign = [&]<class Signed>(Signed value) {
    return type.isSigned ? make(value) : make(std::make_unsigned_t<Signed>());
  };
  switch (type.bytes) {
  case 1:
    return withSign(std::int8_t());
  case 2:
    return withSign(std::int16_t());
  case 4:
    return withSign(std::int32_t());
  default:
    return withSign(std::int64_t());
  }
}

Scanner scannerOf(detail::IntegerType type) {
  return forType(type, []<class T>(T) { return scannerOf<T>(); });
}

template <class T> Values risingValues(const std::vector<Rectangle> &runs) {
  if (runs.empty())
    return noValues;
  const T first = load<T>(runs.front().begin);
  T latest = first;
  bool falls = false;
  for (const Rectangle &run : runs)
    for (long index = 0; index < run.rows; ++index) {
      const T value = load<T>(run.begin + index * run.pitch);
      falls |= value < std::exchange(latest, value);
    }
  return falls ? noValues : Values{first, latest};
}

FieldValues scanRecords(const std::vector<Rectangle> &runs,
                        detail::IntegerType type) {
  std::vector<Rectangle> pieces;
  long records = 0;
  for (const Rectangle &run : runs) {
    records += run.rows;
    for (long first = 0; first < run.rows; first += recordsPerPiece)
      pieces.push_back({run.row(first).begin, run.width, run.pitch,
                        std::min(recordsPerPiece, run.rows - first)});
  }

  const Scanner scanner = scannerOf(type);
  const long wanted = ceilDiv(records, recordsPerPiece);
  const long blocks = wanted < minPiecesForTeam ? 1 : wanted;
  FieldValues all;
  all.fill(noValues);
  std::vector<FieldValues> partials(blocks, all);
  auto scanBlock = [&](long block) {
    const Range part = Range{0, std::ssize(pieces)}.part(block, blocks);
    for (long index = part.begin; index < part.end; ++index)
      scanner(pieces[index], partials[block].data());
  };
  runBlocks(blocks, scanBlock);
  for (const FieldValues &partial : partials)
    std::ranges::transform(all, partial, all.begin(), hullOf);
  return all;
}

} // namespace

Values allValuesOf(detail::IntegerType type) {
  const Index count = Index{1} << (8 * type.bytes);
  return type.isSigned ? Values{-count / 2, count / 2 - 1}
                       : Values{0, count - 1};
}

Index loadInteger(Address at, detail::IntegerType type) {
  Values found = noValues;
  scannerOf(type)({at, static_cast<long>(type.bytes), 0, 1}, &found);
  return found.low;
}

Values valuesIfRising(const std::vector<Rectangle> &runs,
                      detail::IntegerType type) {
  return forType(type, [&]<class T>(T) { return risingValues<T>(runs); });
}

bool IndexScanner::Pass::serves(const Rectangle &run,
                                detail::IntegerType asked) const {
  const Range stretch = records.hull();
  return asked.bytes == type.bytes && asked.isSigned == type.isSigned &&
         (run.pitch == run.width || run.pitch == records.pitch) &&
         (run.begin - records.begin) % run.width == 0 &&
         run.rowsWithin(stretch).rows * run.pitch == stretch.size();
}

Values IndexScanner::Pass::extendTo(const Rectangle &run) const {
  const Range stretch = records.hull();
  const Rectangle inside = run.rowsWithin(stretch);
  Values values = fields[(inside.begin - stretch.begin) / run.width];
  if (run.pitch == run.width)
    for (const Values field : fields)
      values = hullOf(values, field);
  const Range whole = run.hull();
  const std::vector ends = {run.rowsWithin({whole.begin, stretch.begin}),
                            run.rowsWithin({stretch.end, whole.end})};
  return hullOf(values, scanRecords(ends, type).front());
}

Values IndexScanner::scan(const std::vector<Rectangle> &runs,
                          detail::IntegerType type) {
  if (runs.size() != 1 || runs.front().rows < minRecordsToShare ||
      runs.front().pitch % runs.front().width != 0 ||
      runs.front().pitch > maxFields * runs.front().width)
    return scanRecords(runs, type).front();

  const Rectangle &run = runs.front();
  for (const Pass &pass : passes)
    if (pass.serves(run, type))
      return pass.extendTo(run);
  // Without the ends, which a neighbouring question may not include.
  constexpr long margin = 2;
  const Rectangle records = {run.row(margin).begin, run.pitch, run.pitch,
                             run.rows - 2 * margin};
  passes.push_back({records, type, scanRecords({records}, type)});
  return passes.back().extendTo(run);
}

} // namespace pemap::runtime
