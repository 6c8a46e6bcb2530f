#include "machine.h"
#include "faults.h"
#include "kernels.h"

#include <cerrno>
#include <pthread.h>
#include <utility>

namespace pemap::emulator {

constinit thread_local int currentDevice = 0;

namespace {

constexpr int maxDevices = 64;
constinit thread_local cudaError_t lastError = cudaSuccess;
bool inForkedChild = false;

cudaError_t callLocked(const std::function<cudaError_t(Machine &)> &body) {
  Machine *state = machine();
  if (!state)
    return cudaErrorInitializationError;
  if (state->defaultStreams.empty())
    return cudaErrorNoDevice;
  const std::scoped_lock held(state->lock);
  const cudaError_t result = body(*state);
  state->memory.hide();
  return result;
}

} // namespace

Machine::Machine(std::uint64_t seed)
    : memory(seed), scheduler(seed), threadOrder(seed) {
  const auto devices = setting("PEMAP_EMULATOR_DEVICES", 1, maxDevices);
  for (int device = 0; std::cmp_less(device, devices); ++device)
    defaultStreams.push_back(
        std::make_shared<Stream>(Stream{device, Stream::Kind::Default, {}}));
}

std::shared_ptr<Stream> Machine::stream(cudaStream_t handle) const {
  if (!handle)
    return defaultStreams[currentDevice];
  const auto found = streams.find(handle);
  return found == streams.end() ? nullptr : found->second;
}

Event *Machine::event(cudaEvent_t handle) {
  const auto found = events.find(handle);
  return found == events.end() ? nullptr : &found->second;
}

Machine *machine() {
  if (inForkedChild)
    return nullptr;
  // Never destroyed: exit handlers and other threads may still call CUDA.
  static Machine *const only = [] {
    pthread_atfork(nullptr, nullptr, [] { inForkedChild = true; });
    installFaultHandler();
    return new Machine(setting("PEMAP_EMULATOR_SEED", 1, UINT64_MAX));
  }();
  return only;
}

cudaError_t apiCall(const std::function<cudaError_t(Machine &)> &body) {
  if (const RunningKernel *kernel = std::exchange(runningKernel, nullptr))
    failInThread(kernel->call, "calls the host's CUDA API");
  const int hostErrno = errno;
  const cudaError_t result = callLocked(body);
  if (result != cudaSuccess && result != cudaErrorNotReady)
    lastError = result;
  errno = hostErrno;
  return result;
}

} // namespace pemap::emulator

cudaError_t cudaPeekAtLastError() { return pemap::emulator::lastError; }

cudaError_t cudaGetLastError() {
  return std::exchange(pemap::emulator::lastError, cudaSuccess);
}
