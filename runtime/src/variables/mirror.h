#ifndef PEMAP_RUNTIME_VARIABLES_MIRROR_H
#define PEMAP_RUNTIME_VARIABLES_MIRROR_H

#include "../coherence.h"
#include "queues.h"

#include <pemap/variables.h>

#include <cstdint>
#include <map>
#include <string>

namespace pemap::runtime {

/// What an object holds, as far as is known without looking.
enum class Contents : std::uint8_t { Any, Unset, Zero };

/// Sorted.
using HeldPointers = std::vector<HeldPointer>;

/// The device's copy of one object. Coherence knows which side has which bytes;
/// this moves them without holding up the host or other streams.
class Mirror {
public:
  Mirror(Queues &queues, Range range)
      : queues(queues), range(range),
        table(queues.gpu().pool, queues.express()) {}

  /// False if memory is short.
  bool reserve();
  bool isResident() const { return table.isReserved(range); }
  long distance() const { return table.distanceOf(range.begin); }

  void hold(const HeldPointers &pointers);
  /// Queues what the device lacks of these bytes.
  void send(Channel &channel, const ByteSet &needed, Contents contents);
  void deviceWrote(Range bytes);
  /// Queues what the host lacks, if it can arrive without the host's help.
  void fetchEarly(Channel &channel, Range bytes);

  bool isStaleOnHost(Range bytes) const {
    return table.staleOnHost().overlaps(bytes);
  }
  /// Copies what the device has of these bytes to a region's table, which has
  /// room for them, in the order of its channel. If the region `writes`, it
  /// alone keeps them.
  void lend(Range bytes, bool writes, Coherence &other, Channel &channel);
  /// The reverse. The region keeps nothing that the host lacks.
  void takeBack(Range bytes, Coherence &other, Channel &channel);

  void hostTouches(host::Intent intent, Range bytes);
  /// The bytes around `inside`, itself included, that the host can read, or
  /// write, with nothing more to do. Empty if it cannot.
  Range freeAround(Range inside, bool writes) const;
  /// Widens the host's access if it keeps missing.
  void hostTouchesElement(host::Intent intent, Range bytes);

  /// Frees the device memory, after bringing the host up to date or not.
  void evict();
  void discard();
  void unpin();

  /// On the device's copy, by host address.
  Hazards hazards;

private:
  struct Snapshot {
    Address begin;
    std::vector<char> bytes;
  };

  /// Bytes that reach the object only when the channel is finished.
  struct StagedArrival {
    Range bytes;
    Channel *channel;
  };

  bool isWorthPinning(long bytesToMove) const;
  void pin();
  /// Returns those of the copies that need the pinned slots.
  std::vector<Copy> queueDirectly(const std::vector<Copy> &copies,
                                  Stream stream);
  void fetch(Range bytes);
  void awaitArrival(Range bytes);
  void takeSnapshots(Range bytes);
  void findEdits();

  Queues &queues;
  Range range;
  Coherence table;
  HeldPointers held;
  ByteSet heldSlots;

  /// Copies that read, or write, the object's own memory.
  Hazards transfers;
  std::vector<StagedArrival> stagedArrivals;
  bool isPinned = false;
  bool mayBePinned = true;
  long bytesMoved = 0;
  int misses = 0; // Since the last kernel.

  /// What the device has of the bytes that the host may have edited.
  std::vector<Snapshot> snapshots;
  ByteSet suspect;
  /// For so many launches an edit counts as a write, since the last one was.
  int comparisonsToSkip = 0;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_VARIABLES_MIRROR_H
