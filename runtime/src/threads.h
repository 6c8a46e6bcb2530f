// CPU threads, from the OpenMP runtime, so that a program that uses OpenMP
// itself has one set of workers.
#ifndef PEMAP_RUNTIME_THREADS_H
#define PEMAP_RUNTIME_THREADS_H

#include <pemap/work.h>

#include <array>
#include <vector>

namespace pemap::runtime {

/// A nest's iterations.
struct Space {
  int rank = 0;
  std::array<long, maxRank> counts = {};
  long iterations = 1;
  double operationsPerIteration = 0;
};

/// How many threads a team started by the calling thread has.
int teamSize();

/// False where every team has to be started anew.
bool teamPersists();

/// Call in a forked child, which has none of its parent's workers.
void forgetTeam();

/// Calls task(context, member) on each member of the team; returns their
/// number.
int runTeam(void (*task)(void *, int), void *context);

template <class Task> int runTeam(Task &task) {
  return runTeam([](void *context,
                    int member) { (*static_cast<Task *>(context))(member); },
                 &task);
}

struct ThreadsOutcome {
  int threads;
  /// What the latest iteration to set errno left there, or 0.
  int lastErrno;
};

/// Runs every iteration and merges the results, in an order that depends only
/// on the space. `partials` is scratch memory.
ThreadsOutcome runOnThreads(const detail::Work &work, const Space &space,
                            std::vector<char> &partials);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_THREADS_H
