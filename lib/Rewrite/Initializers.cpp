// C++ wants initialisers in order, and has no array or nested designators:
//
//   {[3] = d, [1] = b}        ->  {0, b, 0, d}
//   {.to.y = 2, .from = p}    ->  {.from = p, .to = {.y = 2}}

#include "Converter.h"

#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap::rewrite {

/// A list as it should be written: values, with punctuation around each.
struct Converter::Layout {
  std::vector<const Expr *> Values;
  std::vector<std::string> Punctuation = {""};
  /// Set for what C++ cannot write at all.
  StringRef Obstacle;

  void write(const Twine &Text) { Punctuation.back() += Text.str(); }
};

/// Clang marks each element of a compound literal at file scope as constant.
static const Expr *unmarked(const Expr *Element) {
  const auto *Constant = dyn_cast_or_null<ConstantExpr>(Element);
  return Constant ? Constant->getSubExpr() : Element;
}

static bool isOmitted(const Expr *Element) {
  return !Element || isa<ImplicitValueInitExpr, NoInitExpr>(unmarked(Element));
}

/// False if a later designator reaches into \p List, as in {.a = {1}, .a.y =
/// 2}.
bool Converter::isSelfContained(const InitListExpr &List,
                                TokenRange Braces) const {
  return llvm::all_of(List.inits(), [&](const Expr *Element) {
    if (isOmitted(Element))
      return true;
    if (const auto *Inner = dyn_cast<InitListExpr>(unmarked(Element)))
      return isSelfContained(*Inner, Braces);
    return !isa<DesignatedInitUpdateExpr>(Element) &&
           Braces.contains(Edits.at(Element->getBeginLoc()));
  });
}

