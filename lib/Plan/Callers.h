#ifndef PEMAP_LIB_PLAN_CALLERS_H
#define PEMAP_LIB_PLAN_CALLERS_H

#include "pemap/Frontend/Regions.h"

#include "llvm/ADT/SetVector.h"

namespace pemap {

/// The functions that have one of some regions, or reach one through calls by
/// name.
class Callers {
public:
  Callers(clang::ASTContext &Context, llvm::ArrayRef<const Region *> Regions);

  const llvm::SetVector<const clang::FunctionDecl *> &functions() const {
    return Functions;
  }

  /// Whether \p Function leads to no region, and is called neither in one nor
  /// under a loop without one, where slower calls would show.
  bool isSeldomCalledHelper(const clang::FunctionDecl &Function) const;

  /// The region whose first statement is \p S, or null.
  const Region *regionAt(const clang::Stmt &S) const {
    return ByFirstStatement.lookup(&S);
  }

  /// The functions() that \p S calls.
  llvm::SmallVector<const clang::FunctionDecl *>
  calledBy(const clang::Stmt &S) const;

  /// Whether \p S has a region or one of those calls.
  bool leadsToRegion(const clang::Stmt &S) const;

  bool isRecursive(const clang::FunctionDecl &Function) const;

  /// Whether the statements have several, or one in a loop.
  bool repeats(llvm::ArrayRef<const clang::Stmt *> Statements) const;

  /// Whether no branch of \p S goes without one.
  bool alwaysLeadsToRegion(const clang::Stmt &S) const;

private:
  bool isStep(const clang::Stmt *S) const;
  void findBusy(clang::ASTContext &Context,
                llvm::ArrayRef<const Region *> Regions);

  llvm::DenseMap<const clang::Stmt *, const Region *> ByFirstStatement;
  llvm::SetVector<const clang::FunctionDecl *> Functions, Busy;
};

} // namespace pemap

#endif // PEMAP_LIB_PLAN_CALLERS_H
