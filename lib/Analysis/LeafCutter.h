#ifndef PEMAP_LIB_ANALYSIS_LEAFCUTTER_H
#define PEMAP_LIB_ANALYSIS_LEAFCUTTER_H

#include "Outline.h"
#include "pemap/Analysis/Leaves.h"

#include "llvm/ADT/SetVector.h"

namespace pemap {

/// Nothing unless \p S is such a loop, and nothing but its test ends it.
std::optional<CountingLoop> asCountingLoop(const clang::Stmt &S,
                                           Surveyor &Surveys);

/// The statements of the body of \p Loop, with inner blocks opened.
llvm::SmallVector<const clang::Stmt *> flatBody(const clang::ForStmt &Loop);

/// What the first thing that some statements do with a variable may be.
enum class FirstUse { None, MayAssign, Assigns, MayRead };
FirstUse firstUse(llvm::ArrayRef<Item> Items, const clang::VarDecl &Variable);

struct CutStatement {
  std::vector<LeafText> Leaves;
  DefinitionList Definitions;
  llvm::SetVector<const clang::VarDecl *> Shared;
};

struct CuttingRules {
  /// Whether a loop's iterations are known exactly, and worth dividing.
  llvm::function_ref<bool(const CountingLoop &)> IsModelled;
  /// Whether an item touches an array that the statement writes.
  llvm::function_ref<bool(const Item &)> TouchesChangingMemory;
};

/// Fails if a variable is used in a way that leaves cannot reproduce.
std::optional<CutStatement> cutIntoLeaves(const Outline &Source,
                                          const CuttingRules &Rules);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_LEAFCUTTER_H
