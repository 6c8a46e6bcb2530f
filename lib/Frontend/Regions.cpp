#include "pemap/Frontend/Regions.h"

#include "pemap/Frontend/Diagnostics.h"
#include "pemap/Frontend/Instances.h"
#include "pemap/Frontend/Syntax.h"

#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Lex/Lexer.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace pemap {
namespace {

class DirectiveRecorder : public PPCallbacks {
public:
  DirectiveRecorder(Preprocessor &PP, Directives &Found)
      : PP(PP), Found(Found) {}

  void MacroExpands(const Token &Name, const MacroDefinition &,
                    SourceRange Range, const MacroArgs *) override {
    const StringRef Spelling = Name.getIdentifierInfo()->getName();
    const bool Starts = Spelling == "PEMAP_LOOP_START";
    if (Starts || Spelling == "PEMAP_LOOP_END")
      Found.Marks.push_back({Starts, /*IsPragma=*/false, Range});
  }

  void PragmaDirective(SourceLocation Hash, PragmaIntroducerKind How) override {
    const SourceManager &Sources = PP.getSourceManager();
    if (Sources.isInSystemHeader(Sources.getExpansionLoc(Hash)))
      return;
    Pragma Line = currentPragma(PP, Hash);
    if (Line.Text != "scop" && Line.Text != "endscop")
      Found.Pragmas.push_back(std::move(Line));
    else if (How == PIK_HashPragma)
      Found.Marks.push_back({Line.Text == "scop", true, Line.Range});
  }

private:
  Preprocessor &PP;
  Directives &Found;
};

/// Records _Pragma("scop") or its partner. A #pragma line is seen above.
class PragmaOperatorRecorder : public PragmaHandler {
public:
  PragmaOperatorRecorder(StringRef Name, Directives &Found)
      : PragmaHandler(Name), Found(Found) {}

  void HandlePragma(Preprocessor &PP, PragmaIntroducer How,
                    Token &Name) override {
    if (How.Kind == PIK__Pragma)
      Found.Marks.push_back({getName() == "scop", /*IsPragma=*/true,
                             PP.getSourceManager()
                                 .getImmediateExpansionRange(Name.getLocation())
                                 .getAsRange()});
  }

private:
  Directives &Found;
};

/// \p M, with the semicolon that follows it in a macro of the user's.
Mark withSemicolon(Mark M, const ASTContext &Context) {
  const SourceManager &Sources = Context.getSourceManager();
  const SourceLocation End = M.Range.getEnd();
  if (!End.isMacroID() || !Sources.isMacroBodyExpansion(End))
    return M;
  const SourceLocation Spelled = Sources.getSpellingLoc(End);
  const std::optional<Token> Next =
      Lexer::findNextToken(Spelled, Sources, Context.getLangOpts());
  if (!Next || Next->isNot(tok::semi))
    return M;
  const SourceLocation Semicolon = End.getLocWithOffset(
      static_cast<int>(Sources.getFileOffset(Next->getLocation()) -
                       Sources.getFileOffset(Spelled)));
  if (Sources.isInFileID(Semicolon, Sources.getFileID(End))) {
    M.Range.setEnd(Semicolon);
    M.IsWhole = true;
  }
  return M;
}

/// Where a mark stands: the statements of Block from Before up to After are
/// the mark itself.
struct Position {
  const FunctionDecl *Function = nullptr;
  const CompoundStmt *Block = nullptr;
  unsigned Before = 0;
  unsigned After = 0;
};

const Stmt *withoutLabels(const Stmt *S) {
  while (true) {
    if (const auto *Label = dyn_cast<LabelStmt>(S))
      S = Label->getSubStmt();
    else if (const auto *Case = dyn_cast<SwitchCase>(S))
      S = Case->getSubStmt();
    else
      return S;
  }
}

class MarkLocator : public ConstDynamicRecursiveASTVisitor {
public:
  MarkLocator(const SourceManager &Sources, ArrayRef<Mark> Marks)
      : Positions(Marks.size()), Sources(Sources), Marks(Marks) {}

