// Footprints that depend on data, small devices, and conditional writes.
#include "Launchers.h"
#include "gpu.h"

#include <algorithm>
#include <array>
#include <latch>
#include <random>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

namespace pemap::test {
namespace {

using Bounds = std::pair<Index, Index>;

Bounds boundsOf(Values values) { return {values.low, values.high}; }

class IndexRanges : public RuntimeTest {
protected:
  template <class T>
  Bounds scan(const void *base, size_t unit, Index offset,
              std::initializer_list<Extent> extents, Flags flags = NoFlags) {
    Nest nest(&region, siteWith());
    EXPECT_TRUE(nest.iterates({2}, 1, 1));
    return boundsOf(nest.valuesOf<T>(nest.array("indices", base, unit), offset,
                                     extents, flags));
  }

  template <class T> void expectRandomBoxesScanned() {
    std::vector<T> values(4000);
    std::mt19937_64 random(values.size());
    for (T &value : values)
      value = static_cast<T>(random());
    for (int trial = 0; trial < 50; ++trial) {
      const long rows = 1 + random() % 9;
      const long columns = 1 + random() % 70;
      const long pitch = static_cast<long>(random() % 200) - 100;
      const long stride = static_cast<long>(random() % 7) - 3;
      Bounds expected = {values[2000], values[2000]};
      for (long at = 0; at < rows * columns; ++at) {
        const T value =
            values[2000 + at / columns * pitch + at % columns * stride];
        expected = {min(expected.first, value), max(expected.second, value)};
      }
      EXPECT_TRUE(scan<T>(values.data(), sizeof(T), 2000,
                          {{rows, pitch}, {columns, stride}}) == expected);
    }
  }

