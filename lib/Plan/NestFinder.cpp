#include "NestFinder.h"

#include "Effects.h"
#include "Naming.h"
#include "Rotations.h"
#include "SharedPasses.h"
#include "pemap/Analysis/Inspector.h"
#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/OtherFiles.h"
#include "pemap/Frontend/Survey.h"
#include "pemap/Frontend/TaggedModule.h"
#include "pemap/Rewrite/SourceEdits.h"
#include "pemap/Schedule/Schedule.h"

#include "clang/Lex/Lexer.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap {
namespace {

/// Fewer iterations than this leave most cores idle.
constexpr int64_t FewIterations = 32;

bool hasFewIterations(const Nest &Facts) {
  int64_t Total = 1;
  return llvm::all_of(Facts.Loops, [&](const ParallelLoop &Loop) {
    int64_t Count = 0;
    return !StringRef(Loop.Count).getAsInteger(10, Count) &&
           Count < FewIterations && (Total *= Count) < FewIterations;
  });
}

/// Whether the range of \p S stops short of a semicolon that belongs to it.
bool lacksSemicolon(const Stmt &S) {
  if (isa<CompoundStmt, DeclStmt, NullStmt>(S))
    return false;
  if (const auto *Loop = dyn_cast<CXXForRangeStmt>(&S))
    return lacksSemicolon(*Loop->getBody());
  const auto Inner = subStatements(&S);
  return !isa<CXXTryStmt>(S) &&
         (Inner.empty() || isa<DoStmt>(S) || lacksSemicolon(*Inner.back()));
}

bool reachesCaptures(const Nest &Facts) {
  return llvm::none_of(Facts.Captures, [](const Capture &C) {
    return isOutOfReach(*C.Variable);
  });
}

/// A schedule around a stencil's time loop would give each sweep its own pass.
bool hasStencilInside(const AnalysisContext &Context, const Stmt &Loop,
                      const FunctionDecl &Owner) {
  return contains(&Loop, [&](const Stmt *S) {
    const auto *Inner = dyn_cast<ForStmt>(S);
    if (!Inner || Inner == &Loop || !Inner->getInc())
      return false;
    const Expr *Counter = assignedBy(Inner->getInc()->IgnoreParenImpCasts());
    // No write of a stencil moves with the time.
    const auto Moves = [&](const Stmt *Part) {
      return contains(assignedBy(Part), [&](const Stmt *Own) {
        return isa<DeclRefExpr>(Own) &&
               namedVariable(cast<Expr>(Own)) == namedVariable(Counter);
      });
    };
    return Counter && !contains(Inner->getBody(), Moves) &&
           restructureStencil(Context, *Inner, Owner);
  });
}

} // namespace

/// From the first that governs the statement on. Conditionals, and macros that
/// give no tokens, may lie between.
std::vector<Pragma> NestFinder::pragmasBefore(const Stmt &S) const {
  const SourceManager &Sources = Context.Analysis.AST.getSourceManager();
  const SourceLocation Start = Sources.getExpansionLoc(S.getBeginLoc());
  if (Context.Pragmas.empty() || Start.isInvalid())
    return {};
  const SourceLocation Previous = Context.Edits.tokenBefore(Start);
  if (!Sources.isWrittenInSameFile(Previous, Start))
    return {};
  std::vector<Pragma> Before;
  std::optional<SourceLocation> First;
  for (const Pragma &Line : Context.Pragmas) {
    const SourceLocation At = Line.Range.getBegin();
    if (At <= Previous || Start < At)
      continue;
    Before.push_back(Line);
    if (!First && (bindsLoop(Line.Text) || Line.Text.starts_with("omp ") ||
                   Line.Text.starts_with("acc ")))
      First = At;
  }
  std::erase_if(Before, [&](const Pragma &Line) {
    return !First || Line.Range.getBegin() < *First;
  });
  return Before;
}

std::optional<StatementText> NestFinder::textOf(const Stmt &S) const {
  if (const auto *Attributed = dyn_cast<AttributedStmt>(&S))
    return textOf(*Attributed->getSubStmt());
  const SourceManager &Sources = Context.Analysis.AST.getSourceManager();
  SourceRange Range = S.getSourceRange();
  if (!Context.Edits.canWrap(Range))
    return std::nullopt;
  if (lacksSemicolon(S)) {
    const std::optional<Token> Next =
        Lexer::findNextToken(Sources.getExpansionRange(Range.getEnd()).getEnd(),
                             Sources, Context.Analysis.AST.getLangOpts());
    if (!Next || Next->isNot(tok::semi))
      return std::nullopt;
    Range.setEnd(Next->getLocation());
  }
  // One in the statement's own macro lies inside it.
  std::vector<Pragma> Before = pragmasBefore(S);
  std::erase_if(Before, [&](const Pragma &Line) {
    return Line.Range.getBegin() == Sources.getExpansionLoc(Range.getBegin());
  });
  return StatementText{Range, std::move(Before)};
}