  bool TraverseDecl(const Decl *D) override {
    if (!D || Sources.isInSystemHeader(D->getLocation()))
      return true;
    const auto *Inner = dyn_cast<FunctionDecl>(D);
    const llvm::SaveAndRestore Scope(Function, Inner ? Inner : Function);
    return ConstDynamicRecursiveASTVisitor::TraverseDecl(D);
  }

  bool TraverseLambdaExpr(const LambdaExpr *Lambda) override {
    const llvm::SaveAndRestore<const FunctionDecl *> Scope(
        Function, Lambda->getCallOperator());
    return TraverseStmt(Lambda->getBody());
  }

  bool VisitCompoundStmt(const CompoundStmt *Block) override {
    if (!Function)
      return true;
    for (auto [M, Found] : llvm::zip(Marks, Positions))
      if (M.IsPragma)
        locatePragma(M, *Block, Found);
      else
        locateMacro(M, *Block, Found);
    return true;
  }

  std::vector<Position> Positions;

private:
  bool precedes(SourceLocation A, SourceLocation B) const {
    return Sources.isBeforeInTranslationUnit(Sources.getExpansionLoc(A),
                                             Sources.getExpansionLoc(B));
  }

  void locatePragma(const Mark &M, const CompoundStmt &Block, Position &Found) {
    const SourceLocation At = M.Range.getBegin();
    if (!precedes(Block.getLBracLoc(), At) ||
        !precedes(At, Block.getRBracLoc()))
      return;
    unsigned Index = 0;
    for (const Stmt *S : Block.body()) {
      if (precedes(At, S->getBeginLoc()))
        break;
      if (precedes(At, S->getEndLoc()))
        return;
      ++Index;
    }
    Found = {Function, &Block, Index, Index};
  }

  void locateMacro(const Mark &M, const CompoundStmt &Block, Position &Found) {
    auto IsFromMark = [&](SourceLocation At) {
      return At.isMacroID() &&
             Sources.getImmediateExpansionRange(At).getBegin() ==
                 M.Range.getBegin();
    };
    for (auto [Index, Labelled] : llvm::enumerate(Block.body())) {
      const Stmt *S = withoutLabels(Labelled);
      if (IsFromMark(S->getBeginLoc()) && IsFromMark(S->getEndLoc()))
        Found = {Function, &Block, static_cast<unsigned>(Index),
                 static_cast<unsigned>(Index + 1)};
    }
  }

  const SourceManager &Sources;
  ArrayRef<Mark> Marks;
  const FunctionDecl *Function = nullptr;
};

/// The block of \p At in each instantiation, or else as it was written.
SmallVector<std::pair<const FunctionDecl *, const CompoundStmt *>>
instancesAt(const Position &At) {
  SmallVector<std::pair<const FunctionDecl *, const CompoundStmt *>> Found;
  if (At.Function->isTemplated())
    for (const FunctionDecl *Instance : instancesOf(*At.Function))
      walk(Instance->getBody(), [&](const Stmt *S) {
        const auto *Block = dyn_cast<CompoundStmt>(S);
        if (Block && Block->getSourceRange() == At.Block->getSourceRange() &&
            Block->size() == At.Block->size())
          Found.emplace_back(Instance, Block);
        return true;
      });
  if (Found.empty())
    Found.emplace_back(At.Function, At.Block);
  return Found;
}

StringRef spelling(bool Starts, bool IsPragma) {
  if (IsPragma)
    return Starts ? "'#pragma scop'" : "'#pragma endscop'";
  return Starts ? "PEMAP_LOOP_START" : "PEMAP_LOOP_END";
}

} // namespace

