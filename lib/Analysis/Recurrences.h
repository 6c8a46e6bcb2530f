// How the value of a slot passes from one iteration of a loop to the next.
#ifndef PEMAP_LIB_ANALYSIS_RECURRENCES_H
#define PEMAP_LIB_ANALYSIS_RECURRENCES_H

#include "Outline.h"

namespace pemap {

struct Recurrence {
  enum {
    Unchanged,
    /// No iteration reads what an earlier one left, and each assigns it.
    Private,
    /// The same, but an iteration may leave it alone.
    SometimesAssigned,
    Reduced,
    Induction,
    /// A sum whose running value is used.
    Scanned,

    Carried,
  } Kind;
  std::optional<Reduction> Reduces = {};
  /// The steps of a reduction.
  llvm::SmallVector<const llvm::Instruction *> Updates = {};
  /// Loads that a short-circuit on the running result would have skipped.
  llvm::SmallVector<const llvm::Instruction *> Speculative = {};
  /// The versions of a private value that only pass an earlier one on.
  llvm::SmallVector<const llvm::Value *> Copies = {};
  /// What else an extreme's comparison chooses, and the value that each keeps
  /// when the extreme does.
  llvm::SmallVector<std::pair<const llvm::Instruction *, const llvm::Value *>>
      Choices = {};
  /// Steps of the opposite extreme that are skipped where this one changes.
  llvm::SmallVector<const llvm::Instruction *> Opposites = {};
  /// Of Carried.
  Reason Why = Reason::Carried;
};

class Recurrences {
public:
  explicit Recurrences(Outline &Nest);

  Recurrence classify(unsigned SlotIndex, unsigned Level) const;

  /// Whether \p I has any bearing on memory, control or a value that is kept.
  bool matters(const llvm::Value *V) const { return Needed.contains(V); }

private:
  std::optional<Recurrence> matchPrivate(const llvm::PHINode &Phi,
                                         const llvm::Loop &L) const;

  Outline &Nest;
  llvm::SmallPtrSet<const llvm::Value *, 32> Needed;
};

/// In Reductions.cpp: Reduced, or Carried with the reason.
Recurrence matchReduction(const llvm::PHINode &Phi, llvm::Loop &L,
                          clang::QualType Type, const Recurrences &All);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_RECURRENCES_H
