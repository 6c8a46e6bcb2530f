#include "faults.h"
#include "kernels.h"
#include "machine.h"

#include <csignal>
#include <cstdio>
#include <utility>

namespace pemap::emulator {
namespace {

struct sigaction previousAction;

void reportHostAccess(const void *at) {
  Machine *state = machine();
  if (!state)
    return;
  // Bounded, since the holder may in turn need a lock that this thread has.
  const std::unique_lock held(state->lock, std::chrono::seconds(10));
  if (held && state->memory.around(at))
    fail("the host accesses %s", describe(at).text);
}

void onFault(int number, siginfo_t *info, void *context) {
  const bool sentByProgram = info->si_code <= 0;
  if (!sentByProgram) {
    if (const RunningKernel *kernel = std::exchange(runningKernel, nullptr)) {
      if (holds(kernel->stacks, info->si_addr, 1))
        failInThread(kernel->call, "overflows its stack");
      if (info->si_code == SI_KERNEL)
        failInThread(kernel->call, "follows an invalid or poisoned pointer");
      failAccess(kernel->call, "accesses", info->si_addr);
    }
    reportHostAccess(info->si_addr);
  }

  if (previousAction.sa_handler == SIG_DFL ||
      previousAction.sa_handler == SIG_IGN) {
    // On return the instruction faults again, now with the old action.
    sigaction(number, &previousAction, nullptr);
    if (sentByProgram)
      raise(number);
  } else if (previousAction.sa_flags & SA_SIGINFO) {
    previousAction.sa_sigaction(number, info, context);
  } else {
    previousAction.sa_handler(number);
  }
}

} // namespace

void installFaultHandler() {
  struct sigaction action = {};
  action.sa_sigaction = onFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previousAction);
}

Place describe(const void *at) {
  Place place;
  const Allocation *found = machine()->memory.around(at);
  if (!found) {
    std::snprintf(place.text, sizeof place.text,
                  "address %p, which is neither device nor pinned memory", at);
    return place;
  }
  char owner[32] = "of pinned memory";
  if (found->device != pinnedHost)
    std::snprintf(owner, sizeof owner, "on device %d", found->device);
  std::snprintf(place.text, sizeof place.text,
                "offset %td of a %s%zu-byte allocation %s",
                static_cast<const char *>(at) - found->bytes.data(),
                found->freed ? "freed " : "", found->bytes.size(), owner);
  return place;
}

void failAccess(const KernelCall &call, const char *verb, const void *at) {
  char problem[256];
  std::snprintf(problem, sizeof problem, "%s %s", verb, describe(at).text);
  failInThread(call, problem);
}

} // namespace pemap::emulator
