#ifndef PEMAP_REWRITE_LOOKUPS_H
#define PEMAP_REWRITE_LOOKUPS_H

#include "SystemNames.h"
#include "TokenEdits.h"

#include "clang/AST/DeclCXX.h"
#include "clang/AST/Expr.h"
#include "llvm/ADT/MapVector.h"

namespace pemap::rewrite {

/// What the names in C++ found by way of the global namespace. CUDA adds
/// functions and overloads there, which the same names would find instead:
///
///   using namespace std; max(a, b)   ->  std::max(a, b)
///   sqrt(f), with <cmath> alone      ->  sqrt((double)(f))
class Lookups {
public:
  Lookups(const PreprocessorLog &Log, const SystemNames &System,
          clang::ASTContext &Context);

  /// What the name at \p Loc means in all instances of its template, or null.
  const clang::NamedDecl *meaningAt(clang::SourceLocation Loc) const;
  /// Whether that name must say in which namespace it is.
  bool needsQualifier(clang::SourceLocation Loc) const;
  /// Adds casts, drops `using` declarations that would clash, and refuses what
  /// the instances of a template disagree on.
  void keepOverloads(TokenEdits &Edits) const;

private:
  class Collector;
  struct Use {
    const clang::NamedDecl *Meant;
    /// The name, and the call of it, where there are any.
    const clang::Expr *Name;
    const clang::CallExpr *Call;
    bool NeedsQualifier, NeedsCasts;
  };

  const PreprocessorLog &Log;
  const SystemNames &System;
  llvm::MapVector<clang::SourceLocation, llvm::SmallVector<Use, 1>> Uses;
  std::vector<const clang::UsingDecl *> Usings;
};

/// Whether C++ adds overloads to this function of the C library, which would
/// be chosen for arguments of other types.
bool hasNumericOverloads(const clang::FunctionDecl &Function);

/// Whether the parameters of \p Function are like those of CUDA's functions.
bool takesOnlyNumbers(const clang::FunctionDecl &Function);

/// Null in the global namespace, or an unnamed one there.
const clang::NamespaceDecl *namespaceAround(const clang::Decl &Member);

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_LOOKUPS_H