bool NestFinder::isUnderOpenMp(const Stmt &S) const {
  return Context.UsesOpenMp &&
         llvm::any_of(pragmasBefore(S), [](const Pragma &Line) {
           return StringRef(Line.Text).starts_with("omp ");
         });
}

bool NestFinder::isUnderOpenMp(const Region &R) const {
  const SourceManager &Sources = Context.Analysis.AST.getSourceManager();
  const SourceLocation Start =
      Sources.getExpansionLoc(R.Start.Range.getBegin());
  return Context.UsesOpenMp &&
         contains(R.Function->getBody(), [&](const Stmt *S) {
           return !isa<Expr>(S) && S->getSourceRange().isValid() &&
                  isUnderOpenMp(*S) &&
                  Sources.isPointWithin(
                      Start, Sources.getExpansionLoc(S->getBeginLoc()),
                      Sources.getExpansionLoc(S->getEndLoc()));
         });
}

bool NestFinder::findHiddenGlobals(PlannedNest &Into) const {
  Surveyor &Surveys = Context.Analysis.Surveys;
  const Stmt &S = *Into.Facts.Statement;
  const auto Names = [](const Stmt *Scope, const VarDecl *Variable) {
    return contains(Scope, [&](const Stmt *Inner) {
      return isa<DeclRefExpr>(Inner) &&
             namedVariable(cast<Expr>(Inner)) == Variable;
    });
  };
  return llvm::all_of(Surveys.of(S).Captured, [&](const VarDecl *Variable) {
    if (!Variable->hasExternalStorage() && !Variable->isFileVarDecl())
      return isAlias(*Variable) || Variable->getIdentifier() != nullptr;
    if (isVisibleIn(*Variable, *Into.Owner) ||
        (Variable->isFileVarDecl() && Names(&S, Variable) &&
         canSpell(*Variable, Into.Owner)))
      return true;
    // A constant that is inline may have no symbol.
    if (Variable->isFileVarDecl() && Variable->getLangOpts().CPlusPlus &&
        Variable->isExternallyVisible() && !isOutOfReach(*Variable) &&
        !(neverChanges(Variable->getType()) &&
          (Variable->isInline() ||
           isTemplateInstantiation(Variable->getTemplateSpecializationKind()))))
      Into.Hidden[Variable] = nullptr;
    for (const FunctionDecl *Callee : Surveys.of(S).Callees)
      if (isImported(*Callee) && Names(Callee->getBody(), Variable) &&
          !isOutOfReach(*Variable))
        Into.Hidden[Variable] = nullptr;
      else if (Variable->isFileVarDecl() && canSpell(*Variable, nullptr) &&
               Callee->getLexicalDeclContext()->isTranslationUnit() &&
               Names(Callee->getBody(), Variable) &&
               Context.Edits.canWrap(Callee->getBody()->getEndLoc()))
        Into.Hidden[Variable] = Callee;
    return Into.Hidden.contains(Variable) ||
           (Variable->getLexicalDeclContext() == Into.Owner &&
            Context.Analysis.AST.getSourceManager().isBeforeInTranslationUnit(
                Variable->getLocation(), S.getBeginLoc()));
  });
}

std::vector<StringRef> NestFinder::openMpInside(const Stmt &S) const {
  std::vector<StringRef> Texts;
  const CharSourceRange Whole =
      Context.Analysis.AST.getSourceManager().getExpansionRange(
          S.getSourceRange());
  for (const Pragma &Line : Context.Pragmas)
    if (Context.UsesOpenMp && Line.Text.starts_with("omp ") &&
        Whole.getBegin() <= Line.Range.getBegin() &&
        Line.Range.getBegin() <= Whole.getEnd())
      Texts.emplace_back(Line.Text);
  return Texts;
}

bool NestFinder::isPlainUnderOpenMp(const Stmt &Loop) const {
  if (!Context.UsesOpenMp)
    return true;
  const auto HidesCounter = [&](const Stmt *S) {
    return hasOuterCounter(S) && isUnderOpenMp(*S);
  };
  return llvm::all_of(pragmasBefore(Loop),
                      [&](const Pragma &Line) {
                        return !Line.Text.starts_with("omp ") ||
                               isWholeOpenMpLoop(Line.Text);
                      }) &&
         llvm::all_of(openMpInside(Loop), isPlainOpenMpLoop) &&
         llvm::all_of(Context.Analysis.Surveys.of(Loop).Callees,
                      [&](const FunctionDecl *Callee) {
                        const Stmt &Body = *Callee->getBody();
                        return llvm::all_of(openMpInside(Body),
                                            isPlainOpenMpLoop) &&
                               !contains(&Body, HidesCounter);
                      });
}

