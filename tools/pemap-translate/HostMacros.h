#ifndef PEMAP_TOOLS_TRANSLATE_HOSTMACROS_H
#define PEMAP_TOOLS_TRANSLATE_HOSTMACROS_H

#include "clang/Lex/Preprocessor.h"

namespace pemap {

/// Shows the user's files the predefined macros of the user's compiler, so that
/// kernels come from the branches that it compiles. System headers keep
/// Clang's, without which they would use what only GCC has. \p Definitions is
/// the output of `-dM -E`.
void imitateHostMacros(clang::Preprocessor &PP, llvm::StringRef Definitions);

} // namespace pemap

#endif // PEMAP_TOOLS_TRANSLATE_HOSTMACROS_H
