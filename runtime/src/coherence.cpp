#include "coherence.h"

#include "host_memory.h"

namespace pemap::runtime {
namespace {

constexpr long maxLosses = 128;

/// As many bytes as could be sent in the time that a copy, or a row, costs.
constexpr long overheadOfCopy = 1 << 15;
constexpr long overheadOfRow = 512;
/// More than the chunks of one nest cause.
constexpr long manyUploads = 32;
/// Rows that lie scattered over the heap go with the gaps between them, where
/// they would otherwise take many copies.
constexpr long manyCopies = 64;
constexpr long maxBridgedGap = overheadOfCopy / 4;

/// A little room on each side takes in a halo that a later nest adds. A buffer
/// that keeps growing gets enough to grow geometrically.
long slackFor(Range used, int growths) {
  return used.size() / (growths < 3 ? 64 : 2);
}

Range padded(Range range, long slack) {
  return {roundDown(std::max(range.begin - slack, 0L), bufferAlignment),
          range.end + slack};
}

} // namespace

Range Coherence::buffersIn(Range range) const {
  const auto first = std::ranges::partition_point(
      buffers, [&](const Buffer &b) { return b.used.end <= range.begin; });
  const auto last =
      std::partition_point(first, buffers.end(), [&](const Buffer &b) {
        return b.used.begin < range.end;
      });
  return {first - buffers.begin(), last - buffers.begin()};
}

template <class Visit>
void Coherence::forEachBufferPart(const ByteSet &bytes, Visit visit) {
  const Range indices = buffersIn(bytes.hull());
  for (long index = indices.begin; index < indices.end; ++index) {
    const ByteSet part = bytes & ByteSet(buffers[index].used);
    if (!part.empty())
      visit(buffers[index], part);
  }
}

bool Coherence::isReserved(Range range) const {
  const Range indices = buffersIn(range);
  return !indices.empty() && buffers[indices.begin].used.contains(range);
}

long Coherence::distanceOf(Address reserved) const {
  return buffers[buffersIn({reserved, reserved + 1}).begin].distance();
}

bool Coherence::reserve(Range range, Address base, bool forMaybeWrites) {
  Range indices = buffersIn(range);
  if (indices.empty()) {
    // A sweep through an array extends one buffer, not makes one for each row.
    for (const long index : {indices.begin - 1, indices.begin}) {
      if (index < 0 || index >= std::ssize(buffers))
        continue;
      const Buffer &neighbour = buffers[index];
      if (neighbour.base == base &&
          neighbour.used.gapTo(range) <= neighbour.used.size())
        indices = {index, index + 1};
    }
  }
  for (long index = indices.begin; index < indices.end; ++index)
    range = range.hullWith(buffers[index].used);
  if (indices.size() != 1 || !buffers[indices.begin].room.contains(range))
    return replace(indices, range, base, forMaybeWrites);

  Buffer &buffer = buffers[indices.begin];
  buffer.used = range;
  if (forMaybeWrites && buffer.originals.empty())
    buffer.originals = pool.acquire(buffer.room.size());
  return !forMaybeWrites || !buffer.originals.empty();
}

bool Coherence::reserveExactly(Range range) {
  Buffer buffer;
  buffer.used = buffer.room = range;
  buffer.memory = pool.acquire(range.size());
  if (buffer.memory.empty())
    return false;
  buffers.insert(buffers.begin() + buffersIn(range).begin, buffer);
  return true;
}

bool Coherence::allocate(Buffer &buffer, bool withOriginals) {
  for (const long slack : {slackFor(buffer.used, buffer.growths), 0L}) {
    buffer.room = padded(buffer.used, slack);
    buffer.memory = pool.acquire(buffer.room.size());
    if (buffer.memory.empty())
      continue;
    if (withOriginals)
      buffer.originals = pool.acquire(buffer.room.size());
    if (!withOriginals || !buffer.originals.empty())
      return true;
    release(buffer);
  }
  return false;
}

void Coherence::release(const Buffer &buffer) {
  pool.release(buffer.memory);
  pool.release(buffer.originals);
}

/// Puts one new buffer in the place of some old ones, with their contents.
bool Coherence::replace(Range indices, Range used, Address base,
                        bool withOriginals) {
  const std::span old =
      std::span(buffers).subspan(indices.begin, indices.size());
  Buffer merged;
  merged.used = used;
  merged.base = base;
  for (const Buffer &buffer : old) {
    merged.growths = std::max(merged.growths, buffer.growths + 1);
    merged.uploads += buffer.uploads;
    merged.uploadOverhead += buffer.uploadOverhead;
    withOriginals = withOriginals || !buffer.originals.empty();
  }
  if (!allocate(merged, withOriginals))
    return false;

  if (!old.empty()) {
    for (const Buffer &buffer : old) {
      const ByteSet contents(buffer.used);
      channel.copyWithinDevice(contents, buffer.distance(), merged.distance());
      if (!buffer.originals.empty())
        channel.copyWithinDevice(contents, buffer.distanceToOriginals(),
                                 merged.distanceToOriginals());
    }
    channel.finish();
    for (const Buffer &buffer : old)
      release(buffer);
    noteMove();
  }
  const auto first = buffers.begin() + indices.begin;
  buffers.insert(buffers.erase(first, first + indices.size()), merged);
  return true;
}

/// A sweep that asks for a matrix column by column gets the rest at once, when
/// the overhead so far would have paid for that.
ByteSet Coherence::widenUpload(Buffer &buffer, const ByteSet &missing) {
  if (++buffer.uploads > manyUploads &&
      buffer.uploadOverhead > buffer.used.size()) {
    buffer.uploads = buffer.uploadOverhead = 0;
    if (const auto rest = readablePart(ByteSet(buffer.used) - valid))
      return *rest | missing;
  }
  return missing.withSmallGapsFilled() - valid;
}

/// The gaps that go along here do not count as being on the device.
std::vector<Rectangle> Coherence::rectanglesToSend(const ByteSet &bytes) const {
  std::vector<Rectangle> exact = bytes.rectangles();
  if (std::ssize(exact) <= manyCopies)
    return exact;
  const auto gaps = readablePart(bytes.withGapsFilled(maxBridgedGap) - bytes -
                                 dirty - heldSlots);
  if (!gaps)
    return exact;
  std::vector<Rectangle> bridged = (bytes | *gaps).rectangles();
  return bridged.size() < exact.size() / 2 ? bridged : exact;
}

void Coherence::planUploads(const ByteSet &needed, std::vector<Copy> &copies) {
  dropHeldPointers(needed);
  forEachBufferPart(
      needed - valid, [&](Buffer &buffer, const ByteSet &missing) {
        const ByteSet sent = widenUpload(buffer, missing) - heldSlots;
        for (const Rectangle &part : rectanglesToSend(sent)) {
          copies.push_back({Direction::ToDevice, part, buffer.distance()});
          buffer.uploadOverhead += overheadOfCopy + part.rows * overheadOfRow;
        }
        valid |= sent;
      });
}

void Coherence::planDownloads(const ByteSet &wanted,
                              std::vector<Copy> &copies) {
  const ByteSet stale = wanted & dirty;
  if (stale.empty())
    return;
  const auto plan = [&](const ByteSet &bytes, bool compares) {
    forEachBufferPart(bytes, [&](const Buffer &buffer, const ByteSet &exact) {
      ByteSet fetched = exact.withSmallGapsFilled();
      if (std::ssize(fetched.rectangles()) > manyCopies)
        fetched = exact.withGapsFilled(maxBridgedGap);
      const auto only = fetched.size() == exact.size()
                            ? nullptr
                            : std::make_shared<const ByteSet>(exact);
      for (const Rectangle &part : fetched.rectangles())
        copies.push_back({Direction::ToHost, part, buffer.distance(), only,
                          compares ? std::optional(buffer.distanceToOriginals())
                                   : std::nullopt});
    });
  };
  plan(stale - uncertain, false);
  plan(stale & uncertain, true);
  dirty -= stale;
  uncertain -= stale;
  noteLoss(stale);
}

void Coherence::saveOriginals(const ByteSet &maybeWritten) {
  forEachBufferPart(maybeWritten - dirty, [&](const Buffer &buffer,
                                              const ByteSet &fresh) {
    channel.copyWithinDevice(fresh.withSmallGapsFilled() - uncertain,
                             buffer.distance(), buffer.distanceToOriginals());
  });
}

void Coherence::deviceWrote(const ByteSet &certainly, const ByteSet &maybe) {
  dropHeldPointers(certainly);
  uncertain |= maybe - dirty;
  uncertain -= certainly;
  dirty |= maybe;
  dirty |= certainly;
  valid |= certainly;
}

void Coherence::holdPointers(const std::vector<HeldPointer> &wanted) {
  std::vector<HeldPointer> changed;
  std::ranges::set_difference(wanted, heldPointers,
                              std::back_inserter(changed));
  if (changed.empty())
    return;
  ByteSet slots;
  std::vector<Address> values;
  for (const auto &[slot, value] : changed) {
    slots |= pointerSlotAt(slot);
    values.push_back(value);
  }
  dropHeldPointers(slots);
  hostWrites(slots);

  // A set of solid ranges gives its rectangles in rising order.
  const char *packed = pointerTo(addressOf(values.data()));
  forEachBufferPart(slots, [&](const Buffer &buffer, const ByteSet &part) {
    for (const Rectangle &rectangle : part.rectangles()) {
      channel.queue({.direction = Direction::ToDevice,
                     .host = rectangle,
                     .distance = buffer.distance(),
                     .packed = packed});
      packed += rectangle.size();
    }
  });
  std::vector<HeldPointer> all;
  std::ranges::merge(heldPointers, changed, std::back_inserter(all));
  heldPointers = std::move(all);
  heldSlots |= slots;
}

void Coherence::dropHeldPointers(const ByteSet &bytes) {
  if (!heldSlots.overlaps(bytes))
    return;
  ByteSet dropped;
  std::erase_if(heldPointers, [&](const HeldPointer &held) {
    const Range slot = pointerSlotAt(held.slot);
    if (!bytes.overlaps(slot))
      return false;
    dropped |= slot;
    return true;
  });
  heldSlots -= dropped;
  noteLoss(dropped);
}

void Coherence::hostReads(const ByteSet &bytes) {
  std::vector<Copy> copies;
  planDownloads(bytes, copies);
  channel.transfer(copies);
}

void Coherence::hostWrites(const ByteSet &bytes) {
  if (heldSlots.overlaps(bytes))
    noteLoss(heldSlots & bytes);
  if (!valid.overlaps(bytes))
    return;
  hostReads(bytes);
  valid -= bytes;
  noteLoss(bytes);
}

void Coherence::discard(const ByteSet &bytes) {
  if (!valid.overlaps(bytes))
    return;
  valid -= bytes;
  dirty -= bytes;
  uncertain -= bytes;
  noteLoss(bytes);
}

void Coherence::forget(const ByteSet &bytes) {
  if (buffersIn(bytes.hull()).empty())
    return;
  discard(bytes);
  dropHeldPointers(bytes);
  noteMove();
}

void Coherence::clear() {
  hostReads(ByteSet(dirty));
  channel.finish();
  for (const Buffer &buffer : buffers)
    release(buffer);
  buffers.clear();
  valid = heldSlots = {};
  heldPointers.clear();
  noteMove();
}

std::optional<ByteSet> Coherence::lostSince(long earlierVersion) const {
  if (earlierVersion < forgottenLosses)
    return std::nullopt;
  ByteSet lost;
  for (const ByteSet &loss :
       std::span(losses).subspan(earlierVersion - forgottenLosses))
    lost |= loss;
  return lost;
}

void Coherence::vouchFor(Witness &witness) const {
  if (heldSlots.contains(witness.bytes - valid) &&
      !dirty.overlaps(witness.bytes)) {
    witness.table = this;
    witness.version = version();
  }
}

/// What the device writes is dirty at first, and lost from there later.
bool Coherence::isUnchanged(Witness &witness) const {
  if (witness.table != this)
    return false;
  const std::optional<ByteSet> lost = lostSince(witness.version);
  if (!lost || lost->overlaps(witness.bytes) || dirty.overlaps(witness.bytes))
    return false;
  witness.version = version();
  return true;
}

void Coherence::noteLoss(const ByteSet &bytes) {
  if (std::ssize(losses) == maxLosses) {
    losses.erase(losses.begin(), losses.begin() + maxLosses / 2);
    forgottenLosses += maxLosses / 2;
  }
  losses.push_back(bytes);
}

void Coherence::noteMove() {
  forgottenLosses = version() + 1;
  losses.clear();
}

} // namespace pemap::runtime