Pragma currentPragma(Preprocessor &PP, SourceLocation Start) {
  const SourceManager &Sources = PP.getSourceManager();
  Pragma Line = {Sources.getExpansionRange(Start).getAsRange(), ""};
  // Of #pragma and of _Pragma alike, it stands before the first word.
  auto *Own = static_cast<Lexer *>(PP.getCurrentLexer());
  if (!Own)
    return Line;
  const StringRef Buffer = Own->getBuffer();
  Lexer Raw(SourceLocation(), PP.getLangOpts(), Buffer.begin(),
            Own->getBufferLocation(), Buffer.end());
  Raw.setParsingPreprocessorDirective(true);
  for (Token Word;
       Raw.LexFromRawLexer(Word), !Word.isOneOf(tok::eod, tok::eof);) {
    const char *Spelling = Raw.getBufferLocation() - Word.getLength();
    if (!Line.Text.empty() && Word.hasLeadingSpace())
      Line.Text += ' ';
    Word.setLocation(Own->getSourceLocation(Spelling, Word.getLength()));
    Line.Text += PP.getSpelling(Word);
    Line.Range.setEnd(Sources.getExpansionRange(Word.getLocation()).getEnd());
  }
  return Line;
}

bool bindsLoop(StringRef Text) {
  SmallVector<StringRef> Words;
  llvm::SplitString(Text.split('(').first, Words);
  return llvm::any_of(Words, [](StringRef Word) {
    return llvm::is_contained({"for", "simd", "loop", "taskloop", "distribute",
                               "tile", "unroll", "nounroll", "ivdep",
                               "novector", "unroll_and_jam"},
                              Word);
  });
}

bool isWholeOpenMpLoop(StringRef Text) {
  return Text.starts_with("omp parallel for") || Text.starts_with("omp simd");
}

bool isPlainOpenMpLoop(StringRef Text) {
  return isWholeOpenMpLoop(Text) && !Text.contains("private");
}

bool hasOuterCounter(const Stmt *S) {
  const auto *For = dyn_cast<ForStmt>(S);
  return For && !isa_and_present<DeclStmt>(For->getInit());
}

void recordDirectives(Preprocessor &PP, Directives &Found) {
  PP.addPPCallbacks(std::make_unique<DirectiveRecorder>(PP, Found));
  PP.AddPragmaHandler(new PragmaOperatorRecorder("scop", Found));
  PP.AddPragmaHandler(new PragmaOperatorRecorder("endscop", Found));
}

std::vector<Region> findRegions(ASTContext &Context, ArrayRef<Mark> Marks,
                                Diagnostics &Diags) {
  std::vector<Region> Regions;
  if (Marks.empty())
    return Regions;
  MarkLocator Locator(Context.getSourceManager(), Marks);
  Locator.TraverseAST(Context);

  auto Complain = [&](const Mark &M, const Twine &Problem) {
    Diags.error(M.Range.getBegin(),
                spelling(M.Starts, M.IsPragma) + " " + Problem);
  };
  auto ComplainUnpaired = [&](const Mark &M) {
    Complain(M, "has no matching " + spelling(!M.Starts, M.IsPragma));
  };
  const Mark *Open = nullptr;
  Position Opened;
  for (auto [M, At] : llvm::zip(Marks, Locator.Positions)) {
    if (!At.Block) {
      Complain(M, "must be a statement of its own in a function's block");
      return {};
    }
    if (Open && Opened.Function != At.Function && M.Starts) {
      ComplainUnpaired(*Open);
      Open = nullptr;
    }
    if (M.Starts && Open) {
      Complain(M, "is inside another region; regions do not nest");
      return {};
    }
    if (M.Starts) {
      Open = &M;
      Opened = At;
      continue;
    }
    if (!Open)
      ComplainUnpaired(M);
    else if (Opened.Block != At.Block)
      Complain(M, "is not in the same block as its " +
                      spelling(true, Open->IsPragma));
    else
      for (const auto &[Function, Block] : instancesAt(At))
        Regions.push_back({Function,
                           withSemicolon(*Open, Context),
                           withSemicolon(M, Context),
                           {Block->body_begin() + Opened.After,
                            Block->body_begin() + At.Before},
                           Block});
    Open = nullptr;
  }
  if (Open)
    ComplainUnpaired(*Open);
  return Regions;
}

} // namespace pemap
