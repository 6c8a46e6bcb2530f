#ifndef PEMAP_REWRITE_SPLICING_H
#define PEMAP_REWRITE_SPLICING_H

#include "PreprocessorLog.h"

#include <map>

namespace pemap::rewrite {

/// Text around, or in place of, the positions [Begin, End): characters or
/// tokens. An empty edit goes between what ends and what starts there.
struct Edit {
  unsigned Begin = 0;
  unsigned End = 0;
  /// Of two edits with one range, the higher layer is the outer one.
  int Layer = 0;
  std::string Before;
  std::string After;
  /// Whether the positions go, along with the edits inside.
  bool Erases = false;
};

/// The layer of a replacement that stays inside every wrap of its range.
inline constexpr int InnermostLayer = std::numeric_limits<int>::min();

struct EditEnd {
  const Edit *Of;
  bool Closes;
  unsigned position() const { return Closes ? Of->End : Of->Begin; }
  const std::string &text() const { return Closes ? Of->After : Of->Before; }
};

/// The ends of \p Edits in the order of the output, less the erased ones.
std::vector<EditEnd> orderEnds(llvm::ArrayRef<const Edit *> Edits);

/// Appends \p Text, after a space if two words would otherwise join.
void appendText(std::string &Out, llvm::StringRef Text);

/// \p Code with each identifier outside literals put through \p Change.
std::string
mapIdentifiers(llvm::StringRef Code,
               llvm::function_ref<llvm::StringRef(llvm::StringRef)> Change);

/// \p Text as a C string literal.
std::string quote(llvm::StringRef Text);

/// Changes to the characters of the user's files.
class Splices {
public:
  explicit Splices(const PreprocessorLog &Log) : Log(Log) {}

  /// Insertions at one place keep their order, and precede what replaces the
  /// text there.
  void insert(clang::SourceLocation Loc, llvm::StringRef Text);
  void replace(clang::CharSourceRange Range, llvm::StringRef Text);
  /// Adds edits whose positions are raw encodings of file locations.
  void add(llvm::ArrayRef<Edit> Edits);
  /// Makes \p Tested constant, so that every compiler takes Clang's branch.
  void pin(const Condition &Tested);
  /// Makes render put the user's headers in place of their #include.
  void spliceHeaders();

  /// \p File with its changes, in which every line keeps its number and name.
  std::string render(clang::FileID File) const;

private:
  struct Splice {
    std::string Text;
    clang::FileID Header;
  };
  void add(clang::CharSourceRange Range, llvm::StringRef Text,
           clang::FileID Header);
  std::string lineDirective(clang::FileID File, unsigned Offset) const;

  const PreprocessorLog &Log;
  /// By offset and length.
  using FileSplices = std::multimap<std::pair<unsigned, unsigned>, Splice>;
  llvm::DenseMap<clang::FileID, FileSplices> ByFile;
};

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_SPLICING_H
