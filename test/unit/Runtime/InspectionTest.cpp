// Properties of what inspections find, and of the copies that follow from it.
#include "Launchers.h"

#include "copy_plan.h"
#include "files.h"
#include "inspect/pattern_file.h"
#include "inspect/survey.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

namespace pemap::test {
namespace {

using namespace runtime;
using Inspecting = RuntimeTest;

constexpr Address arrayBase = 1 << 20;

struct Touch {
  long element;
  bool writes;
};
using Iterations = std::vector<std::vector<Touch>>;

/// Tells of listed touches of 4-byte elements.
struct Listed {
  using Reads = Trail<0, 2, trail::Reads | trail::Orders | trail::Bounds>;
  using Writes = Trail<1, 2, trail::Writes | trail::Orders | trail::Bounds>;
  static constexpr int trails = 2, rank = 1;

  const Iterations *iterations;

  template <class Trace> void operator()(Trace &trace, long index) const {
    for (const auto [element, writes] : (*iterations)[index])
      if (writes)
        trace.touches(Writes(), arrayBase + 4 * element, 4);
      else
        trace.touches(Reads(), arrayBase + 4 * element, 4);
  }
};

std::optional<Pattern> survey(const Iterations &iterations,
                              const Survey::Judge &judge) {
  Footprint footprint;
  const Array array = {footprint.addArray(arrayBase, 4)};
  const Listed listed = {&iterations};
  detail::AnyInspector any = {};
  any.object = &listed;
  any.rank = 1;
  any.counts[0] = std::ssize(iterations);
  any.trailCount = 2;
  // So many bytes make the survey share its passes among threads.
  any.trails[0] = follow<Listed::Reads>(array, 1 << 12);
  any.trails[1] = follow<Listed::Writes>(array, 1 << 12);
  any.measure = detail::measure<Listed>;
  any.mark = detail::mark<Listed>;
  any.level = detail::level<Listed>;
  return Survey(any, footprint).onHost(nullptr, {.sets = true}, judge);
}

Pattern inspect(const Iterations &iterations) {
  return survey(iterations, nullptr).value();
}

class Random {
public:
  explicit Random(unsigned seed) : engine(seed) {}

  long below(long limit) { return static_cast<long>(engine() % limit); }

  /// Blocks at one or two strides, some of them moved; or no order at all.
  std::vector<long> elements() {
    const long width = 1 + below(12), rows = 1 + below(20);
    const long pitch = width + below(3000), first = below(2000) - 1000;
    const long planePitch = (rows + below(4)) * pitch + (below(4) == 0 ? 1 : 0);
    const long disorder = below(3) * below(40);
    std::set<long> all;
    for (long plane = below(12); plane >= 0; --plane)
      for (long row = 0; row < rows; ++row) {
        const long moved = below(100) < disorder ? below(pitch) : 0;
        for (long column = 0; column < width; ++column)
          all.insert(first + plane * planePitch + row * pitch + moved + column);
      }
    std::vector<long> shuffled(all.begin(), all.end());
    std::ranges::shuffle(shuffled, engine);
    return shuffled;
  }

  Iterations iterations() {
    const long count = 2 + below(300), range = count << below(8);
    const long mostReads = below(3), sharedWrites = below(2);
    Iterations all(count);
    for (long index = 0; index < count; ++index) {
      for (long read = below(mostReads + 1); read > 0; --read)
        all[index].push_back({below(range) - 70, false});
      all[index].push_back({sharedWrites ? below(range) : index * 3, true});
      if (below(count) == 0)
        all[index].push_back({all[index].back().element, below(2) == 0});
    }
    return all;
  }

