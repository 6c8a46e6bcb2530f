#ifndef PEMAP_LIB_ANALYSIS_SCOPDRAFT_H
#define PEMAP_LIB_ANALYSIS_SCOPDRAFT_H

#include "ScopBuilder.h"

#include "llvm/ADT/SetVector.h"

namespace pemap {

/// A scop while it is still joined to its outline.
struct ScopDraft {
  struct ModelledLoop {
    const llvm::Loop *Own;
    SymbolId Counter;
    /// The cases of the user's counter.
    Pieces Value;
    /// Its iterations, with the value of its counter and those around it.
    Set Iterations;
  };

  /// Whether \p Own may be what makes \p A.
  bool makes(const Item &Own, const Access &A) const;

  static bool isSpelled(const Access &A) {
    return A.Source && !A.Instruction->getDebugLoc().getInlinedAt();
  }

  llvm::ArrayRef<SymbolId> valuesOf(const LeafText &Text) const {
    return llvm::ArrayRef(Values).take_front(Text.Loops.size());
  }

  Set keepOnly(const Set &Points, llvm::ArrayRef<SymbolId> Kept) const {
    return Table.forget(Points, [&](SymbolId Id) {
      return Table.varies(Id) && !llvm::is_contained(Kept, Id);
    });
  }

  Model &M;
  Symbols &Table;
  llvm::ArrayRef<Access> Accesses;
  Scop Result;
  llvm::DenseSet<InputId> Written = {};
  llvm::SetVector<const clang::VarDecl *> Shared = {};
  /// The symbol for the counter at each depth.
  llvm::SmallVector<SymbolId> Values = {};
  llvm::MapVector<const clang::Stmt *, ModelledLoop> Loops = {};
  Guards Needs = {};
};

/// Gives the leaves their references, and the scop its storages. \p Overwritten
/// is as for buildScop.
bool addReferences(ScopDraft &Draft, AccessSet &Overwritten);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_SCOPDRAFT_H
