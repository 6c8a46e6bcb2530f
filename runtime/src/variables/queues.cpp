#include "queues.h"

#include "../trace.h"

namespace pemap::runtime {
namespace {

/// Enough to keep both copy engines and the multiprocessors busy. Each costs
/// two pinned slots.
constexpr size_t maxQueues = 4;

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

void Queues::acquire(Stream stream, const Hazards &hazards, bool writes) {
  follow(stream, hazards.writer);
  for (const Mark &reader : hazards.readers)
    if (writes || reader.stream == stream)
      follow(stream, reader);
}

void Queues::release(const Mark &done, Hazards &hazards, bool writes) {
  std::erase_if(hazards.readers, [&](const Mark &reader) {
    return writes || reader.stream == done.stream;
  });
  if (writes)
    hazards.writer = done;
  else
    hazards.readers.push_back(done);
}

void Queues::wait(Mark &mark) {
  if (!mark.event)
    return;
  const HostSpan span("wait");
  started.device->wait(mark.event.get());
  mark = {};
}

void Queues::wait(Hazards &hazards) {
  wait(hazards.writer);
  for (Mark &reader : hazards.readers)
    wait(reader);
  hazards.readers.clear();
}

void Queues::joinDefaultStream() {
  for (const Queue &queue : queues)
    follow(nullptr, queue.tail);
}

} // namespace pemap::runtime
