// Turns a bad access into a message that says what was touched.
#ifndef PEMAP_EMULATOR_FAULTS_H
#define PEMAP_EMULATOR_FAULTS_H

#include <cuda_runtime.h>

namespace pemap::emulator {

/// Faults that concern neither a kernel nor the emulator's memory go on to the
/// handler that was there before.
void installFaultHandler();

struct Place {
  char text[192];
};
/// Such as "offset 400 of a 400-byte allocation on device 0".
Place describe(const void *at);

/// Aborts with "kernel ..., thread ... VERB PLACE".
[[noreturn]] void failAccess(const KernelCall &call, const char *verb,
                             const void *at);

} // namespace pemap::emulator

#endif // PEMAP_EMULATOR_FAULTS_H
