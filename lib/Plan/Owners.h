#ifndef PEMAP_LIB_PLAN_OWNERS_H
#define PEMAP_LIB_PLAN_OWNERS_H

#include "pemap/Frontend/Cxx.h"

namespace pemap {

/// A std::vector of plain elements, or a class of those and of plain members
/// that leaves copying and destruction to the compiler. The runtime can follow
/// the life of such an object without its type.
struct OwnerLayout {
  /// A bit for each pointer-sized word at which a vector starts.
  uint64_t Vectors;
  int64_t Bytes;

  /// As the arguments that <pemap/region.h> takes.
  std::string text() const;
};
std::optional<OwnerLayout> ownerLayout(clang::QualType Type);

/// Whether \p Variable is an automatic one of such a type.
bool isOwner(const clang::VarDecl &Variable);

/// Whether it is a static one in a function.
bool isLastingOwner(const clang::VarDecl &Variable);

/// Whether \p Variable runs other code when it goes out of scope.
bool hasOwnCleanup(const clang::VarDecl &Variable);

/// \p E without the nodes that only bind and destroy its temporary.
const clang::Expr *withoutCleanups(const clang::Expr *E);

/// The object, used by name, that the owner \p Variable starts as a copy of.
const clang::Expr *originalOf(const clang::VarDecl &Variable);

/// The owner whose elements \p S hands to the caller, if it returns one.
const clang::VarDecl *returnedOwner(const clang::Stmt &S);

/// `To = From` for owners.
struct OwnerAssignment {
  const clang::CXXOperatorCallExpr *Call;
  const clang::Expr *To, *From;
  bool Moves;
  OwnerLayout Layout;
};
std::optional<OwnerAssignment> asOwnerAssignment(const clang::Stmt &S);

/// \p S, if it is a vector's push_back, resize or assign with numbers.
const clang::CXXMemberCallExpr *asVectorChange(const clang::Stmt &S);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_OWNERS_H
