#ifndef PEMAP_RUNTIME_PER_THREAD_H
#define PEMAP_RUNTIME_PER_THREAD_H

#include "errno_guard.h"
#include "settings.h"

#include <pthread.h>
#include <utility>

namespace pemap::runtime {

/// One T for each thread that asks. Unlike a thread_local object, the main
/// thread's is still there when the exit handlers run.
template <class T> class PerThread {
public:
  static T &get() {
    if (object)
      return *object;
    const ErrnoGuard guard;
    static const pthread_key_t owner = [] {
      pthread_key_t key = {};
      const auto destroy = [](void *) {
        delete std::exchange(object, nullptr);
      };
      if (pthread_key_create(&key, destroy) != 0)
        stop("cannot create thread-local storage");
      return key;
    }();
    object = new T;
    pthread_setspecific(owner, object);
    return *object;
  }

  /// The next get() makes a new one, and this one is never destroyed.
  static void abandon() { object = nullptr; }

private:
  static inline thread_local T *object = nullptr;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_PER_THREAD_H
