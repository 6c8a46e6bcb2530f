// A schedule is written once, as a template over the team that runs it: the
// blocks of a kernel, the CPU's threads, or a rehearsal that only counts.
#ifndef PEMAP_TEAMS_H
#define PEMAP_TEAMS_H

#include <pemap/boxes.h>
#include <pemap/work.h>

// nvcc checks each instance of a schedule for both host and device, though it
// runs on only one of them.
#ifdef __NVCC__
#define PEMAP_SCHEDULE _Pragma("nv_exec_check_disable")
#else
#define PEMAP_SCHEDULE
#endif

#define PEMAP_TEAM_BOUNDS __launch_bounds__(pemap::teamThreads)
// Told nothing of a multiprocessor's blocks, ptxas saves registers by waiting
// for each load. With 2 it uses up to 128, which suits all but stencils.
#define PEMAP_TEAM_BOUNDS_FOR(blocks)                                          \
  __launch_bounds__(pemap::teamThreads, blocks)

namespace pemap {

constexpr int teamThreads = 256;
/// Of temporaries and of scratch memory.
constexpr size_t teamAlignment = 256;

/// Every thread of the team runs the schedule, and does its share of each step.
struct GpuTeam {
  char *temporaries;
  char *scratch;
  size_t scratchBytes;
  /// Each block has a part of this for the tiles that it works on alone.
  char *tileScratch;
  size_t tileScratchBytes;
  unsigned *arrivals;
  int blocks;
  int sharedBytes;
  /// Whether a step since the last barrier has used the scratch memory.
  bool isScratchInUse;

  PEMAP_DEVICE_INLINE int block() const {
    return blocks == 1 ? 0 : int(blockIdx.x);
  }
  PEMAP_DEVICE_INLINE static int thread() { return int(threadIdx.x); }

  /// The block's shared memory, aligned to 16 bytes. A step ends its use of it
  /// with __syncthreads(), so the next one finds it free.
  template <class T> PEMAP_DEVICE_INLINE T *shared() const {
#ifdef __CUDACC__
    extern __shared__ __align__(16) char pemap_shared_memory[];
    return reinterpret_cast<T *>(pemap_shared_memory);
#else
    return static_cast<T *>(emulator::sharedMemory());
#endif
  }

  /// The calling thread's block, as a team.
  PEMAP_DEVICE_INLINE GpuTeam ownBlock() const {
    GpuTeam own = *this;
    own.scratch = tileScratch + blockIdx.x * tileScratchBytes;
    own.scratchBytes = tileScratchBytes;
    own.blocks = 1;
    own.isScratchInUse = true;
    return own;
  }
};

namespace detail {

/// The arrivals of one barrier add up to 2^31, so the last flips the top bit
/// and leaves the others at zero for the next.
PEMAP_DEVICE_INLINE void meetOtherBlocks([[maybe_unused]] const GpuTeam &team) {
#ifdef __CUDA_ARCH__
  __syncthreads();
  if (threadIdx.x == 0) {
    constexpr unsigned flip = 1U << 31;
    const unsigned share = blockIdx.x == 0 ? flip - (team.blocks - 1) : 1;
    unsigned before, now;
    asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(team.arrivals), "r"(share)
                 : "memory");
    do
      asm volatile("ld.acquire.gpu.u32 %0, [%1];"
                   : "=r"(now)
                   : "l"(team.arrivals)
                   : "memory");
    while (((before ^ now) & flip) == 0);
  }
  __syncthreads();
#elif !defined(__CUDACC__)
  emulator::meetGrid();
#endif
}

} // namespace detail

/// What any thread of the team did before is visible to all of them after.
PEMAP_DEVICE_INLINE void barrier(GpuTeam &team) {
  if (team.blocks == 1)
    __syncthreads();
  else
    detail::meetOtherBlocks(team);
  team.isScratchInUse = false;
}

/// Waits until every thread has finished with the scratch memory.
PEMAP_DEVICE_INLINE void awaitScratch(GpuTeam &team) {
  if (team.isScratchInUse)
    barrier(team);
}

/// One step's hold on the team's scratch in device memory. Every thread of the
/// team must take it, because it may have to wait for the previous holder.
template <class T> class GpuScratch {
public:
  PEMAP_DEVICE_INLINE explicit GpuScratch(GpuTeam &team) : team(team) {
    awaitScratch(team);
  }
  GpuScratch(const GpuScratch &) = delete;
  GpuScratch &operator=(const GpuScratch &) = delete;
  PEMAP_DEVICE_INLINE ~GpuScratch() { team.isScratchInUse = true; }

  PEMAP_DEVICE_INLINE T *data() const {
    return reinterpret_cast<T *>(team.scratch);
  }

private:
  GpuTeam &team;
};

/// The calling thread runs the schedule, and forks for steps that repay it.
struct CpuTeam {
  char *temporaries = nullptr;
  /// The least work that is divided among threads.
  double forkCycles = __builtin_inf();
  /// So many steps are divided even if they are smaller.
  long eagerForks = 0;
  /// The most that have been invited to a step.
  int threads = 1;

  bool wouldFork(double cycles) const {
    return eagerForks > 0 || cycles >= forkCycles;
  }
};

inline void barrier(CpuTeam & /*team*/) {}

