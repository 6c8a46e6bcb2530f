// Which calls may run code that has no checks, though they seem not to.
#ifndef PEMAP_LIB_VARIABLES_EXPOSURES_H
#define PEMAP_LIB_VARIABLES_EXPOSURES_H

#include "Program.h"

#include <map>

namespace pemap::variables {

/// In rising order.
enum class Exposure {
  None,
  /// Only if a file without checks has a copy that the linker may choose.
  OtherCopy,
  /// It reaches a function that is defined elsewhere, and that may launch.
  Foreign,
};

class Exposures {
public:
  explicit Exposures(const Program &Whole) : Whole(Whole) {}

  Exposure of(const Call &Made) const;
  Exposure ofDestroying(clang::QualType Type) const;
  Exposure ofDeleting(const clang::CXXDeleteExpr &Delete) const;
  /// Of the members and bases that \p Function destroys after its body.
  Exposure ofParts(const clang::FunctionDecl &Function) const;
  /// Of what \p S itself destroys, now or at the end of its scope.
  Exposure ofDestructorsOf(const clang::Stmt *S) const;

  /// The user's functions that \p Scope reaches, through the library's too.
  const FunctionSet &mayRunIn(const clang::Stmt *Scope) const;

  /// Both return whether that is news. Callers must treat \p Function so.
  bool expose(const clang::FunctionDecl &Function, Exposure Risk);
  /// Another file's copy of the library code that calls \p Function would lack
  /// checks that the library call's own do not cover.
  bool noteInlined(const clang::FunctionDecl &Function) {
    return Inlined.insert(&Function).second;
  }

private:
  /// The user's functions that a library or implicit function calls.
  struct Callbacks {
    FunctionSet Known;
    Exposure OfOthers = Exposure::None;
  };

  Exposure of(const clang::FunctionDecl *Function) const;
  const Callbacks &callbacksOf(const clang::FunctionDecl &Function) const;

  const Program &Whole;
  llvm::DenseMap<const clang::FunctionDecl *, Exposure> Exposed;
  llvm::DenseSet<const clang::FunctionDecl *> Inlined;
  mutable std::map<const clang::FunctionDecl *, Callbacks> Found;
  mutable std::map<const clang::Stmt *, FunctionSet> OfScopes;
};

} // namespace pemap::variables

#endif // PEMAP_LIB_VARIABLES_EXPOSURES_H
