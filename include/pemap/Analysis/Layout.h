// Names the bytes of an object: from an offset back to members and elements.
#ifndef PEMAP_ANALYSIS_LAYOUT_H
#define PEMAP_ANALYSIS_LAYOUT_H

#include "clang/AST/ASTContext.h"

#include <optional>
#include <vector>

namespace pemap {

/// A scalar inside an object.
struct Part {
  struct Step {
    const clang::FieldDecl *Field; ///< Null for an array element.
    int64_t Index;
  };
  clang::QualType Type;
  int64_t Offset = 0;
  std::vector<Step> Path;
};

/// The scalar of \p Bytes bytes at \p Offset in a \p Type. Unions and
/// bit-fields have none.
std::optional<Part> partAt(const clang::ASTContext &Context,
                           clang::QualType Type, int64_t Offset, int64_t Bytes);

/// The way to \p Member as users write it, such as ".a[2]".
std::string spokenPath(const Part &Member);

/// Every scalar of \p Type, unless it has too many or some cannot be named.
std::optional<std::vector<Part>> scalarParts(const clang::ASTContext &Context,
                                             clang::QualType Type);

/// Nothing for an incomplete or variable-length type.
std::optional<int64_t> constantSize(const clang::ASTContext &Context,
                                    clang::QualType Type);

} // namespace pemap

#endif // PEMAP_ANALYSIS_LAYOUT_H
