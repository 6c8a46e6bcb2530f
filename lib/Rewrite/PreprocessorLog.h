#ifndef PEMAP_REWRITE_PREPROCESSORLOG_H
#define PEMAP_REWRITE_PREPROCESSORLOG_H

#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/DenseSet.h"

#include <vector>

namespace pemap::rewrite {

/// An #include in one of the user's files, or an -include.
struct Inclusion {
  clang::SourceLocation Hash;
  std::string Name;
  std::string Path;
  bool IsNext = false;
  bool IsSystem = false;
  /// Invalid if a guard or #pragma once kept the file out.
  clang::FileID Entered;
};

/// A name that a condition depends on, directly or through a macro.
struct TestedName {
  llvm::StringRef Name;
  /// Null if the name was no macro at that point.
  const clang::MacroInfo *Definition;
};

/// An #if, #ifdef, #elif or the like that was evaluated.
struct Condition {
  clang::SourceLocation Keyword;
  bool IsTrue;
  std::vector<TestedName> Names;
};

struct MacroEvent {
  llvm::StringRef Name;
  const clang::MacroInfo *Definition;
  /// Where the name is defined, or where the outermost invocation starts.
  clang::SourceLocation Where;
};

/// What the preprocessor did in the user's files, which the AST does not keep.
class PreprocessorLog {
public:
  /// Listens to \p PP, which must not lex once the log is gone.
  explicit PreprocessorLog(clang::Preprocessor &PP);
  PreprocessorLog(const PreprocessorLog &) = delete;
  PreprocessorLog &operator=(const PreprocessorLog &) = delete;

  /// Whether \p Loc, or the macro invocation that holds it, is in a user file.
  bool isUsers(clang::SourceLocation Loc) const;
  /// Whether the characters at \p Loc come from a system header.
  bool isSpelledBySystem(clang::SourceLocation Loc) const;
  /// Whether \p File is the main file or is reached from it by #include.
  bool isUnderMainFile(clang::FileID File) const;

  /// The raw tokens from \p Loc to the end of its directive.
  std::vector<clang::Token> lexDirective(clang::SourceLocation Loc) const;
  /// The characters from \p Loc to the last token of its directive.
  clang::CharSourceRange restOfDirective(clang::SourceLocation Loc) const;
  llvm::StringRef text(clang::CharSourceRange Range) const;

  clang::Preprocessor &PP;
  clang::SourceManager &Sources;
  /// What the parser saw of the user's files, with macros expanded.
  std::vector<clang::Token> Tokens;
  std::vector<Inclusion> Inclusions;
  std::vector<Condition> Conditions;
  std::vector<MacroEvent> Definitions;
  std::vector<MacroEvent> Expansions;
  /// The # of each #pragma, and the outermost invocation around each _Pragma.
  std::vector<clang::SourceLocation> Pragmas;
  std::vector<clang::SourceLocation> PragmaOperators;

private:
  class Listener;
  llvm::DenseSet<clang::FileID> UserHeaders;
};

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_PREPROCESSORLOG_H
