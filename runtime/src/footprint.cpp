#include "footprint.h"

namespace pemap::runtime {
namespace {

constexpr long maxRectanglesPerBox = 1 << 20;

struct Step {
  long count;
  long stride;
};

bool isModest(Index value) {
  return -addressLimit < value && value < addressLimit;
}

long clamped(Index value) {
  return static_cast<long>(max(-addressLimit, min(value, addressLimit)));
}

/// Folds steps into the width, or into finer steps, wherever they leave no new
/// gap. The strides are positive.
void simplify(long &width, std::vector<Step> &steps) {
  std::ranges::sort(steps, {}, &Step::stride);
  std::vector<Step> kept;
  for (const Step step : steps) {
    if (step.stride <= width)
      width += (step.count - 1) * step.stride;
    else if (!kept.empty() && step.stride % kept.back().stride == 0 &&
             step.stride / kept.back().stride <= kept.back().count)
      kept.back().count +=
          (step.count - 1) * (step.stride / kept.back().stride);
    else
      kept.push_back(step);
  }
  steps = std::move(kept);
}

/// Removes the step that serves best as the rows of a rectangle: the finest,
/// unless another is far longer.
Step takeRows(std::vector<Step> &steps) {
  if (steps.empty())
    return {1, 0};
  auto chosen = std::ranges::max_element(steps, {}, &Step::count);
  if (chosen->count / 16 < steps.front().count)
    chosen = steps.begin();
  const Step rows = *chosen;
  steps.erase(chosen);
  return rows;
}

/// Joins halves, so that interleaved copies do not cost quadratic time.
ByteSet repeated(Rectangle rectangle, std::span<const Step> steps, long count) {
  if (steps.empty())
    return ByteSet(rectangle);
  if (count == 1) {
    const auto inner = steps.first(steps.size() - 1);
    return repeated(rectangle, inner, inner.empty() ? 1 : inner.back().count);
  }
  ByteSet bytes = repeated(rectangle, steps, count / 2);
  rectangle.begin += count / 2 * steps.back().stride;
  bytes |= repeated(rectangle, steps, count - count / 2);
  return bytes;
}

} // namespace

void Footprint::clear() {
  arrayUses.clear();
  accessList.clear();
  origins.clear();
  dimensions.clear();
  held.clear();
  coinciding.clear();
  plausible = true;
}

unsigned Footprint::addArray(Address base, size_t unit) {
  arrayUses.push_back({base, clamped(unit), {}, {}, 0, 0});
  return arrayUses.size() - 1;
}

void Footprint::addAccess(unsigned array, std::initializer_list<Index> offsets,
                          std::initializer_list<Extent> extents, Flags flags,
                          bool writes) {
  ArrayUse &use = arrayUses[array];
  if (offsets.size() == 0 || use.unit == 0 ||
      std::ranges::any_of(extents, [](auto &e) { return e.count <= 0; }))
    return;

  const long firstDimension = std::ssize(dimensions);
  Index below = 0;
  Index above = use.unit;
  long boxBytes = use.unit;
  for (const Extent &extent : extents) {
    const long count = clamped(extent.count);
    const long stride =
        count == 1 ? 0 : clamped(Index{clamped(extent.stride)} * use.unit);
    (stride < 0 ? below : above) += clamped(Index{count - 1} * stride);
    if (stride != 0)
      boxBytes = clamped(Index{boxBytes} * count);
    dimensions.push_back({count, stride, extent.followsSlowestAxis,
                          clamped(extent.firstIteration)});
  }

  const long firstOrigin = std::ssize(origins);
  Range hull;
  for (const Index offset : offsets) {
    const Index origin = use.base + Index{clamped(offset)} * use.unit;
    if (origin + below < 0 || !isModest(origin + above) || !isModest(offset)) {
      plausible = false;
      return;
    }
    origins.push_back(static_cast<Address>(origin));
    hull = hull.hullWith({static_cast<Address>(origin + below),
                          static_cast<Address>(origin + above)});
  }

  const Access access = {array,
                         flags,
                         writes,
                         hull,
                         {firstOrigin, std::ssize(origins)},
                         {firstDimension, std::ssize(dimensions)}};
  accessList.push_back(access);
  const Index bytes = Index{boxBytes} * std::ssize(offsets);
  use.touched = use.touched.hullWith(hull);
  if (access.needsValues())
    use.neededBytes = clamped(min(use.neededBytes + bytes, use.touched.size()));
  if (writes) {
    use.written = use.written.hullWith(hull);
    use.writtenBytes =
        clamped(min(use.writtenBytes + bytes, use.written.size()));
  }
}

void Footprint::allowCoincidence(unsigned first, unsigned second) {
  if (arrayUses[first].base == arrayUses[second].base)
    coinciding.emplace_back(std::minmax(first, second));
}

double Footprint::sumOf(long ArrayUse::*bytes) const {
  double sum = 0;
  for (const ArrayUse &use : arrayUses)
    sum += static_cast<double>(use.*bytes);
  return sum;
}

bool Footprint::mayCoincide(unsigned first, unsigned second) const {
  const std::pair<unsigned, unsigned> pair = std::minmax(first, second);
  return first == second ||
         std::ranges::find(coinciding, pair) != coinciding.end();
}

ByteSet Footprint::bytesOf(const Access &access, Range iterations) const {
  long shift = 0;
  std::vector<Step> steps;
  for (long at = access.dimensions.begin; at < access.dimensions.end; ++at) {
    const Dimension &dimension = dimensions[at];
    Range taken = {0, dimension.count};
    if (dimension.followsSlowestAxis && iterations != allIterations)
      taken = taken.within({iterations.begin - dimension.firstIteration,
                            iterations.end - dimension.firstIteration});
    if (taken.empty())
      return {};
    shift +=
        (dimension.stride < 0 ? taken.end - 1 : taken.begin) * dimension.stride;
    if (taken.size() > 1 && dimension.stride != 0)
      steps.push_back({taken.size(), std::abs(dimension.stride)});
  }

  long width = arrayUses[access.array].unit;
  simplify(width, steps);
  const Step rows = takeRows(steps);
  long rectangles = 1;
  for (const Step step : steps)
    rectangles = clamped(Index{rectangles} * step.count);
  if (rectangles > maxRectanglesPerBox)
    throw TooIntricate();

  ByteSet bytes;
  for (long at = access.origins.begin; at < access.origins.end; ++at)
    bytes |= repeated({origins[at] + shift, width, rows.stride, rows.count},
                      steps, steps.empty() ? 1 : steps.back().count);
  return bytes;
}

bool Footprint::hasConflict() const {
  for (const Access &write : accessList) {
    if (!write.writes)
      continue;
    for (const Access &other : accessList)
      if (write.hull.overlaps(other.hull) &&
          !mayCoincide(write.array, other.array) &&
          bytesOf(write).overlaps(bytesOf(other)))
        return true;
  }
  return false;
}

bool Footprint::followsSlowestAxis() const {
  return std::ranges::any_of(dimensions, &Dimension::followsSlowestAxis);
}

size_t Footprint::hash() const {
  size_t hash = 0;
  for (const Access &access : accessList)
    hash = (hash * 31 + access.hull.begin) * 31 + access.hull.end +
           access.flags + (access.writes ? 1 : 0);
  return hash;
}

} // namespace pemap::runtime
