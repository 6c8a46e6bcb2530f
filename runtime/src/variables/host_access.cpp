// The checks before host code uses memory that a kernel may have.
#include "../trace.h"
#include "registry.h"

#include <array>
#include <utility>

namespace pemap::host {

using namespace runtime;

namespace {

/// Ranges that this thread found to need no check, for reading and writing.
struct FreeRanges {
  long epoch = 0;
  std::array<Range, 8> ranges;
  unsigned added = 0;
};
constinit thread_local std::array<FreeRanges, 2> freeRanges;

__attribute__((noinline)) void touchSlowly(Intent intent, Range bytes,
                                           FreeRanges &known) {
  Registry::with([&](Registry &registry) {
    Range free = registry.gapAround(bytes.begin);
    for (Object *object : registry.overlapping(bytes)) {
      const Range part = bytes.within(object->range);
      if (intent != Read)
        object->contents = Contents::Any;
      if (object->mirror)
        object->mirror->hostTouchesElement(intent, part);
      free = object->mirror ? object->mirror->freeAround(part, intent != Read)
                            : object->range;
    }
    if (known.epoch != Registry::epoch)
      known = {Registry::epoch, {}, 0};
    known.ranges[known.added++ % known.ranges.size()] = free;
  });
}

void touchAll(bool privateOnesToo) {
  constinit thread_local std::array<long, 2> doneInEpoch = {};
  long &done = doneInEpoch[privateOnesToo ? 1 : 0];
  if (done == Registry::epoch)
    return;
  Registry::with([&](Registry &registry) {
    done = Registry::epoch;
    registry.hostTouchesAll(privateOnesToo);
  });
}

void enterForeignCode() {
  if (!Registry::foreignCodeHasRun)
    Registry::foreignCodeHasRun = true;
  touchAll(false);
}

/// Saturates far enough from overflow to be added to an address.
long clamped(__int128_t value) {
  return static_cast<long>(
      std::clamp<__int128_t>(value, -addressLimit, addressLimit));
}

template <class Operation> Span combine(Span left, Span right, Operation op) {
  const auto [low, high] = std::minmax(
      {clamped(op(left.low, right.low)), clamped(op(left.low, right.high)),
       clamped(op(left.high, right.low)), clamped(op(left.high, right.high))});
  Span result(low, high);
  result.isEmpty = left.isEmpty || right.isEmpty;
  return result;
}

} // namespace

Span operator+(Span left, Span right) {
  return combine(left, right, std::plus<__int128_t>());
}

Span operator-(Span left, Span right) {
  return combine(left, right, std::minus<__int128_t>());
}

Span operator*(Span left, Span right) {
  return combine(left, right, std::multiplies<__int128_t>());
}

void touch(Intent intent, Pointer at, size_t bytes) noexcept {
  const Range range = {addressOf(at), addressOf(at) + static_cast<long>(bytes)};
  FreeRanges &known = freeRanges[intent == Read ? 0 : 1];
  if (known.epoch == Registry::epoch.load(std::memory_order_acquire))
    for (const Range free : known.ranges)
      if (free.contains(range))
        return;
  touchSlowly(intent, range, known);
}

void touchObject(Intent intent, Pointer into) noexcept {
  Registry::with([&](Registry &registry) {
    Object *object = registry.containing(addressOf(into));
    if (!object && intent != Disown)
      object = registry.containing(addressOf(into) - 1);
    if (object)
      registry.hostTouches(*object, intent, object->range);
    if (intent != Disown)
      for (Object *home : registry.movedBackTo(addressOf(into)))
        registry.hostTouches(*home, intent, home->range);
    // Another file may have made the pointer for subscripts that start at 1.
    constexpr long elementBytes = 16;
    if (intent == Read || intent == Edit)
      for (Object *next : registry.overlapping(
               {addressOf(into), addressOf(into) + elementBytes + 1}))
        if (next != object && next->isAllocation)
          registry.hostTouches(*next, intent, next->range);
  });
}

void touchObjectEndingAt(Intent intent, Pointer end) noexcept {
  Registry::with([&](Registry &registry) {
    Object *object = registry.containing(addressOf(end) - 1);
    if (object && object->range.end == addressOf(end) && !object->isPrivate)
      registry.hostTouches(*object, intent, object->range);
  });
}

void touchAbove(Intent intent, Pointer base) noexcept {
  if (!Registry::foreignCodeHasRun)
    return;
  Registry::with([&](Registry &registry) {
    const Address origin = addressOf(base);
    const Object *here = registry.containing(origin);
    if (!registry.mayHaveStrayPointers() ||
        (here && here->isAllocation && here->range.begin == origin))
      return;
    for (auto next = registry.watched.upper_bound(origin);
         next != registry.watched.end(); ++next)
      if (Object &object = *next->second;
          !object.isPrivate &&
          (!here || here->isAllocation == object.isAllocation))
        registry.hostTouches(object, intent, object.range);
  });
}

void touchSpan(Intent intent, Pointer base, Span offsets,
               size_t bytes) noexcept {
  if (offsets.isEmpty || bytes == 0)
    return;
  const Address origin = addressOf(base);
  const Range range = {origin + clamped(offsets.low),
                       origin + clamped(offsets.high) + clamped(bytes)};
  FreeRanges &known = freeRanges[intent == Read ? 0 : 1];
  if (intent <= Edit && known.epoch == Registry::epoch)
    for (const Range free : known.ranges)
      if (free.contains(range.hullWith({origin, origin + 1})))
        return;

  Range used = range;
  Registry::with([&](Registry &registry) {
    const Object *home = registry.containing(origin);
    // If the pointer is not an object's end, the subscripts are guarded or wrap
    // around, or the pointer lies before the object that they reach.
    if (home && !home->range.contains(range) &&
        (origin != home->range.begin || range.end > origin)) {
      used = home->range;
      intent = intent == Write ? Edit : intent;
      for (Object *other : registry.overlapping(range))
        if (other != home && !other->isPrivate)
          registry.hostTouches(*other, intent, range);
    }
    if (intent > Edit)
      for (Object *object : registry.overlapping(used))
        registry.hostTouches(*object, intent, used);
  });
  if (intent <= Edit)
    touchSlowly(intent, used, known);
}

void touchEscaped() noexcept { touchAll(false); }

void touchIfOtherCopies() noexcept {
  // Every source has been declared before any code with checks runs.
  static const bool mayExist = [] {
    bool found = false;
    Registry::with(
        [&](Registry &registry) { found = registry.hasUncheckedCode(); });
    return found;
  }();
  if (mayExist)
    touchEscaped();
}

void beforeExit() noexcept {
  Registry::inForeignCode = true;
  Registry::with([](Registry &registry) {
    if (!registry.hasUncheckedCode())
      return;
    // That needs no snapshots, and nothing of CUDA, which is about to end.
    for (const auto &[begin, object] : registry.watched)
      if (!object->isPrivate)
        Registry::bringHome(*object);
    registry.hostTouchesAll(false);
  });
}

void touchEverything() noexcept { touchAll(true); }

void sendEarly(Pointer into) noexcept {
  Registry::with([&](Registry &registry) {
    Object *object = registry.containing(addressOf(into));
    // A small object gains less than a stream's wait costs.
    if (!object || object->range.size() < settings().slotBytes / 256)
      return;
    Mirror &mirror = registry.mirrorOf(*object);
    if (!mirror.reserve())
      return;
    if (isObserved() && object->name)
      nameBytes(ByteSet(object->range), object->name);
    mirror.send(registry.queues().idlest().channel, ByteSet(object->range),
                std::exchange(object->contents, Contents::Any));
    ++Registry::epoch;
  });
}

ForeignCall::ForeignCall(const char *function) noexcept
    : wasForeign(Registry::inForeignCode) {
  bool isTranslated = false;
  if (function)
    Registry::with([&](Registry &registry) {
      isTranslated =
          registry.translatedFunctions.contains(std::string_view(function));
    });
  if (!isTranslated)
    enterForeignCode();
  Registry::inForeignCode = !isTranslated;
}

ForeignCall::~ForeignCall() { Registry::inForeignCode = wasForeign; }

Entry::Entry(bool isMain) noexcept
    : wasForeign(std::exchange(Registry::inForeignCode, false) && !isMain),
      isMain(isMain) {
  if (wasForeign)
    enterForeignCode();
}

Entry::~Entry() {
  if (wasForeign)
    touchEscaped();
  Registry::inForeignCode = wasForeign;
  if (isMain)
    beforeExit();
}

void settle(bool forForeignCall) noexcept {
  touchEverything();
  Registry::inForeignCode = Registry::inForeignCode || forForeignCall;
}

Farewell::~Farewell() { touchIfOtherCopies(); }

void joinDefaultStream() noexcept {
  Registry::with([](Registry &registry) {
    if (Queues *queues = registry.queuesIfStarted())
      queues->joinDefaultStream();
  });
}

} // namespace pemap::host
