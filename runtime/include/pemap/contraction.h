// Matrix products, and loops of their shape with any other update:
//
//   for (batch...) for (rows...) for (columns...) {
//     cell = start(batch..., rows..., columns...);
//     for (terms...)
//       update(cell, left(batch..., rows..., terms...),
//              right(batch..., columns..., terms...));
//     finish(batch..., rows..., columns..., cell);
//   }
#ifndef PEMAP_CONTRACTION_H
#define PEMAP_CONTRACTION_H

#include <pemap/contraction_cpu.h>
#include <pemap/contraction_gpu.h>

namespace pemap {
namespace detail {

/// The fractions of the boxes' cells and terms that are within bounds.
struct Filling {
  double cells = 0, terms = 0;
};

template <class Problem> Filling sampleFilling(const Problem &problem) {
  const Extents size = problem.extents();
  if (!Problem::hasBounds || size.cells() == 0 || !size.fitsTiles())
    return {1, 1};
  constexpr int samples = 5;
  const auto batch = pointAt(problem.axes.batch, size.batches / 2);
  Filling filling;
  for (int down = 0; down < samples; ++down)
    for (int across = 0; across < samples; ++across) {
      const int row = int(size.rows * (2 * down + 1) / (2 * samples));
      const int column = int(size.columns * (2 * across + 1) / (2 * samples));
      if (problem.cellViolates(batch, row, column) != 0)
        continue;
      const Span terms = problem.termsOfAll(batch, {row, row}, {column, column},
                                            positions(size.terms));
      filling.cells += 1.0 / (samples * samples);
      filling.terms += double(terms.count()) /
                       double(greater(size.terms, 1L) * samples * samples);
    }
  return filling;
}

template <class Problem>
void runContraction(Rehearsal &team, const Problem &problem, Cost cost) {
  using Gpu = GpuTuning<Problem>;
  using Cpu = CpuTuning<Problem>;
  team.needsShared(Gpu::sharedBytes);
  if (Problem::isProducts)
    team.needsScratch(0, Gpu::scratchBytesPerBlock);
  const Extents size = problem.extents();
  if (size.cells() == 0)
    return;

  const Filling filling = sampleFilling(problem);
  const double cells = double(size.cells()) * filling.cells;
  const double terms = double(size.terms);
  const Division division = divide<Problem>(size, Gpu::typicalBlocks);
  const bool isTiled = division.kind != Division::ThreadForEachCell;

  Step step;
  step.cycles =
      double(size.cells()) * terms * filling.terms * cost.cycles + 2 * cells;
  step.bytes =
      2 * cells * sizeof(typename Problem::Cell) +
      double(size.batches) * terms *
          (double(size.rows) * sizeof(typename Problem::LeftValues) +
           double(size.columns) * sizeof(typename Problem::RightValues));
  step.blocks = division.tasks;
  step.barriers = division.splits > 1 ? 1 : 0;
  step.latency = division.taskCycles / 2;
  step.gpuGain = isTiled ? Gpu::gain : 1;
  step.threads = cells;
  if (Cpu::suitsTiles(size)) {
    step.threads /= Cpu::rows * Cpu::columns;
    // Packing and the copies of the cells cost a cycle or two an element.
    const double overhead =
        1 / double(size.rows) + 1 / double(size.columns) + 2 / (terms + 1);
    step.cpuGain = 1 / (1 / Cpu::gain + overhead);
  }
  team.add(step);
}

} // namespace detail

/// Each cell takes its terms in order, unless the update is Products. left()
/// and right() give operands(); they may be called often, anywhere in their
/// boxes, and must not read what start() or finish() write. update() may also
/// be given cells that are then dropped.
///
/// With one axis each of rows, columns and terms, cellBounds(batch..., row,
/// column) and termBounds(batch..., row, column, term) leave out the points for
/// which they set a bit. Each bit must stand for one affine inequality.
PEMAP_SCHEDULE
template <Adjacent LeftAdjacent, Adjacent RightAdjacent, class Team,
          class AxesType, class Left, class Right, class Start, class Update,
          class Finish, class CellBounds = Everywhere,
          class TermBounds = Everywhere>
PEMAP_INLINE void
contract(Team &team, const AxesType &axes, Cost cost, const Left &left,
         const Right &right, const Start &start, const Update &update,
         const Finish &finish, const CellBounds &cellBounds = {},
         const TermBounds &termBounds = {}) {
  using Problem =
      detail::Contraction<LeftAdjacent, RightAdjacent, AxesType, Left, Right,
                          Start, Update, Finish, CellBounds, TermBounds>;
  detail::runContraction(
      team,
      Problem{axes, left, right, start, update, finish, cellBounds, termBounds},
      cost);
}

} // namespace pemap

#endif // PEMAP_CONTRACTION_H
