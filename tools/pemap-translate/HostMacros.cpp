#include "HostMacros.h"

#include <map>

using namespace clang;

namespace pemap {
namespace {

/// The host's definitions enter the preprocessor under this prefix.
constexpr StringRef Alias = "__pemap_host";

/// The bodies of the macros without parameters.
std::map<StringRef, StringRef> definitionsIn(StringRef Text) {
  std::map<StringRef, StringRef> Bodies;
  for (StringRef Line : llvm::split(Text, '\n')) {
    if (!Line.consume_front("#define "))
      continue;
    if (const auto Parts = Line.split(' '); !Parts.first.contains('('))
      Bodies.insert_or_assign(Parts.first, Parts.second);
  }
  return Bodies;
}

/// Other bodies, such as limits and types, are one thing spelt in two ways.
bool isVersionOrSwitch(StringRef Body) {
  return Body.starts_with('"') ||
         Body.find_first_not_of("0123456789L") == StringRef::npos;
}

class Exchange : public PPCallbacks {
public:
  Exchange(Preprocessor &PP, std::vector<std::string> Names)
      : PP(PP), Names(std::move(Names)) {}

  void LexedFileChanged(FileID File, LexedFileChangeReason,
                        SrcMgr::CharacteristicKind Kind, FileID,
                        SourceLocation) override {
    const FileID Predefines = PP.getPredefinesFileID();
    if (Predefines.isInvalid() || File == Predefines)
      return;
    for (const std::string &Name : std::exchange(Names, {})) {
      IdentifierInfo *Macro = PP.getIdentifierInfo(Name);
      MacroInfo *Own = PP.getMacroInfo(Macro);
      if (!Own || !Own->isBuiltinMacro())
        Macros.push_back(
            {Macro, Own,
             PP.getMacroInfo(PP.getIdentifierInfo(Alias.str() + Name))});
    }
    if (std::exchange(IsInSystemHeader, SrcMgr::isSystem(Kind)) !=
        SrcMgr::isSystem(Kind))
      swapDefinitions(PP.getSourceManager().getLocForStartOfFile(Predefines));
  }

private:
  struct Pair {
    IdentifierInfo *Name;
    /// Null where the macro is not defined.
    MacroInfo *Shown;
    MacroInfo *Hidden;
  };

  void swapDefinitions(SourceLocation Where) {
    // What a file has defined or undefined itself holds everywhere.
    llvm::erase_if(Macros, [&](const Pair &Macro) {
      return PP.getMacroInfo(Macro.Name) != Macro.Shown;
    });
    for (Pair &Macro : Macros) {
      std::swap(Macro.Shown, Macro.Hidden);
      if (Macro.Shown)
        PP.appendDefMacroDirective(Macro.Name, Macro.Shown, Where);
      else
        PP.appendMacroDirective(Macro.Name, new (PP.getPreprocessorAllocator())
                                                UndefMacroDirective(Where));
    }
  }

  Preprocessor &PP;
  std::vector<std::string> Names;
  std::vector<Pair> Macros;
  bool IsInSystemHeader = true;
};

} // namespace

void imitateHostMacros(Preprocessor &PP, StringRef Definitions) {
  const StringRef Predefines = PP.getPredefines();
  const auto Ours = definitionsIn(Predefines);
  const auto Theirs = definitionsIn(Definitions);
  std::vector<std::string> Names;
  std::string Aliases;
  for (const auto &[Name, Body] : Theirs) {
    const auto Own = Ours.find(Name);
    if (Own != Ours.end() && (Own->second == Body || !isVersionOrSwitch(Body)))
      continue;
    Names.push_back(Name.str());
    Aliases += ("#define " + Alias + Name + " " + Body + "\n").str();
  }
  // The rest of Clang's are for the macros of its own headers.
  for (const auto &[Name, Body] :
       definitionsIn(Predefines.split("<command line>").first))
    if (!Theirs.contains(Name) && (Body == "1" || Name.starts_with("__clang")))
      Names.push_back(Name.str());

  // The first line makes what follows a system header.
  PP.setPredefines(Predefines.str().insert(Predefines.find('\n') + 1, Aliases));
  PP.addPPCallbacks(std::make_unique<Exchange>(PP, std::move(Names)));
}

} // namespace pemap
