#include "support.h"

#include <charconv>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

namespace pemap::emulator {

void fail(const char *format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  std::vsnprintf(message, sizeof message, format, values);
  va_end(values);
  // Not through stderr, whose lock the interrupted code may hold.
  dprintf(STDERR_FILENO, "pemap emulator: %s\n", message);
  std::abort();
}

std::uint64_t setting(const char *name, std::uint64_t fallback,
                      std::uint64_t most) {
  const char *text = std::getenv(name);
  if (!text || !*text)
    return fallback;
  const char *end = text + std::strlen(text);
  std::uint64_t value = 0;
  const auto parsed = std::from_chars(text, end, value);
  if (parsed.ec == std::errc() && parsed.ptr == end && value <= most)
    return value;
  dprintf(STDERR_FILENO,
          "pemap emulator: %s is '%s', not a number from 0 to %" PRIu64 "\n",
          name, text, most);
  std::_Exit(EXIT_FAILURE);
}

} // namespace pemap::emulator
