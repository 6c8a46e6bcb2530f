// The memory accesses of a function that may reach an annotated object.
#ifndef PEMAP_LIB_VARIABLES_ACCESSES_H
#define PEMAP_LIB_VARIABLES_ACCESSES_H

#include "Program.h"

namespace pemap::variables {

/// An address, as an origin and steps from it.
struct Place {
  enum Kind {
    /// In nothing that a kernel can be given.
    Nowhere,
    /// In the object that Origin, a name, denotes.
    Named,
    /// In what the value of Origin points into.
    Pointed,
    Unknown,
  } What = Nowhere;
  const clang::Expr *Origin = nullptr;
  /// The annotated variable that it certainly belongs to, if any.
  const clang::VarDecl *Variable = nullptr;

  /// Bytes times Index, or times one.
  struct Step {
    const clang::Expr *Index;
    int64_t Bytes;
  };
  llvm::SmallVector<Step, 2> Steps = {};
  bool HasAllSteps = true;
};

Place placeOf(const clang::Expr *LValue, const clang::ASTContext &AST);
Place targetOf(const clang::Expr *Pointer, const clang::ASTContext &AST);

/// As in <pemap/variables.h>.
enum class Intent { Read, Write, Edit, CopyFrom, CopyTo, Disown };
std::string spellingOf(Intent Kind);

/// The statements and expressions around one, outermost first.
using Ancestors = llvm::SmallVector<const clang::Stmt *, 8>;

struct Access {
  enum Form {
    LValue,
    /// A pointer that a library function gets.
    Argument,
    /// The range of a range-based for loop.
    Elements,
    /// The same, where library code may read through pointers in the range.
    ViewedElements,
  } How;
  const clang::Expr *E;
  Intent Kind;
  Place Where;
  Ancestors Path;
  /// Of an Argument: the factors of its length in bytes, if they are known.
  llvm::SmallVector<const clang::Expr *, 2> Length = {};
  /// Whether it is known to write, as opposed to allowed to.
  bool Stores = false;
};

struct PlacedCall {
  Call Made;
  CallKind Kind;
  Ancestors Path;
};

struct FunctionFacts {
  std::vector<Access> Accesses;
  std::vector<PlacedCall> Calls;
};

FunctionFacts findAccesses(const clang::FunctionDecl &Function,
                           const Program &Whole);

/// Whether a library function may follow a pointer inside one of its arguments.
bool followsView(const Call &Made);

} // namespace pemap::variables

#endif // PEMAP_LIB_VARIABLES_ACCESSES_H
