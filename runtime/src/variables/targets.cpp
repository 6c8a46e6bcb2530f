#include "targets.h"

#include <cstring>

namespace pemap::runtime {
namespace {

using namespace device;

/// Nothing else starts in the allocator's header, and few elements are larger.
constexpr long headerBytes = 16;

class Search {
public:
  Search(const GivenPointer &pointer, Registry &registry)
      : pointer(pointer), registry(registry),
        inside(registry.containing(pointer.value)),
        ended(registry.containing(pointer.value - 1)) {}

  Owner run();

private:
  bool isNamed(const Object *object) const {
    return object && pointer.name && object->name &&
           std::strcmp(pointer.name, object->name) == 0;
  }
  Object *whereItLies() const;
  std::vector<Object *> movedBackFrom() const;

  const GivenPointer &pointer;
  Registry &registry;
  Object *const inside, *const ended;
};

/// An address may be both the end of one variable and the start of the next.
Object *Search::whereItLies() const {
  if (!ended || inside == ended)
    return inside;
  const bool isBound = !(pointer.use & (Reads | Writes));
  const bool looksBack =
      !pointer.reach.empty() && pointer.reach.end <= pointer.value;
  if (inside)
    return looksBack ||
                   (!isNamed(inside) &&
                    (isNamed(ended) || (isBound && pointer.isOperand(ended))))
               ? ended
               : inside;
  // An annotated pointer may lead to a neighbour that has no annotation.
  return !(pointer.use & Annotated) || isBound || looksBack || isNamed(ended) ||
                 ended->isAllocation
             ? ended
             : nullptr;
}

std::vector<Object *> Search::movedBackFrom() const {
  std::vector<Object *> found = registry.movedBackTo(pointer.value);
  const bool isStart = inside && inside->range.begin == pointer.value;
  for (Object *next :
       registry.overlapping({pointer.value, pointer.value + headerBytes + 1})) {
    // Code without checks leaves no record.
    const bool mayBe =
        next->isAllocation
            ? !inside && (!ended || registry.mayHaveStrayPointers())
            : registry.mayHaveStrayPointers() && !next->isPrivate && !isStart &&
                  !pointer.name;
    if (next != inside && mayBe && std::ranges::count(found, next) == 0)
      found.push_back(next);
  }
  // The kernel uses nothing of the object that the pointer lies in.
  if (found.empty() && inside && !pointer.reach.empty() &&
      !inside->range.overlaps(pointer.reach) &&
      pointer.reach.begin > pointer.value)
    return registry.overlapping(pointer.reach);
  return found;
}

Owner Search::run() {
  const Range reach = pointer.reach;
  if (Object *all = reach.empty() ? nullptr : registry.containing(reach.begin);
      all && all->range.contains(reach))
    return {all};
  Object *plain = whereItLies();
  std::vector<Object *> moved = movedBackFrom();
  // An allocation has the name of whichever pointer last led to it.
  const auto isSurelyNamed = [&](const Object *object) {
    return isNamed(object) && !object->isAllocation;
  };
  if (moved.empty() || isSurelyNamed(plain))
    return {plain};
  if (const auto named = std::ranges::find_if(moved, isSurelyNamed);
      named != moved.end())
    return {*named};
  if (!(pointer.use & (Reads | Writes))) {
    const auto used = std::ranges::find_if(moved, pointer.isOperand);
    if (used != moved.end() && !(plain && pointer.isOperand(plain)))
      return {*used};
    return {plain ? plain : moved.front()};
  }

  // A record outweighs the chance that it is an end, with negative subscripts.
  if (plain && (plain == inside || reach.end <= pointer.value ||
                registry.movedBackTo(pointer.value).empty()))
    moved.insert(moved.begin(), plain);
  if (std::ranges::none_of(
          moved, [&](const Object *one) { return one->range.overlaps(reach); }))
    return {moved.front()};
  std::erase_if(moved,
                [&](const Object *one) { return !one->range.overlaps(reach); });
  return {moved.front(), moved.size() > 1 ? moved[1] : nullptr};
}

} // namespace

Owner ownerOf(const GivenPointer &pointer, Registry &registry) {
  return Search(pointer, registry).run();
}

Object *objectJustAbove(Address pointer, Registry &registry) {
  Object *next = registry.containing(registry.extentAround(pointer).end);
  return next && next->range.begin - pointer <= next->range.size() + pageBytes
             ? next
             : nullptr;
}

} // namespace pemap::runtime
