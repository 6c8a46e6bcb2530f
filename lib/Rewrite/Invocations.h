#ifndef PEMAP_REWRITE_INVOCATIONS_H
#define PEMAP_REWRITE_INVOCATIONS_H

#include "PreprocessorLog.h"

#include <map>

namespace pemap::rewrite {

/// Indices of the log's tokens; End is past the last.
struct TokenRange {
  unsigned Begin = 0;
  unsigned End = 0;
  bool contains(unsigned Index) const { return Begin <= Index && Index < End; }
};

/// A plain token of a user's file, or an outermost macro invocation.
struct Unit {
  TokenRange Tokens;
  clang::CharSourceRange Characters;
  bool IsMacro = false;
  /// Whether # or ## would see an edit of its arguments.
  bool Quotes = false;
  /// Whether the output has its tokens instead of the invocation.
  bool IsExpanded = false;
};

/// Leads from the tokens that the parser saw back to the text of the files.
class Invocations {
public:
  explicit Invocations(const PreprocessorLog &Log);

  Unit &unitOf(unsigned Token) { return Units[UnitIndices[Token]]; }
  const Unit &unitOf(unsigned Token) const { return Units[UnitIndices[Token]]; }
  /// The unit whose characters hold \p Loc, or null.
  Unit *unitAt(clang::SourceLocation Loc);
  void expand(clang::SourceLocation Loc);

  /// Whether the output has a place just before token \p Index.
  bool hasPlaceBefore(unsigned Index) const;
  using Texts = llvm::SmallVector<clang::CharSourceRange, 2>;
  /// The pieces of the user's text, in arguments or definitions, that each give
  /// exactly \p Range, from the outermost macro inward.
  Texts written(TokenRange Range) const;
  /// For each place in the user's text, how many tokens of the invocations that
  /// are not expanded start there.
  llvm::DenseMap<clang::SourceLocation, unsigned> countUses() const;
  /// The definition whose body has a token at \p Loc, or null.
  const clang::MacroInfo *definitionAt(clang::SourceLocation Loc) const {
    return Bodies.lookup(Loc);
  }
  /// Whether \p Definition is also used where edits cannot be seen: by # or ##,
  /// in a condition, or in a system header.
  bool isFrozen(const clang::MacroInfo *Definition) const {
    return Frozen.contains(Definition);
  }

private:
  using Locations = llvm::SmallVector<clang::SourceLocation, 4>;
  Locations sameStart(clang::SourceLocation Loc) const;
  Locations sameEnd(clang::SourceLocation Loc) const;
  void collectWritten(clang::SourceLocation Begin, clang::SourceLocation End,
                      Texts &Found) const;
  void collectStarts(clang::SourceLocation Loc, Locations &Starts) const;

  const PreprocessorLog &Log;
  std::vector<Unit> Units;
  std::vector<unsigned> UnitIndices;
  std::map<clang::SourceLocation, unsigned> UnitsByStart;
  llvm::DenseMap<clang::SourceLocation, const clang::MacroInfo *> Bodies;
  llvm::DenseSet<const clang::MacroInfo *> Frozen;
};

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_INVOCATIONS_H