  /// Writes in order, up or down, and reads nearby. A few of either may stray
  /// beyond what the first and last iterations suggest.
  Iterations sweep() {
    const long count = 40 + below(400), band = 1 + below(count);
    const long stride = (1 + below(2)) * (below(2) == 0 ? 1 : -1);
    Iterations all(count);
    for (long index = 0; index < count; ++index) {
      for (long read = below(3); read > 0; --read)
        all[index].push_back({index * stride + below(2 * band) - band, false});
      all[index].push_back({index * stride, true});
    }
    const long far = (below(12) - 6) * count;
    for (long stray = below(2) * below(5); stray > 0; --stray)
      all[below(count)].push_back({far, below(2) == 0});
    // Around as many touches as a leveller remembers.
    std::vector<Touch> &longest = all[below(count)];
    const bool writes = below(2) == 0;
    const long first = below(count) * stride;
    for (long touch = below(2) * (500 + below(30)); touch > 0; --touch)
      longest.push_back({first + touch / 100, writes});
    return all;
  }

private:
  std::mt19937 engine;
};

std::multiset<long> elementsIn(const std::vector<Copy> &copies, bool stored) {
  std::multiset<long> all;
  for (const Copy &copy : copies)
    copy.forEachRow([&](Range row) {
      for (Address at = row.begin; at < row.end; at += 4)
        if (!stored || !copy.only || copy.only->contains(Range{at, at + 4}))
          all.insert((at - arrayBase) / 4);
    });
  return all;
}

TEST_F(Inspecting, MergedCopiesCoverExactlyWhatIsTouched) {
  std::map<std::string, int> seen;
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<long> elements = Random(seed).elements();
    const std::multiset<long> touched(elements.begin(), elements.end());
    Iterations iterations;
    for (const long element : elements)
      iterations.push_back({{element, true}});
    const Pattern::Trail written = inspect(iterations).trails[1];
    const ByteSet bytes = written.bytesAt(arrayBase);
    if (written.parts.empty()) {
      EXPECT_EQ(written.hull,
                (Range{4 * *touched.begin(), 4 * *touched.rbegin() + 4}));
      continue;
    }
    Copy like = {Direction::ToHost, {}, 0};
    const std::vector<Copy> boxes = boxesOf(bytes, like);
    EXPECT_EQ(elementsIn(boxes, false), touched);
    seen["volume"] += boxes.size() == 1 && boxes[0].planes > 1;

    like.packer = seed % 2 ? detail::launchPacking<true> : nullptr;
    const std::vector<Copy> best =
        planCopies(bytes, like, [](const ByteSet &gaps) { return gaps; });
    EXPECT_EQ(elementsIn(best, true), touched);
    EXPECT_LE(best.size(), boxes.size());
    seen["packed"] += !best[0].runs.empty();
    seen["span"] += best[0].only != nullptr;
  }
  for (const char *form : {"volume", "packed", "span"})
    EXPECT_GT(seen[form], 2) << form;
}

bool meet(const std::vector<Touch> &first, const std::vector<Touch> &second) {
  for (const Touch one : first)
    for (const Touch other : second)
      if (one.element == other.element && (one.writes || other.writes))
        return true;
  return false;
}

/// Counts from 0.
std::vector<unsigned> levelsIn(const Pattern &pattern, size_t iterations) {
  std::vector<unsigned> found(iterations, pattern.places.empty() ? 0 : ~0U);
  for (size_t level = 0; level + 1 < pattern.levelStarts.size(); ++level)
    for (unsigned at = pattern.levelStarts[level];
         at < pattern.levelStarts[level + 1]; ++at)
      found[pattern.places[at]] = level;
  return found;
}

TEST_F(Inspecting, LevelsKeepEveryDependenceAndAreAsFewAsPossible) {
  int independent = 0, ordered = 0, early = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const Iterations iterations =
        seed % 2 ? Random(seed).iterations() : Random(seed).sweep();
    std::vector<unsigned> least(iterations.size());
    for (size_t later = 0; later < iterations.size(); ++later)
      for (size_t earlier = 0; earlier < later; ++earlier)
        if (meet(iterations[earlier], iterations[later]))
          least[later] = std::max(least[later], least[earlier] + 1);

    const Pattern pattern = survey(iterations, [&](const Pattern &) {
                              return ++early > 0;
                            }).value();
    const unsigned depth = std::ranges::max(least) + 1;
    ASSERT_EQ(pattern.isParallel, depth <= iterations.size() / 2);
    if (!pattern.isParallel)
      continue;
    EXPECT_EQ(levelsIn(pattern, iterations.size()), least);
    ++(depth == 1 ? independent : ordered);
  }
  EXPECT_GT(independent, 10);
  EXPECT_GT(ordered, 200);
  EXPECT_GT(early, 100);
}

