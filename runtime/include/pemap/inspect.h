// Nests with an inspector: a function that makes an iteration's address
// computations alone. From it the runtime learns the exact footprint, and an
// order in which iterations that meet can still run side by side.
#ifndef PEMAP_INSPECT_H
#define PEMAP_INSPECT_H

#include <pemap/packing.h>
#include <pemap/traces.h>

namespace pemap {

/// The iterations of a nest, level after level.
template <int Rank> struct Order {
  /// Their places in loop order. Null if they are all one level.
  const unsigned *places;
  const unsigned *levelStarts;
  /// Has no padding, which a graph would take for a changed argument.
  unsigned counts[Rank + Rank % 2];

  template <class Visit>
  __host__ __device__ void visit(unsigned position, const Visit &body) const {
    detail::visitIteration<Rank>(counts, places ? places[position] : position,
                                 body);
  }
};

/// Calls body(indices...) for this thread's share of a launch: part of one
/// level, or else as many narrow levels as the grid's skew says, in one block.
template <int Rank, class Body>
__device__ inline void forEachInLevels(const Grid<1> &grid,
                                       const Order<Rank> &order,
                                       const Body &body) {
  const auto [origin, columns] = detail::columnsOfBlock(grid);
  unsigned begin = origin;
  unsigned end = begin + columns;
  for (unsigned level = 0;;) {
    if (grid.skew != 0) {
      begin = order.levelStarts[origin + level];
      end = order.levelStarts[origin + level + 1];
    }
    for (unsigned at = begin + threadIdx.x; at < end; at += blockDim.x)
      order.visit(at, body);
    if (++level >= grid.skew)
      return;
    __syncthreads();
  }
}

/// A trail in one of the nest's arrays.
struct Followed {
  Array array;
  unsigned shift;
  Flags roles;
  /// What an iteration touches, if it passes each access once.
  long bytes;
  /// For a scatter that may become a gather; see <pemap/gather.h>.
  detail::Launcher launchGather = nullptr;
};

template <class T> Followed follow(Array array, long bytes) {
  return {array, T::shift, T::roles, bytes};
}

namespace inspection {
/// The nest cannot run without it.
constexpr Flags Required = 1U << 0;
/// An iteration has loops of its own.
constexpr Flags InnerLoops = 1U << 1;
/// Its findings hold only while the arrays stay where they are.
constexpr Flags UsesAddresses = 1U << 2;
/// Its iterations are those of the nest's slowest axis.
constexpr Flags AlongSlowestAxis = 1U << 3;
constexpr Flags MayRunOnDevice = 1U << 4;
/// It may load what the nest does not.
constexpr Flags GuessesLoads = 1U << 5;
} // namespace inspection

namespace detail {

/// An inspector as the runtime library sees it.
struct AnyInspector {
  using Pass = void (*)(const void *object, HostPass &, unsigned begin,
                        unsigned end);

  /// Holds its parameters, with no padding.
  const void *object;
  size_t parameterBytes;
  /// A hash of its text.
  unsigned long identity;
  Flags traits;
  int rank;
  Index counts[maxRank];
  int trailCount;
  Followed trails[maxTrails];

