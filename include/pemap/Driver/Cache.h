// Keeps compiled kernels between runs, in PEMAP_CACHE_DIR.

#ifndef PEMAP_DRIVER_CACHE_H
#define PEMAP_DRIVER_CACHE_H

#include "pemap/Driver/System.h"

namespace pemap::driver {

/// The place of one object in the cache. A cache that is missing, damaged or
/// read-only only costs time.
class CacheEntry {
public:
  /// \p Key is everything that decides the object, apart from headers.
  explicit CacheEntry(std::string Key);

  /// The object, if the headers that it was made from are unchanged.
  std::optional<std::string> load() const;

  /// Also removes the entries used least recently, down to PEMAP_CACHE_SIZE.
  void store(std::string_view Object, const Words &Headers) const;

private:
  std::string Key;
  size_t Limit;
  /// Empty where there is to be no cache.
  std::string Path;
  timespec Opened = {};
};

/// Changes when the file does.
std::string stampOf(const std::string &Path);

} // namespace pemap::driver

#endif // PEMAP_DRIVER_CACHE_H
