#ifndef PEMAP_LIB_PLAN_EFFECTS_H
#define PEMAP_LIB_PLAN_EFFECTS_H

#include "pemap/Frontend/Syntax.h"

namespace pemap {

/// The memory that host code touches, from its syntax alone.
struct Effects {
  /// It may touch anything, let another thread do so, or never come back.
  bool Opaque = false;
  /// Lvalues that are announced where they are used, and whether each is
  /// written: those behind a pointer or subscript, and structures with arrays.
  std::vector<std::pair<const clang::Expr *, bool>> Indirect;
  /// Variables and their members, used by name.
  std::vector<const clang::Expr *> Named;
  /// Calls of the user's functions that touch more than variables by name.
  std::vector<const clang::CallExpr *> Calls;
  /// Calls of memcpy, free and the others that the runtime stands in for.
  std::vector<const clang::CallExpr *> Library;

  bool usesOnlyNames() const {
    return !Opaque && Indirect.empty() && Calls.empty() && Library.empty();
  }
};

/// \p Owner is the function that holds \p S.
Effects effectsOf(const clang::Stmt &S, const clang::FunctionDecl &Owner);

/// Leaves out what \p S and its callees only read.
Effects writesOf(const clang::Stmt &S, const clang::FunctionDecl &Owner);

/// Whether \p Type is an array or has one as a member, at any depth.
bool holdsArray(clang::QualType Type);

/// Whether code runs when \p Variable goes out of scope.
bool isDestroyed(const clang::VarDecl &Variable);

/// Whether the name of file-scope \p Variable means it throughout \p Function.
bool isVisibleIn(const clang::VarDecl &Variable,
                 const clang::FunctionDecl &Function);

/// The function or method that \p Call runs, if its body is in the user's
/// files.
const clang::FunctionDecl *userCallee(const clang::CallExpr &Call);

/// Whether the linker may take another file's copy of \p Function, which has
/// other edits or none.
bool hasOtherCopies(const clang::FunctionDecl &Function);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_EFFECTS_H
