#ifndef PEMAP_REWRITE_REFUSAL_H
#define PEMAP_REWRITE_REFUSAL_H

#include "PreprocessorLog.h"

namespace pemap::rewrite {

/// Reports that the meaning of \p Construct would not survive conversion.
inline void refuse(const PreprocessorLog &Log, clang::SourceLocation Loc,
                   const llvm::Twine &Construct) {
  clang::DiagnosticsEngine &Diagnostics = Log.PP.getDiagnostics();
  Diagnostics.Report(Loc, Diagnostics.getCustomDiagID(
                              clang::DiagnosticsEngine::Error,
                              "cannot convert %0 to CUDA C++; building with "
                              "'pemap-cc file.c -o prog' keeps host code as C"))
      << Construct.str();
}

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_REFUSAL_H
