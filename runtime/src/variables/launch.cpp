// The launch of a hand-written kernel: find its objects, make room, send what
// the device lacks, and order it after the work that it depends on.
#include "../statistics.h"
#include "../trace.h"
#include "registry.h"

#include <cstring>
#include <span>
#include <unordered_map>
#include <utility>

namespace pemap::device {

using namespace runtime;

namespace {

/// Constant memory that stands for a variable in one file's kernels.
struct SlotState {
  Address address = 0;
  std::vector<char> sent;
  Hazards hazards;
};

/// One overload or instance, as one file has it.
struct Kernel {
  unsigned traits;
  std::vector<unsigned> parameters;
  std::vector<Named> named;
  std::vector<Link> links;
};

struct PastLaunch {
  const char *kernel;
  std::vector<long> objects;

  bool operator==(const PastLaunch &) const = default;
};

/// Guarded by the registry's lock.
struct State {
  std::map<std::string, std::vector<Kernel>, std::less<>> kernels;
  std::unordered_map<void *(*)(), SlotState *> slotsByFinder;
  std::map<Address, SlotState> slots;
  std::deque<PastLaunch> history;
  long launches = 0;
};

State &state() {
  static State &instance = *new State;
  return instance;
}

Address loadPointer(Address slot) {
  Address value = 0;
  std::memcpy(&value, pointerTo(slot), sizeof value);
  return value;
}

/// Of a word in a list with blanks between; the largest number if it is absent.
size_t positionIn(const char *words, const char *word) {
  if (!word || !*words)
    return SIZE_MAX;
  return (' ' + std::string(words) + ' ').find(' ' + std::string(word) + ' ');
}

/// The key of a kernel with internal linkage has its file's name in front.
std::string kernelName(const Site &site) {
  const std::string_view key = site.kernel;
  return std::string(key.substr(key.rfind(' ') + 1));
}

class Launch {
public:
  Launch(Registry &registry, const Site &site)
      : registry(registry), queues(registry.queues()), site(site) {}

  void collect(std::span<const Argument> arguments);
  void makeRoom();
  void run(const cudaStream_t *usersStream, void *context,
           void (*start)(void *, cudaStream_t));

private:
  struct Operand {
    Object *object;
    unsigned use = Compares;
    /// The objects that its pointers lead to, by their addresses.
    std::map<Address, Object *> pointers = {};
  };

  struct Constant {
    SlotState *slot;
    std::vector<char> bytes;
  };

  [[noreturn]] void fail(const std::string &problem) const;
  std::vector<const Kernel *> candidates() const;
  void collectNamed(const Kernel &kernel);
  void collectRoot(std::span<const Link> links, Address slot, unsigned use);
  Object *collectTarget(std::span<const Link> links, Address pointer,
                        unsigned use);
  Object *objectAfter(Address pointer, const char *name, unsigned use);
  Object *objectAt(Address pointer, const char *name, unsigned use);
  Operand *operandOf(const Object *object);
  PastLaunch summary() const;
  Object *neededLast() const;
  void translatePointers();
  Channel &chooseChannel();
  void sendConstants(Channel &channel);

