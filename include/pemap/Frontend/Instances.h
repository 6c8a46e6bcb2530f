// A template's text is edited once, and each of its instantiations has nests of
// its own. The user's compiler chooses among them by a number that
// <pemap/instances.h> computes from the template arguments.
#ifndef PEMAP_FRONTEND_INSTANCES_H
#define PEMAP_FRONTEND_INSTANCES_H

#include "clang/AST/ASTContext.h"

#include <optional>
#include <vector>

namespace pemap {

/// The functions of the user's that are made from the text of \p Function.
llvm::ArrayRef<const clang::FunctionDecl *>
instancesOf(const clang::FunctionDecl &Function);

struct Selector {
  /// A constant expression that holds in one instance; empty if it is alone.
  std::string Test;

  /// Closure types have no names, so their lambda expressions are wrapped in a
  /// call that gives them a number.
  struct Tag {
    clang::SourceRange Lambda;
    std::string Function;
  };
  std::vector<Tag> Tags;
};

/// Nothing if \p Function cannot be told from the others with its text.
std::optional<Selector> selectorOf(const clang::FunctionDecl &Function);

} // namespace pemap

#endif // PEMAP_FRONTEND_INSTANCES_H
