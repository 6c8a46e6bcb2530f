// What an inspector tells of its accesses, and the passes that listen. Each
// pass is inlined into the inspector, so only what it needs is computed.
#ifndef PEMAP_TRACES_H
#define PEMAP_TRACES_H

#include <pemap/nest.h>

namespace pemap {

namespace trail {
/// The inspector loads these elements itself.
constexpr Flags Steers = 1U << 0;
constexpr Flags Reads = 1U << 1;
constexpr Flags Writes = 1U << 2;
/// Iterations that meet here keep their order.
constexpr Flags Orders = 1U << 3;
/// What the inspector finds is the nest's footprint in this array.
constexpr Flags Bounds = 1U << 4;
/// It may find more than the nest touches.
constexpr Flags Maybe = 1U << 5;
/// The nest reads what it writes here; or writes beside what steers it.
constexpr Flags Mixed = 1U << 6;
/// The writes are a scatter's, which may become a gather.
constexpr Flags Updates = 1U << 7;
constexpr Flags Gathers = 1U << 8;
} // namespace trail

/// The accesses of one kind to one array, in units of 2^Shift bytes.
template <int Number, unsigned Shift, Flags Roles> struct Trail {
  static constexpr int number = Number;
  static constexpr unsigned shift = Shift;
  static constexpr Flags roles = Roles;
};

/// An inspector's copy of an iteration's own array, or of a constant.
template <size_t Bytes> struct Table {
  alignas(8) unsigned char bytes[Bytes];

  /// A path that the nest does not take may lead anywhere.
  __host__ __device__ static size_t inside(size_t offset, size_t count) {
    return offset <= Bytes - count ? offset : 0;
  }
  __host__ __device__ void *room(size_t offset, size_t count) {
    return bytes + inside(offset, count);
  }
  __host__ __device__ void get(size_t offset, void *to, size_t count) const {
    memcpy(to, bytes + inside(offset, count), count);
  }
  template <class T> __host__ __device__ void put(size_t offset, T value) {
    memcpy(room(offset, sizeof(T)), &value, sizeof(T));
  }
};

template <class T> __host__ __device__ T quotientOrZero(T a, T b) {
  if (T(-1) < T(1) && b == T(-1))
    return T(0 - size_t(a));
  return b == 0 ? 0 : a / b;
}
template <class T> __host__ __device__ T remainderOrZero(T a, T b) {
  return b == 0 || (T(-1) < T(1) && b == T(-1)) ? 0 : a % b;
}

namespace detail {

constexpr int maxTrails = 32;
/// Of inner loops, in one stretch of iterations.
constexpr long maxInspectedSteps = 1L << 31;
/// Of loops that the nest may not reach, and that may then never end.
constexpr long guessedStepsAtFirst = 1 << 16, guessedStepsPerIteration = 128;

/// Addresses that may be loaded.
struct Window {
  size_t begin, size;

  __host__ __device__ bool has(size_t address, size_t bytes) const {
    return address - begin < size && address - begin + bytes <= size;
  }
};

struct TrailView {
  size_t base;
  Window window;
  /// A cell for each unit from the first on; null if the pass leaves it out.
  void *cells;
  long first;
  size_t units;
};

/// The hull of a trail's offsets, and its bytes with all repetitions.
struct Reach {
  long low = __LONG_MAX__, high = -__LONG_MAX__;
  long bytes = 0;
  /// Of writes: not 0 if some lay in the hull of the earlier ones, as few do
  /// in a sorted list.
  long mayRepeat = 0;

  __host__ __device__ bool overlaps(long begin, long end) const {
    return (begin < high) & (end > low);
  }
};

template <int Trails> struct Findings {
  Reach reaches[Trails];
  long steps = 0;
  /// If not 0, a load outside its window, or 1 for too many steps.
  size_t obstacle = 0;

  __host__ __device__ void merge(const Findings &other) {
    for (int index = 0; index < Trails; ++index) {
      Reach &own = reaches[index];
      const Reach &more = other.reaches[index];
      own = {
          more.low < own.low ? more.low : own.low,
          more.high > own.high ? more.high : own.high, own.bytes + more.bytes,
          own.mayRepeat | more.mayRepeat | own.overlaps(more.low, more.high)};
    }
    steps += other.steps;
    obstacle = obstacle != 0 ? obstacle : other.obstacle;
  }
};

/// Counts from 1, and starts again after the highest. Narrow, because fresh
/// memory is much of an inspection's cost.
using Level = unsigned short;
constexpr Level highestLevel = 0xffff;

/// The latest levels that wrote a unit, and that used it at all.
struct LevelCell {
  Level written, used;

