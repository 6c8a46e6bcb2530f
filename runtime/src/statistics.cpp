#include "statistics.h"

#include "errno_guard.h"

#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

namespace pemap::runtime {
namespace {

struct Regions {
  std::mutex mutex;
  std::map<std::pair<std::string, int>, RegionStatistics> byPosition;
};

Regions &regions() {
  static Regions &instance = *new Regions;
  return instance;
}

bool disowned = false;

bool isWanted() { return !disowned && !settings().statisticsPath.empty(); }

/// The length of the UTF-8 character that starts the text; 0 if malformed.
size_t characterLength(std::string_view text) {
  const auto byte = [&](size_t at) -> unsigned {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
  };
  if (byte(0) < 0x80)
    return 1;
  if (byte(0) < 0xc2 || byte(0) > 0xf4)
    return 0;
  const size_t length =
      2 + (byte(0) >= 0xe0 ? 1 : 0) + (byte(0) >= 0xf0 ? 1 : 0);
  unsigned code = byte(0) & (0x7fU >> length);
  for (size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (byte(at) & 0x3f);
  }
  constexpr std::array<unsigned, 3> least = {0x80, 0x800, 0x10000};
  const bool isSurrogate = code >= 0xd800 && code <= 0xdfff;
  return code < least[length - 2] || code > 0x10ffff || isSurrogate ? 0
                                                                    : length;
}

std::string quoted(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string json = "\"";
  while (!text.empty()) {
    const size_t length = characterLength(text);
    const auto first = static_cast<unsigned char>(text.front());
    if (length == 0)
      json += "\\ufffd";
    else if (first < ' ')
      json.append("\\u00").append({digits[first / 16], digits[first % 16]});
    else
      json.append(first == '"' || first == '\\' ? "\\" : "")
          .append(text.substr(0, length));
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return json + '"';
}

/// Avoids printf, whose decimal point depends on the user's locale.
std::string seconds(long nanoseconds) {
  constexpr long perSecond = 1'000'000'000;
  return std::to_string(nanoseconds / perSecond) + '.' +
         std::to_string(perSecond + nanoseconds % perSecond).substr(1);
}

std::string field(const char *name, long value) {
  return quoted(name) + ": " + std::to_string(value);
}

std::string regionAsJson(const std::string &file, int line,
                         RegionStatistics &region) {
  std::string json = "{\"file\": " + quoted(file) + ", " + field("line", line) +
                     ", \"seconds\": " + seconds(region.nanoseconds) +
                     ", \"runs\": {";
  for (const Target target : {Target::Gpu, Target::Threads, Target::Simd})
    json += field(nameOf(target), region.runsOn(target)) + ", ";
  return json + field("serial", region.runsOn(Target::Serial)) + "}}";
}

} // namespace

DeviceStatistics &deviceStatistics() {
  static constinit DeviceStatistics instance = {};
  return instance;
}

RegionStatistics *statisticsOf(pemap_site &site) {
  if (!isWanted())
    return nullptr;
  const std::atomic_ref<void *> cached(site.pemap_statistics);
  if (!cached.load()) {
    const ErrnoGuard guard;
    const std::scoped_lock lock(regions().mutex);
    cached.store(&regions().byPosition[{site.pemap_file, site.pemap_line}]);
  }
  return static_cast<RegionStatistics *>(cached.load());
}

std::string statisticsAsJson() {
  std::string json = "{\"regions\": [";
  const std::scoped_lock lock(regions().mutex);
  const char *separator = "\n  ";
  for (auto &[position, region] : regions().byPosition) {
    json += separator + regionAsJson(position.first, position.second, region);
    separator = ",\n  ";
  }
  json += "]";
  const DeviceStatistics &device = deviceStatistics();
  const std::initializer_list<std::pair<const char *, long>> totals = {
      {"launches", device.launches},
      {"copies", device.copies},
      {"bytes_to_device", device.bytesToDevice},
      {"bytes_to_host", device.bytesToHost},
      {"streams", device.streams},
      {"peak_device_bytes", device.peakDeviceBytes},
      {"inspections", 0},
      {"devices", device.devices},
      {"ranks", 1},
      {"bytes_between_ranks", 0}};
  for (const auto &[name, value] : totals)
    json += ",\n " + field(name, value);
  return json + "}\n";
}

void writeStatistics() {
  if (!isWanted())
    return;
  const char *path = settings().statisticsPath.c_str();
  std::FILE *file = std::fopen(path, "we");
  const bool wrote = file && std::fputs(statisticsAsJson().c_str(), file) >= 0;
  const bool closed = file && std::fclose(file) == 0;
  if (!wrote || !closed)
    std::fprintf(stderr,
                 "pemap: warning: cannot write PEMAP_STATS to '%s': %s\n", path,
                 std::strerror(errno));
}

void disownStatistics() { disowned = true; }

} // namespace pemap::runtime
