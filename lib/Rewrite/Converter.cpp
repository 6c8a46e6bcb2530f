#include "Converter.h"

#include "clang/AST/StmtOpenMP.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace pemap::rewrite {

constexpr StringRef LiteralHelper = R"(
// A compound literal of C lives to the end of its block, so it is kept in a
// variable.
template <class T> struct pemap_same { using type = T; };
template <class T>
static T &pemap_literal(T &object, const typename pemap_same<T>::type &value) {
  __builtin_memcpy((void *)&object, (const void *)&value, sizeof object);
  return object;
}

)";

std::string Converter::convert() {
  ShouldWalkTypesOfTypeLocs = false;
  convertKeywords();

  // Declarations are grouped by the ';' or the body that ends them.
  std::vector<Decl *> Members;
  llvm::DenseMap<unsigned, unsigned> DefinitionEnds;
  for (Decl *Member : Context.getTranslationUnitDecl()->decls()) {
    if (Member->isImplicit() || !Log.isUsers(Member->getLocation()) ||
        isa<EmptyDecl>(Member))
      continue;
    Members.push_back(Member);
    if (auto *Function = dyn_cast<FunctionDecl>(Member);
        Function && Function->doesThisDeclarationHaveABody())
      DefinitionEnds[Edits.at(Function->getLocation())] =
          range(Function->getBody()).End;
  }
  std::set<unsigned> Starts = {0};
  for (unsigned Index = 0; Index < Edits.size();) {
    if (DefinitionEnds.contains(Index))
      Starts.insert(Index = DefinitionEnds[Index]);
    else if (Edits.is(Index, tok::l_brace))
      Index = Edits.skipBrackets(Index);
    else if (Edits.is(Index++, tok::semi))
      Starts.insert(Index);
  }
  std::map<unsigned, std::vector<Decl *>> Groups;
  for (Decl *Member : Members)
    Groups[*std::prev(Starts.upper_bound(Edits.at(Member->getLocation())))]
        .push_back(Member);

  for (const auto &[Start, Group] : Groups) {
    Here.FileScopeStart = Here.StatementStart = Start;
    for (Decl *Member : Group)
      TraverseDecl(Member);
    convertFileScopeGroup(Group);
  }
  // First of all, since the user's macros could break it.
  UsesAtomics |= llvm::any_of(Log.Inclusions, [](const Inclusion &Included) {
    return Included.IsSystem && Included.Name == "stdatomic.h";
  });
  return std::string(UsesAtomics ? "#include <atomic>\n" : "") +
         (UsesLiteralHelper ? LiteralHelper.str() : "");
}

static std::optional<StringRef> spellingInCxx(const Token &Word) {
  switch (Word.getKind()) {
  case tok::kw__Bool:
    return "bool";
  case tok::kw__Static_assert:
    return "static_assert";
  case tok::kw__Alignof:
    return "alignof";
  case tok::kw__Thread_local:
    return "thread_local";
  case tok::kw__Noreturn:
    return "__attribute__((__noreturn__))";
  case tok::kw___auto_type:
    return "auto";
  case tok::kw_register:
    return "";
  case tok::kw_restrict:
  case tok::kw_typeof:
    if (Word.getIdentifierInfo()->getName().starts_with("__"))
      return std::nullopt;
    return Word.is(tok::kw_restrict) ? "__restrict__" : "__typeof__";
  default:
    return std::nullopt;
  }
}

void Converter::convertKeywords() {
  // C lets a run of specifiers repeat a qualifier.
  std::set<tok::TokenKind> Qualifiers;
  for (unsigned Index = 0; Index < Edits.size(); ++Index) {
    const Token &Word = Edits[Index];
    if (Word.isLiteral() || !Word.getIdentifierInfo())
      Qualifiers.clear();
    else if (Word.isOneOf(tok::kw_const, tok::kw_volatile, tok::kw_restrict) &&
             !Qualifiers.insert(Word.getKind()).second)
      Edits.respell(Index, "");
    else if (std::optional<StringRef> Spelling = spellingInCxx(Word))
      Edits.respell(Index, *Spelling);
    else if (Word.isOneOf(tok::kw__BitInt, tok::kw_typeof_unqual))
      refuse(Word.getLocation(),
             "'" + Word.getIdentifierInfo()->getName() + "'");
  }
}

bool Converter::TraverseDecl(Decl *Node) {
  if (!Node || Node->isImplicit() || !Walked.insert(Node).second)
    return true;
  llvm::SaveAndRestore Outer(Here);
  Here.Variable = dyn_cast<VarDecl>(Node);
  if (auto *Tag = dyn_cast<TagDecl>(Node)) {
    TagStatements[Tag] = Here.StatementStart;
    Here.Record = dyn_cast<RecordDecl>(Tag);
    Here.MayDefineTag = true;
  } else if (auto *Function = dyn_cast<FunctionDecl>(Node)) {
    Here.MayDefineTag = false;
    // convertFunction decides what an empty parameter list becomes.
    if (FunctionTypeLoc Written = Function->getFunctionTypeLoc())
      Converted.insert(Written.getLParenLoc());
    if (Function->doesThisDeclarationHaveABody()) {
      Here.Function = Function;
      collectJumps(Function->getBody());
    }
  }
  DynamicRecursiveASTVisitor::TraverseDecl(Node);
  convertDeclaration(*Node);
  return true;
}

