// A loop statement's text, cut into the units that a schedule may reorder:
//
//   for (i = 0; i < n; i++) {
//     const double *row = a + i * n;     a definition, repeated where it is
//     used sum = 0;                           leaf 0, over (i) for (j = 0; j <
//     n; j++) {
//       d = row[j] - x[j];               leaf 1, over (i, j); no other leaf
//       sees sum += d * d, y[j] += d;         d, but sum is a shared scalar
//     }
//   }
#ifndef PEMAP_ANALYSIS_LEAVES_H
#define PEMAP_ANALYSIS_LEAVES_H

#include "pemap/Frontend/Syntax.h"

#include "llvm/ADT/MapVector.h"

namespace pemap {

/// A statement, or one variable of a declaration.
struct Item {
  const clang::Stmt *Statement = nullptr;
  const clang::VarDecl *Declared = nullptr;

  const clang::Stmt *code() const {
    return Statement ? Statement : Declared->getInit();
  }
};

/// A for loop that only steps one integer by one.
struct CountingLoop {
  const clang::ForStmt *Loop;
  const clang::VarDecl *Counter;
  bool Descends;
};

struct LeafText {
  /// Outermost first.
  std::vector<CountingLoop> Loops;
  /// Its place in the body of each of those.
  std::vector<int> Position;
  std::vector<Item> Items;
  /// Declared elsewhere, though no value enters or leaves the leaf in them.
  std::vector<const clang::VarDecl *> Locals = {};
  /// Whether it has a 'continue' of its innermost loop.
  bool Continues = false;
};

/// A variable with one value, which follows from counters and from memory that
/// nothing changes.
struct Definition {
  Item Text;
  const clang::Expr *Value;
};
/// Each after those that it uses.
using DefinitionList = llvm::MapVector<const clang::VarDecl *, Definition>;

/// The variable that \p S is the name of, if it is.
const clang::VarDecl *variableNamedBy(const clang::Stmt *S);

/// Calls \p Visit on what \p S evaluates, as walk does, and then also on the
/// value of each definition that it names.
void walkThrough(const clang::Stmt *S, const DefinitionList &Definitions,
                 llvm::function_ref<bool(const clang::Stmt *)> Visit);

} // namespace pemap

#endif // PEMAP_ANALYSIS_LEAVES_H
