// Streams for hand-written kernels, and the events that order their work.
#ifndef PEMAP_RUNTIME_VARIABLES_QUEUES_H
#define PEMAP_RUNTIME_VARIABLES_QUEUES_H

#include "../gpu.h"

#include <deque>
#include <memory>
#include <vector>

namespace pemap::runtime {

/// A point in a stream. One without an event has been passed.
struct Mark {
  std::shared_ptr<EventHandle> event;
  Stream stream = nullptr;
};

/// The work that later work on some device memory must follow.
struct Hazards {
  Mark writer;
  /// Since the writer; one for each stream.
  std::vector<Mark> readers;
};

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
  void follow(Stream stream, const Mark &earlier);
  /// Makes the stream wait until it may read, or write, that memory.
  void acquire(Stream stream, const Hazards &hazards, bool writes);
  static void release(const Mark &done, Hazards &hazards, bool writes);

  /// The host waits.
  void wait(Mark &mark);
  void wait(Hazards &hazards);

  void joinDefaultStream();

private:
  Queue *find(Stream stream);

  Gpu &started = Gpu::get();
  Channel expressChannel{*started.device, started.crew};
  std::vector<Event> spareEvents;
  std::deque<Queue> queues;
  long picks = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_VARIABLES_QUEUES_H
