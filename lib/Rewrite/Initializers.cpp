// C++ wants initialisers in order, and has no array or nested designators:
//
//   {[3] = d, [1] = b}        ->  {0, b, 0, d}
//   {.to.y = 2, .from = p}    ->  {.from = p, .to = {.y = 2}}

#include "Converter.h"

#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap {

/// A list as it should be written: values, with punctuation around each.
struct Converter::Layout {
  std::vector<const Expr *> Values;
  std::vector<std::string> Punctuation = {""};
  /// Set for what C++ cannot write at all.
  StringRef Obstacle;

  void write(const Twine &Text) { Punctuation.back() += Text.str(); }
};

static bool isOmitted(const Expr *Element) {
  return !Element || isa<ImplicitValueInitExpr, NoInitExpr>(Element);
}

/// False if a later designator reaches into \p List, as in {.a = {1}, .a.y =
/// 2}.
bool Converter::isSelfContained(const InitListExpr &List,
                                TokenRange Braces) const {
  return llvm::all_of(List.inits(), [&](const Expr *Element) {
    if (isOmitted(Element))
      return true;
    if (const auto *Inner = dyn_cast<InitListExpr>(Element))
      return isSelfContained(*Inner, Braces);
    return !isa<DesignatedInitUpdateExpr>(Element) &&
           Braces.contains(Edits.at(Element->getBeginLoc()));
  });
}

void Converter::layOutElement(const Expr *Element, Layout &Out) {
  const auto *List = dyn_cast<InitListExpr>(Element);
  if (isOmitted(Element)) {
    QualType Type = Element->getType();
    Out.write(Type->isScalarType() && !Type->isEnumeralType() ? "0" : "{}");
  } else if (isa<DesignatedInitUpdateExpr>(Element)) {
    Out.Obstacle = "a designator that overrides part of a copied struct";
  } else if (List &&
             !(List->getSyntacticForm() &&
               isSelfContained(*List, range(List->getSyntacticForm())))) {
    layOut(*List, Out);
  } else {
    Out.Values.push_back(List ? List->getSyntacticForm() : Element);
    Out.Punctuation.emplace_back();
  }
}

/// \p IsFlattened is for an anonymous member that is not the first of its
/// union: only the names of its own members can reach it.
void Converter::layOutRecord(const InitListExpr &List, bool IsFlattened,
                             Layout &Out) {
  std::vector<std::pair<const FieldDecl *, const Expr *>> Members;
  std::vector<const FieldDecl *> Fields;
  for (const FieldDecl *Field : List.getType()->castAsRecordDecl()->fields())
    if (!Field->isUnnamedBitField())
      Fields.push_back(Field);
  if (const FieldDecl *Active = List.getInitializedFieldInUnion();
      Active && List.getNumInits())
    Members.emplace_back(Active, List.getInit(0));
  else
    for (auto [Field, Element] : llvm::zip(Fields, List.inits()))
      Members.emplace_back(Field, Element);
  while (!Members.empty() && isOmitted(Members.back().second))
    Members.pop_back();

  bool IsPositional = !IsFlattened && !Members.empty() &&
                      Members.front().first == Fields.front() &&
                      llvm::any_of(Members, [](const auto &Member) {
                        return Member.first->isAnonymousStructOrUnion() &&
                               !isOmitted(Member.second);
                      });
  if (!IsPositional)
    llvm::erase_if(Members,
                   [](const auto &Member) { return isOmitted(Member.second); });
  // nvcc takes two designators into one anonymous member for duplicates.
  if (IsFlattened && Members.size() > 1)
    Out.Obstacle =
        "an initialiser for an anonymous struct that is not first in its union";

  llvm::ListSeparator Comma;
  for (auto [Field, Element] : Members) {
    Out.write(StringRef(Comma));
    if (!IsPositional && Field->isAnonymousStructOrUnion()) {
      layOutRecord(*cast<InitListExpr>(Element), true, Out);
      continue;
    }
    if (!IsPositional)
      Out.write("." +
                Edits.shield(Renamed.of(*Field),
                             Edits[Here.StatementStart].getLocation()) +
                " = ");
    layOutElement(Element, Out);
  }
}

void Converter::layOut(const InitListExpr &List, Layout &Out) {
  Out.write("{");
  if (List.getType()->isRecordType() && !List.isTransparent()) {
    layOutRecord(List, false, Out);
  } else {
    llvm::ListSeparator Comma;
    for (const Expr *Element : List.inits()) {
      Out.write(StringRef(Comma));
      if (Element)
        layOutElement(Element, Out);
      else
        Out.write("{}");
    }
  }
  Out.write("}");
}

/// Whether C++ reads \p Written as C does, given the values it should have.
static bool isValidInCxx(const InitListExpr &Written,
                         const InitListExpr &Meaning, size_t Values) {
  if (Written.getNumInits() != Values)
    return false;
  if (llvm::none_of(Written.inits(), llvm::IsaPred<DesignatedInitExpr>))
    return true;
  int Previous = -1;
  for (const Expr *Element : Written.inits()) {
    const auto *Designated = dyn_cast<DesignatedInitExpr>(Element);
    if (!Designated || Designated->size() != 1 || Designated->usesGNUSyntax() ||
        !Designated->getDesignator(0)->isFieldDesignator())
      return false;
    int Index = static_cast<int>(
        Designated->getDesignator(0)->getFieldDecl()->getFieldIndex());
    if (Index <= std::exchange(Previous, Index))
      return false;
  }
  // After a designator, braces may not be left out.
  return llvm::none_of(Meaning.inits(), [](const Expr *Element) {
    const auto *Inner = dyn_cast_or_null<InitListExpr>(Element);
    return Inner && !Inner->getSyntacticForm();
  });
}

