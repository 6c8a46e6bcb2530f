// What only a look at the whole file can tell about its functions.
#ifndef PEMAP_LIB_PLAN_FILEFACTS_H
#define PEMAP_LIB_PLAN_FILEFACTS_H

#include "pemap/Frontend/Regions.h"

namespace pemap {

/// The user's definitions, with instantiations and lambdas, but no templates.
llvm::ArrayRef<const clang::FunctionDecl *>
definitionsIn(clang::ASTContext &Context);

/// Whether some call, of any instantiation, binds \p Parameter to a temporary.
bool receivesTemporary(const clang::ParmVarDecl &Parameter);

/// Whether the file makes any stream throw.
bool hasThrowingStreams(clang::ASTContext &Context);

/// The declarations of \p Function's text, if compilers will inline all its
/// calls once those say so. It must not be recursive.
std::optional<llvm::SmallVector<const clang::FunctionDecl *>>
inlinableDeclarations(const clang::FunctionDecl &Function,
                      llvm::ArrayRef<Pragma> Pragmas);

/// Whether no other file can reach the data that main works on, or see it when
/// the program ends.
bool isSealed(clang::ASTContext &Context);

/// Whether \p Call gives only numbers and literals to a function of another
/// file, and gets only a number back.
bool exchangesOnlyNumbers(const clang::CallExpr &Call);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_FILEFACTS_H
