// The workers that help one of the program's threads, their leader. Other
// processes may want the same cores, so the leader never counts on a worker.
#ifndef PEMAP_RUNTIME_TEAM_H
#define PEMAP_RUNTIME_TEAM_H

#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdint>
#include <deque>
#include <pthread.h>
#include <set>

namespace pemap::runtime {

/// Wakes those who sleep until some atomic variables change. Those must be
/// read and written with sequential consistency.
class Doorbell {
public:
  /// Call after each change. It costs one load if nobody sleeps.
  void ring();

  template <class Condition> void sleepUntil(Condition holds) {
    while (true) {
      const std::uint32_t seen = word.fetch_or(hasSleepers) | hasSleepers;
      if (holds())
        return;
      sleepWhile(seen);
    }
  }

private:
  static constexpr std::uint32_t hasSleepers = 1;

  void sleepWhile(std::uint32_t seen);

  /// The other bits count rings.
  std::atomic<std::uint32_t> word = 0;
};

class Team {
public:
  using Task = void (*)(void *context, int member);

  /// The one that the calling thread leads. It starts without workers.
  static Team &own();
  /// Call in a forked child, which has none of its parent's workers.
  static void forgetOwn();
  /// Whether the calling thread is inside a task.
  static bool isInTask();

  Team() = default;
  Team(const Team &) = delete;
  Team &operator=(const Team &) = delete;
  ~Team();

  /// Calls the task as member 0, and on those of members 1 to size - 1 that
  /// arrive before this call of it returns. So each call must go on until no
  /// work is left to take. Returns how many members were invited.
  int run(int size, Task task, void *context);

  /// For a member to wait until another has got so far, and rung the bell.
  void await(const std::atomic<long> &progress, long wanted, Doorbell &bell);

  /// Whether run() leaves the workers out for now, because waiting for those
  /// that had lost their cores has cost more than they saved.
  bool isCrowded() const { return Clock::now() < aloneUntil.load(); }

  /// The kernel's numbers for the workers.
  std::set<long> workerIds();

private:
  using Clock = std::chrono::steady_clock;

  struct Worker {
    Worker(Team *team, int member) : team(team), member(member) {}

    Team *team;
    int member;
    pthread_t thread = {};
    std::atomic<long> id = 0;
  };

  void growTo(int size);
  void serve(Worker &self);
  bool tryToJoin();
  template <class Condition> void awaitMembers(Doorbell &bell, Condition holds);
  void creditHelp(Clock::time_point now);
  void charge(Clock::duration lost);

  struct Job {
    Task task;
    void *context;
    int size;
    long number;
    femode_t leadersMode;
  };

  /// Written only while the gate is closed and nobody is inside.
  alignas(64) Job job = {};
  std::atomic<long> jobCount = 0;
  std::atomic<bool> isEnding = false;
  Doorbell jobPosted;
  std::atomic<Clock::time_point> aloneUntil = {};

  /// Whether workers may join the job, and how many are inside it.
  alignas(64) std::atomic<int> gate = 0;
  std::atomic<int> helpers = 0;
  Doorbell workerChanged;

  // The leader's alone.
  alignas(64) std::deque<Worker> workers;
  bool canGrow = true;
  Clock::duration credit = {};
  Clock::time_point creditedUntil;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_TEAM_H