  Pass measure, mark, level, list;
  /// Its Work has a DeviceSurvey, and Findings of its own trails as results.
  Launcher launchSurvey;
  void (*mergeFindings)(void *, const void *, size_t);
  Launcher launchPacking;
};

struct DeviceSurvey {
  const void *object;
  const HostPass *pass;
};

inline constexpr auto goesOn = [](auto &, unsigned) { return true; };

/// `after(tracer, place)` follows each iteration, and says whether to go on.
/// Returns the place at which it said no, or the end.
template <class Inspector, class Pass, class After>
__attribute__((flatten)) unsigned
trace(const void *object, const HostPass &pass, Pass &shared, unsigned begin,
      unsigned end, const After &after) {
  // Locals, so that no store to a cell can alias them.
  const Inspector inspector = *static_cast<const Inspector *>(object);
  Pass tracer = shared;
  for (int index = 0; index < Inspector::trails; ++index)
    tracer.views[index] = pass.views[index];
  unsigned place = begin;
  for (; place < end; ++place) {
    visitIteration<Inspector::rank>(pass.counts, place, [&](auto... indices) {
      inspector(tracer, indices...);
    });
    if (!after(tracer, place))
      break;
  }
  shared = tracer;
  return place;
}

template <class Inspector>
void measure(const void *object, HostPass &pass, unsigned begin, unsigned end) {
  HostMeasurer<Inspector::trails> measurer = {};
  measurer.pass = &pass;
  trace<Inspector>(object, pass, measurer, begin, end, [](auto &own, unsigned) {
    own.guessesLeft += guessedStepsPerIteration;
    return own.found.obstacle == 0;
  });
  for (int index = 0; index < Inspector::trails; ++index)
    pass.found.reaches[index] = measurer.found.reaches[index];
  pass.found.steps = measurer.found.steps;
  pass.found.obstacle = measurer.found.obstacle;
}

template <class Inspector>
void mark(const void *object, HostPass &pass, unsigned begin, unsigned end) {
  Marker<Inspector::trails> marker = {};
  trace<Inspector>(object, pass, marker, begin, end, goesOn);
}

template <class Inspector>
__attribute__((noinline)) void stamp(const void *object, const HostPass &pass,
                                     unsigned begin, unsigned end,
                                     Level level) {
  Stamper<Inspector::trails> stamper = {};
  stamper.level = level;
  trace<Inspector>(object, pass, stamper, begin, end, goesOn);
}

template <class Inspector>
void level(const void *object, HostPass &pass, unsigned begin, unsigned end) {
  using Pass = Leveller<Inspector::trails>;
  LevelCell *reads[Pass::room], *writes[Pass::room];
  const auto finish = [levels = pass.levels](Pass &own, unsigned place) {
    return (levels[place] = own.finish()) != highestLevel && own.hasAllCells();
  };
  for (; begin < end; ++begin) {
    Pass leveller = {};
    leveller.reads = reads;
    leveller.writes = writes;
    begin = trace<Inspector>(object, pass, leveller, begin, end, finish);
    if (begin == end)
      return;
    if (pass.levels[begin] != highestLevel) {
      stamp<Inspector>(object, pass, begin, begin + 1, pass.levels[begin]);
    } else {
      stamp<Inspector>(object, pass, pass.countStart, begin + 1, 0);
      pass.countStart = begin + 1;
    }
  }
}

template <class Inspector>
void list(const void *object, HostPass &pass, unsigned begin, unsigned end) {
  Lister<Inspector::trails> lister = {};
  trace<Inspector>(object, pass, lister, begin, end,
                   [ends = pass.listEnds](auto &own, unsigned place) {
                     ends[place] = own.length;
                     return true;
                   });
}

template <class Inspector>
__global__ void PEMAP_LAUNCH_BOUNDS
survey(Grid<1> grid, Order<Inspector::rank> order, Inspector inspector,
       DeviceSurveyor<Inspector::trails> surveyor,
       Partials<Findings<Inspector::trails>> partials) {
  forEachIteration(grid, [&](long place) {
    order.visit(place,
                [&](auto... indices) { inspector(surveyor, indices...); });
  });
  reduceGrid(surveyor.found, partials);
}

template <class Inspector>
void launchSurvey(const void *context, const AnyLaunch &any) {
  using Found = Findings<Inspector::trails>;
  const auto onGpu = [=](const Launch<1> &launch, Partials<Found> partials) {
    const auto &[object, pass] = *static_cast<const DeviceSurvey *>(context);
    Order<Inspector::rank> order = {};
    memcpy(order.counts, pass->counts, Inspector::rank * sizeof(unsigned));
    DeviceSurveyor<Inspector::trails> surveyor = {};
    memcpy(surveyor.views, pass->views, sizeof(surveyor.views));
    launch.start(survey<Inspector>, launch.grid, order,
                 *static_cast<const Inspector *>(object), surveyor, partials);
  };
  launch<1, Found, decltype(onGpu)>(&onGpu, any);
}

/// Merges a kernel's findings into those of a HostPass.
template <int Trails>
void mergeFindings(void *results, const void *partials, size_t count) {
  Findings<Trails> all;
  merge<Findings<Trails>>(&all, partials, count);
  Findings<maxTrails> more = {{}, all.steps, all.obstacle};
  memcpy(more.reaches, all.reaches, sizeof(all.reaches));
  static_cast<Findings<maxTrails> *>(results)->merge(more);
}

} // namespace detail

/// Goes with one offer of a nest. Nothing here disturbs errno.
class Inspection {
public:
  explicit Inspection(Nest &nest) : nest(nest) {}

