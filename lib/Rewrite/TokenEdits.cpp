#include "TokenEdits.h"

#include "Refusal.h"
#include "clang/Basic/CharInfo.h"

using namespace clang;

namespace pemap::rewrite {

TokenEdits::TokenEdits(const PreprocessorLog &Log) : Log(Log), Macros(Log) {
  for (unsigned Index = 0; Index < size(); ++Index)
    Indices.try_emplace(Log.Tokens[Index].getLocation(), Index);
}

unsigned TokenEdits::at(SourceLocation Loc) const {
  auto Found = Indices.find(Loc);
  if (Found != Indices.end())
    return Found->second;
  refuse(Log, Loc, "code that a system header or a pragma supplies");
  return 0;
}

unsigned TokenEdits::skipBrackets(unsigned Open) const {
  int Depth = 0;
  do {
    const Token &Word = Log.Tokens[Open++];
    Depth += Word.isOneOf(tok::l_paren, tok::l_square, tok::l_brace);
    Depth -= Word.isOneOf(tok::r_paren, tok::r_square, tok::r_brace);
  } while (Depth > 0 && Open < size());
  return Open;
}

unsigned TokenEdits::find(unsigned Index,
                          ArrayRef<tok::TokenKind> Kinds) const {
  while (Index + 1 < size() &&
         !llvm::is_contained(Kinds, Log.Tokens[Index].getKind()))
    Index = skipBrackets(Index);
  return Index;
}

void TokenEdits::wrap(TokenRange Range, const Twine &Before,
                      const Twine &After) {
  int Layer = static_cast<int>(Edits.size());
  Edits.emplace(Range.Begin, Edit{Range.Begin, Range.End, Layer, Before.str(),
                                  After.str(), false});
}

void TokenEdits::replace(TokenRange Range, const Twine &Text) {
  if (Range.Begin == Range.End && Text.str().empty())
    return;
  int Layer = static_cast<int>(Edits.size());
  Edits.emplace(Range.Begin,
                Edit{Range.Begin, Range.End, Layer, Text.str(), "", true});
}

void TokenEdits::respell(unsigned Index, const Twine &Text) {
  // Of two spellings, the later is the outer one and wins.
  int Layer = InnermostLayer + static_cast<int>(Edits.count(Index));
  Edits.emplace(Index, Edit{Index, Index + 1, Layer, Text.str(), "", true});
}

bool TokenEdits::adopt(Edit OfCharacters) {
  const Unit *First =
      Macros.unitAt(SourceLocation::getFromRawEncoding(OfCharacters.Begin));
  const Unit *Last =
      Macros.unitAt(SourceLocation::getFromRawEncoding(OfCharacters.End - 1));
  if (!First || !Last)
    return false;
  OfCharacters.Begin = First->Tokens.Begin;
  OfCharacters.End = Last->Tokens.End;
  Edits.emplace(First->Tokens.Begin, std::move(OfCharacters));
  return true;
}

std::string TokenEdits::shield(StringRef Name, SourceLocation Loc) const {
  const IdentifierInfo *Identifier = Log.PP.getIdentifierInfo(Name);
  const MacroInfo *Macro =
      Log.PP
          .getMacroDefinitionAtLoc(Identifier, Log.Sources.getExpansionLoc(Loc))
          .getMacroInfo();
  if (!Macro || (Macro->getNumTokens() == 1 &&
                 Macro->tokens()[0].getIdentifierInfo() == Identifier))
    return Name.str();
  return ("\n#pragma push_macro(\"" + Name + "\")\n#undef " + Name + "\n" +
          Name + "\n#pragma pop_macro(\"" + Name + "\")\n")
      .str();
}

std::string TokenEdits::spell(unsigned Index) const {
  const Token &Word = Log.Tokens[Index];
  std::string Spelling = Log.PP.getSpelling(Word);
  if (StringRef(Spelling).starts_with("__c11_atomic"))
    refuse(Log, Word.getLocation(), "an atomic operation inside this macro");
  return Word.isExpandDisabled() ? shield(Spelling, Word.getLocation())
                                 : Spelling;
}

/// Whether a space goes before token \p Index when it is written out.
bool TokenEdits::needsSpace(unsigned Index) const {
  const Token &Word = Log.Tokens[Index];
  const Token &Previous = Log.Tokens[Index - 1];
  if (Word.hasLeadingSpace() || Word.isAtStartOfLine())
    return true;
  auto CouldJoin = [](const Token &Side) {
    const char *Punctuation = tok::getPunctuatorSpelling(Side.getKind());
    return Side.isLiteral() ||
           (Punctuation && !StringRef("()[]{},;").contains(*Punctuation));
  };
  return CouldJoin(Previous) && CouldJoin(Word) &&
         Previous.getEndLoc() != Word.getLocation();
}

std::string TokenEdits::text(TokenRange Range) const {
  std::vector<const Edit *> Inside;
  for (auto Next = Edits.lower_bound(Range.Begin);
       Next != Edits.end() && Next->first < Range.End; ++Next)
    if (Range.Begin < Next->second.End && Next->second.End <= Range.End)
      Inside.push_back(&Next->second);

  std::string Out;
  unsigned Done = Range.Begin;
  unsigned Spaced = Range.Begin;
  auto SpaceBefore = [&](unsigned Index) {
    if (std::exchange(Spaced, Index) != Index && needsSpace(Index))
      Out += ' ';
  };
  auto CopyUpTo = [&](unsigned Index) {
    for (; Done < Index; ++Done) {
      SpaceBefore(Done);
      appendText(Out, spell(Done));
    }
  };
  for (EditEnd End : orderEnds(Inside)) {
    CopyUpTo(End.position());
    if (!End.Closes)
      SpaceBefore(End.position());
    appendText(Out, End.text());
    if (End.Of->Erases)
      Done = End.Of->End;
  }
  CopyUpTo(Range.End);
  return Out;
}

/// Whether \p Text would leave the arguments of a macro as they are.
static bool isOneArgument(StringRef Text) {
  int Depth = 0;
  for (char Byte : Text) {
    Depth += (Byte == '(') - (Byte == ')');
    if (Depth < 0 || (Byte == ',' && Depth == 0))
      return false;
  }
  return Depth == 0;
}

bool TokenEdits::fitsInMacro(const Edit &Change,
                             CharSourceRange Written) const {
  std::string Text = Change.Before + ' ' + Change.After;
  if (Macros.unitOf(Change.Begin).Quotes || !isOneArgument(Text) ||
      StringRef(Text).contains('\n') ||
      (Change.Erases && !isOneArgument(Log.text(Written))))
    return false;
  const MacroInfo *Definition = Macros.definitionAt(Written.getBegin());
  if (!Definition)
    return true;
  bool NamesParameter = false;
  mapIdentifiers(Text, [&](StringRef Name) {
    NamesParameter |=
        Definition->getParameterNum(Log.PP.getIdentifierInfo(Name)) >= 0;
    return Name;
  });
  return !NamesParameter && !Macros.isFrozen(Definition);
}

/// The places inside a macro where \p Change could be made, the best last; or
/// nothing if it need not be made while the macro is not expanded.
std::optional<Invocations::Texts>
TokenEdits::placesFor(const Edit &Change) const {
  TokenRange Range = {Change.Begin, std::max(Change.Begin + 1, Change.End)};
  Invocations::Texts Places = Macros.written(Range);
  if (Places.empty() &&
      &Macros.unitOf(Range.Begin) == &Macros.unitOf(Range.End - 1) &&
      Log.isSpelledBySystem(Log.Tokens[Range.Begin].getLocation()) &&
      Log.isSpelledBySystem(Log.Tokens[Range.End - 1].getLocation()))
    return std::nullopt;
  for (CharSourceRange &Place : Places) {
    if (Change.Begin == Change.End)
      Place.setEnd(Place.getBegin());
    // As when bool gave _Bool, which is to become bool.
    else if (Change.Erases && Log.text(Place) == Change.Before)
      return std::nullopt;
  }
  llvm::erase_if(Places, [&](CharSourceRange Place) {
    return !fitsInMacro(Change, Place);
  });
  // A name is best changed where it is spelled, and a cast put outside.
  if (!Change.Erases)
    std::reverse(Places.begin(), Places.end());
  return Places;
}

/// Expands the invocations that need it, and returns where the edits inside the
/// others go. One edit stands for all that share its text, and the rest, like
/// those left to a system macro, get an invalid range.
TokenEdits::Placements TokenEdits::placeInsideMacros(ArrayRef<EditEnd> Ends) {
  auto IsInside = [&](const Edit &Change) {
    return !Macros.hasPlaceBefore(Change.Begin) ||
           !Macros.hasPlaceBefore(Change.End);
  };
  std::vector<std::pair<const Edit *, std::optional<Invocations::Texts>>>
      Inside;
  for (auto [Change, Closes] : Ends)
    if (!Closes && IsInside(*Change))
      Inside.emplace_back(Change, placesFor(*Change));

  // Each round takes a place from some edit or expands some invocation, and
  // either changes who agrees with whom.
  Placements Placed;
  for (bool IsSettled = Inside.empty(); !IsSettled;) {
    for (const auto &[Change, Places] : Inside)
      for (unsigned Index : {Change->Begin, Change->End})
        if (Places && Places->empty() && !Macros.hasPlaceBefore(Index))
          Macros.unitOf(Index).IsExpanded = true;

    using Key =
        std::tuple<SourceLocation, SourceLocation, StringRef, StringRef, bool>;
    std::map<Key, std::vector<size_t>> Alike;
    Placed.clear();
    for (const auto &[Index, Entry] : llvm::enumerate(Inside)) {
      const auto &[Change, Places] = Entry;
      if (!IsInside(*Change))
        continue;
      Placed[Change] = {};
      if (Places)
        Alike[{Places->back().getBegin(), Places->back().getEnd(),
               Change->Before, Change->After, Change->Erases}]
            .push_back(Index);
    }

    IsSettled = true;
    auto Uses = Macros.countUses();
    for (const auto &[Common, Members] : Alike) {
      const auto &[First, Places] = Inside[Members.front()];
      if (Members.size() == Uses.lookup(Places->back().getBegin())) {
        Placed[First] = Places->back();
        continue;
      }
      IsSettled = false;
      for (size_t Index : Members)
        Inside[Index].second->pop_back();
    }
  }
  return Placed;
}

/// Erases unit by unit, so that comments, directives and line ends stay.
void TokenEdits::erase(TokenRange Range, bool WithSpace,
                       Splices &Changes) const {
  for (unsigned Index = Range.Begin; Index < Range.End; ++Index) {
    const Unit &Gone = Macros.unitOf(Index);
    if (Gone.Tokens.Begin != Index)
      continue;
    SourceLocation End = Gone.Characters.getEnd();
    if (Gone.Tokens.End < Range.End ||
        (WithSpace && Gone.Tokens.End == Range.End))
      while (isHorizontalWhitespace(*Log.Sources.getCharacterData(End)))
        End = End.getLocWithOffset(1);
    Changes.replace(
        CharSourceRange::getCharRange(Gone.Characters.getBegin(), End), "");
  }
}

/// The first of the pragmas that lead up to a loop at token \p Index. Nothing
/// may come between them and the loop.
SourceLocation TokenEdits::loopPragmaBefore(unsigned Index) const {
  if (Index == 0 ||
      !Log.Tokens[Index].isOneOf(tok::kw_for, tok::kw_while, tok::kw_do))
    return {};
  SourceLocation After = Macros.unitOf(Index - 1).Characters.getEnd();
  SourceLocation Loop = Macros.unitOf(Index).Characters.getBegin();
  for (SourceLocation Pragma : Log.Pragmas)
    if (After < Pragma && Pragma < Loop &&
        Log.Sources.isWrittenInSameFile(Pragma, Loop) &&
        !Log.text(Log.restOfDirective(Pragma)).ends_with("scop"))
      return Pragma;
  return {};
}

void TokenEdits::lowerTo(Splices &Changes) {
  std::vector<EditEnd> Ends = orderEnds(llvm::to_vector_of<const Edit *>(
      llvm::make_pointer_range(llvm::make_second_range(Edits))));
  Placements Placed = placeInsideMacros(Ends);
  for (SourceLocation Pragma : Log.PragmaOperators)
    if (const Unit *Around = Macros.unitAt(Pragma);
        Around && Around->IsExpanded)
      refuse(Log, Pragma, "a macro that holds both _Pragma and C-only code");

  unsigned Done = 0;
  unsigned Spaced = 0;
  auto InsertBefore = [&](unsigned Index, StringRef Text) {
    const Unit &Around = Macros.unitOf(Index);
    bool Space = std::exchange(Spaced, Index) != Index &&
                 Index != Around.Tokens.Begin && needsSpace(Index);
    Changes.insert(Around.Characters.getBegin(),
                   (Space ? " " : "") + Text.str());
  };
  auto ExpandUpTo = [&](unsigned Index) {
    for (; Done < Index; ++Done) {
      if (!Macros.unitOf(Done).IsExpanded)
        continue;
      erase({Done, Done + 1}, false, Changes);
      InsertBefore(Done, spell(Done));
    }
  };
  for (EditEnd End : Ends) {
    const Edit &Change = *End.Of;
    if (auto InMacro = Placed.find(&Change); InMacro != Placed.end()) {
      CharSourceRange Written = InMacro->second;
      if (Written.isInvalid())
        continue;
      Changes.insert(End.Closes ? Written.getEnd() : Written.getBegin(),
                     End.text());
      if (Change.Erases && !End.Closes)
        Changes.replace(Written, "");
      continue;
    }
    ExpandUpTo(End.position());
    if (!End.Closes) {
      if (SourceLocation Pragma = loopPragmaBefore(Change.Begin);
          Pragma.isValid() &&
          (Change.Begin == Change.End || (Change.Layer >= 0 && !Change.Erases)))
        Changes.insert(Pragma, Change.Before + '\n');
      else
        InsertBefore(Change.Begin, Change.Before);
      if (Change.Erases) {
        erase({Change.Begin, Change.End},
              Change.Before.empty() || Change.Before.back() == ' ', Changes);
        Done = Change.End;
      }
    } else if (!Change.After.empty()) {
      const Unit &Last = Macros.unitOf(Change.End - 1);
      Changes.insert(Last.Tokens.End == Change.End ? Last.Characters.getEnd()
                                                   : Last.Characters.getBegin(),
                     Change.After);
    }
  }
  ExpandUpTo(size());
}

} // namespace pemap::rewrite