  Registry &registry;
  Queues &queues;
  const Site &site;
  unsigned traits = Contained;
  std::deque<Operand> operands;
  std::deque<Constant> constants;
  /// Host addresses in the arguments and constants, by where they lie.
  std::map<Address, Object *> roots;
};

void Launch::fail(const std::string &problem) const {
  stop((*site.kernel ? "kernel '" + kernelName(site) + "' " : "a kernel ") +
       problem);
}

std::vector<const Kernel *> Launch::candidates() const {
  const std::string_view name = site.kernel;
  const auto &all = state().kernels;
  const auto [first, last] =
      name.empty() ? std::pair(all.begin(), all.end()) : all.equal_range(name);
  std::vector<const Kernel *> found;
  for (auto entry = first; entry != last; ++entry)
    for (const Kernel &kernel : entry->second)
      found.push_back(&kernel);
  return found;
}

void Launch::collect(std::span<const Argument> arguments) {
  const std::vector<const Kernel *> kernels = candidates();
  const bool isKnown = !kernels.empty() && *site.kernel;
  traits = isKnown ? Contained : UsesOtherMemory;
  for (const Kernel *kernel : kernels)
    traits |= kernel->traits;

  for (const Link &link : site.links) {
    if (link.depth > 0 || link.argument >= std::ssize(arguments))
      continue;
    // The links of all instances of a template are listed together.
    const Argument &given = arguments[link.argument];
    if (link.use & Member
            ? !given.isStruct || link.offset + sizeof(void *) > given.bytes
            : !given.isPointer)
      continue;
    unsigned use = link.use;
    // The kernel's own file knows more than the launch's.
    if (isKnown && !(use & Member)) {
      use &= Annotated | Awaited;
      for (const Kernel *kernel : kernels)
        if (link.argument < std::ssize(kernel->parameters))
          use |= kernel->parameters[link.argument];
    }
    collectRoot({&link, site.links.end()}, addressOf(given.value) + link.offset,
                use);
  }
  for (const Kernel *kernel : kernels)
    collectNamed(*kernel);
}

void Launch::collectNamed(const Kernel &kernel) {
  std::vector<Address> values;
  for (const Named &named : kernel.named) {
    SlotState *&slot = state().slotsByFinder[named.findSlot];
    if (!slot) {
      const Address address = addressOf(named.findSlot());
      if (address == 0)
        throw DeviceError("cudaGetSymbolAddress failed");
      slot = &state().slots[address];
      slot->address = address;
    }
    auto constant = std::ranges::find(constants, slot, &Constant::slot);
    if (constant == constants.end()) {
      const Address at = addressOf(named.variable);
      Range value = {at, at + static_cast<long>(named.valueBytes)};
      if (value.empty())
        value = pointerSlotAt(addressOf(&at));
      else if (Object *object = registry.containing(at))
        registry.hostTouches(*object, host::Read, value);
      constants.push_back(
          {slot, {pointerTo(value.begin), pointerTo(value.end)}});
      constant = constants.end() - 1;
    }
    values.push_back(addressOf(constant->bytes.data()));
  }
  for (const Link &link : kernel.links)
    if (link.depth == 0)
      collectRoot({&link, kernel.links.data() + kernel.links.size()},
                  values[link.argument] + link.offset,
                  positionIn(site.awaited, link.name) == SIZE_MAX
                      ? link.use
                      : link.use | Awaited);
}

void Launch::collectRoot(std::span<const Link> links, Address slot,
                         unsigned use) {
  if (Object *object = collectTarget(links, loadPointer(slot), use))
    roots[slot] = object;
}

/// The object of a pointer that was moved back, as for subscripts from 1.
Object *Launch::objectAfter(Address pointer, const char *name, unsigned use) {
  // Nothing else starts in the allocator's header.
  constexpr long headerBytes = 16;
  constexpr long namedBytes = 4096;
  const Object *here = registry.containing(pointer);
  const Object *ended = registry.containing(pointer - 1);
  const auto isNamed = [&](const Object *object) {
    return object && name && object->name &&
           std::strcmp(name, object->name) == 0;
  };
  if (!(use & (Reads | Writes)) || isNamed(here) || isNamed(ended))
    return nullptr;
  for (Object *next : registry.overlapping({pointer, pointer + namedBytes}))
    if (next->isAllocation
            ? !here && !ended && next->range.begin - pointer <= headerBytes
            : isNamed(next))
      return next;
  return nullptr;
}

/// An address may be both the end of one variable and the start of the next.
Object *Launch::objectAt(Address pointer, const char *name, unsigned use) {
  Object *inside = registry.containing(pointer);
  Object *ended = registry.containing(pointer - 1);
  if (!ended || inside == ended)
    return inside;
  const auto isNamed = [&](const Object *object) {
    return name && object->name && std::strcmp(name, object->name) == 0;
  };
  const bool isBound = !(use & (Reads | Writes));
  if (inside)
    return !isNamed(inside) && (isNamed(ended) || (isBound && operandOf(ended)))
               ? ended
               : inside;
  // An annotated pointer may lead to a neighbour that has no annotation.
  return !(use & Annotated) || isBound || isNamed(ended) || ended->isAllocation
             ? ended
             : nullptr;
}

Launch::Operand *Launch::operandOf(const Object *object) {
  const auto found = std::ranges::find(operands, object, &Operand::object);
  return found == operands.end() ? nullptr : &*found;
}

/// `links` starts with the pointer's own.
Object *Launch::collectTarget(std::span<const Link> links, Address pointer,
                              unsigned use) {
  if (pointer == 0)
    return nullptr;
  const Link &link = links.front();
  Object *object = objectAfter(pointer, link.name, use);
  if (!object)
    object = objectAt(pointer, link.name, use);
  // Unless it has been used as annotated memory, it may long have been freed.
  if (object && object->isDisowned && !object->name && !(use & Annotated))
    object = nullptr;
  const auto name = [&] {
    const char *known = link.name ? link.name : object->name;
    return known ? "'" + std::string(known) + "'" : "an allocation";
  };
  if (!object && (use & Annotated) && link.name)
    fail(
        "uses " + name() +
        ", whose memory is not known: it must be an annotated variable that a "
        "CUDA source defines, or come from malloc or new in such a source, and "
        "not from a library, as with std::vector or std::make_unique");
  if (!object) {
    traits |= UsesOtherMemory;
    return nullptr;
  }
  if (use & Keeps)
    fail("stores the device's address of " + name() +
         " in memory, where it would go out of date; store an index instead");
  if (use & StoresPointers)
    fail("stores a pointer in " + name() +
         ", which the host could not follow; store an index instead");
  if (object->isAllocation && link.name)
    object->name = link.name;
  Operand *known = operandOf(object);
  Operand &operand = known ? *known : operands.emplace_back(object);
  operand.use |= use;

  const Range range = object->range;
  for (size_t at = 1; at < links.size() && links[at].depth > link.depth; ++at) {
    const Link &inner = links[at];
    if (inner.depth != link.depth + 1)
      continue;
    const long phase = (pointer - range.begin + inner.offset) % inner.stride;
    for (Address slot = range.begin + (phase + inner.stride) % inner.stride;
         range.contains(pointerSlotAt(slot)); slot += inner.stride)
      if (Object *target =
              collectTarget(links.subspan(at), loadPointer(slot), inner.use))
        operand.pointers[slot] = target;
  }
  return object;
}

PastLaunch Launch::summary() const {
  PastLaunch made = {site.kernel, {}};
  for (const Operand &operand : operands)
    made.objects.push_back(operand.object->serial);
  return made;
}

/// If this very launch has run before, what followed it then is taken to follow
/// again. Otherwise the source tells, as far as the compiler could see.
Object *Launch::neededLast() const {
  const std::deque<PastLaunch> &history = state().history;
  const auto same = std::find(history.rbegin(), history.rend(), summary());
  const auto nextUse = [&](const Object &object) -> size_t {
    if (same == history.rend())
      return positionIn(site.upcoming, object.name);
    return std::find_if(same.base(), history.end(),
                        [&](const PastLaunch &past) {
                          return std::ranges::count(past.objects,
                                                    object.serial) != 0;
                        }) -
           same.base();
  };
  // A sweep through more than fits comes back to its latest object last.
  Object *best = nullptr;
  std::pair<size_t, long> latest;
  for (const auto &[begin, object] : registry.watched) {
    if (!object->isResident() ||
        std::ranges::count(operands, object, &Operand::object) != 0)
      continue;
    const std::pair rank(nextUse(*object), object->lastLaunch);
    if (!best || rank > latest) {
      best = object;
      latest = rank;
    }
  }
  return best;
}

void Launch::makeRoom() {
  bool repacked = false;
  for (size_t next = 0; next < operands.size();) {
    if (registry.mirrorOf(*operands[next].object).reserve()) {
      ++next;
    } else if (Object *victim = neededLast()) {
      victim->mirror->evict();
    } else if (!std::exchange(repacked, true)) {
      // A reused block may be larger than the object in it.
      for (const Operand &operand : operands)
        if (operand.object->isResident())
          operand.object->mirror->evict();
      queues.gpu().pool.freeIdle();
      next = 0;
    } else {
      long total = 0;
      std::string parts;
      for (const Operand &operand : operands) {
        const Object &object = *operand.object;
        total += object.range.size();
        parts += (parts.empty() ? "" : ", ") +
                 (object.name ? "'" + std::string(object.name) + "' "
                              : "an allocation ") +
                 std::to_string(object.range.size());
      }
      const long limit = settings().deviceMemory;
      fail("needs " + std::to_string(total) + " bytes on the device (" + parts +
           "), which do not fit" +
           (limit == LONG_MAX
                ? " its free memory"
                : " PEMAP_DEVICE_MEMORY=" + std::to_string(limit)));
    }
  }
  constexpr size_t remembered = 1024;
  if (state().history.size() == remembered)
    state().history.pop_front();
  state().history.push_back(summary());
}

void Launch::translatePointers() {
  for (const auto &[slot, object] : roots) {
    const Address onDevice = loadPointer(slot) + object->mirror->distance();
    std::memcpy(pointerTo(slot), &onDevice, sizeof onDevice);
  }
  for (const Operand &operand : operands) {
    HeldPointers held;
    for (const auto &[slot, object] : operand.pointers)
      held.push_back({slot, loadPointer(slot) + object->mirror->distance()});
    operand.object->mirror->hold(held);
  }
}

/// The queue whose last work the kernel has to wait for anyway, if any.
Channel &Launch::chooseChannel() {
  for (const bool writes : {true, false}) {
    for (const Operand &operand : operands) {
      const Hazards &hazards = operand.object->mirror->hazards;
      if (((operand.use & Writes) != 0) != writes)
        continue;
      if (Queues::Queue *queue = queues.endingIn(hazards.writer))
        return queue->channel;
      for (const Mark &reader : hazards.readers)
        if (Queues::Queue *queue = writes ? queues.endingIn(reader) : nullptr)
          return queue->channel;
    }
  }
  return queues.idlest().channel;
}

void Launch::sendConstants(Channel &channel) {
  for (const auto &[slot, bytes] : constants) {
    if (slot->sent == bytes)
      continue;
    slot->sent = bytes;
    const Address source = addressOf(bytes.data());
    queues.acquire(channel.stream(), slot->hazards, true);
    channel.queue({Direction::ToDevice,
                   {source, std::ssize(bytes)},
                   slot->address - source});
    Queues::release(queues.mark(channel.stream()), slot->hazards, true);
  }
}

void Launch::run(const cudaStream_t *usersStream, void *context,
                 void (*start)(void *, cudaStream_t)) {
  translatePointers();
  const bool movesNothing = operands.empty() && constants.empty();
  Channel &channel = movesNothing ? queues.express() : chooseChannel();
  // First, so that other queues need not wait behind this one's arrays.
  sendConstants(channel);
  for (const Operand &operand : operands) {
    Object &object = *operand.object;
    object.lastLaunch = ++state().launches;
    if (isObserved() && object.name)
      nameBytes(ByteSet(object.range), object.name);
    object.mirror->send(channel, std::exchange(object.contents, Contents::Any));
  }

  Stream stream = nullptr;
  if (usersStream)
    stream = reinterpret_cast<Stream>(*usersStream);
  else if (!movesNothing && !(traits & UsesOtherMemory))
    stream = channel.stream();
  const auto forEachHazard = [&](auto visit) {
    for (const Constant &constant : constants)
      visit(constant.slot->hazards, false);
    for (const Operand &operand : operands)
      visit(operand.object->mirror->hazards, (operand.use & Writes) != 0);
  };
  forEachHazard([&](const Hazards &hazards, bool writes) {
    queues.acquire(stream, hazards, writes);
  });
  {
    const DeviceSpan span(*queues.gpu().device, stream, "kernel");
    start(context, reinterpret_cast<cudaStream_t>(stream));
  }
  ++deviceStatistics().launches;
  if (movesNothing && !(traits & Prints))
    return;

  Mark done = queues.mark(stream);
  forEachHazard([&](Hazards &hazards, bool writes) {
    Queues::release(done, hazards, writes);
  });
  for (const Operand &operand : operands) {
    if (operand.use & Writes)
      operand.object->mirror->deviceWrote();
    if ((operand.use & Writes) && (operand.use & Awaited))
      operand.object->mirror->fetchEarly(channel);
    if (operand.object->isDisowned)
      Registry::bringHome(*operand.object);
  }
  ++Registry::epoch;
  // CUDA prints when the host waits.
  if (traits & Prints)
    queues.gpu().device->wait(stream);
}

} // namespace

void declareKernel(const char *name, unsigned traits,
                   std::initializer_list<unsigned> parameters,
                   std::initializer_list<Named> named,
                   std::initializer_list<Link> links) noexcept {
  Registry::with([&](Registry &) {
    state().kernels[name].push_back({traits, parameters, named, links});
  });
}

void launch(const Site &site, std::initializer_list<Argument> arguments,
            const cudaStream_t *usersStream, void *context,
            void (*start)(void *, cudaStream_t)) {
  Registry::with([&](Registry &registry) {
    const HostSpan span("launch", [&] { return kernelName(site); });
    Launch current(registry, site);
    current.collect(arguments);
    current.makeRoom();
    current.run(usersStream, context, start);
  });
}

} // namespace pemap::device
