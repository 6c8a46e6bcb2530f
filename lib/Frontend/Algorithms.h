#ifndef PEMAP_LIB_FRONTEND_ALGORITHMS_H
#define PEMAP_LIB_FRONTEND_ALGORITHMS_H

#include "clang/AST/Expr.h"

namespace clang {
class Sema;
} // namespace clang

namespace pemap {

/// A loop with no text of its own in its header.
clang::ForStmt *makeLoop(clang::ASTContext &Context,
                         clang::SourceLocation Start,
                         llvm::MutableArrayRef<clang::Decl *> Variables,
                         clang::Expr *Condition, clang::Expr *Increment,
                         clang::Stmt *Body);

/// Whether \p Call is of an algorithm that sums or counts.
bool givesTotal(const clang::CallExpr &Call);

/// The loop that \p Statement stands for, if it is a call of an algorithm, or
/// assigns the total of one to a variable. Its text goes up to \p End.
clang::Stmt *lowerAlgorithm(clang::Sema &Semantics,
                            const clang::FunctionDecl &Owner,
                            clang::Expr &Statement, clang::SourceLocation End);

} // namespace pemap

#endif // PEMAP_LIB_FRONTEND_ALGORITHMS_H
