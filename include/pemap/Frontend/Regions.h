#ifndef PEMAP_FRONTEND_REGIONS_H
#define PEMAP_FRONTEND_REGIONS_H

#include "clang/AST/ASTContext.h"
#include "clang/AST/Stmt.h"

#include <vector>

namespace clang {
class Preprocessor;
} // namespace clang

namespace pemap {
class Diagnostics;

/// An annotation, in either spelling.
struct Mark {
  bool Starts;
  bool IsPragma;
  clang::SourceRange Range;
  /// Whether Range is a whole statement, so that no semicolon follows.
  bool IsWhole = IsPragma;
};

/// A #pragma line or a _Pragma.
struct Pragma {
  /// In the file, so with the whole of a macro that holds it.
  clang::SourceRange Range;
  std::string Text; ///< What follows the word "pragma".
};

/// The one that \p PP has begun to read at \p Start.
Pragma currentPragma(clang::Preprocessor &PP, clang::SourceLocation Start);

/// Whether nothing may come between such a pragma and the loop that follows.
bool bindsLoop(llvm::StringRef Text);

/// Whether such an OpenMP directive means the same as the plain loop, as one
/// does that starts its own threads. Any other may bind to the caller's.
bool isWholeOpenMpLoop(llvm::StringRef Text);
/// The same inside a nest, where a private copy would leave a value alone.
bool isPlainOpenMpLoop(llvm::StringRef Text);

/// Whether \p S is a `for` loop whose counter outlives it, unless a directive
/// makes that private.
bool hasOuterCounter(const clang::Stmt *S);

struct Directives {
  std::vector<Mark> Marks;
  /// Those of the user's that are no annotations.
  std::vector<Pragma> Pragmas;
};

/// Fills \p Found while \p PP lexes.
void recordDirectives(clang::Preprocessor &PP, Directives &Found);

struct Region {
  const clang::FunctionDecl *Function;
  Mark Start;
  Mark End;
  std::vector<const clang::Stmt *> Statements;
  const clang::CompoundStmt *Block = nullptr;
};

/// Pairs the marks, and reports those that are unpaired or misplaced. A region
/// in a template is found once in each instantiation.
std::vector<Region> findRegions(clang::ASTContext &Context,
                                llvm::ArrayRef<Mark> Marks, Diagnostics &Diags);

} // namespace pemap

#endif // PEMAP_FRONTEND_REGIONS_H
