// Reports, settings and seeded choices.
#ifndef PEMAP_EMULATOR_SUPPORT_H
#define PEMAP_EMULATOR_SUPPORT_H

#include <cstdint>

namespace pemap::emulator {

/// Prints the fault and aborts. An error code would let a caller that falls
/// back to the CPU hide it.
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char *format,
                                                             ...);

/// The number in an environment variable. Anything else there is fatal.
std::uint64_t setting(const char *name, std::uint64_t fallback,
                      std::uint64_t most);

/// Gives the same sequence with every standard library.
class Random {
public:
  explicit Random(std::uint64_t seed) : state(seed) {}

  std::uint64_t below(std::uint64_t bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const std::uint64_t mixed = (state ^ (state >> 32)) * 0xd6e8feb86659fd93U;
    return static_cast<std::uint64_t>(__uint128_t{mixed} * bound >> 64);
  }

private:
  std::uint64_t state;
};

} // namespace pemap::emulator

#endif // PEMAP_EMULATOR_SUPPORT_H
