// Line sweeps on a CPU. A thread takes each step for a whole group of lines, so
// that their chains of operations overlap and share vectors, and a cache line
// that crosses them is used up at once.
#ifndef PEMAP_LINES_CPU_H
#define PEMAP_LINES_CPU_H

#include <pemap/lines_phases.h>

namespace pemap::detail::lines {

/// A group has few lines if each has streams of its own for the caches to
/// follow. If all streams cross the lines, longer rows of them are better.
constexpr unsigned fewCpuLines = 8, manyCpuLines = 512;
/// Groups shrink to make this many, for the threads to share.
constexpr long enoughCpuGroups = 16;
/// The processor does not foresee a stream that takes a new page at each step.
constexpr int prefetchSteps = 12;
constexpr size_t cacheLineBytes = 64;

template <int Rank>
unsigned cpuWidth(const Box<Rank> &box, unsigned most, bool isForked) {
  unsigned width = most;
  while (isForked && width > 1 &&
         groupCount(box, width) < (width > fewCpuLines ? enoughCpuGroups : 2))
    width /= 2;
  return width;
}

template <class T, unsigned Count> struct ForLines {
  T of[Count];
};

template <int Rank, class Stream>
PEMAP_INLINE void prefetch(const Group<Rank> &group, const Stream &stream,
                           int step) {
  if constexpr (!Stream::isAlong) {
    constexpr int stride = cacheLineBytes / sizeof(typename Stream::Element);
    for (int line = 0; line < group.count + stride - 1; line += stride)
      __builtin_prefetch(callAt(
          stream.address, group.line(lesser(line, group.count - 1)), step));
  }
}

template <unsigned Most, int Rank, class Body, int... Own, class... Carried>
__forceinline__ void runOnCpu(const Group<Rank> &group, const Once<Body> &once,
                              Items<Indices<Own...>, Carried...> &carried) {
  for (int line = 0; line < group.count; ++line)
    callAt(once.body, group.line(line), item<Own>(carried).of[line]...);
}

template <unsigned Most, int Rank, Heading Direction, class Body, int... Index,
          class... Streams, int... Own, class... Carried>
__forceinline__ void runOnCpu(
    const Group<Rank> group,
    // A copy, which the body's stores cannot change.
    const Sweep<Direction, Body, Items<Indices<Index...>, Streams...>> sweep,
    Items<Indices<Own...>, Carried...> &carried) {
  const int total = int(sweep.span.count());
  const auto run = [&](int count) __attribute__((always_inline)) {
    for (int done = 0; done < total; ++done) {
      if (done + prefetchSteps < total)
        (prefetch(group, item<Index>(sweep.streams),
                  sweep.after(done + prefetchSteps)),
         ...);
      const int step = sweep.after(done);
      const auto advance = [&](int line) __attribute__((always_inline)) {
        callAt(sweep.body, group.line(line), step,
               item<Own>(carried).of[line]...,
               *callAt(item<Index>(sweep.streams).address, group.line(line),
                       step)...);
      };
      if constexpr (hasScratch<Body>) {
        for (int line = 0; line < count; ++line)
          advance(line);
      } else {
        PEMAP_INDEPENDENT_ITERATIONS
        for (int line = 0; line < count; ++line)
          advance(line);
      }
    }
  };
  // A constant count is unrolled, which suits wide elements. Narrower ones gain
  // more from a loop that is vectorised.
  if constexpr (Most == fewCpuLines &&
                ((sizeof(typename Streams::Element) >= sizeof(double)) && ...))
    if (group.count == Most)
      return run(Most);
  run(group.count);
}

} // namespace pemap::detail::lines

#endif // PEMAP_LINES_CPU_H
