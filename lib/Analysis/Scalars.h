#ifndef PEMAP_LIB_ANALYSIS_SCALARS_H
#define PEMAP_LIB_ANALYSIS_SCALARS_H

#include "Accesses.h"
#include "Recurrences.h"

namespace pemap {

/// Decides what becomes of each slot when the loops of a nest run in parallel.
class ScalarPlanner {
public:
  explicit ScalarPlanner(Model &M) : M(M), Flow(M.Nest) {}

  /// Fails if a slot carries a value through spine loop \p Level.
  std::optional<Refusal> checkLevel(unsigned Level);

  /// Fills in the scalars of \p Result and the inductions of its loops, all of
  /// which have passed checkLevel, and makes captures private where it can.
  std::optional<Refusal> plan(Nest &Result, Guards &Needs);

  /// For a nest that cannot be repeated: keeps it on CPU threads if an extreme
  /// starts again after a NaN, since their blocks are merged in order.
  std::optional<Refusal> mergeInOrder(Nest &Result) const;

  /// The slots that are running sums.
  std::vector<unsigned> scanned() const;
  const Recurrences &flow() const { return Flow; }

  /// Loads that the reductions make speculative.
  llvm::SmallPtrSet<const llvm::Instruction *, 4> speculative() const;

private:
  Refusal refuse(Reason Why, unsigned SlotIndex) const;
  std::optional<Refusal> planResult(unsigned SlotIndex, const Nest &Result,
                                    Scalar &Into);
  std::optional<Refusal> planInduction(unsigned SlotIndex, unsigned Level,
                                       ParallelLoop &Into, Guards &Needs);
  std::optional<Refusal> findFollowers(Nest &Result);
  std::optional<Refusal> orderOpposites(Guards &Needs);
  bool startsAsCaptured(unsigned SlotIndex);
  bool needsCapturedValue(unsigned SlotIndex) const;

  Model &M;
  Recurrences Flow;
  /// By level, then by slot.
  std::vector<std::vector<Recurrence>> Levels;
};

/// For a serial statement, whose one thread leaves every final value.
void planSerialScalars(Model &M, Nest &Result);

/// The iterations of spine loop \p Level that run its body.
Set iterationsOf(Model &M, unsigned Level);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_SCALARS_H
