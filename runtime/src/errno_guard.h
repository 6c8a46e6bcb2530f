#ifndef PEMAP_RUNTIME_ERRNO_GUARD_H
#define PEMAP_RUNTIME_ERRNO_GUARD_H

#include <cerrno>

namespace pemap::runtime {

/// errno is the user's. Every way into the runtime that may call the system
/// holds one of these.
struct ErrnoGuard {
  ErrnoGuard() = default;
  ErrnoGuard(const ErrnoGuard &) = delete;
  ErrnoGuard &operator=(const ErrnoGuard &) = delete;
  ~ErrnoGuard() { errno = restored; }

  int restored = errno;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_ERRNO_GUARD_H
