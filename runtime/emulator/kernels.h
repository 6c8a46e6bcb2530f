// Runs a grid: one block at a time, and in it one thread at a time, each until
// it ends or has to meet others.
#ifndef PEMAP_EMULATOR_KERNELS_H
#define PEMAP_EMULATOR_KERNELS_H

#include "support.h"

#include <cuda_runtime.h>
#include <span>

namespace pemap::emulator {

constexpr unsigned maxThreadsPerBlock = 1024;

struct RunningKernel {
  const KernelCall &call;
  int device;
  std::span<const char> stacks;
  /// Distinct for each launch.
  std::uint64_t serial;
};

/// Null unless this host thread is executing a kernel's own code.
extern constinit thread_local const RunningKernel *runningKernel;

/// The caller holds the machine's lock.
void runGrid(const KernelCall &call, const LaunchShape &shape, int device,
             Random &random, unsigned char poison);

/// Aborts, naming the kernel and its current thread before the problem.
[[noreturn]] void failInThread(const KernelCall &call, const char *problem);

} // namespace pemap::emulator

#endif // PEMAP_EMULATOR_KERNELS_H
