// A time loop that exchanges its arrays after each step is analysed without the
// statements that do so. These say what was left out.
#ifndef PEMAP_ANALYSIS_ROTATION_H
#define PEMAP_ANALYSIS_ROTATION_H

#include "pemap/Analysis/Nest.h"

namespace pemap {

/// A variable, or a member of one, that holds a pointer or a vector.
struct Handle {
  const clang::VarDecl *Variable;
  const clang::FieldDecl *Member = nullptr;

  auto operator<=>(const Handle &) const = default;
};

/// The variable or direct member that \p S names, of whatever type.
std::optional<Handle> handleNamedBy(const clang::Stmt *S);

struct Rotation {
  std::vector<Handle> Handles;
  /// After a step, handle k has the array that handle Next[k] had before it.
  std::vector<unsigned> Next;

  /// The handles whose arrays handle \p Index comes to have.
  std::vector<unsigned> cycleOf(unsigned Index) const;
  /// After how many steps each has its own again.
  unsigned period() const;

  /// Whether \p Other is one of the handles, or holds one.
  bool overlaps(const Handle &Other) const;

  /// For each handle, the input of the pointer in it, and then of each family
  /// of rows under that. Nothing unless all handles are read in the same way,
  /// and for nothing else.
  std::optional<std::vector<std::vector<InputId>>>
  basesIn(const std::map<InputId, Input> &Inputs) const;

  /// Gives each array the accesses of all its handles. False if it cannot.
  bool widen(Nest &Facts) const;
};

} // namespace pemap

#endif // PEMAP_ANALYSIS_ROTATION_H
