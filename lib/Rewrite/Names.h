#ifndef PEMAP_REWRITE_NAMES_H
#define PEMAP_REWRITE_NAMES_H

#include "Lookups.h"
#include "SystemNames.h"
#include "TokenEdits.h"

namespace pemap::rewrite {

/// Renames what would clash in CUDA C++. A name is renamed by its spelling, the
/// same way everywhere, so that text from elsewhere can follow. C's tags have a
/// name space of their own, and so a renaming of their own.
class Names {
public:
  Names(const PreprocessorLog &Log, const SystemNames &System,
        clang::ASTContext &Context);

  void rename(TokenEdits &Edits) const;
  /// \p Code with the user's names changed as in the program.
  std::string renameIn(llvm::StringRef Code) const;
  /// The name that \p Named has in the output.
  std::string of(const clang::NamedDecl &Named) const;
  /// A name like \p Stem that nothing else has.
  std::string fresh(const llvm::Twine &Stem);
  /// What follows a declarator of \p Named for the linker to see its old name.
  std::string symbolLabel(const clang::NamedDecl &Named) const;

  /// Whether the name of \p Typedef may mean something else in some scope.
  bool mayBeHidden(const clang::TypedefNameDecl &Typedef) const;
  /// Whether \p Tag or one of its constants shares its name with another.
  bool hasNamesake(const clang::TagDecl &Tag) const;
  /// Whether no header will declare \p Function as the C program knew it.
  bool lacksDeclaration(const clang::FunctionDecl &Function) const;

private:
  class Collector;
  bool isReserved(llvm::StringRef Name) const;
  void chooseName(const clang::NamedDecl &Named);
  std::string qualifierOf(const clang::NamedDecl &Named) const;
  void keepSymbols(TokenEdits &Edits) const;
  void chooseTagName(const clang::TagDecl &Tag);

  const PreprocessorLog &Log;
  const SystemNames &System;
  clang::ASTContext &Context;
  const Lookups Resolved;
  /// The user's declarations, apart from members, labels and C's tags.
  llvm::StringMap<std::vector<const clang::NamedDecl *>> Ordinary;
  llvm::StringMap<unsigned> TagDefinitions;
  llvm::StringMap<std::string> NewNames;
  llvm::StringMap<std::string> NewTagNames;
  llvm::DenseMap<clang::SourceLocation, const clang::NamedDecl *> Mentions;
  /// The functions that are renamed although they are in a namespace.
  llvm::DenseSet<std::pair<const clang::DeclContext *, llvm::StringRef>> Lent;
  llvm::StringSet<> Invented;
  std::vector<const clang::NamedDecl *> Changed;
};

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_NAMES_H
