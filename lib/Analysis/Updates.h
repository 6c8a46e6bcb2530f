#ifndef PEMAP_LIB_ANALYSIS_UPDATES_H
#define PEMAP_LIB_ANALYSIS_UPDATES_H

#include "Dependences.h"

namespace pemap {

/// The update that statement \p S is, if it is one.
std::optional<Update> asUpdate(const clang::Stmt &S,
                               const clang::ASTContext &Context);

/// Finds the arrays that a nest only accumulates into: histograms,
/// scatter-adds.
class UpdateFinder {
public:
  UpdateFinder(Model &M, Dependences &Memory, const AccessesByBase &ByBase);

  /// Takes the updates out of \p OneBase, if that is likely to be the fastest
  /// way and nothing else of the nest meets them.
  bool claim(std::vector<const Access *> &OneBase, Guards &Needs);

  /// The loads and stores of the updates that were taken.
  const llvm::SmallPtrSet<const Access *, 4> &claimed() const {
    return Claimed;
  }

  std::vector<Scatter> scatters() const;

private:
  const Update *updateOf(const Access &A) const;
  bool addsRowOfSample(const Access &A, const llvm::Loop &Inner) const;
  bool isOwnedByInnerLoop(const Access &A) const;

  Model &M;
  Dependences &Memory;
  std::vector<const Access *> Accesses;
  std::map<const clang::Expr *, Update> ByLvalue;
  llvm::SmallPtrSet<const Access *, 4> Claimed;
  std::vector<const Access *> Stores;
};

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_UPDATES_H
