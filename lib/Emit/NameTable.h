#ifndef PEMAP_LIB_EMIT_NAMETABLE_H
#define PEMAP_LIB_EMIT_NAMETABLE_H

#include "clang/AST/ASTContext.h"
#include "llvm/ADT/StringSet.h"

namespace pemap {

/// Names for generated code: the user's own, with underscores added where CUDA
/// C++ or one of ours has taken them.
class NameTable {
public:
  explicit NameTable(clang::ASTContext &Context);

  /// Whether \p D is the library's or the compiler's, so that the user's names
  /// were not chosen to differ from its own.
  static bool isHidden(const clang::NamedDecl &D);

  /// For a variable, member or label.
  std::string local(const clang::NamedDecl &D) const;
  /// A new name at namespace scope, which no variable of the user's hides.
  std::string global(llvm::StringRef Wanted);
  /// A name of ours inside a function, which is none of the user's.
  std::string helper(llvm::StringRef Wanted);

private:
  llvm::StringSet<> Variables, Declared, Globals, Helpers;
};

/// The names of one generated function's outermost scope.
class Scope {
public:
  explicit Scope(NameTable &All) : All(All) {}

  /// The user's name if it is still free here.
  std::string add(const clang::NamedDecl &D);
  std::string addHelper(llvm::StringRef Wanted);

private:
  NameTable &All;
  llvm::StringSet<> Taken;
};

/// \p Text as a C string literal.
std::string quoted(llvm::StringRef Text);

} // namespace pemap

#endif // PEMAP_LIB_EMIT_NAMETABLE_H
