// Streams for hand-written kernels, and the events that order their work.
#ifndef PEMAP_RUNTIME_VARIABLES_QUEUES_H
#define PEMAP_RUNTIME_VARIABLES_QUEUES_H

#include "../gpu.h"

#include <deque>
#include <memory>
#include <vector>

namespace pemap::runtime {

/// A point in a stream. One without an event is its start.
struct Mark {
  std::shared_ptr<EventHandle> event;
  Stream stream = nullptr;
};

/// Work that later work on some bytes must follow.
struct Hazard {
  Range bytes;
  bool writes;
  Mark mark;

  bool conflictsWith(Range other, bool otherWrites) const {
    return (writes || otherWrites) && bytes.overlaps(other);
  }
};
/// Oldest first.
using Hazards = std::vector<Hazard>;

constexpr Range allBytes = {0, addressLimit};

class Queues {
public:
  struct Queue {
    explicit Queue(Gpu &gpu) : channel(*gpu.device, gpu.crew) {}

    Channel channel;
    /// The end of its work so far.
    Mark tail;
    long lastPicked = 0;
  };

  /// Starts the device.
  Queues() = default;

  Gpu &gpu() { return started; }

  /// For what the host waits for at once. It is idle between calls.
  Channel &express() { return expressChannel; }

  /// The queue that ends in this mark, or null.
  Queue *endingIn(const Mark &mark);
  /// For work that continues none: the queue that has rested longest.
  Queue &idlest();

  Mark mark(Stream stream);
  /// Makes the stream wait until it may read, or write, those bytes.
  void acquire(Stream stream, const Hazards &hazards, Range bytes, bool writes);
  /// After work that acquired them.
  void release(const Mark &done, Hazards &hazards, Range bytes, bool writes);

  /// The host waits likewise.
  void wait(Hazards &hazards, Range bytes = allBytes, bool writes = true);

  void joinDefaultStream();

private:
  Queue *find(Stream stream);
  void follow(Stream stream, const Mark &earlier);
  void wait(const Mark &mark);

  Gpu &started = Gpu::get();
  Channel expressChannel{*started.device, started.crew};
  std::vector<Event> spareEvents;
  std::deque<Queue> queues;
  long picks = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_VARIABLES_QUEUES_H
