// What PEMAP_TRACE and NVTX tools get to see.
#ifndef PEMAP_RUNTIME_TRACE_H
#define PEMAP_RUNTIME_TRACE_H

#include "device.h"
#include "settings.h"

#include <concepts>
#include <string>
#include <string_view>

namespace pemap::runtime {

inline bool isObserved() {
  const Settings &chosen = settings();
  return chosen.hasNvtxTool || !chosen.tracePath.empty();
}

inline std::string positionOf(const char *file, int line) {
  return file + (':' + std::to_string(line));
}

/// A slice on the calling thread's track, and an NVTX range.
class HostSpan {
public:
  /// The name is made only if it is needed.
  template <std::invocable MakeName>
  HostSpan(const char *category, MakeName makeName) {
    if (isObserved())
      begin(category, makeName());
  }
  explicit HostSpan(const char *category)
      : HostSpan(category, [] { return std::string(); }) {}
  HostSpan(const HostSpan &) = delete;
  ~HostSpan() {
    if (category)
      end();
  }

private:
  friend class DeviceSpan;

  void begin(const char *kind, std::string subject);
  void end();

  const char *category = nullptr;
  std::string name;
  long start = 0;
  const HostSpan *outer = nullptr;
};

/// A slice on a stream's track, for the work that is queued during its life. It
/// takes the name of the innermost HostSpan that has one.
class DeviceSpan {
public:
  DeviceSpan(Device &device, Stream stream, const char *category,
             long bytes = 0) {
    if (!settings().tracePath.empty())
      begin(device, stream, category, bytes);
  }
  DeviceSpan(const DeviceSpan &) = delete;
  ~DeviceSpan() {
    if (slice)
      end();
  }

  struct Slice;

private:
  void begin(Device &device, Stream stream, const char *category, long bytes);
  void end();

  Slice *slice = nullptr;
};

/// Tells what the program calls this host memory, until it gets another name.
void nameBytes(const ByteSet &bytes, std::string_view name);
/// The names in the range, with commas between them.
std::string namesIn(Range range);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_TRACE_H