/// Whether a directive before \p Facts gives each thread a copy of an array
/// that the nest would share.
bool NestFinder::sharesPrivateArray(const Nest &Facts) const {
  return llvm::any_of(pragmasBefore(*Facts.Statement), [&](const Pragma &Line) {
    SmallVector<StringRef> Names;
    for (StringRef Rest = StringRef(Line.Text).split("private").second;
         !Rest.empty(); Rest = Rest.split("private").second)
      llvm::SplitString(Rest.split(')').first, Names, " (,");
    return llvm::any_of(Facts.Captures, [&](const Capture &C) {
      return C.Mode == Capture::Memory &&
             !C.Variable->getType()->isScalarType() &&
             llvm::is_contained(Names, C.Variable->getName());
    });
  });
}

bool NestFinder::trySchedule(const Stmt &Loop, const FunctionDecl &Owner) {
  const auto IsDirected = [&](const Stmt *S) {
    return !isa<Expr>(S) && isUnderOpenMp(*S);
  };
  if (Scheduled.contains(&Loop) || !textOf(Loop) || !isPlainUnderOpenMp(Loop))
    return false;
  const Nest *Plain = std::get_if<Nest>(verdictOn(Loop));
  std::optional<Nest> Found;
  if (std::optional<SplitLoop> Rest = scheduleRotation(Context, Loop, Owner)) {
    Found = std::move(Rest->Facts);
    ScheduleParts[&Loop] = Rest->Parts;
  } else if (Plain || !hasStencilInside(Context.Analysis, Loop, Owner)) {
    Found = restructure(Context.Analysis, Loop, Owner, Plain);
  }
  if (!Found || !reachesCaptures(*Found) || sharesPrivateArray(*Found) ||
      (contains(&Loop, IsDirected) &&
       llvm::any_of(Found->Steps->Actions, [](const Action &Own) {
         return Own.Kind == Action::Restores;
       })))
    return false;
  walk(&Loop, [&](const Stmt *S) { return Scheduled.insert(S).second; });
  Schedules.emplace(&Loop, std::move(*Found));
  return true;
}

const Nest *NestFinder::scheduleOf(const Stmt &S) const {
  const auto Found = Schedules.find(&S);
  return Found == Schedules.end() ? nullptr : &Found->second;
}

const Nest *NestFinder::scheduleFrom(ArrayRef<const Stmt *> Statements,
                                     const FunctionDecl &Owner) {
  const Stmt *First = Statements.front();
  if (!Joined.try_emplace(First).second)
    return Joined.lookup(First);
  std::optional<SplitLoop> Found =
      scheduleTogether(Context, *this, Statements, Owner);
  if (!Found || !reachesCaptures(Found->Facts))
    return nullptr;
  for (const Stmt *S : Found->Parts->Joined)
    Joined.try_emplace(S);
  const Stmt *Loop = Found->Facts.Statement;
  ScheduleParts[Loop] = Found->Parts;
  return Joined[First] =
             &Schedules.emplace(Loop, std::move(Found->Facts)).first->second;
}

/// What keeps a parallel loop from being offered where it stands.
std::optional<Refusal> NestFinder::objectTo(const Nest &Facts,
                                            const FunctionDecl &Owner,
                                            Surveyor &Surveys) {
  const Stmt &Loop = *Facts.Statement;
  // Under a directive, the variables that would keep last values may be
  // private.
  if ((isUnderOpenMp(Loop) || !openMpInside(Loop).empty()) &&
      (sharesPrivateArray(Facts) ||
       llvm::any_of(Facts.Scalars,
                    [](const Scalar &S) {
                      return S.Result != Scalar::Dead &&
                             S.Result != Scalar::Reduced;
                    }) ||
       llvm::any_of(Facts.Captures,
                    [](const Capture &C) { return C.KeepsLast; })))
    return Refusal{Reason::OpenMp, Loop.getBeginLoc()};
  if (!textOf(Loop))
    return Refusal{Reason::InsideMacro, Loop.getBeginLoc()};
  for (const VarDecl *Variable : Surveys.of(Loop).Captured)
    if (isOutOfReach(*Variable))
      return Refusal{Reason::OtherFilesStatic, Loop.getBeginLoc(),
                     Variable->getNameAsString()};
  if (PlannedNest Trial{Facts, &Owner, {}, false, false};
      !findHiddenGlobals(Trial))
    return Refusal{Reason::Unsupported, Loop.getBeginLoc(),
                   "a variable that has no name where the loop is"};
  if (hasFewIterations(Facts) &&
      hasNests(*Facts.Loops.back().Syntax.Body, Owner))
    return Refusal{Reason::TooShort, Loop.getBeginLoc()};
  return std::nullopt;
}

