// Assignments whose outcome is the same in any order of the iterations.
#ifndef PEMAP_LIB_ANALYSIS_OVERWRITES_H
#define PEMAP_LIB_ANALYSIS_OVERWRITES_H

#include "Accesses.h"

namespace pemap {

struct Overwrite {
  /// Set for a minimum or maximum. Without it, a fixed value is stored.
  std::optional<decltype(Reduction::Operator)> Extreme = {};
  /// The old value, which serves only to decide on the new one. May be null.
  const llvm::LoadInst *Old = nullptr;
  bool RestartsAtNaN = false;
  /// Whether flags record that some element has changed.
  bool SetsFlags = false;
};

/// "if (x < m[k]) m[k] = x" in any spelling, or "seen[k] = 1".
std::optional<Overwrite> asOverwrite(const Access &Write, const Outline &Nest);

/// Takes out of \p OneBase the reads that cannot tell whether any of its stores
/// has happened, as the first one here:
///
///   if (level[u] == d && level[v] < 0) level[v] = d + 1;
///
/// Returns whether there were any.
bool dropBlindReads(Model &M, std::vector<const Access *> &OneBase,
                    Guards &Needs);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_OVERWRITES_H