TEST_F(Inspecting, LevelsBeyondTheHighestKeepEveryDependence) {
  constexpr long chains = 3;
  for (const long count : {chains * 0xffff - 2, chains * 0xffff, 450'000L}) {
    SCOPED_TRACE(count);
    Iterations iterations;
    for (long index = 0; index < count; ++index)
      iterations.push_back({{index - chains, false}, {index, true}});
    const std::vector<unsigned> levels = levelsIn(inspect(iterations), count);
    for (long index = chains; index < count; ++index)
      ASSERT_LT(levels[index - chains], levels[index]) << index;
    EXPECT_LE(std::ranges::max(levels), count / chains + 2);
  }
}

TEST_F(Inspecting, TheJudgeSeesAForecastAndMayEndTheInspection) {
  constexpr long count = 1024;
  Iterations iterations;
  for (long index = 0; index < count; ++index)
    iterations.push_back({{index ^ 1, false}, {index, true}});
  Pattern seen;
  EXPECT_FALSE(survey(iterations, [&](const Pattern &forecast) {
    seen = forecast;
    return false;
  }));
  ASSERT_EQ(seen.trails.size(), 2U);
  EXPECT_EQ(seen.jumps, count);
  EXPECT_EQ(seen.trails[1].hull, (Range{0, 4 * count}));
  EXPECT_EQ(seen.trails[1].touchedBytes, 4 * count);
}

TEST_F(Inspecting, RowsAreMarkedExactly) {
  using Row = Trail<0, 2, trail::Writes>;
  for (size_t first = 0; first < 130; ++first)
    for (size_t count = 0; first + count <= 256; ++count) {
      std::array<size_t, 4> words = {}, expected = {};
      detail::Marker<1> marker = {};
      giveCells(marker.views[0], {0, 1024}, 2, words.data());
      marker.touches(Row(), 4 * first, 4 * count);
      for (size_t unit = first; unit < first + count; ++unit)
        expected[unit / 64] |= size_t{1} << unit % 64;
      ASSERT_EQ(words, expected) << first << " " << count;
    }
}

constexpr Digest sampleKey = {11, 12};

Pattern sample() {
  return {
      {1, 2},
      {{{-8, 400}, 64, {{-8, 16, 128, 4}}, {0, 1}, {5, 0}, {5}, {0, 1}, true}},
      3,
      true,
      {0, 2, 1, 3},
      {0, 2, 4},
      4};
}

TEST(PatternFile, VersionOneOpensWhole) {
  EXPECT_TRUE(decode(readFile(PEMAP_SAMPLES "/version-1.pattern"), sampleKey) ==
              sample());
}

TEST(PatternFile, AnyDamageIsNamed) {
  const std::string whole = encode(sampleKey, sample());
  EXPECT_TRUE(decode(whole, sampleKey) == sample());
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 4;
    const char *cause = at < 8    ? "not a saved"
                        : at < 16 ? "version"
                                  : "damaged";
    EXPECT_THAT([&] { decode(changed, sampleKey); },
                testing::ThrowsMessage<BadPattern>(testing::HasSubstr(cause)));
    EXPECT_THROW(decode(whole.substr(0, at), sampleKey), BadPattern);
  }
  EXPECT_THAT(
      [&] { decode(whole, {11, 13}); },
      testing::ThrowsMessage<BadPattern>(testing::HasSubstr("another loop")));
}

} // namespace
} // namespace pemap::test
