#ifndef PEMAP_LIB_PLAN_EFFECTS_H
#define PEMAP_LIB_PLAN_EFFECTS_H

#include "pemap/Frontend/Syntax.h"

namespace pemap {

/// The memory that host code touches, from its syntax alone.
struct Effects {
  /// It may touch anything, or never come back.
  bool Opaque = false;
  /// Lvalues reached through a pointer or subscript, and whether each is
  /// written.
  std::vector<std::pair<const clang::Expr *, bool>> Indirect;
  /// Variables and their members, used by name.
  std::vector<const clang::Expr *> Named;
  /// Calls of the user's functions that touch more than variables by name.
  std::vector<const clang::CallExpr *> Calls;
};

/// \p Owner is the function that holds \p S.
Effects effectsOf(const clang::Stmt &S, const clang::FunctionDecl &Owner);

/// Whether the name of file-scope \p Variable means it throughout \p Function.
bool isVisibleIn(const clang::VarDecl &Variable,
                 const clang::FunctionDecl &Function);

/// The function that \p Call runs, if its body is in the user's files.
const clang::FunctionDecl *userCallee(const clang::CallExpr &Call);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_EFFECTS_H