void Converter::convertList(const InitListExpr &List) {
  const InitListExpr &Meaning =
      List.isSemanticForm() ? List : *List.getSemanticForm();
  const InitListExpr &Written =
      Meaning.getSyntacticForm() ? *Meaning.getSyntacticForm() : Meaning;
  TokenRange Braces = range(&Written);
  // The enclosing list deals with one that it changes.
  if (&List == &Written && &Written != &Meaning &&
      !isSelfContained(Meaning, Braces))
    return;
  Layout Wanted;
  layOut(Meaning, Wanted);
  llvm::DenseSet<const Expr *> Seen;
  for (const Expr *Value : Wanted.Values) {
    if (!Seen.insert(Value->IgnoreImpCasts()).second) {
      if (Value->HasSideEffects(Context))
        Wanted.Obstacle = "a range designator whose value has an effect";
    } else if (!isa<InitListExpr>(Value) && Value->getType()->isScalarType()) {
      convertElement(Value, Value->getType());
    }
  }
  if (!Wanted.Obstacle.empty())
    refuse(Written.getBeginLoc(), Wanted.Obstacle);
  else if (!isValidInCxx(Written, Meaning, Wanted.Values.size()))
    rewriteList(Braces, Wanted);
}

/// Puts the values into the places that values had, so that the layout stays.
void Converter::rewriteList(TokenRange Braces, const Layout &Wanted) {
  std::map<unsigned, TokenRange> Places;
  std::vector<std::string> Texts;
  for (const Expr *Value : Wanted.Values) {
    Places.emplace(range(Value).Begin, range(Value));
    Texts.push_back(Edits.text(range(Value)));
  }
  auto Punctuate = [&](TokenRange Gap, StringRef Text) {
    // Punctuation that is already there stays on its line.
    for (; Gap.Begin < Gap.End; ++Gap.Begin) {
      const char *Had = tok::getPunctuatorSpelling(Edits[Gap.Begin].getKind());
      if (!Had || *Had == '.' || !Text.consume_front(Had))
        break;
      Text = Text.ltrim(' ');
    }
    Edits.replace(Gap, Text);
  };

  unsigned Done = Braces.Begin;
  size_t Next = 0;
  for (TokenRange Place : llvm::make_second_range(Places)) {
    Punctuate({Done, Place.Begin}, Wanted.Punctuation[Next]);
    if (range(Wanted.Values[Next]).Begin != Place.Begin)
      Edits.replace(Place, Texts[Next]);
    Done = Place.End;
    ++Next;
  }
  // A range designator leaves more values than places.
  std::string Rest = Wanted.Punctuation[Next];
  for (; Next < Texts.size(); ++Next)
    Rest += Texts[Next] + Wanted.Punctuation[Next + 1];
  Punctuate({Done, Braces.End - 1}, StringRef(Rest).drop_back());
}

/// C++ insists on room for the terminator.
void Converter::convertString(const StringLiteral &String) {
  if (String.isUnevaluated())
    return;
  const ConstantArrayType *Array =
      Context.getAsConstantArrayType(String.getType());
  if (!Array || Array->getZExtSize() > String.getLength())
    return;
  std::vector<std::string> Elements;
  for (size_t Index = 0; Index < Array->getZExtSize(); ++Index) {
    uint32_t Code = String.getCodeUnit(Index);
    if (Code < 128 && llvm::isPrint(static_cast<char>(Code)) && Code != '\'' &&
        Code != '\\')
      Elements.push_back({'\'', static_cast<char>(Code), '\''});
    else
      Elements.push_back('(' +
                         declare(Array->getElementType().getUnqualifiedType()) +
                         ')' + std::to_string(Code));
  }
  std::string Text = llvm::join(Elements, ", ");
  Edits.replace(range(&String),
                BracedStrings.contains(&String) ? Text : '{' + Text + '}');
}

/// In C++ a compound literal is a temporary. One that is used as an object gets
/// a variable:  f(&(int){1})  ->  int literal; f(&pemap_literal(literal, {1}))
void Converter::convertCompoundLiteral(const CompoundLiteralExpr &Literal) {
  if (!NeedObject.contains(&Literal) || Measured.contains(&Literal))
    return;
  if (Literal.getType()->isVariablyModifiedType()) {
    refuse(Literal.getBeginLoc(),
           "a compound literal of variably modified type");
    return;
  }
  std::string Name = Renamed.fresh("literal");
  TokenRange Whole = range(&Literal);
  TokenRange Values = range(Literal.getInitializer());
  if (Literal.isFileScope()) {
    std::string Definition = "static " + declare(Literal.getType(), Name) +
                             " = " + Edits.text(Values);
    Edits.insert(Here.StatementStart, Definition + ";\n");
    Edits.replace(Whole, Name);
    return;
  }
  // With no initialiser, a jump may pass the variable.
  Qualifiers Dropped;
  QualType Type = Context.getUnqualifiedArrayType(Literal.getType(), Dropped);
  const auto *Record =
      Context.getBaseElementType(Type)->getAsCanonical<RecordType>();
  std::string Definition =
      declare(Type, Name) + (Record && Record->hasConstFields() ? " = {}" : "");
  Edits.insert(Here.StatementStart, Definition + "; ");
  Edits.replace({Whole.Begin, Values.Begin}, "");
  Edits.wrap(Whole, "pemap_literal(" + Name + ", ", ")");
  UsesLiteralHelper = true;
}

} // namespace pemap
