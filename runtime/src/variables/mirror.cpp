#include "mirror.h"

#include "../settings.h"
#include "../statistics.h"

#include <cstring>
#include <utility>

namespace pemap::runtime {
namespace {

constexpr long comparedBytes = 64;

bool isZero(Range bytes) {
  const char *first = pointerTo(bytes.begin);
  return *first == 0 && std::memcmp(first, first + 1, bytes.size() - 1) == 0;
}

long sizeOf(const std::vector<Copy> &copies) {
  long bytes = 0;
  for (const Copy &copy : copies)
    bytes += copy.host.size();
  return bytes;
}

/// Smaller copies go through the slots, which frees their source at once.
long leastDirectBytes() { return settings().slotBytes / 4; }

} // namespace

bool Mirror::reserve() { return isResident() || table.reserveExactly(range); }

void Mirror::hold(const HeldPointers &pointers) {
  if (pointers == held)
    return;
  queues.wait(hazards);
  awaitArrival();
  held = pointers;
  heldSlots = {};
  for (const HeldPointer &pointer : held)
    heldSlots |= pointerSlotAt(pointer.slot);
  table.holdPointers(held);
  queues.express().finish();
}

/// Pinning costs more than one trip through the slots, and less than two.
bool Mirror::isWorthPinning(long bytesToMove) const {
  return bytesToMove >= leastDirectBytes() && bytesMoved >= range.size() / 2;
}

void Mirror::pin() {
  if (!isPinned && mayBePinned)
    isPinned = mayBePinned = queues.gpu().device->pin(range);
}

void Mirror::unpin() {
  if (!std::exchange(isPinned, false))
    return;
  queues.wait(departure);
  queues.wait(arrival);
  queues.gpu().device->unpin(range);
  bytesMoved = 0;
}

std::vector<Copy> Mirror::queueDirectly(const std::vector<Copy> &copies,
                                        Stream stream) {
  if (isWorthPinning(sizeOf(copies)))
    pin();
  bytesMoved += sizeOf(copies);
  std::vector<Copy> staged;
  for (const Copy &copy : copies) {
    if (isPinned && !copy.only && copy.host.size() >= leastDirectBytes())
      copyPinned(*queues.gpu().device, copy, stream);
    else
      staged.push_back(copy);
  }
  return staged;
}

void Mirror::send(Channel &channel, Contents contents) {
  findEdits();
  misses = 0;
  const bool isFirst = table.onDevice().empty();
  std::vector<Copy> copies;
  table.planUploads(ByteSet(range) - heldSlots, copies);
  if (copies.empty() || (isFirst && contents == Contents::Unset))
    return;

  Stream stream = channel.stream();
  queues.acquire(stream, hazards, true);
  bool readsObject = false;
  if (isFirst && held.empty() &&
      (contents == Contents::Zero || isZero(range))) {
    queues.gpu().device->fillWithZeros(
        {range.begin + distance(), range.end + distance()}, stream);
  } else {
    const std::vector<Copy> staged = queueDirectly(copies, stream);
    readsObject = staged.size() < copies.size();
    channel.transfer(staged);
  }
  Queues::release(queues.mark(stream), hazards, true);
  if (readsObject)
    departure = hazards.writer;
}

void Mirror::deviceWrote() {
  table.deviceWrote(ByteSet(range) - heldSlots, {});
}

void Mirror::fetchEarly(Channel &channel) {
  // The kernel is running, so the time to pin is not lost.
  const bool isSmall = range.size() < leastDirectBytes();
  if (!isSmall)
    pin();
  if (!isSmall && (!isPinned || !held.empty()))
    return;
  if (stagedArrival)
    awaitArrival();
  std::vector<Copy> copies;
  table.planDownloads(ByteSet(range), copies);
  Stream stream = channel.stream();
  queues.acquire(stream, hazards, false);
  for (const Copy &copy : queueDirectly(copies, stream)) {
    channel.queue(copy);
    stagedArrival = &channel;
  }
  arrival = queues.mark(stream);
  Queues::release(arrival, hazards, false);
}

void Mirror::awaitArrival() {
  queues.wait(arrival);
  if (Channel *channel = std::exchange(stagedArrival, nullptr))
    channel->finish();
}

void Mirror::fetch(Range bytes) {
  awaitArrival();
  if (!table.staleOnHost().overlaps(bytes))
    return;
  std::vector<Copy> copies;
  table.planDownloads(ByteSet(bytes), copies);
  Channel &express = queues.express();
  queues.follow(express.stream(), hazards.writer);
  const std::vector<Copy> staged = queueDirectly(copies, express.stream());
  express.transfer(staged);
  if (staged.size() < copies.size())
    express.finish();
}

void Mirror::hostTouches(host::Intent intent, Range bytes) {
  // CUDA refuses a copy that is partly pinned, and would not finish an
  // asynchronous one before it returns.
  if (intent == host::CopyFrom || intent == host::CopyTo) {
    unpin();
    mayBePinned = false;
  }
  fetch(bytes);
  if (intent == host::Read || intent == host::CopyFrom)
    return;
  queues.wait(departure);
  if (intent != host::Write && comparisonsToSkip == 0)
    takeSnapshots(bytes);
  else if (table.onDevice().overlaps(bytes))
    table.hostWrites(ByteSet(bytes));
}

void Mirror::hostTouchesElement(host::Intent intent, Range bytes) {
  const bool writes = intent != host::Read;
  if (freeAround(bytes, writes).contains(bytes))
    return;
  // A probe costs only its bytes, and a sweep few copies.
  constexpr int exactMisses = 24;
  constexpr int maxDoublings = 30;
  if (misses >= exactMisses && bytes != range) {
    bytes = bytes.aligned(64L << (misses - exactMisses)).within(range);
    intent = writes ? host::Edit : host::Read;
  }
  misses = std::min(misses + 1, exactMisses + maxDoublings);
  hostTouches(intent, bytes);
}

Range Mirror::freeAround(Range inside, bool writes) const {
  if (arrival.event || stagedArrival || (writes && departure.event))
    return {};
  constexpr long reach = 1 << 16;
  Range free = inside.aligned(reach).within(range);
  const ByteSet guarded = writes ? (table.onDevice() & ByteSet(free)) - suspect
                                 : table.staleOnHost() & ByteSet(free);
  if (guarded.overlaps(inside))
    return {};
  if (!(writes ? table.onDevice() : table.staleOnHost()).overlaps(range))
    return range;
  guarded.forEachRun(free, [&](Range run) {
    if (run.end <= inside.begin)
      free.begin = run.end;
    else
      free.end = std::min(free.end, run.begin);
  });
  return free;
}

void Mirror::takeSnapshots(Range bytes) {
  const ByteSet fresh = (table.onDevice() & ByteSet(bytes)) - suspect;
  fresh.forEachRun(bytes, [&](Range run) {
    snapshots.push_back(
        {run.begin, {pointerTo(run.begin), pointerTo(run.end)}});
  });
  suspect |= fresh;
}

void Mirror::findEdits() {
  comparisonsToSkip = std::max(comparisonsToSkip - 1, 0);
  std::ranges::sort(snapshots, {}, &Snapshot::begin);
  ByteSet edited;
  for (const auto &[begin, before] : snapshots) {
    Range run;
    for (long at = 0; at < std::ssize(before); at += comparedBytes) {
      const long length = std::min(comparedBytes, std::ssize(before) - at);
      if (std::memcmp(&before[at], pointerTo(begin + at), length) != 0)
        run = run.hullWith({begin + at, begin + at + length});
      else if (!run.empty())
        edited |= ByteSet(std::exchange(run, {}));
    }
    edited |= ByteSet(run);
  }
  // Comparing costs about as much as sending.
  if (edited.size() >= leastDirectBytes() && edited.size() > suspect.size() / 2)
    comparisonsToSkip = 16;
  if (!edited.empty())
    table.hostWrites(edited);
  snapshots.clear();
  suspect = {};
}

void Mirror::evict() {
  fetch(range);
  discard();
}

void Mirror::discard() {
  queues.wait(hazards);
  queues.wait(departure);
  awaitArrival();
  table.discard(ByteSet(range));
  table.clear();
  held.clear();
  snapshots.clear();
  heldSlots = suspect = {};
}

} // namespace pemap::runtime
