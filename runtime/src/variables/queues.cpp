#include "queues.h"

#include "../trace.h"

#include <ranges>

namespace pemap::runtime {
namespace {

/// Enough to keep both copy engines and the multiprocessors busy. Each costs
/// two pinned slots.
constexpr size_t maxQueues = 4;
/// On one object. The host waits for the oldest, which is far behind.
constexpr size_t maxHazards = 256;

} // namespace

Queues::Queue *Queues::find(Stream stream) {
  const auto found = std::ranges::find_if(
      queues, [&](Queue &queue) { return queue.channel.stream() == stream; });
  return found == queues.end() ? nullptr : &*found;
}

Queues::Queue *Queues::endingIn(const Mark &mark) {
  Queue *queue = mark.event ? find(mark.stream) : nullptr;
  if (!queue || queue->tail.event != mark.event)
    return nullptr;
  queue->lastPicked = ++picks;
  return queue;
}

Queues::Queue &Queues::idlest() {
  Queue &queue =
      queues.size() < maxQueues
          ? queues.emplace_back(started)
          : *std::ranges::min_element(queues, {}, &Queue::lastPicked);
  queue.lastPicked = ++picks;
  return queue;
}

Mark Queues::mark(Stream stream) {
  if (spareEvents.empty())
    spareEvents.push_back(started.device->createEvent());
  Event event = spareEvents.back();
  spareEvents.pop_back();
  Mark made = {{event, [this](Event done) { spareEvents.push_back(done); }},
               stream};
  started.device->record(event, stream);
  if (Queue *queue = find(stream))
    queue->tail = made;
  return made;
}

void Queues::follow(Stream stream, const Mark &earlier) {
  // The program may have destroyed a stream and got its handle again.
  if (earlier.event && (earlier.stream != stream || !find(stream)))
    started.device->queueWait(stream, earlier.event.get());
}

void Queues::acquire(Stream stream, const Hazards &hazards, Range bytes,
                     bool writes) {
  // The latest work of a queue implies the earlier.
  std::vector<Stream> followed;
  for (const Hazard &hazard : hazards | std::views::reverse) {
    Stream other = hazard.mark.stream;
    if (!hazard.conflictsWith(bytes, writes || other == stream) ||
        std::ranges::count(followed, other) != 0)
      continue;
    follow(stream, hazard.mark);
    if (find(other))
      followed.push_back(other);
  }
}

void Queues::release(const Mark &done, Hazards &hazards, Range bytes,
                     bool writes) {
  if (bytes.empty())
    return;
  std::erase_if(hazards, [&](const Hazard &old) {
    return bytes.contains(old.bytes) &&
           (writes || (!old.writes && old.mark.stream == done.stream));
  });
  if (hazards.size() == maxHazards) {
    wait(hazards.front().mark);
    hazards.erase(hazards.begin());
  }
  hazards.push_back({bytes, writes, done});
}

void Queues::wait(const Mark &mark) {
  const HostSpan span("wait");
  started.device->wait(mark.event.get());
}

void Queues::wait(Hazards &hazards, Range bytes, bool writes) {
  std::erase_if(hazards, [&](const Hazard &hazard) {
    if (!hazard.conflictsWith(bytes, writes))
      return false;
    wait(hazard.mark);
    return true;
  });
}

void Queues::joinDefaultStream() {
  for (const Queue &queue : queues)
    follow(nullptr, queue.tail);
}

} // namespace pemap::runtime