  /// out[i] = in[indices[i]]. Returns the bounds that the launcher was given.
  Bounds gather(int *out, const int *in, const int *indices, long count) {
    Nest nest(&region, siteWith());
    EXPECT_TRUE(nest.iterates({count}, 2, 1));
    const Array outArray = nest.array("out", out, sizeof(int));
    const Array inArray = nest.array("in", in, sizeof(int));
    const Array indexArray = nest.array("indices", indices, sizeof(int));
    const Values range = nest.valuesOf<int>(indexArray, 0, {{count, 1}});
    nest.reads(indexArray, {0}, {along(count, 1)});
    nest.reads(inArray, {range.low}, {{range.high - range.low + 1, 1}}, Maybe);
    nest.writes(outArray, {0}, {along(count, 1)});
    EXPECT_TRUE(runMap<1>(nest, [&](auto at) {
      return [out = at(outArray, out), in = at(inArray, in),
              indices = at(indexArray, indices)](long i) {
        out[i] = in[indices[i]];
      };
    }));
    return boundsOf(range);
  }
};

TEST_F(IndexRanges, AreExactForEveryTypeAndBox) {
  expectRandomBoxesScanned<signed char>();
  expectRandomBoxesScanned<unsigned char>();
  expectRandomBoxesScanned<short>();
  expectRandomBoxesScanned<unsigned short>();
  expectRandomBoxesScanned<int>();
  expectRandomBoxesScanned<unsigned>();
  expectRandomBoxesScanned<long>();
  expectRandomBoxesScanned<unsigned long>();

  const std::vector<int> many = countingFrom(-7, 300001);
  EXPECT_TRUE(scan<int>(many.data(), 4, 0, {{300001, 1}}) ==
              Bounds(-7, 299993));
  EXPECT_TRUE(scan<int>(many.data(), 1, 4, {{10, 12}}) == Bounds(-6, 21));
  EXPECT_TRUE(scan<int>(many.data(), 4, 0, {{0, 1}}) == Bounds(0, -1));
  EXPECT_TRUE(scan<short>(many.data(), 2, 0, {{Index{1} << 70, 1}}, Maybe) ==
              Bounds(-32768, 32767));
}

TEST_F(IndexRanges, SkipWhatCannotBeRead) {
  const long page = sysconf(_SC_PAGESIZE);
  const long perPage = page / static_cast<long>(sizeof(int));
  auto *values =
      static_cast<int *>(mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::iota(values, values + 3 * perPage, 0);
  ASSERT_EQ(mprotect(values, page, PROT_NONE), 0);
  ASSERT_EQ(mprotect(values + 2 * perPage, page, PROT_NONE), 0);
  EXPECT_TRUE(scan<int>(values, 4, 1, {{3 * perPage / 2, 2}}, Maybe) ==
              Bounds(perPage + 1, 2 * perPage - 1));
  munmap(values, 3 * page);
}

TEST_F(IndexRanges, AreScannedAgainOnlyAfterAChange) {
  const std::vector<int> in = countingFrom(100, 50);
  std::vector<int> indices = countingFrom(5, 20);
  std::vector<int> out(20);
  const auto run = [&] {
    return gather(out.data(), in.data(), indices.data(), 20);
  };
  EXPECT_TRUE(run() == Bounds(5, 24));
  indices[0] = 0; // Behind the runtime's back, to show that it does not look.
  EXPECT_TRUE(run() == Bounds(5, 24));
  PEMAP_WRITE(&region, indices[0]) = 2;
  EXPECT_TRUE(run() == Bounds(2, 24));
  for (int step = 1; step <= 3; ++step) {
    ASSERT_TRUE(increment(&region, indices.data(), indices.data(), 20));
    if (step == 3) {
      EXPECT_EQ(PEMAP_READ(&region, indices[19]), 27);
    }
    EXPECT_TRUE(run() == Bounds(2 + step, 24 + step));
  }
  pemap_sync(&region);
  EXPECT_EQ(out[19], 127);
  indices[3] = 49;
  EXPECT_TRUE(run() == Bounds(5, 49));
  pemap_sync(&region);
}

TEST_F(IndexRanges, StayExactWhereTheyShareAPass) {
  std::mt19937 random(site.pemap_line);
  for (int trial = 0; trial < 60; ++trial) {
    const long fields = 1 + random() % 9;
    const long records = trial == 0 ? 300000 : 300 + random() % 300;
    // Extremes lie near the ends, where the questions differ.
    std::vector<int> values((records + 8) * fields);
    for (long at = 0; at < std::ssize(values); ++at)
      values[at] = static_cast<int>(at % fields * 1000 + random() % 900);
    for (long at = 0; at < 8 * fields; ++at)
      values[random() % 2 != 0 ? at : values.size() - 1 - at] =
          static_cast<int>(random() % 30000) - 10000;

    Nest nest(&region, siteWith());
    ASSERT_TRUE(nest.iterates({2}, 1, 1));
    const Array array = nest.array("values", values.data(), sizeof(int));
    for (int question = 0; question < 12; ++question) {
      const long first = random() % (4 * fields);
      const long stride = random() % 4 == 0 ? 1 : fields;
      const long count = records * fields / stride + random() % 4;
      Bounds expected = {values[first], values[first]};
      for (long at = first; at < first + count * stride; at += stride)
        expected = {min(expected.first, values[at]),
                    max(expected.second, values[at])};
      EXPECT_TRUE(boundsOf(nest.valuesOf<int>(array, first,
                                              {{count, stride}})) == expected);
    }
  }
}

TEST_F(IndexRanges, AreRememberedOnThreadsUntilAWriteMayHaveHappened) {
  runtime::settings().target = Target::Auto;
  constexpr long count = 200000;
  const std::vector<int> in(100);
  std::vector<int> indices(count, 1);
  std::vector<int> out(count);
  // Changes an index behind the runtime's back, to show whether it looks.
  const auto scansAgainAfter = [&](auto event) {
    pemap_sync(&region);
    indices[0] = 1;
    gather(out.data(), in.data(), indices.data(), count);
    event();
    indices[0] = 0;
    return gather(out.data(), in.data(), indices.data(), count).first == 0;
  };
  const auto incrementing = [&](int *first, long length, int times = 1) {
    return [=, this] {
      for (int time = 0; time < times; ++time)
        if (PEMAP_OFFER(&region, 0))
          increment(&region, first, first, length, InHostLoop);
    };
  };
  EXPECT_FALSE(scansAgainAfter([&] { PEMAP_WRITE(&region, out[5]) = 1; }));
  EXPECT_FALSE(scansAgainAfter(incrementing(out.data(), count)));
  EXPECT_FALSE(scansAgainAfter(incrementing(out.data(), 2)));
  EXPECT_TRUE(PEMAP_RESIDENT(&region));

  EXPECT_TRUE(scansAgainAfter([&] { PEMAP_WRITE(&region, indices[5]) = 1; }));
  EXPECT_TRUE(scansAgainAfter([&] { pemap_sync(&region); }));
  EXPECT_TRUE(scansAgainAfter(
      [&] { pemap_memcpy(&region, &indices[9], &indices[8], sizeof(int)); }));
  EXPECT_TRUE(scansAgainAfter([&] { pemap_tries_anyway(&region); }));
  EXPECT_TRUE(scansAgainAfter(incrementing(indices.data(), count)));
  EXPECT_TRUE(scansAgainAfter(incrementing(&indices[7], 2)));
  EXPECT_TRUE(scansAgainAfter(incrementing(out.data(), 2, 100)))
      << "so many small nests are not worth describing";
  pemap_sync(&region);
  incrementing(out.data(), 2, 100)();
  ASSERT_GT(region.pemap_skip[0], 0U);
  EXPECT_TRUE(scansAgainAfter(incrementing(&indices[7], 2)));
  pemap_watch(&region, indices.data(), sizeof(int));
  EXPECT_TRUE(scansAgainAfter([] {}));
}

TEST_F(IndexRanges, AreSeldomScannedForANestThatIsAlwaysRefused) {
  runtime::settings().target = Target::Auto;
  const std::vector<int> indices(54321);
  const auto scansIn = [&](int offers, bool guard) {
    int scans = 0;
    for (int offer = 0; offer < offers; ++offer) {
      Nest nest(&region, siteWith());
      if (!nest.iterates({std::ssize(indices)}, 1000, 1))
        continue;
      ++scans;
      nest.valuesOf<int>(nest.array("indices", indices.data(), sizeof(int)), 0,
                         {{std::ssize(indices), 1}});
      nest.require(guard);
      EXPECT_EQ(nest.run<1>(nullptr, [](long) {}), guard);
    }
    return scans;
  };
  EXPECT_EQ(scansIn(256, false), 10);
  scansIn(64, true);
  EXPECT_EQ(scansIn(10, true), 10);
}

class Tables : public RuntimeTest {
protected:
  /// to[i][j] = from[i][j] + from[i + 1][j], where both rows exist.
  bool addRows(int **to, int **from, long rows, long columns,
               Flags flags = NoFlags) {
    Nest nest(&region, siteWith());
    EXPECT_TRUE(nest.iterates({rows, columns}, 2, 1));
    const Array toTable = nest.array("to", to, sizeof(int *));
    const Array fromTable = nest.array("from", from, sizeof(int *));
    const Array toRows = nest.family("to[]", sizeof(int));
    const Array fromRows = nest.family("from[]", sizeof(int));
    nest.reads(toTable, {0}, {{rows, 1}});
    nest.reads(fromTable, {0, 1}, {{rows, 1}});
    nest.writes(nest.rows(toRows, toTable, 0, {{rows, 1}}, flags), {0},
                {{columns, 1}});
    for (const int offset : {0, 1})
      nest.reads(nest.rows(fromRows, fromTable, offset, {{rows, 1}}, flags),
                 {0}, {{columns, 1}});
    return runMap<2>(nest, [&](auto at) {
      return
          [to = at(toTable, to), from = at(fromTable, from)](long i, long j) {
            if (addressOf(to[i]) > 8192 && from[i] && from[i + 1])
              to[i][j] = from[i][j] + from[i + 1][j];
          };
    });
  }

  static size_t addressOf(const void *pointer) {
    return reinterpret_cast<size_t>(pointer);
  }
};

TEST_F(Tables, ScatteredRowsCostFewCopiesAndNoneInATimeLoop) {
  constexpr long rows = 1500;
  constexpr long columns = 20;
  std::vector<int> heap = countingFrom(0, 2 * (rows + 1) * 200);
  std::mt19937 random(heap.size());
  std::array<std::vector<int *>, 2> tables;
  for (long at = 0; at < 2 * (rows + 1); ++at)
    tables[at % 2].push_back(&heap[at * 200 + random() % 100]);
  for (std::vector<int *> &table : tables)
    std::ranges::shuffle(table, random);

  std::vector<int> expected = heap;
  const auto twin = [&](int *row) { return &expected[row - heap.data()]; };
  long copies = 0;
  for (int step = 0; step < 8; ++step) {
    auto &[to, from] = tables;
    if (step == 6)
      std::swap(PEMAP_WRITE(&region, from[3]), PEMAP_WRITE(&region, from[900]));
    ASSERT_TRUE(addRows(to.data(), from.data(), rows, columns));
    for (long i = 0; i < rows; ++i)
      for (long j = 0; j < columns; ++j)
        twin(to[i])[j] = twin(from[i])[j] + twin(from[i + 1])[j];
    to.swap(from);
    if (step == 2)
      copies = counted.copies;
    if (step == 5) {
      EXPECT_EQ(counted.copies, copies);
    }
  }
  pemap_sync(&region);
  EXPECT_TRUE(heap == expected);
  const long fullSlots = (counted.bytesToDevice + counted.bytesToHost) / 256;
  EXPECT_LT(counted.copies - fullSlots, 50);
}

TEST_F(Tables, EvenlySpacedRowsAreOneBox) {
  std::vector<int> in = countingFrom(0, 11 * 100);
  std::vector<int> out(10 * 100);
  std::vector<int *> from(11);
  std::vector<int *> to(10);
  for (long row = 0; row < 11; ++row) {
    from[row] = &in[row * 100];
    to[row % 10] = &out[row % 10 * 100];
  }
  ASSERT_TRUE(addRows(to.data(), from.data(), 10, 2));
  pemap_sync(&region);
  EXPECT_EQ(out[901], 901 + 1001);
  EXPECT_EQ(counted.copies, 5) << "two tables and a window up, a window down";
}

TEST_F(Tables, RowsThatOverlapAWrittenOneAreDeclined) {
  std::vector<int> a = countingFrom(0, 100);
  std::vector<int> b(100);
  std::vector<int *> from = {&a[0], &a[0], &a[5], &a[20]};
  std::vector<int *> to = {&b[0], &b[20], &b[10]};
  for (const Target target : {Target::Gpu, Target::Threads}) {
    runtime::settings().target = target;
    for (int *row : {&b[10], &b[11], &b[0], &a[29], &a[30], &b[10]}) {
      PEMAP_WRITE(&region, to[2]) = row;
      EXPECT_EQ(addRows(to.data(), from.data(), 3, 10),
                row == &b[10] || row == &a[30]);
    }
    pemap_sync(&region);
    EXPECT_EQ(a[39], 14 + 29);
  }
}

TEST_F(Tables, MiddleTablesThatLeadToAWrittenRowMustNotOverlap) {
  std::vector<int> cells(12);
  std::array<int *, 12> middle = {};
  for (int at = 0; at < 12; ++at)
    middle[at] = &cells[at];
  // cube[i][j][0] += 1 + cube[i + 2][j][0], for 2 x 3 iterations.
  const auto runsWith = [&](std::array<int, 4> starts) {
    std::array<int **, 4> cube = {};
    for (int at = 0; at < 4; ++at)
      cube[at] = &middle[starts[at]];
    Nest nest(&region, siteWith());
    EXPECT_TRUE(nest.iterates({2, 3}, 2, 1));
    const Array table = nest.array("cube", cube.data(), sizeof(int **));
    const Array planes = nest.family("cube[]", sizeof(int *));
    const Array rows = nest.family("cube[][]", sizeof(int));
    nest.reads(table, {0}, {{4, 1}});
    for (const int first : {0, 2}) {
      const Array plane = nest.rows(planes, table, first, {{2, 1}});
      nest.reads(plane, {0}, {{3, 1}});
      const Array row = nest.rows(rows, plane, 0, {{3, 1}});
      nest.reads(row, {0}, {});
      if (first == 0)
        nest.writes(row, {0}, {});
    }
    const bool ran = runMap<2>(nest, [&](auto at) {
      return [cube = at(table, cube.data())](long i, long j) {
        cube[i][j][0] += 1 + cube[i + 2][j][0];
      };
    });
    pemap_sync(&region);
    return ran;
  };
  for (const Target target : {Target::Gpu, Target::Threads}) {
    runtime::settings().target = target;
    EXPECT_TRUE(runsWith({0, 3, 6, 9}));
    EXPECT_TRUE(runsWith({3, 0, 6, 6})) << "shared rows are only read";
    EXPECT_FALSE(runsWith({0, 0, 6, 9}));
    EXPECT_FALSE(runsWith({0, 2, 6, 9}));
    EXPECT_FALSE(runsWith({0, 3, 5, 9}));
  }
  EXPECT_EQ(cells, std::vector({4, 4, 4, 4, 4, 4, 0, 0, 0, 0, 0, 0}));
}

TEST_F(Tables, EntriesThatMayBeUnusedMayBeInvalid) {
  std::vector<int> a = countingFrom(0, 100);
  std::vector<int> b(100);
  std::vector<int *> from = {&a[0], &a[10], nullptr, &a[30], &a[40]};
  std::vector<int *> to = {&b[0], &b[10], reinterpret_cast<int *>(-8),
                           reinterpret_cast<int *>(8192)};
  ASSERT_TRUE(addRows(to.data(), from.data(), 4, 10, Maybe));
  pemap_sync(&region);
  EXPECT_EQ(counted.launches, 1);
  EXPECT_EQ(b[9], 9 + 19);
  EXPECT_EQ(b[10], 0);
}

TEST_F(Tables, NestAndAreClippedToTheEndsOfTheirRows) {
  struct Span {
    int *begin, *end;
    long unused;
  };
  // Rows of 0 to 6 elements that touch each other, in 4 planes of 5.
  std::vector<int> cells = countingFrom(0, 100);
  std::array<std::array<Span, 5>, 4> spans = {};
  std::array<Span *, 4> planes = {};
  int *next = cells.data();
  for (int at = 0; at < 20; ++at) {
    planes[at / 5] = spans[3 - at / 5].data();
    if (at % 7 != 0)
      planes[at / 5][at % 5] = {next, next + at % 7, 0};
    next += at % 7;
  }
  const int used = static_cast<int>(next - cells.data());

  for (int step = 0; step < 3; ++step) {
    Nest nest(&region, siteWith());
    ASSERT_TRUE(nest.iterates({4, 5}, 10, 1));
    const Array table = nest.array("planes", planes.data(), sizeof(Span *));
    nest.reads(table, {0}, {{4, 1}});
    const Array middle =
        nest.rows(nest.family("planes[]", sizeof(int *)), table, 0, {{4, 1}});
    nest.reads(middle, {0, 1}, {{5, 3}});
    const Array rows = nest.rows(nest.family("planes[][]", sizeof(int)), middle,
                                 0, {{5, 3}}, NoFlags, sizeof(int *));
    const Extent endless = {Index{1} << 63, 1};
    EXPECT_TRUE(boundsOf(nest.valuesOf<int>(rows, 0, {endless})) ==
                Bounds(step, used - 1 + step));
    nest.reads(rows, {0}, {endless});
    nest.writes(rows, {0}, {endless});
    ASSERT_TRUE(runMap<2>(nest, [&](auto at) {
      return [planes = at(table, planes.data())](long i, long j) {
        for (int *cell = planes[i][j].begin; cell != planes[i][j].end; ++cell)
          ++*cell;
      };
    }));
  }
  pemap_sync(&region);
  EXPECT_EQ(counted.launches, 3);
  EXPECT_EQ(cells[used - 1], used + 2);
  EXPECT_EQ(cells[used], used);
}

class SmallDevice : public RuntimeTest {
protected:
  /// A 7-point stencil on a cube, which leaves alone the cells that would get a
  /// multiple of 3. Returns the sum of the values.
  long relax(int *out, const int *in, long n, Flags flags) {
    Nest nest(&region, siteWith(flags));
    EXPECT_TRUE(nest.iterates({n - 2, n - 2, n - 2}, 9, 1));
    const Array outArray = nest.array("out", out, sizeof(int));
    const Array inArray = nest.array("in", in, sizeof(int));
    const long first = n * n + n + 1;
    nest.reads(inArray,
               {first - n * n, first - n, first - 1, first, first + 1,
                first + n, first + n * n},
               {along(n - 2, n * n), {n - 2, n}, {n - 2, 1}});
    nest.writes(outArray, {first},
                {along(n - 2, n * n), {n - 2, n}, {n - 2, 1}}, Maybe);
    Total<long> total;
    EXPECT_TRUE(runReduction<3>(nest, total, [&](auto at) {
      return [=, out = at(outArray, out),
              in = at(inArray, in)](long i, long j, long k, Total<long> &sum) {
        const long here = first + (i * n + j) * n + k;
        int value = in[here];
        for (const long step : {1L, n, n * n})
          value += in[here - step] + 2 * in[here + step];
        sum.value += value %= 1000;
        if (value % 3 != 0)
          out[here] = value;
      };
    }));
    return total.value;
  }

  /// Four steps, compared with those on threads.
  void expectTimeLoopRight(long n) {
    std::array<std::vector<int>, 2> results;
    std::array<long, 2> sums = {};
    for (const int onGpu : {0, 1}) {
      runtime::settings().target = onGpu != 0 ? Target::Gpu : Target::Threads;
      std::vector<int> a = countingFrom(0, n * n * n);
      std::vector<int> b = countingFrom(7, n * n * n);
      for (int step = 0; step < 4; ++step, a.swap(b))
        sums[onGpu] += relax(b.data(), a.data(), n, InHostLoop);
      pemap_sync(&region);
      results[onGpu] = a;
    }
    EXPECT_TRUE(results[0] == results[1]);
    EXPECT_EQ(sums[0], sums[1]);
  }
};

TEST_F(SmallDevice, StreamsATimeLoopWithHalosAndResults) {
  runtime::settings().deviceMemory = 40000;
  expectTimeLoopRight(20);
  EXPECT_GT(counted.launches, 4 * 4);
}

TEST_F(SmallDevice, StreamsWhenTheDeviceItselfRunsOut) {
  runtime::Gpu::get().pool.freeIdle();
  largestAllocation = 40000;
  expectTimeLoopRight(23);
  EXPECT_GT(counted.launches, 4 * 4);
}

TEST_F(SmallDevice, KeepsTheArraysThatFitAndMovesTheRestOnce) {
  constexpr long count = 5000;
  runtime::settings().deviceMemory = 30000;
  std::vector<int> first = countingFrom(0, count);
  std::vector<int> second(count);
  for (int step = 0; step < 6; ++step, first.swap(second))
    ASSERT_TRUE(increment(&region, second.data(), first.data(), count));
  pemap_sync(&region);
  EXPECT_EQ(first, countingFrom(6, count));
  EXPECT_GE(counted.launches, 6 * 4);
  EXPECT_LE(counted.bytesToDevice + counted.bytesToHost,
            8 * count * sizeof(int));
}

TEST_F(SmallDevice, WhatCannotBeCutRunsOnThreads) {
  runtime::settings().deviceMemory = 3000;
  std::vector<int> values = countingFrom(0, 1000);
  ASSERT_TRUE(
      increment(&region, values.data(), values.data(), 1000, YieldsPointers));
  Nest nest(&region, siteWith());
  ASSERT_TRUE(nest.iterates({2, 500}, 1, 1));
  const Array array = nest.array("values", values.data(), sizeof(int));
  nest.reads(array, {0}, {along(2, 1), {500, 2}});
  nest.writes(array, {0}, {along(2, 1), {500, 2}});
  ASSERT_TRUE(runMap<2>(nest, [&](auto at) {
    return [cells = at(array, values.data())](long i, long j) {
      ++cells[2 * j + i];
    };
  }));
  EXPECT_EQ(counted.launches, 0);
  EXPECT_EQ(values, countingFrom(2, 1000));
}

TEST_F(SmallDevice, EvictsWhatIsNeededLast) {
  constexpr long count = 1000;
  constexpr long rounds = 8;
  runtime::settings().deviceMemory = 18500; // Four of five arrays.
  std::vector arrays(5, countingFrom(0, count));
  for (int round = 0; round < rounds; ++round)
    for (std::vector<int> &values : arrays)
      ASSERT_TRUE(
          increment(&region, values.data(), values.data(), count, InHostLoop));
  pemap_sync(&region);
  EXPECT_EQ(arrays, std::vector(5, countingFrom(rounds, count)));
  EXPECT_EQ(counted.launches, 5 * rounds);
  // The best order misses once in four uses; the oldest first, every time.
  EXPECT_LE(counted.bytesToDevice, (4 + 5 * rounds / 4) * count * sizeof(int));
}

class ConditionalWrites : public RuntimeTest {
protected:
  static constexpr long n = 64;
  static constexpr long bytes = n * n * sizeof(int);

  /// Sets the lower triangle to 1, and returns the bytes that come back.
  template <class Meanwhile>
  long fillTriangle(int *matrix, Flags flags, bool readsAll,
                    Meanwhile meanwhile) {
    const long before = counted.bytesToHost;
    Nest nest(&region, siteWith());
    EXPECT_TRUE(nest.iterates({n, n}, 1, 1));
    const Array array = nest.array("matrix", matrix, sizeof(int));
    if (readsAll)
      nest.reads(array, {0}, {along(n, n), {n, 1}});
    nest.writes(array, {0}, {along(n, n), {n, 1}}, flags);
    EXPECT_TRUE(runMap<2>(nest, [&](auto at) {
      return [matrix = at(array, matrix)](long i, long j) {
        if (j <= i && matrix[i * n + j] != 1)
          matrix[i * n + j] = 1;
      };
    }));
    meanwhile();
    pemap_sync(&region);
    EXPECT_EQ(std::count(matrix, matrix + n * n, 1), n * (n + 1) / 2);
    return counted.bytesToHost - before;
  }

  long fillTriangle(Flags flags, bool readsAll) {
    return fillTriangle(std::vector<int>(n * n, 2).data(), flags, readsAll,
                        [] {});
  }
};

TEST_F(ConditionalWrites, ComeBackOnceWhereNothingElseCanOwnThem) {
  EXPECT_EQ(fillTriangle(Maybe, false), 2 * bytes);
  // Room for no second version, but for that of the first and last rows.
  runtime::settings().deviceMemory = bytes * 5 / 4;
  const long launches = counted.launches;
  EXPECT_EQ(fillTriangle(Maybe, true), bytes);
  EXPECT_EQ(fillTriangle(Maybe | Tight, false), bytes + 2 * bytes / n);
  EXPECT_EQ(counted.launches, launches + 2);
}

TEST_F(ConditionalWrites, SpareAnotherThreadsElements) {
  std::vector<int> matrix(n * n, 2);
  std::latch launched(1);
  std::thread other([&] {
    launched.wait();
    matrix[5 * n + 9] = 77;
  });
  fillTriangle(matrix.data(), Maybe | Tight, false, [&] {
    launched.count_down();
    other.join();
  });
  EXPECT_EQ(matrix[5 * n + 9], 77);
}

TEST_F(ConditionalWrites, SpareReadOnlyPages) {
  const long page = sysconf(_SC_PAGESIZE);
  auto *matrix = static_cast<int *>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (long at = 0; at < n * n / 2; ++at)
    matrix[at] = at % n <= at / n ? 1 : 0;
  ASSERT_EQ(mprotect(matrix, bytes / 2 / page * page, PROT_READ), 0);
  fillTriangle(matrix, Maybe | Tight, true, [] {});
  munmap(matrix, bytes);
}

} // namespace
} // namespace pemap::test
