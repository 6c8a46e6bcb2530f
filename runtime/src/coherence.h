#ifndef PEMAP_RUNTIME_COHERENCE_H
#define PEMAP_RUNTIME_COHERENCE_H

#include "byte_set.h"
#include "copies.h"
#include "memory_pool.h"

#include <optional>
#include <vector>

namespace pemap::runtime {

/// Device addresses equal host addresses modulo this.
constexpr long bufferAlignment = 256;

class Coherence;

/// Lets a table tell later whether some bytes have changed.
struct Witness {
  ByteSet bytes;
  const Coherence *table = nullptr;
  long version = 0;
};

/// What the device is to see in a slot, in place of the host's pointer.
struct HeldPointer {
  Address slot;
  Address value;
  auto operator<=>(const HeldPointer &) const = default;
};

/// Which host bytes have a copy on one device, and which side is current. It
/// knows nothing of regions or nests.
class Coherence {
public:
  Coherence(MemoryPool &pool, Channel &channel)
      : pool(pool), channel(channel) {}

  /// The device has the current value of these.
  const ByteSet &onDevice() const { return valid; }
  /// Only the device has the current value of these.
  const ByteSet &staleOnHost() const { return dirty; }
  bool isReserved(Range range) const;
  /// Whether hostWrites() has to be told of a write in this range.
  bool tracks(Range range) const {
    return valid.overlaps(range) || heldSlots.overlaps(range);
  }

  /// Counts the changes that can spoil what a kernel relied on.
  long version() const { return forgottenLosses + std::ssize(losses); }
  /// The bytes that have left either set above, and the slots of held pointers
  /// that were dropped or that the host wrote. Nothing if that version is too
  /// old, or a buffer has moved since.
  std::optional<ByteSet> lostSince(long earlierVersion) const;

  /// Takes effect if the host's values are current, and all are tracked.
  void vouchFor(Witness &witness) const;
  bool isUnchanged(Witness &witness) const;

  /// Puts the range, which belongs to the array at `base`, into one buffer.
  /// That may move other ranges. False if memory is short.
  bool reserve(Range range, Address base, bool forMaybeWrites);
  /// For a range that overlaps no buffer and will never grow. Its start is as
  /// aligned on the device as cudaMalloc's result.
  bool reserveExactly(Range range);
  /// The device address of a reserved byte less its host address.
  long distanceOf(Address reserved) const;

  /// These two add copies, which the caller must run, to bring one side up to
  /// date.
  void planUploads(const ByteSet &needed, std::vector<Copy> &copies);
  void planDownloads(const ByteSet &wanted, std::vector<Copy> &copies);

  /// Before a kernel that may or may not write these bytes.
  void saveOriginals(const ByteSet &maybeWritten);
  /// After a kernel was queued.
  void deviceWrote(const ByteSet &certainly, const ByteSet &maybe);

  /// Makes the device see these pointers in reserved slots, until a kernel
  /// needs a slot's host value or writes it. They are sorted.
  void holdPointers(const std::vector<HeldPointer> &wanted);

  void hostReads(const ByteSet &bytes);
  void hostWrites(const ByteSet &bytes);
  /// Drops the device's values without fetching them.
  void discard(const ByteSet &bytes);
  /// The same for bytes that may be unmapped, and so cannot be sent again.
  void forget(const ByteSet &bytes);

  /// Brings the host up to date and frees every buffer.
  void clear();

private:
  struct Buffer {
    Range used; // Host addresses; no two buffers share any.
    Range room; // Host addresses that the device memory could mirror.
    Address base = 0;
    int growths = 0;
    /// Uploads since it was last filled, and their overhead in bytes' worth.
    long uploads = 0;
    long uploadOverhead = 0;
    Range memory;
    /// What `uncertain` bytes held before kernels may have written them.
    Range originals;

    long distance() const { return memory.begin - room.begin; }
    long distanceToOriginals() const { return originals.begin - room.begin; }
  };

  /// Indices of the buffers that overlap the range.
  Range buffersIn(Range range) const;
  template <class Visit>
  void forEachBufferPart(const ByteSet &bytes, Visit visit);
  bool allocate(Buffer &buffer, bool withOriginals);
  void release(const Buffer &buffer);
  bool replace(Range indices, Range used, Address base, bool withOriginals);
  ByteSet widenUpload(Buffer &buffer, const ByteSet &missing);
  std::vector<Rectangle> rectanglesToSend(const ByteSet &bytes) const;
  void dropHeldPointers(const ByteSet &bytes);
  void noteLoss(const ByteSet &bytes);
  void noteMove();

  MemoryPool &pool;
  Channel &channel;
  std::vector<Buffer> buffers; // Sorted.
  ByteSet valid;
  ByteSet dirty;     // Within valid.
  ByteSet uncertain; // Within dirty: a kernel may have left them alone.
  ByteSet heldSlots; // Outside valid.
  std::vector<HeldPointer> heldPointers; // Sorted.
  std::vector<ByteSet> losses;           // The latest, one for each version.
  long forgottenLosses = 0;
};

inline Range pointerSlotAt(Address slot) {
  return {slot, slot + static_cast<long>(sizeof(void *))};
}

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_COHERENCE_H
