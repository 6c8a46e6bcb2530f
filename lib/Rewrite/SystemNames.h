#ifndef PEMAP_REWRITE_SYSTEMNAMES_H
#define PEMAP_REWRITE_SYSTEMNAMES_H

#include "PreprocessorLog.h"
#include "clang/AST/Decl.h"
#include "llvm/ADT/StringSet.h"

namespace pemap::rewrite {

/// The names that the converted program will find taken. nvcc includes much of
/// the C library unasked, and C++ always turns its GNU extensions on.
class SystemNames {
public:
  /// Parses those headers and the program's own as nvcc would configure them.
  explicit SystemNames(const PreprocessorLog &Log);

  bool isMacro(llvm::StringRef Name) const { return Macros.contains(Name); }
  /// Whether the C library, C++ or CUDA declares \p Name at file scope.
  bool isGlobal(llvm::StringRef Name) const;
  /// Whether GNU has another function under this name, as with strerror_r.
  bool isDisplaced(const clang::FunctionDecl &Function) const;
  bool isCharSigned() const { return CharIsSigned; }

private:
  llvm::StringSet<> Macros;
  llvm::StringSet<> Globals;
  llvm::StringMap<std::string> ReturnTypes;
  bool CharIsSigned = true;
};

/// Whether \p Header means something else to C++, so that it is replaced.
inline bool isOnlyForC(llvm::StringRef Header) {
  return llvm::is_contained<llvm::StringRef>(
      {"complex.h", "tgmath.h", "stdatomic.h", "stdnoreturn.h"}, Header);
}

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_SYSTEMNAMES_H