namespace detail {
void forkTasks(CpuTeam &team, long tasks, void (*run)(void *, long),
               void *context) noexcept;
/// How many a fork would use. Results must not depend on it.
int availableThreads() noexcept;
void *pushScratch(size_t bytes) noexcept;
void popScratch() noexcept;
} // namespace detail

/// How many tasks to make of some work that has so many indivisible parts. It
/// does not depend on the number of threads.
inline long taskCount(long parts, double cycles) {
  return lesser(parts, long(greater(4.0, lesser(cycles / 8192, 512.0))));
}

/// Where a task's parts begin, if each task has an equal share.
inline long firstPartOf(long task, long tasks, long parts) {
  return parts / tasks * task + lesser(task, parts % tasks);
}

/// Calls task(index) for each index, in any order, and waits for all. The tasks
/// together take so many cycles.
template <class Task>
void fork(CpuTeam &team, long tasks, double cycles, const Task &task) {
  const auto run = [](void *context, long index) {
    (**static_cast<const Task **>(context))(index);
  };
  const Task *context = &task;
  if (tasks > 1 && team.wouldFork(cycles))
    detail::forkTasks(team, tasks, run, static_cast<void *>(&context));
  else
    for (long index = 0; index < tasks; ++index)
      task(index);
}

/// Uninitialised memory from a stack that the calling thread keeps between
/// steps. Made inside a task it is that thread's; made outside, the tasks may
/// share it.
template <class T> class CpuScratch {
public:
  explicit CpuScratch(size_t count)
      : elements(static_cast<T *>(detail::pushScratch(count * sizeof(T)))) {}
  CpuScratch(const CpuScratch &) = delete;
  CpuScratch &operator=(const CpuScratch &) = delete;
  ~CpuScratch() { detail::popScratch(); }

  T *data() const { return elements; }

private:
  T *elements;
};

/// What a skeleton tells a rehearsal about one call of it.
struct Step {
  /// Of the user's loops, on one CPU thread.
  double cycles = 0;
  /// To and from the device's memory.
  double bytes = 0;
  /// How many blocks, and how many CPU threads, it can keep busy.
  double blocks = 1, threads = 1;
  /// Of the whole team, inside the step.
  double barriers = 0;
  /// GPU cycles that no number of blocks shortens.
  double latency = 600;
  /// How many times faster the arithmetic is than in the user's loop, and than
  /// in a kernel that gives each iteration a thread.
  double cpuGain = 1, gpuGain = 1;
};

namespace runtime {
struct Hardware;
} // namespace runtime

/// Runs no bodies. It learns what a schedule needs and how long it would take.
class Rehearsal {
public:
  /// Grids of 1, 2, 4, ... blocks are timed.
  static constexpr int gridSizes = 12;

  struct Needs {
    double temporaryBytes = 0;
    size_t sharedBytes = 0;
    size_t scratchBytes = 0, scratchBytesPerBlock = 0, tileScratchBytes = 0;
    /// Whether blocks may wait for each other.
    bool cooperation = false;
  };

  struct Totals {
    double bytes = 0, barriers = 0;
    double mostBlocks = 0, mostThreads = 0;
    double usersSeconds = 0, oneThreadSeconds = 0, threadsSeconds = 0;
    double gpuSeconds[gridSizes] = {};
  };

  explicit Rehearsal(const runtime::Hardware &hardware) : hardware(&hardware) {}

  void add(const Step &step) noexcept;
  void addBarrier() noexcept;
  /// The most shared memory that a block can have.
  size_t sharedLimit() const noexcept;

  // A skeleton states its needs at every call, even with nothing to do, and
  // they must be enough for the calls that were not sampled.

  void needsShared(size_t bytes) {
    needs.sharedBytes = greater(needs.sharedBytes, bytes);
  }
  /// GpuScratch then has bytes + bytesPerBlock * team.blocks.
  void needsScratch(size_t bytes, size_t bytesPerBlock = 0) {
    needs.scratchBytes = greater(needs.scratchBytes, bytes);
    needs.scratchBytesPerBlock =
        greater(needs.scratchBytesPerBlock, bytesPerBlock);
    needsBarriers();
  }
  void needsBarriers() { needs.cooperation = true; }

  using Visit = void (*)(const void *body, Rehearsal &team, unsigned index);
  /// These visit a few of the indices below the count, and at least one.
  void sampleSteps(unsigned count, Visit visit, const void *body) noexcept;
  void sampleTiles(unsigned count, Visit visit, const void *body) noexcept;

  Needs needs;
  Totals totals;

private:
  const runtime::Hardware *hardware;
  /// How many calls the current one stands for.
  double weight = 1;
  int depth = 0;
  bool isInTile = false;
};

inline void barrier(Rehearsal &team) { team.addBarrier(); }

/// Uninitialised memory for the whole run. Call it only at the top.
template <class T, class Team, class = decltype(Team::temporaries)>
PEMAP_INLINE T *temporary(Team &team, long count) {
  T *const memory = reinterpret_cast<T *>(team.temporaries);
  team.temporaries +=
      partsOf(greater(count, 0L) * sizeof(T), teamAlignment) * teamAlignment;
  return memory;
}

template <class T> T *temporary(Rehearsal &team, long count) {
  team.needs.temporaryBytes +=
      double(greater(count, 0L)) * sizeof(T) + teamAlignment;
  return nullptr;
}

} // namespace pemap

#endif // PEMAP_TEAMS_H
