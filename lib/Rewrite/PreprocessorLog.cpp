#include "PreprocessorLog.h"

using namespace clang;

namespace pemap::rewrite {

class PreprocessorLog::Listener : public PPCallbacks {
public:
  explicit Listener(PreprocessorLog &Log) : Log(Log) {}

  void InclusionDirective(SourceLocation Hash, const Token &Keyword,
                          StringRef Name, bool, CharSourceRange,
                          OptionalFileEntryRef File, StringRef, StringRef,
                          const Module *, bool,
                          SrcMgr::CharacteristicKind Kind) override {
    AwaitsEntry =
        File && (Log.isUsers(Hash) ||
                 Log.Sources.getFileID(Hash) == Log.PP.getPredefinesFileID());
    if (AwaitsEntry)
      Log.Inclusions.push_back(
          {Hash, Name.str(), File->getName().str(),
           Keyword.getIdentifierInfo()->isStr("include_next"),
           SrcMgr::isSystem(Kind), FileID()});
  }

  void LexedFileChanged(FileID File, LexedFileChangeReason Reason,
                        SrcMgr::CharacteristicKind, FileID,
                        SourceLocation) override {
    if (!std::exchange(AwaitsEntry, false) ||
        Reason != LexedFileChangeReason::EnterFile)
      return;
    Log.Inclusions.back().Entered = File;
    if (!Log.Inclusions.back().IsSystem)
      Log.UserHeaders.insert(File);
  }

  void If(SourceLocation Loc, SourceRange, ConditionValueKind Value) override {
    addCondition(Loc, Value == CVK_True);
  }
  void Elif(SourceLocation Loc, SourceRange, ConditionValueKind Value,
            SourceLocation) override {
    if (Value != CVK_NotEvaluated)
      addCondition(Loc, Value == CVK_True);
  }
  void Ifdef(SourceLocation Loc, const Token &,
             const MacroDefinition &Macro) override {
    addCondition(Loc, static_cast<bool>(Macro));
  }
  void Ifndef(SourceLocation Loc, const Token &,
              const MacroDefinition &Macro) override {
    addCondition(Loc, !Macro);
  }
  using PPCallbacks::Elifdef;
  void Elifdef(SourceLocation Loc, const Token &,
               const MacroDefinition &Macro) override {
    addCondition(Loc, static_cast<bool>(Macro));
  }
  using PPCallbacks::Elifndef;
  void Elifndef(SourceLocation Loc, const Token &,
                const MacroDefinition &Macro) override {
    addCondition(Loc, !Macro);
  }

  void MacroDefined(const Token &Name, const MacroDirective *Macro) override {
    if (Log.isUsers(Name.getLocation()))
      Log.Definitions.push_back({Name.getIdentifierInfo()->getName(),
                                 Macro->getMacroInfo(), Name.getLocation()});
  }

  void MacroExpands(const Token &Name, const MacroDefinition &Macro,
                    SourceRange, const MacroArgs *) override {
    const MacroInfo *Definition = Macro.getMacroInfo();
    if (Log.isUsers(Name.getLocation()) ||
        Log.isUsers(Definition->getDefinitionLoc()))
      Log.Expansions.push_back(
          {Name.getIdentifierInfo()->getName(), Definition,
           Log.Sources.getExpansionLoc(Name.getLocation())});
  }

  void PragmaDirective(SourceLocation Loc, PragmaIntroducerKind Kind) override {
    if (Log.isUsers(Loc))
      (Kind == PIK_HashPragma ? Log.Pragmas : Log.PragmaOperators)
          .push_back(Log.Sources.getExpansionLoc(Loc));
  }

private:
  void addCondition(SourceLocation Keyword, bool IsTrue) {
    if (!Log.isUsers(Keyword))
      return;
    Condition Added{Keyword, IsTrue, {}};
    std::vector<Token> Words = Log.lexDirective(Keyword);
    for (Token &Word : llvm::drop_begin(Words))
      if (Word.is(tok::raw_identifier))
        addName(Log.PP.LookUpIdentifierInfo(Word), Added.Names);
    Log.Conditions.push_back(std::move(Added));
  }

  void addName(const IdentifierInfo *Name, std::vector<TestedName> &Names) {
    if (llvm::is_contained(
            llvm::map_range(Names, std::mem_fn(&TestedName::Name)),
            Name->getName()))
      return;
    const MacroInfo *Definition = Log.PP.getMacroInfo(Name);
    Names.push_back({Name->getName(), Definition});
    if (!Definition)
      return;
    for (const Token &Word : Definition->tokens())
      if (const IdentifierInfo *Inner = Word.getIdentifierInfo())
        addName(Inner, Names);
  }

  PreprocessorLog &Log;
  bool AwaitsEntry = false;
};

PreprocessorLog::PreprocessorLog(Preprocessor &PP)
    : PP(PP), Sources(PP.getSourceManager()) {
  PP.addPPCallbacks(std::make_unique<Listener>(*this));
  PP.setTokenWatcher([this](const Token &Word) {
    if (!Word.isAnnotation() && !Word.isOneOf(tok::eof, tok::eod) &&
        isUsers(Word.getLocation()))
      Tokens.push_back(Word);
  });
}

bool PreprocessorLog::isUsers(SourceLocation Loc) const {
  if (Loc.isInvalid())
    return false;
  FileID File = Sources.getFileID(Sources.getExpansionLoc(Loc));
  return File == Sources.getMainFileID() || UserHeaders.contains(File);
}

bool PreprocessorLog::isSpelledBySystem(SourceLocation Loc) const {
  if (Loc.isInvalid())
    return false;
  // A pasted token belongs to the macro that pasted it.
  while (Loc.isMacroID() &&
         Sources.isWrittenInScratchSpace(Sources.getSpellingLoc(Loc)))
    Loc = Sources.getImmediateMacroCallerLoc(Loc);
  Loc = Sources.getSpellingLoc(Loc);
  return !isUsers(Loc) && Sources.getFileEntryRefForID(Sources.getFileID(Loc));
}

bool PreprocessorLog::isUnderMainFile(FileID File) const {
  while (File.isValid() && File != Sources.getMainFileID())
    File = Sources.getFileID(Sources.getIncludeLoc(File));
  return File.isValid();
}

std::vector<Token> PreprocessorLog::lexDirective(SourceLocation Loc) const {
  auto [File, Offset] = Sources.getDecomposedLoc(Loc);
  StringRef Text = Sources.getBufferData(File);
  Lexer Raw(Sources.getLocForStartOfFile(File), PP.getLangOpts(), Text.begin(),
            Text.begin() + Offset, Text.end());
  Raw.setParsingPreprocessorDirective(true);
  std::vector<Token> Words;
  for (Token Word;;) {
    Raw.LexFromRawLexer(Word);
    if (Word.isOneOf(tok::eod, tok::eof))
      return Words;
    Words.push_back(Word);
  }
}

CharSourceRange PreprocessorLog::restOfDirective(SourceLocation Loc) const {
  return CharSourceRange::getCharRange(Loc,
                                       lexDirective(Loc).back().getEndLoc());
}

StringRef PreprocessorLog::text(CharSourceRange Range) const {
  return Lexer::getSourceText(Range, Sources, PP.getLangOpts());
}

} // namespace pemap::rewrite
