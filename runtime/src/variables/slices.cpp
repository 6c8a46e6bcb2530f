#include "slices.h"

#include <array>
#include <functional>

namespace pemap::device {
namespace {

using Wide = Values::Wide;

/// Beyond every type, and far from overflow.
constexpr Wide huge = Wide{1} << 100;

Values unknown() { return {-huge, huge}; }
Values none() { return {1, 0}; }

/// For an operation that is monotonic in each operand.
template <class Operation>
Values atCorners(Values left, Values right, Operation operation) {
  if (left.isEmpty() || right.isEmpty())
    return none();
  const auto [low, high] = std::minmax(
      {operation(left.low, right.low), operation(left.low, right.high),
       operation(left.high, right.low), operation(left.high, right.high)});
  return {std::clamp(low, -huge, huge), std::clamp(high, -huge, huge)};
}

Wide product(Wide left, Wide right) {
  const auto size = [](Wide value) { return value < 0 ? -value : value; };
  const bool isSmall = size(left) < Wide{1} << 50 && size(right) < Wide{1}
                                                                       << 50;
  if (isSmall || right == 0 || size(left) <= huge / size(right))
    return left * right;
  return (left < 0) == (right < 0) ? huge : -huge;
}

bool isShiftCount(Values count) { return Values(0, 63).contains(count); }

} // namespace

Values operator+(Values left, Values right) {
  return atCorners(left, right, std::plus());
}

Values operator-(Values left, Values right) {
  return atCorners(left, right, std::minus());
}

Values operator*(Values left, Values right) {
  return atCorners(left, right, product);
}

Values operator/(Values left, Values right) {
  return right.contains(0) ? unknown() : atCorners(left, right, std::divides());
}

Values operator%(Values left, Values right) {
  if (left.isEmpty() || right.isEmpty())
    return none();
  if (right.low <= 0)
    return unknown();
  if (right.low == right.high && left.low >= 0 &&
      left.low / right.low == left.high / right.low)
    return {left.low % right.low, left.high % right.low};
  return {std::clamp<Wide>(left.low, 1 - right.high, 0),
          std::clamp<Wide>(left.high, 0, right.high - 1)};
}

Values operator<<(Values left, Values right) {
  if (!isShiftCount(right))
    return unknown();
  return atCorners(left, right, [](Wide value, Wide count) {
    return product(value, Wide{1} << count);
  });
}

Values operator>>(Values left, Values right) {
  if (!isShiftCount(right))
    return unknown();
  return atCorners(left, right,
                   [](Wide value, Wide count) { return value >> count; });
}

Values operator&(Values left, Values right) {
  if (left.isEmpty() || right.isEmpty())
    return none();
  if (left.low < 0 && right.low < 0)
    return unknown();
  return {0, std::min(left.low < 0 ? huge : left.high,
                      right.low < 0 ? huge : right.high)};
}

Values lesser(Values left, Values right) {
  return atCorners(left, right, [](Wide a, Wide b) { return std::min(a, b); });
}

Values greater(Values left, Values right) {
  return atCorners(left, right, [](Wide a, Wide b) { return std::max(a, b); });
}

Values either(Values first, Values second) {
  if (first.isEmpty() || second.isEmpty())
    return first.isEmpty() ? second : first;
  return {std::min(first.low, second.low), std::max(first.high, second.high)};
}

Values atMost(Values values, Values bound) {
  return bound.isEmpty()
             ? none()
             : Values(values.low, std::min(values.high, bound.high));
}

Values atLeast(Values values, Values bound) {
  return bound.isEmpty() ? none()
                         : Values(std::max(values.low, bound.low), values.high);
}

Values upFrom(Values first) {
  return first.isEmpty() ? none() : Values(first.low, huge);
}

Values downFrom(Values first) {
  return first.isEmpty() ? none() : Values(-huge, first.high);
}

} // namespace pemap::device

namespace pemap::runtime {

using device::Values;

static Range bytesAt(Values offsets, long bytes) {
  if (offsets.isEmpty())
    return {};
  const auto clamped = [](Values::Wide offset) {
    return static_cast<long>(
        std::clamp<Values::Wide>(offset, -addressLimit, addressLimit));
  };
  const Range range = {clamped(offsets.low), clamped(offsets.high + bytes)};
  // Addresses that large have wrapped around.
  return range.empty() ? anyOffset : range;
}

Slices::Slices(void (*describe)(Reach &), const device::Shape &shape,
               std::span<const device::Argument> arguments,
               std::span<const Address> slots)
    : shape(shape), arguments(arguments), slots(slots) {
  if (describe)
    describe(*this);
}

Slice Slices::of(int root, unsigned use) const {
  const auto found = holds ? roots.find(root) : roots.end();
  if (found == roots.end())
    return Slice::whole(use);
  return found->second.slice.with(Slice::whole(use & ~found->second.use));
}

Values Slices::threads(int axis) const {
  return std::array{shape.threads.x, shape.threads.y, shape.threads.z}[axis];
}

Values Slices::blocks(int axis) const {
  return std::array{shape.blocks.x, shape.blocks.y, shape.blocks.z}[axis];
}

Values Slices::argument(int index) const {
  // The launch may leave it to its default, or convert it from another type.
  if (index >= std::ssize(arguments) || !arguments[index].isInteger)
    return device::upFrom(device::downFrom(0));
  return arguments[index].integer;
}

void Slices::reads(int root, Values offsets, long bytes) {
  Found &found = roots[root];
  found.use |= device::Reads;
  found.slice = found.slice.with({bytesAt(offsets, bytes), {}});
}

void Slices::writes(int root, Values offsets, long bytes) {
  Found &found = roots[root];
  found.use |= device::Writes;
  found.slice = found.slice.with({{}, bytesAt(offsets, bytes)});
}

void Slices::assume(Values atStart, Values atEnd) {
  holds = holds && atStart.contains(atEnd);
}

} // namespace pemap::runtime