  __host__ __device__ void noteRead(Level level) {
    used = level > used ? level : used;
  }
};

/// The runtime's side of a pass over some iterations on the host.
struct HostPass {
  TrailView views[maxTrails];
  unsigned counts[maxRank];
  Findings<maxTrails> found;
  /// Gives a window around an address, which is empty if that may not be read.
  Window (*windowAround)(void *context, size_t address);
  void *context;
  /// These get an entry for each iteration.
  unsigned *listEnds;
  Level *levels;
  /// The iteration at which the levels last started from 1.
  unsigned countStart;
};

/// Calls visit with the indices of the iteration at this place in loop order.
template <int Rank, class Visit, class... Inner>
__host__ __device__ inline void
visitIteration(const unsigned *counts, unsigned place, const Visit &visit,
               Inner... inner) {
  if constexpr (Rank == 1)
    visit(long(place), inner...);
  else
    visitIteration<Rank - 1>(counts, place / counts[Rank - 1], visit,
                             long(place % counts[Rank - 1]), inner...);
}

/// What the passes share. This one trusts every load.
template <int Trails> struct Tracer {
  TrailView views[Trails];

  template <class T> __host__ __device__ size_t baseOf(T) const {
    return views[T::number].base;
  }

  template <class T>
  __host__ __device__ bool loads(T, size_t address, void *to, size_t bytes) {
    const void *from = reinterpret_cast<const void *>(address);
#ifdef __CUDA_ARCH__
    from = __builtin_assume_aligned(from, T::shift < 3 ? 1U << T::shift : 8);
    if (address % (T::shift < 3 ? 1U << T::shift : 8) != 0)
      return false;
#endif
    memcpy(to, from, bytes);
    return true;
  }

  template <class T>
  __host__ __device__ bool mayLoad(T own, size_t address, void *to,
                                   size_t bytes) {
    return loads(own, address, to, bytes);
  }

  __host__ __device__ bool repeats(size_t /*trips*/) const { return true; }

  __host__ __device__ bool mayRepeat() const { return true; }

  template <class T>
  __host__ __device__ size_t unitAt(T, size_t address) const {
    const TrailView &view = views[T::number];
    return (long(address - view.base) >> T::shift) - view.first;
  }

  /// Calls visit with the number of each cell that the access covers.
  template <class T, class Visit>
  __host__ __device__ void forEachUnit(T own, size_t address, size_t bytes,
                                       const Visit &visit) const {
    const size_t first = unitAt(own, address);
    for (size_t index = 0; index != bytes >> T::shift; ++index)
      if (__builtin_expect(first + index < views[T::number].units, 1))
        visit(first + index);
  }
};

/// Finds the hulls, and shows that the other passes may trust their loads.
template <int Trails> struct Measurer : Tracer<Trails> {
  Findings<Trails> found;
  long guessesLeft = guessedStepsAtFirst;

  template <class T>
  __host__ __device__ void touches(T, size_t address, size_t bytes) {
    if (bytes == 0)
      return;
    Reach &own = found.reaches[T::number];
    const size_t offset = address - this->views[T::number].base;
    if constexpr ((T::roles & trail::Writes) != 0)
      own.mayRepeat |= own.overlaps(long(offset), long(offset + bytes));
    own.low = long(offset) < own.low ? long(offset) : own.low;
    own.high =
        long(offset + bytes) > own.high ? long(offset + bytes) : own.high;
    own.bytes += long(bytes);
  }

  __host__ __device__ bool stopsAt(size_t address) {
    found.obstacle = address != 0 ? address : 1;
    return false;
  }

  __host__ __device__ bool repeats(size_t trips) {
    return (found.steps += long(trips)) < maxInspectedSteps || stopsAt(1);
  }

  __host__ __device__ bool mayRepeat() {
    return --guessesLeft >= 0 ? repeats(1) : stopsAt(1);
  }
};

/// Out of line, so that the inspector's loops keep their registers.
[[gnu::cold, gnu::noinline]] inline Window
windowOf(HostPass &pass, int trail, size_t address, size_t bytes) {
  Window &window = pass.views[trail].window;
  if (!window.has(address, bytes))
    window = pass.windowAround(pass.context, address);
  return window;
}

template <int Trails> struct HostMeasurer : Measurer<Trails> {
  HostPass *pass;
  /// Of each trail's window, the addresses at which 8 bytes may be loaded.
  Window words[Trails];

  template <class T>
  __host__ __device__ bool mayLoad(T own, size_t address, void *to,
                                   size_t bytes) {
    Window &starts = words[T::number];
    if (__builtin_expect(address - starts.begin >= starts.size || bytes > 8,
                         0)) {
      const Window window = windowOf(*pass, T::number, address, bytes);
      if (!window.has(address, bytes))
        return this->stopsAt(window.size == 0 ? address
                                              : window.begin + window.size);
      starts = {window.begin, window.size < 8 ? 0 : window.size - 7};
    }
    return this->loads(own, address, to, bytes);
  }
};

/// Sets a bit for each unit that is touched.
template <int Trails> struct Marker : Tracer<Trails> {
  template <class T>
  __host__ __device__ void touches(T own, size_t address, size_t bytes) {
    auto *words = static_cast<size_t *>(this->views[T::number].cells);
    if (!words)
      return;
    // A word at a time, for rows.
    size_t unit = this->unitAt(own, address), count = bytes >> T::shift;
    const size_t units = this->views[T::number].units;
    if (__builtin_expect(unit >= units || count > units - unit || count == 0,
                         0))
      return;
    for (; count > 1 && unit % 64 + count > 64; unit += 64 - unit % 64) {
      words[unit / 64] |= ~size_t{0} << unit % 64;
      count -= 64 - unit % 64;
    }
    words[unit / 64] |= ~size_t{0} >> (64 - count) << unit % 64;
  }
};

/// Does the work of both on a GPU, where every load must be in its window.
template <int Trails> struct DeviceSurveyor : Measurer<Trails> {
  using Base = Measurer<Trails>;

  template <class T>
  __host__ __device__ void touches(T own, size_t address, size_t bytes) {
    Base::touches(own, address, bytes);
#if PEMAP_DEVICE_PASS
    if (auto *words = static_cast<unsigned *>(this->views[T::number].cells))
      this->forEachUnit(own, address, bytes, [=](size_t unit) {
        atomicOr(words + unit / 32, 1U << unit % 32);
      });
#endif
  }

  template <class T>
  __host__ __device__ bool loads(T own, size_t address, void *to,
                                 size_t bytes) {
    return (this->views[T::number].window.has(address, bytes) &&
            Base::loads(own, address, to, bytes)) ||
           this->stopsAt(address);
  }

  template <class T>
  __host__ __device__ bool mayLoad(T own, size_t address, void *to,
                                   size_t bytes) {
    return loads(own, address, to, bytes);
  }
};

/// Puts each iteration one level after the latest that it must follow.
template <int Trails> struct Leveller : Tracer<Trails> {
  /// An iteration with more reads, or writes, is traced a second time.
  static constexpr size_t room = 512;

  unsigned after;
  /// The cells that the iteration has touched, and how many.
  LevelCell **reads, **writes;
  size_t readCount, writeCount;

  template <class T>
  __host__ __device__ void touches(T own, size_t address, size_t bytes) {
    constexpr bool isWrite = (T::roles & trail::Writes) != 0;
    if constexpr ((T::roles & trail::Orders) != 0)
      this->forEachUnit(own, address, bytes, [&](size_t unit) {
        LevelCell *cell =
            static_cast<LevelCell *>(this->views[T::number].cells) + unit;
        const unsigned latest = isWrite ? cell->used : cell->written;
        after = latest > after ? latest : after;
        (isWrite ? writes[writeCount++ % room] : reads[readCount++ % room]) =
            cell;
      });
  }

  bool hasAllCells() const { return (readCount | writeCount) < room; }

  /// Gives the iteration's cells their level, if it has them all.
  Level finish() {
    const auto level = Level(after + 1);
    if (__builtin_expect(hasAllCells(), 1)) {
      for (size_t index = 0; index != readCount; ++index)
        reads[index]->noteRead(level);
      for (size_t index = 0; index != writeCount; ++index)
        *writes[index] = {level, level};
      after = readCount = writeCount = 0;
    }
    return level;
  }
};

/// Gives the cells of iterations a level, or with 0 takes their levels away.
template <int Trails> struct Stamper : Tracer<Trails> {
  Level level;

  template <class T>
  __host__ __device__ void touches(T own, size_t address, size_t bytes) {
    if constexpr ((T::roles & trail::Orders) != 0)
      this->forEachUnit(own, address, bytes, [&](size_t unit) {
        LevelCell &cell =
            static_cast<LevelCell *>(this->views[T::number].cells)[unit];
        if ((T::roles & trail::Writes) != 0 || level == 0)
          cell = {level, level};
        else
          cell.noteRead(level);
      });
  }
};

/// Appends the units that the one trail with cells touches.
template <int Trails> struct Lister : Tracer<Trails> {
  unsigned length;

  template <class T>
  __host__ __device__ void touches(T own, size_t address, size_t bytes) {
    if constexpr ((T::roles & trail::Gathers) != 0)
      if (auto *list = static_cast<unsigned *>(this->views[T::number].cells))
        this->forEachUnit(own, address, bytes,
                          [&](size_t unit) { list[length++] = unit; });
  }
};

} // namespace detail
} // namespace pemap

#endif // PEMAP_TRACES_H
