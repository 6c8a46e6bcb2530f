#ifndef PEMAP_LIB_SCHEDULE_EXPANSION_H
#define PEMAP_LIB_SCHEDULE_EXPANSION_H

#include "Formulas.h"

namespace pemap {

struct ExpansionRules {
  /// How many of the outermost loops share a scalar's storage.
  unsigned SharedDepth = 0;
  /// Whether scratch arrays get a copy for each iteration too.
  bool Arrays = false;
  /// Whether reads of an array's first contents go to a copy of those.
  bool Snapshots = false;
};

/// A scop with temporaries in place of storage whose reuse orders its leaves.
struct Expansion {
  Scop Model;
  /// One for each leaf.
  std::vector<Action> Actions = {};
  struct Own {
    unsigned Storage;
    std::string Name;
    /// From each instance that writes it to those that read that value.
    isl::union_map Flow;
    /// All its elements.
    Nullable<isl::set> Cells;
    bool IsScalar;

    /// Whether none of its values enters or leaves \p Instances.
    bool staysIn(const isl::union_set &Instances) const {
      return Instances.apply(Flow).is_subset(Instances) &&
             Instances.apply(Flow.reverse()).is_subset(Instances);
    }
  };
  std::vector<Own> Temporaries = {};
};

/// Nothing if \p Rules ask for arrays or snapshots and there are none.
std::optional<Expansion> expand(const Scop &Model, const ExpansionRules &Rules);

/// Lays the temporaries out, and gives the leaves' lvalues their places there.
void addTemporaries(const Expansion &Storage, Formulas &Text, Schedule &Into);

} // namespace pemap

#endif // PEMAP_LIB_SCHEDULE_EXPANSION_H
