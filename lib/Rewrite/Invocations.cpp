#include "Invocations.h"

using namespace clang;

namespace pemap::rewrite {

static bool quotesArguments(const MacroEvent &Expansion) {
  // What assert quotes is only ever a message about the converted program.
  if (Expansion.Name == "assert")
    return false;
  ArrayRef<Token> Body = Expansion.Definition->tokens();
  for (auto [Index, Word] : llvm::enumerate(Body))
    if (Word.is(tok::hash) ||
        (Word.is(tok::hashhash) && Body[Index - 1].isNot(tok::comma)))
      return true;
  return false;
}

Invocations::Invocations(const PreprocessorLog &Log) : Log(Log) {
  for (unsigned Index = 0; Index < Log.Tokens.size(); ++Index) {
    SourceLocation Loc = Log.Tokens[Index].getLocation();
    CharSourceRange Source = Log.Sources.getExpansionRange(Loc);
    SourceLocation End = Loc.isFileID()
                             ? Log.Tokens[Index].getEndLoc()
                             : Log.PP.getLocForEndOfToken(Source.getEnd());
    if (Units.empty() ||
        Units.back().Characters.getBegin() != Source.getBegin()) {
      UnitsByStart.emplace(Source.getBegin(), Units.size());
      Units.push_back({{Index, Index},
                       CharSourceRange::getCharRange(Source.getBegin(), End),
                       Loc.isMacroID()});
    }
    Unit &Last = Units.back();
    Last.Tokens.End = Index + 1;
    Last.Characters.setEnd(std::max(Last.Characters.getEnd(), End));
    UnitIndices.push_back(Units.size() - 1);
  }

  for (const MacroEvent &Defined : Log.Definitions)
    for (const Token &Word : Defined.Definition->tokens())
      Bodies[Word.getLocation()] = Defined.Definition;
  for (const MacroEvent &Expansion : Log.Expansions)
    if (Unit *Around = unitAt(Expansion.Where))
      Around->Quotes |= quotesArguments(Expansion);
  for (const MacroEvent &Expansion : Log.Expansions)
    if (Unit *Around = unitAt(Expansion.Where); !Around || Around->Quotes)
      Frozen.insert(Expansion.Definition);
}

Unit *Invocations::unitAt(SourceLocation Loc) {
  Loc = Log.Sources.getExpansionLoc(Loc);
  auto After = UnitsByStart.upper_bound(Loc);
  if (After == UnitsByStart.begin())
    return nullptr;
  Unit &Found = Units[std::prev(After)->second];
  return Loc < Found.Characters.getEnd() ? &Found : nullptr;
}

void Invocations::expand(SourceLocation Loc) {
  if (Unit *Around = unitAt(Loc))
    Around->IsExpanded = Around->IsMacro;
}

bool Invocations::hasPlaceBefore(unsigned Index) const {
  return Index == UnitIndices.size() || unitOf(Index).IsExpanded ||
         unitOf(Index).Tokens.Begin == Index;
}

Invocations::Locations Invocations::sameStart(SourceLocation Loc) const {
  Locations Outward = {Loc};
  while (Loc.isMacroID() &&
         Log.Sources.isAtStartOfImmediateMacroExpansion(Loc, &Loc))
    Outward.push_back(Loc);
  return Outward;
}

Invocations::Locations Invocations::sameEnd(SourceLocation Loc) const {
  Locations Outward = {Loc};
  while (Loc.isMacroID()) {
    unsigned Length = Lexer::MeasureTokenLength(
        Log.Sources.getSpellingLoc(Loc), Log.Sources, Log.PP.getLangOpts());
    if (!Log.Sources.isAtEndOfImmediateMacroExpansion(
            Loc.getLocWithOffset(static_cast<int>(Length)), &Loc))
      break;
    Outward.push_back(Loc);
  }
  return Outward;
}

void Invocations::collectWritten(SourceLocation Begin, SourceLocation End,
                                 Texts &Found) const {
  const SourceManager &Sources = Log.Sources;
  auto Add = [&](SourceLocation First, SourceLocation Last) {
    Found.push_back(
        CharSourceRange::getCharRange(First, Log.PP.getLocForEndOfToken(Last)));
  };
  Locations Begins = sameStart(Begin);
  Locations Ends = sameEnd(End);
  for (SourceLocation First : llvm::reverse(Begins)) {
    for (SourceLocation Last : llvm::reverse(Ends)) {
      SourceLocation FirstParameter;
      SourceLocation LastParameter;
      bool FirstIsArgument =
          Sources.isMacroArgExpansion(First, &FirstParameter);
      bool LastIsArgument = Sources.isMacroArgExpansion(Last, &LastParameter);
      SourceLocation InnerFirst = Sources.getImmediateSpellingLoc(First);
      SourceLocation InnerLast = Sources.getImmediateSpellingLoc(Last);
      if (First.isFileID() && Last.isFileID())
        Add(First, Last);
      else if (FirstIsArgument && LastIsArgument &&
               FirstParameter == LastParameter)
        collectWritten(InnerFirst, InnerLast, Found);
      else if (!FirstIsArgument &&
               Sources.getFileID(First) == Sources.getFileID(Last) &&
               Bodies.contains(InnerFirst))
        Add(InnerFirst, InnerLast);
    }
  }
}

Invocations::Texts Invocations::written(TokenRange Range) const {
  Texts Found;
  if (&unitOf(Range.Begin) == &unitOf(Range.End - 1))
    collectWritten(Log.Tokens[Range.Begin].getLocation(),
                   Log.Tokens[Range.End - 1].getLocation(), Found);
  return Found;
}

void Invocations::collectStarts(SourceLocation Loc, Locations &Starts) const {
  for (SourceLocation Level : sameStart(Loc)) {
    if (llvm::is_contained(Starts, Level))
      continue;
    Starts.push_back(Level);
    if (Level.isMacroID())
      collectStarts(Log.Sources.getImmediateSpellingLoc(Level), Starts);
  }
}

llvm::DenseMap<SourceLocation, unsigned> Invocations::countUses() const {
  llvm::DenseMap<SourceLocation, unsigned> Uses;
  for (unsigned Index = 0; Index < Log.Tokens.size(); ++Index) {
    if (!unitOf(Index).IsMacro || unitOf(Index).IsExpanded)
      continue;
    Locations Starts;
    collectStarts(Log.Tokens[Index].getLocation(), Starts);
    for (SourceLocation Start : Starts)
      if (Start.isFileID())
        ++Uses[Start];
  }
  return Uses;
}

} // namespace pemap::rewrite
