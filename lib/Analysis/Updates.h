#ifndef PEMAP_LIB_ANALYSIS_UPDATES_H
#define PEMAP_LIB_ANALYSIS_UPDATES_H

#include "Dependences.h"
#include "Overwrites.h"

namespace pemap {

/// The update that statement \p S is, if it is one. With \p Surveys, a target
/// that is repeated may call accessors.
std::optional<Update> asUpdate(const clang::Stmt &S,
                               const clang::ASTContext &Context,
                               Surveyor *Surveys = nullptr);

/// Finds the arrays that a nest only accumulates into: histograms,
/// scatter-adds, minima and flags.
class UpdateFinder {
public:
  UpdateFinder(Model &M, Dependences &Memory, const AccessesByBase &ByBase);

  /// Takes the updates out of \p OneBase, if that is likely to be the fastest
  /// way and nothing else of the nest meets them.
  bool claim(std::vector<const Access *> &OneBase, Guards &Needs);

  /// Whether any access of \p Base was taken.
  bool shares(InputId Base) const { return Bases.contains(Base); }
  /// Whether making all that was taken twice is like making it once.
  bool isRepeatable() const { return IsRepeatable; }

  /// The stores that were taken, and the loads that are no longer made.
  const llvm::SmallPtrSet<const Access *, 4> &claimed() const {
    return Claimed;
  }

  /// Names an extreme that starts again after a NaN.
  Refusal explainRestart() const;

  std::vector<Scatter> scatters() const;
  const std::vector<Update> &marks() const { return Marks; }

private:
  using Overwrites = std::vector<std::pair<const Access *, Overwrite>>;

  bool claimSums(std::vector<const Access *> &OneBase, Guards &Needs);
  bool claimOverwrites(std::vector<const Access *> &OneBase, Guards &Needs);
  Overwrites findOverwrites(llvm::ArrayRef<const Access *> OneBase);
  bool canRedirect(const Access &A) const;
  Update madeBy(const Access &Write, Update Change) const;
  const Update *updateOf(const Access &A) const;
  bool addsRowOfSample(const Access &A, const llvm::Loop &Inner) const;
  bool isOwnedByInnerLoop(const Access &A) const;

  Model &M;
  Dependences &Memory;
  std::vector<const Access *> Accesses;
  std::map<const clang::Expr *, Update> ByLvalue;
  llvm::SmallPtrSet<const Access *, 4> Claimed;
  /// The other assignments whose value is unused, by their targets.
  std::map<const clang::Expr *, const clang::BinaryOperator *> Assignments;
  std::vector<std::pair<const Access *, Update>> Stores;
  std::vector<Update> Marks;
  llvm::SmallDenseSet<InputId> Bases;
  bool IsRepeatable = true;
};

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_UPDATES_H