  /// For a nest that needs its inspector, in place of Nest::iterates(). Such a
  /// nest leaves no trace if it is declined.
  bool iterates(std::initializer_list<Index> counts, double operations,
                double repeats) noexcept;

  /// Follows the nest's other declarations, and says whether it may run. The
  /// inspector must outlive the offer.
  template <class Inspector>
  bool uses(const Inspector &inspector, std::initializer_list<Index> counts,
            std::initializer_list<Followed> trails) {
    using namespace detail;
    static_assert(Inspector::trails <= maxTrails);
    AnyInspector any = {};
    any.object = &inspector;
    any.parameterBytes = sizeof(Inspector) / sizeof(size_t) * sizeof(size_t);
    any.identity = Inspector::identity;
    any.traits = Inspector::traits;

    for (const Index count : counts)
      any.counts[any.rank++] = count;
    for (const Followed &own : trails)
      any.trails[any.trailCount++] = own;
    any.measure = measure<Inspector>;
    any.mark = detail::mark<Inspector>;
    any.launchPacking = launchPacking<Inspector::trails != 0>;
    if constexpr ((Inspector::roles & trail::Orders) != 0)
      any.level = level<Inspector>;
    if constexpr ((Inspector::roles & trail::Gathers) != 0)
      any.list = list<Inspector>;
    if constexpr ((Inspector::traits & inspection::MayRunOnDevice) != 0) {
      any.launchSurvey = launchSurvey<Inspector>;
      any.mergeFindings = mergeFindings<Inspector::trails>;
    }
    return inspect(any);
  }

  /// Valid inside the launch callback.
  template <int Rank> Order<Rank> orderOnDevice() const {
    return order<Rank>(true);
  }

  /// As Nest::run(), for a nest that needs its inspector. Its launches have
  /// rank 1.
  template <int Rank, class Results, class OnGpu, class OnThreads>
  bool run(Results &results, const OnGpu &onGpu, const OnThreads &onThreads) {
    const auto inOrder = withScratch(
        [onThreads, own = order<Rank>(false)](long position, auto &...found) {
          own.visit(position,
                    [&](auto... indices) { onThreads(indices..., found...); });
        });
    return execute(detail::makeWork<1>(results, onGpu, inOrder));
  }

  template <int Rank, class OnGpu, class OnThreads>
  bool run(const OnGpu &onGpu, const OnThreads &onThreads) {
    detail::NoResults none;
    return run<Rank>(none, onGpu, onThreads);
  }

private:
  template <int Rank> Order<Rank> order(bool onDevice) const {
    const Order<maxRank> any = anyOrder(onDevice);
    Order<Rank> own = {any.places, any.levelStarts, {}};
    memcpy(own.counts, any.counts, sizeof(own.counts));
    return own;
  }

  bool inspect(const detail::AnyInspector &inspector) noexcept;
  Order<maxRank> anyOrder(bool onDevice) const noexcept;
  bool execute(const detail::Work &work) noexcept;

  Nest &nest;
};

} // namespace pemap

#endif // PEMAP_INSPECT_H