bool Converter::TraverseCompoundStmt(CompoundStmt *Block) {
  llvm::SaveAndRestore Outer(Here);
  Here.BlockEnd = range(Block).End;
  Here.MayDefineTag = true;
  Here.Record = nullptr;
  for (Stmt *Child : Block->body()) {
    // The last one may be the value of a statement expression.
    if (Child != Block->body_back())
      Discarded.insert(Child);
    // A pragma such as unroll starts the statement, but is not a token.
    const Stmt *First = Child;
    while (const auto *Attributed = dyn_cast<AttributedStmt>(First))
      First = Attributed->getSubStmt();
    if (!isa<CapturedStmt, OMPExecutableDirective>(First))
      Here.StatementStart = Edits.at(First->getBeginLoc());
    TraverseStmt(Child);
  }
  // C23 and GCC let a label end a block.
  unsigned Brace = Here.BlockEnd - 1;
  if (Edits.is(Brace - 1, tok::colon))
    Edits.insert(Brace, "; ");
  return true;
}

bool Converter::TraverseStmt(Stmt *Node) {
  if (!Node)
    return true;
  llvm::SaveAndRestore Outer(Here);
  auto *Value = dyn_cast<Expr>(Node);
  Here.MayDefineTag &= !Value;
  noteUses(*Node);
  // What is not chosen is dropped, so it need not be convertible.
  if (auto *Generic = dyn_cast<GenericSelectionExpr>(Node))
    TraverseStmt(Generic->getResultExpr());
  else if (auto *Choose = dyn_cast<ChooseExpr>(Node))
    TraverseStmt(Choose->getChosenSubExpr());
  else
    DynamicRecursiveASTVisitor::TraverseStmt(Node);
  if (Value)
    convertExpression(*Value);
  else
    convertStatement(*Node);
  return true;
}

bool Converter::TraverseTypeLoc(TypeLoc Node, bool TraverseQualifier) {
  if (!Node)
    return true;
  // The declarators of one declaration share its specifiers.
  if (Node.getAs<TypeOfExprTypeLoc>() &&
      !Converted.insert(Node.getBeginLoc()).second)
    return true;
  if (auto Qualified = Node.getAs<QualifiedTypeLoc>())
    return TraverseTypeLoc(Qualified.getUnqualifiedLoc(), TraverseQualifier);
  DynamicRecursiveASTVisitor::TraverseTypeLoc(Node, TraverseQualifier);
  convertTypeLoc(Node);
  return true;
}

/// The object that \p Place is a member of, or \p Place itself.
static const Expr *wholeObject(const Expr *Place) {
  for (Place = Place->IgnoreParens();;) {
    const auto *Member = dyn_cast<MemberExpr>(Place);
    if (!Member || Member->isArrow())
      return Place;
    Place = Member->getBase()->IgnoreParens();
  }
}

void Converter::noteUses(const Stmt &Parent) {
  if (const auto *Call = dyn_cast<CallExpr>(&Parent)) {
    Called.insert(Call->getCallee()->IgnoreParenImpCasts());
  } else if (const auto *Loop = dyn_cast<ForStmt>(&Parent)) {
    Discarded.insert(Loop->getInc());
    LoopStarts[Loop->getInit()] = Loop;
  } else if (const auto *Unary = dyn_cast<UnaryOperator>(&Parent)) {
    if (Unary->getOpcode() == UO_AddrOf || Unary->isIncrementDecrementOp())
      NeedObject.insert(wholeObject(Unary->getSubExpr()));
  } else if (const auto *Binary = dyn_cast<BinaryOperator>(&Parent)) {
    if (Binary->isAssignmentOp())
      NeedObject.insert(wholeObject(Binary->getLHS()));
  } else if (const auto *Size = dyn_cast<UnaryExprOrTypeTraitExpr>(&Parent)) {
    if (!Size->isArgumentType())
      Measured.insert(Size->getArgumentExpr()->IgnoreParens());
  } else if (const auto *List = dyn_cast<InitListExpr>(&Parent)) {
    const InitListExpr *Meaning =
        List->isSemanticForm() ? List : List->getSemanticForm();
    if (Meaning->isStringLiteralInit())
      BracedStrings.insert(Meaning->getInit(0)->IgnoreParenImpCasts());
  } else if (const auto *Value = dyn_cast<Expr>(&Parent)) {
    if (isa<MemberExpr, CompoundLiteralExpr>(Value) &&
        Value->getType()->isArrayType())
      NeedObject.insert(wholeObject(Value));
  }
}

void Converter::convertStatement(const Stmt &Node) {
  if (const auto *Group = dyn_cast<DeclStmt>(&Node))
    convertLocalGroup(*Group);
  else if (const auto *Return = dyn_cast<ReturnStmt>(&Node))
    convertReturn(*Return);
  else if (const auto *Switch = dyn_cast<SwitchStmt>(&Node))
    convertSwitch(*Switch);
  else if (const auto *Loop = dyn_cast<ForStmt>(&Node))
    convertFor(*Loop);
  else if (const auto *Goto = dyn_cast<IndirectGotoStmt>(&Node))
    convertTo(Goto->getTarget(), Context.VoidPtrTy);
}

