#ifndef PEMAP_REWRITE_DIRECTIVES_H
#define PEMAP_REWRITE_DIRECTIVES_H

#include "SystemNames.h"
#include "TokenEdits.h"

namespace pemap::rewrite {

/// Makes the preprocessor do under nvcc, with no flags, what it did here.
void convertDirectives(const PreprocessorLog &Log, const SystemNames &System,
                       const clang::ASTContext &Context, TokenEdits &Edits,
                       Splices &Changes);

/// Directives that stand in for flags like -fwrapv. Refuses those that change
/// a type.
std::string keepCodeGeneration(const PreprocessorLog &Log,
                               const SystemNames &System);

/// -D, -U and -include as source text. Comes after all edits to \p Changes.
std::string renderCommandLine(const PreprocessorLog &Log,
                              const SystemNames &System,
                              const Splices &Changes);

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_DIRECTIVES_H
