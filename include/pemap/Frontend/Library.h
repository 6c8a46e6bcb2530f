// What the C library's functions and the compiler's built-ins do.
#ifndef PEMAP_FRONTEND_LIBRARY_H
#define PEMAP_FRONTEND_LIBRARY_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace clang {
class ASTContext;
class FunctionDecl;
} // namespace clang

namespace pemap {

struct LibraryFunction {
  enum Kind {
    /// Touches only what its arguments point to, and may run in any order.
    Pure,
    /// Touches only its arguments and the library's own state.
    Stateful,
    Generator,
    Assertion,
    Errno,
  } Behaviour;
  /// What generated code calls in its place.
  std::string Name = {};
  bool OnGpu = false;
  bool SetsErrno = false;
};

/// Nothing for a function of the user's or one that may do anything.
std::optional<LibraryFunction> libraryFunction(const clang::FunctionDecl &F);

/// By the name that it links under.
std::optional<LibraryFunction> libraryFunction(llvm::StringRef Name);

/// Whether the program can see an errno that a region's math calls set.
bool readsMathErrno(clang::ASTContext &Context);

} // namespace pemap

#endif // PEMAP_FRONTEND_LIBRARY_H