void Converter::layOutElement(const Expr *Element, Layout &Out) {
  Element = unmarked(Element);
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

/// Whether \p Element is a string with no room for its terminator.
static bool fillsItsArray(const ASTContext &Context, const Expr *Element) {
  const auto *String = dyn_cast<StringLiteral>(Element->IgnoreParenImpCasts());
  if (!String || String->isUnevaluated())
    return false;
  const ConstantArrayType *Array =
      Context.getAsConstantArrayType(String->getType());
  return Array && Array->getZExtSize() <= String->getLength();
}

using Member = std::pair<const FieldDecl *, const Expr *>;

/// The members of a struct or union up to the last that \p List gives a value.
static std::vector<Member> membersOf(const InitListExpr &List) {
  std::vector<Member> Members;
  if (const FieldDecl *Active = List.getInitializedFieldInUnion();
      Active && List.getNumInits())
    Members.emplace_back(Active, List.getInit(0));
  else
    for (const FieldDecl *Field : List.getType()->castAsRecordDecl()->fields())
      if (!Field->isUnnamedBitField() && Members.size() < List.getNumInits())
        Members.emplace_back(Field, List.getInit(Members.size()));
  while (!Members.empty() && isOmitted(Members.back().second))
    Members.pop_back();
  return Members;
}

/// Whether \p List sets an anonymous member that is not the first of its union,
/// which nvcc can reach neither by position nor by name.
static bool needsAssignments(const InitListExpr &List) {
  return llvm::any_of(membersOf(List), [](Member Set) {
    auto [Field, Element] = Set;
    if (isOmitted(Element) || !Field->isAnonymousStructOrUnion())
      return false;
    const auto *Inner = dyn_cast<InitListExpr>(unmarked(Element));
    return (Field->getParent()->isUnion() && Field->getFieldIndex() > 0) ||
           (Inner && needsAssignments(*Inner));
  });
}

void Converter::layOutAssignments(const Expr *Element, const std::string &Place,
                                  Layout &Out) {
  if (isOmitted(Element))
    return;
  const auto *List = dyn_cast<InitListExpr>(unmarked(Element));
  const RecordDecl *Record = Element->getType()->getAsRecordDecl();
  bool IsAnonymous = Record && Record->isAnonymousStructOrUnion();
  if (List && IsAnonymous && !List->getSyntacticForm()) {
    layOutMemberAssignments(*List, Place, Out);
    return;
  }
  if (IsAnonymous)
    Out.Obstacle = "braces around an anonymous member of this union";
  bool IsArray = Element->getType()->isArrayType();
  UsesLiteralHelper |= IsArray;
  bool HasBraces = List || fillsItsArray(Context, Element);
  Out.write(IsArray ? "pemap_literal(" + Place + ", " + (HasBraces ? "" : "{")
                    : Place + " = ");
  layOutElement(Element, Out);
  Out.write(IsArray ? (HasBraces ? "); " : "}); ") : "; ");
}

void Converter::layOutMemberAssignments(const InitListExpr &List,
                                        const std::string &Object,
                                        Layout &Out) {
  for (auto [Field, Element] : membersOf(List))
    layOutAssignments(Element,
                      Field->isAnonymousStructOrUnion()
                          ? Object
                          : Object + '.' + spellMember(*Field),
                      Out);
}

std::string Converter::spellMember(const FieldDecl &Field) const {
  return Edits.shield(Renamed.of(Field),
                      Edits[Here.StatementStart].getLocation());
}

void Converter::layOutRecord(const InitListExpr &List, Layout &Out) {
  if (needsAssignments(List)) {
    const RecordDecl *Record = List.getType()->castAsRecordDecl();
    if (Record->isAnonymousStructOrUnion() ||
        hasConstMember(Context, List.getType())) {
      Out.Obstacle = "this initialiser of an anonymous member of a union";
      return;
    }

    Out.write(Here.Function ? "({ " : "[] { ");
    Out.write(declare(List.getType().getUnqualifiedType(), "pemap_value") +
              "; __builtin_memset(&pemap_value, 0, sizeof pemap_value); ");
    layOutMemberAssignments(List, "pemap_value", Out);
    Out.write(Here.Function ? "pemap_value; })" : "return pemap_value; }()");
    return;
  }

  std::vector<Member> Members = membersOf(List);
  bool IsPositional = llvm::any_of(Members, [](Member Set) {
    return Set.first->isAnonymousStructOrUnion() && !isOmitted(Set.second);
  });
  Out.write("{");
  llvm::ListSeparator Comma;
  for (auto [Field, Element] : Members) {
    if (!IsPositional && isOmitted(Element))
      continue;
    Out.write(StringRef(Comma));
    if (!IsPositional)
      Out.write("." + spellMember(*Field) + " = ");
    layOutElement(Element, Out);
  }
  Out.write("}");
}

void Converter::layOut(const InitListExpr &List, Layout &Out) {
  if (List.getType()->isRecordType() && !List.isTransparent()) {
    layOutRecord(List, Out);
    return;
  }
  Out.write("{");
  llvm::ListSeparator Comma;
  for (const Expr *Element : List.inits()) {
    Out.write(StringRef(Comma));
    if (Element)
      layOutElement(Element, Out);
    else
      Out.write("{}");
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
    const auto *Inner = dyn_cast_or_null<InitListExpr>(unmarked(Element));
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
  // The closing brace, too, stays on its line.
  if (Rest.ends_with('}'))
    Punctuate({Done, Braces.End - 1}, StringRef(Rest).drop_back());
  else
    Edits.replace({Done, Braces.End}, Rest);
}

/// C++ insists on room for the terminator.
void Converter::convertString(const StringLiteral &String) {
  if (!fillsItsArray(Context, &String))
    return;
  const ConstantArrayType *Array =
      Context.getAsConstantArrayType(String.getType());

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

bool Converter::mentionsCurrentDeclaration(const Stmt *Node) const {
  if (const auto *Reference = dyn_cast_or_null<DeclRefExpr>(Node)) {
    SourceLocation First =
        Reference->getDecl()->getCanonicalDecl()->getLocation();
    return isa<VarDecl>(Reference->getDecl()) && Log.isUsers(First) &&
           Edits.at(First) >= Here.StatementStart;
  }
  return Node && llvm::any_of(Node->children(), [&](const Stmt *Child) {
           return mentionsCurrentDeclaration(Child);
         });
}

/// In C++ a compound literal is a temporary. One that is used as an object gets
/// a variable:  f(&(int){1})  ->  int literal; f(&pemap_literal(literal, {1}))
void Converter::convertCompoundLiteral(const CompoundLiteralExpr &Literal) {
  TokenRange Whole = range(&Literal);
  TokenRange Values = range(Literal.getInitializer());
  if (!NeedObject.contains(&Literal) || Measured.contains(&Literal)) {
    // The list has become an expression, and its type would now be a cast.
    if (const auto *List = dyn_cast<InitListExpr>(Literal.getInitializer());
        List && List->getType()->isRecordType() && needsAssignments(*List))
      Edits.replace({Whole.Begin, Values.Begin}, "");
    return;
  }
  if (hasRunTimeSize(Literal.getType())) {
    refuse(Literal.getBeginLoc(),
           "a compound literal of variably modified type");
    return;
  }
  std::string Name = Renamed.fresh("literal");
  if (const TagDecl *Tag =
          Context.getBaseElementType(Literal.getType())->getAsTagDecl();
      Tag && TagStatements.contains(Tag) &&
      TagStatements[Tag] == Here.StatementStart)
    hoist(*Tag);
  if (Literal.isFileScope()) {
    if (mentionsCurrentDeclaration(&Literal))
      refuse(Literal.getBeginLoc(),
             "a compound literal that points into its own declaration");
    std::string Definition = "static " + declare(Literal.getType(), Name) +
                             " = " + Edits.text(Values);
    Edits.insert(Here.StatementStart, Definition + ";\n");
    Edits.replace(Whole, Name);
    return;
  }
  // With no initialiser, a jump may pass the variable.
  Qualifiers Dropped;
  QualType Type = Context.getUnqualifiedArrayType(Literal.getType(), Dropped);

  std::string Definition =
      declare(Type, Name) + (hasConstMember(Context, Type) ? " = {}" : "");
  Edits.insert(Here.StatementStart, Definition + "; ");
  Edits.replace({Whole.Begin, Values.Begin}, "");
  Edits.wrap(Whole, "pemap_literal(" + Name + ", ", ")");
  UsesLiteralHelper = true;
}

} // namespace pemap::rewrite
