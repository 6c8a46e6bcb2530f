// Annotated variables. In a CUDA source, the edits that give the host and the
// hand-written kernels one memory:
//
//   __share__ int a[N];               int a[N];
//   __global__ void k() { a[0]++; }   ... { PEMAP_OBJECT(pemap_a, a)[0]++; }
//   k<<<1, 1>>>();                    PEMAP_RUN(k)({"k", {}}, 1, 1)();
//   print(a[0]);                      print(pemap::host::reads(a[0]));
#ifndef PEMAP_VARIABLES_VARIABLES_H
#define PEMAP_VARIABLES_VARIABLES_H

#include "pemap/Plan/Plan.h"

#include <string>

namespace clang {
class Preprocessor;
} // namespace clang

namespace pemap {

/// What goes before and after the user's text.
struct VariablesText {
  std::string Prologue;
  std::string Epilogue;
};

/// Reports misuses in any language, and edits CUDA sources.
VariablesText translateVariables(clang::ASTContext &AST, const Plan &Planned,
                                 SourceEdits &Edits,
                                 const clang::Preprocessor &PP);

} // namespace pemap

#endif // PEMAP_VARIABLES_VARIABLES_H