bool NestFinder::tryInspector(const Stmt &Loop, const FunctionDecl &Owner) {
  const auto *Why = std::get_if<Refusal>(verdictOn(Loop));
  if (!Why ||
      (Why->Why != Reason::MayCollide && Why->Why != Reason::UnknownExtent))
    return false;
  std::optional<Nest> Found = analyzeInspected(Context.Analysis, Loop, Owner);
  if (!Found || objectTo(*Found, Owner, Context.Analysis.Surveys))
    return false;
  Inspected.emplace(&Loop, std::move(*Found));
  return true;
}

const Nest *NestFinder::firstOfferOf(const Stmt &S) const {
  const auto Found = Inspected.find(&S);
  return Found == Inspected.end() ? scheduleOf(S) : &Found->second;
}

Verdict NestFinder::judge(const Stmt &Loop, const FunctionDecl &Owner) {
  if (!isPlainUnderOpenMp(Loop))
    return Refusal{Reason::OpenMp, Loop.getBeginLoc()};
  Verdict Found = analyzeLoop(Context.Analysis, Loop, Owner);
  std::shared_ptr<Split> Parts;
  if (isa<ForStmt>(Loop) && Context.Analysis.Surveys.of(Loop).Obstacle)
    if (auto Rest = splitLoop(Context, *this, cast<ForStmt>(Loop), Owner)) {
      Found = std::move(Rest->Facts);
      Parts = Rest->Parts;
    }
  const Nest *Facts = std::get_if<Nest>(&Found);
  if (!Facts)
    return Found;
  if (auto Why = objectTo(*Facts, Owner,
                          Parts ? Parts->Surveys : Context.Analysis.Surveys))
    return *Why;
  Splits[&Loop] = Parts;
  return Found;
}

bool NestFinder::search(const Stmt &S, const FunctionDecl &Owner) {
  bool Found = false, IsInspected = false;
  if (asLoop(&S)) {
    const Verdict &Own = Verdicts.emplace(&S, judge(S, Owner)).first->second;
    Found = trySchedule(S, Owner);
    if (std::holds_alternative<Nest>(Own))
      return true;
    IsInspected = !Found && tryInspector(S, Owner);
  }
  if (isa<CXXForRangeStmt>(S))
    Verdicts.emplace(&S, Refusal{Reason::Unsupported, S.getBeginLoc(),
                                 unprintable(S).str()});
  const auto Inner = subStatements(&S);
  // Nests inside would only slow the loop where it runs as written.
  const bool IsDone =
      isUnderOpenMp(S) || (IsInspected && Inspected.at(&S).Inspects->AreShort);
  walk(IsDone ? nullptr : &S, [&](const Stmt *Part) {
    if (llvm::is_contained(Inner, Part)) {
      Found = hasNests(*Part, Owner) || Found;
      return false;
    }
    const auto *Call = dyn_cast<CallExpr>(Part);
    if (const FunctionDecl *Callee = Call ? userCallee(*Call) : nullptr)
      Found = hasNests(*Callee) || Found;
    return isa<Expr, DeclStmt>(Part)
               ? !isa<StmtExpr, LambdaExpr>(Part)
               : Part == &S && (unprintable(S).empty() || isa<CXXTryStmt>(S));
  });
  if (IsInspected && !Found)
    OnlyInspected.insert(&S);
  return Found || IsInspected;
}

bool NestFinder::hasNests(const Stmt &S, const FunctionDecl &Owner) {
  if (const auto Known = Searched.find(&S); Known != Searched.end())
    return Known->second;
  const bool Found = search(S, Owner);
  return Searched[&S] = Found;
}

bool NestFinder::hasNests(const FunctionDecl &Callee) {
  // While it is being searched, a function counts as having none.
  const auto [Known, IsNew] = Searched.try_emplace(&Callee, false);
  const bool HasRegion = llvm::any_of(
      Regions, [&](const Region &R) { return R.Function == &Callee; });
  if (IsNew && !HasRegion && !isImported(Callee) && isAnalysable(Callee) &&
      isa<CompoundStmt>(Callee.getBody()))
    Known->second = hasNests(*Callee.getBody(), Callee);
  return Known->second;
}

const Nest *NestFinder::asSerial(const Stmt &S, const FunctionDecl &Owner) {
  auto Known = SerialVerdicts.find(&S);
  if (Known == SerialVerdicts.end())
    Known =
        SerialVerdicts.emplace(&S, analyzeSerial(Context.Analysis, S, Owner))
            .first;
  return std::get_if<Nest>(&Known->second);
}

const Verdict *NestFinder::verdictOn(const Stmt &S) const {
  const auto Found = Verdicts.find(&S);
  return Found == Verdicts.end() ? nullptr : &Found->second;
}

} // namespace pemap