void Converter::convertReturn(const ReturnStmt &Return) {
  QualType Wanted = Here.Function->getReturnType();
  const Expr *Value = Return.getRetValue();
  if (!Value && !Wanted->isVoidType())
    Edits.wrap(range(&Return), "", " {}");
  else if (Value && !Wanted->isVoidType())
    convertTo(Value, Wanted);
  else if (Value && !Value->IgnoreImpCasts()->getType()->isVoidType())
    addCast(Value, "void");
}

void Converter::convertSwitch(const SwitchStmt &Switch) {
  // Unpromoted, an enum would lose its unsignedness; labels may not narrow.
  bool HasOddLabel = false;
  QualType Compared = Switch.getCond()->getType();
  for (const SwitchCase *Label = Switch.getSwitchCaseList(); Label;
       Label = Label->getNextSwitchCase()) {
    const auto *Case = dyn_cast<CaseStmt>(Label);
    if (!Case)
      continue;
    for (const Expr *Value : {Case->getLHS(), Case->getRHS()}) {
      if (!Value)
        continue;
      llvm::APSInt Wanted = Value->EvaluateKnownConstInt(Context);
      HasOddLabel |= !Wanted.isRepresentableByInt64() ||
                     !llvm::isInt<32>(Wanted.getExtValue());
      convertElement(Value, Compared);
    }
  }
  if (HasOddLabel)
    promoteEnum(Switch.getCond());
}

/// In C++ the body of a loop may not declare its counter's name again.
void Converter::convertFor(const ForStmt &Loop) {
  const auto *Counters = dyn_cast_or_null<DeclStmt>(Loop.getInit());
  const auto *Body = dyn_cast<CompoundStmt>(Loop.getBody());
  if (!Counters || !Body)
    return;
  auto IsCounter = [&](const Decl *Local) {
    const auto *Named = dyn_cast<NamedDecl>(Local);
    return Named && llvm::any_of(Counters->decls(), [&](const Decl *Counter) {
             return cast<NamedDecl>(Counter)->getDeclName() ==
                    Named->getDeclName();
           });
  };
  if (llvm::any_of(Body->body(), [&](const Stmt *Child) {
        const auto *Group = dyn_cast<DeclStmt>(Child);
        return Group && llvm::any_of(Group->decls(), IsCounter);
      }))
    Edits.wrap(range(Body), "{ ", " }");
}

void Converter::convertTypeLoc(TypeLoc Node) {
  if (auto Tag = Node.getAs<TagTypeLoc>()) {
    if (!Tag.isDefinition())
      return;
    TraverseDecl(Tag.getDecl());
    if (Here.MayDefineTag)
      return;
    // Its scope may grow, and then hide what another declaration named.
    if (Renamed.hasNamesake(*Tag.getDecl()))
      refuse(Tag.getDecl()->getLocation(),
             "a type that is defined here with a name that is declared "
             "elsewhere too");
    hoist(*Tag.getDecl());
  } else if (auto Unprototyped = Node.getAs<FunctionNoProtoTypeLoc>()) {
    if (Converted.insert(Unprototyped.getLParenLoc()).second)
      Edits.wrap(Edits.range(Unprototyped.getLParenLoc()), "", "...");
  } else if (auto TypeOf = Node.getAs<TypeOfExprTypeLoc>()) {
    keepType(TypeOf.getUnderlyingExpr());
  } else if (auto Typedef = Node.getAs<TypedefTypeLoc>()) {
    // In C++ a member hides a type of the same name.
    const TypedefNameDecl *Named = Typedef.getDecl();
    if (Here.Record && !Here.Record->lookup(Named->getDeclName()).empty() &&
        Converted.insert(Typedef.getNameLoc()).second) {
      if (Named->getParentFunctionOrMethod())
        refuse(Typedef.getNameLoc(), "a member named like a local type");
      Edits.wrap(Edits.range(Typedef.getNameLoc()), "::", "");
    }
  } else if (auto Atomic = Node.getAs<AtomicTypeLoc>()) {
    if (!Converted.insert(Atomic.getKWLoc()).second)
      return;
    UsesAtomics = true;
    unsigned Keyword = Edits.at(Atomic.getKWLoc());
    if (Edits.is(Keyword + 1, tok::l_paren)) {
      Edits.replace({Keyword, Keyword + 2}, "std::atomic<");
      Edits.respell(Edits.skipBrackets(Keyword + 1) - 1, ">");
    } else if (Atomic.getValueLoc().getNextTypeLoc()) {
      refuse(Atomic.getKWLoc(), "'_Atomic' after '*' (write '_Atomic(T *)')");
    } else {
      TokenRange Value = Edits.range(Atomic.getValueLoc().getSourceRange());
      Edits.respell(Keyword, "");
      Edits.wrap(Value, "std::atomic<", ">");
    }
  }
}

} // namespace pemap::rewrite
