#include "Converter.h"

using namespace clang;

namespace pemap::rewrite {

void Converter::convertDeclaration(const Decl &Node) {
  for (const auto *Aligned : Node.specific_attrs<AlignedAttr>()) {
    // C++ allows alignas in fewer places.
    if (!Aligned->isAlignas() || Aligned->isInherited() ||
        !Converted.insert(Aligned->getLocation()).second)
      continue;
    unsigned Keyword = Edits.at(Aligned->getLocation());
    Edits.respell(Keyword,
                  Aligned->isAlignmentExpr() ? "aligned" : "aligned(alignof");
    Edits.wrap({Keyword, Edits.skipBrackets(Keyword + 1)}, "__attribute__((",
               Aligned->isAlignmentExpr() ? "))" : ")))");
  }
  if (const auto *Declarator = dyn_cast<DeclaratorDecl>(&Node);
      Declarator && Declarator->getTypeSourceInfo() && !isa<ParmVarDecl>(Node))
    supplyInt(*Declarator, Declarator->getTypeSourceInfo()->getTypeLoc());

  if (const auto *Typedef = dyn_cast<TypedefNameDecl>(&Node)) {
    supplyInt(*Typedef, Typedef->getTypeSourceInfo()->getTypeLoc());

  } else if (const auto *Tag = dyn_cast<TagDecl>(&Node)) {
    convertTag(*Tag);
  } else if (const auto *Function = dyn_cast<FunctionDecl>(&Node)) {
    convertFunction(*Function);
  } else if (const auto *Parameter = dyn_cast<ParmVarDecl>(&Node)) {
    convertParameter(*Parameter);
  } else if (const auto *Variable = dyn_cast<VarDecl>(&Node)) {
    convertVariable(*Variable);
  }
}

void Converter::convertVariable(const VarDecl &Variable) {
  bool IsDeduced = Variable.getType()->getContainedAutoType() != nullptr;
  if (Variable.getStorageClass() == SC_Register &&
      Variable.hasAttr<AsmLabelAttr>())
    refuse(Variable.getLocation(), "a variable in a named register");
  if (Variable.getStorageClass() == SC_Auto && !IsDeduced)
    eraseKeyword(tok::kw_auto,
                 Edits.range({Variable.getBeginLoc(), Variable.getLocation()}));
  const Expr *Value = Variable.getInit();
  if (!Value)
    return;
  if (IsDeduced)
    keepType(Value);
  if (!IsDeduced || !hasRunTimeSize(Variable.getType()))
    convertTo(Value, Variable.getType(), Renamed.of(Variable));
}

/// GCC's C++ evaluates the lengths in a typedef late, or crashes on them, but
/// gets those of a variable right:
///   typedef int row[n];  ->  int (*p)[n]; typedef __typeof__(*p) row;
void Converter::convertRunTimeTypedefs(const DeclStmt &Group) {
  if (llvm::none_of(Group.decls(), [](const Decl *Member) {
        const auto *Typedef = dyn_cast<TypedefDecl>(Member);
        return Typedef && hasRunTimeSize(Typedef->getUnderlyingType());
      }))
    return;
  TokenRange Tokens = range(&Group);
  eraseKeyword(tok::kw_typedef, Tokens);
  for (const Decl *Member : Group.decls()) {
    const auto *Typedef = dyn_cast<TypedefDecl>(Member);
    if (!Typedef)
      continue;
    std::string Pointer = Renamed.fresh(Typedef->getName() + "_shape");
    Edits.respell(Edits.at(Typedef->getLocation()), "(*" + Pointer + ")");
    Edits.wrap({Tokens.End - 1, Tokens.End}, "",
               " typedef __typeof__(*" + Pointer + ") " + Renamed.of(*Typedef) +
                   ";");
  }
}

void Converter::eraseKeyword(tok::TokenKind Keyword, TokenRange Range) {
  for (unsigned Index = Range.Begin; Index < Range.End; ++Index)
    if (Edits.is(Index, Keyword))
      Edits.respell(Index, "");
}

/// Writes the int that old C leaves out.
void Converter::supplyInt(const NamedDecl &Named, TypeLoc Type) {
  SourceLocation Start = Named.getLocation();
  for (; Type.getNextTypeLoc(); Type = Type.getNextTypeLoc())
    if (Type.getAs<PointerTypeLoc>() || Type.getAs<ParenTypeLoc>())
      Start = Type.getLocalSourceRange().getBegin();
  auto Builtin = Type.getAs<BuiltinTypeLoc>();
  if (!Builtin || !Builtin.getType()->isSpecificBuiltinType(BuiltinType::Int) ||
      !Named.getIdentifier() ||
      (Builtin.getBuiltinLoc().isValid() &&
       Edits[Edits.at(Builtin.getBuiltinLoc())].isOneOf(tok::kw_int,
                                                        tok::kw_signed)))
    return;
  unsigned Index = Edits.at(Start);
  if (Index == 0 || isa<ParmVarDecl>(Named) || !Edits.is(Index - 1, tok::comma))
    Edits.wrap({Index, Index + 1}, "int ", "");
}

void Converter::convertTag(const TagDecl &Tag) {
  if (const auto *Enum = dyn_cast<EnumDecl>(&Tag);
      Enum && !Enum->isFixed() && Enum->isFirstDecl() &&
      !Enum->isThisDeclarationADefinition())
    refuse(Tag.getLocation(), "an enum that is used before it is defined");
  if (!Tag.isThisDeclarationADefinition())
    return;
  // A struct with no member has size 0 in GNU C, and 1 in C++.
  if (const auto *Record = dyn_cast<RecordDecl>(&Tag);
      Record && Record->field_empty())
    Edits.insert(Edits.at(Tag.getBraceRange().getEnd()),
                 " char pemap_nothing[0]; ");
  // In C, what a struct declares belongs to the scope around it.
  if (Tag.getLexicalDeclContext()->isRecord() &&
      (Tag.getIdentifier() || Tag.isEnum()))
    hoist(Tag);
}

/// Moves the definition of \p Tag before the declaration or statement it is in.
void Converter::hoist(const TagDecl &Tag) {
  if (!Hoisted.insert(&Tag).second)
    return;
  unsigned Statement =
      std::exchange(Here.StatementStart, TagStatements.lookup(&Tag));
  std::string Name = spellTag(Tag);
  TokenRange Definition =
      Edits.range({Tag.getBeginLoc(), Tag.getBraceRange().getEnd()});
  while (Edits.is(Definition.End, tok::kw___attribute))
    Definition.End = Edits.skipBrackets(Definition.End + 1);
  Edits.insert(Here.StatementStart, Edits.text(Definition) + "; ");
  Edits.replace(Definition, Edits.is(Definition.End, tok::semi) ? "" : Name);
  Here.StatementStart = Statement;
}

/// The index of the '=', ',' or ';' after the declarator of \p Named.
unsigned Converter::declaratorEnd(const NamedDecl &Named) const {
  return Edits.find(Edits.at(Named.getLocation()),
                    {tok::equal, tok::comma, tok::semi});
}

static bool isConstant(const ASTContext &Context, QualType Type) {
  return Context.getBaseElementType(Type).isConstQualified();
}

/// Whether C++ demands an initialiser that \p Variable lacks.
static bool lacksInitializer(const VarDecl &Variable) {
  const ASTContext &Context = Variable.getASTContext();
  return !Variable.hasInit() && (isConstant(Context, Variable.getType()) ||
                                 hasConstMember(Context, Variable.getType()));
}

void Converter::initializeConstant(const VarDecl &Variable) {
  if (lacksInitializer(Variable))
    Edits.insert(declaratorEnd(Variable), " = {}");
}

/// Gives each declarator of \p Group a declaration of its own, and keeps the
/// initialisers where they are.
void Converter::redeclare(
    ArrayRef<Decl *> Group, unsigned Start,
    llvm::function_ref<Redeclaration(const DeclaratorDecl &)> Spell) {
  for (const Decl *Member : Group) {
    if (const auto *Tag = dyn_cast<TagDecl>(Member);
        Tag && Tag->isThisDeclarationADefinition())
      hoist(*Tag);
    const auto *Declarator = dyn_cast<DeclaratorDecl>(Member);
    if (!Declarator)
      continue;
    if (llvm::any_of(Member->attrs(), [](const Attr *Attribute) {
          return !Attribute->isImplicit() && !isa<UnusedAttr>(Attribute);
        }))
      refuse(Member->getLocation(),
             "attributes on a declaration that must be split");
    Redeclaration New = Spell(*Declarator);
    unsigned End = declaratorEnd(*Declarator);
    Edits.replace({Start, End}, New.Head);
    const auto *Variable = dyn_cast<VarDecl>(Member);
    if (Variable && Variable->hasInit())
      End = range(Variable->getInit()).End;
    Edits.respell(End, ";" + New.Tail);
    Start = End + 1;
  }
}

namespace {
/// What a declaration at file scope must become, given all its others.
struct Role {
  bool Defines = false;
  bool NeedsExtern = false;
  /// C++ can declare an internal variable twice only in an unnamed namespace.
  bool NeedsNamespace = false;
};
} // namespace

static Role roleOf(const DeclaratorDecl &Declarator) {
  const auto *Variable = dyn_cast<VarDecl>(&Declarator);
  if (!Variable)
    return {};
  const VarDecl *Definition = Variable->getDefinition();
  unsigned Definitions = 0;
  for (const VarDecl *Other : Variable->redecls()) {
    if (Other->isThisDeclarationADefinition() == VarDecl::DeclarationOnly)
      continue;
    ++Definitions;
    if (!Definition)
      Definition = Other->getActingDefinition();
  }
  bool Defines = Variable == Definition;
  if (!Variable->hasExternalFormalLinkage())
    return {Defines, Definitions > 1 && !Defines, Definitions > 1};
  // A constant would be internal in C++.
  return {Defines,
          !Variable->hasExternalStorage() &&
              (!Defines ||
               isConstant(Variable->getASTContext(), Variable->getType())),
          false};
}

void Converter::convertFileScopeGroup(ArrayRef<Decl *> Group) {
  auto Declarators = llvm::to_vector(
      llvm::make_filter_range(Group, llvm::IsaPred<DeclaratorDecl>));
  bool MustSplit = false;
  size_t Externs = 0;
  for (const Decl *Member : Declarators) {
    Role Needed = roleOf(cast<DeclaratorDecl>(*Member));
    if (Needed.Defines)
      initializeConstant(cast<VarDecl>(*Member));
    Externs += Needed.NeedsExtern;
    MustSplit |= Needed.NeedsNamespace;
  }
  if (!MustSplit && Externs == 0)
    return;
  if (!MustSplit && Declarators.size() == 1) {
    unsigned First = Edits.at(Declarators.front()->getBeginLoc());
    Edits.insert(First, "extern ");
    return;
  }
  redeclare(Group, Here.StatementStart, [&](const DeclaratorDecl &Member) {
    Role Needed = roleOf(Member);
    std::string Head =
        Needed.NeedsNamespace ? "extern \"C++\" { namespace { " : "";
    const auto *Variable = dyn_cast<VarDecl>(&Member);
    if (Needed.NeedsExtern || (Variable && Variable->hasExternalStorage()))
      Head += "extern ";
    else if (!Needed.NeedsNamespace && !Member.hasExternalFormalLinkage())
      Head += "static ";
    if (Variable && Variable->getTLSKind() != VarDecl::TLS_None)
      Head += "thread_local ";
    Head += declare(Variable ? Variable->getType()
                             : typeOf(cast<FunctionDecl>(Member)),
                    Renamed.of(Member));
    return Redeclaration{Head, Needed.NeedsNamespace ? " } }" : ""};
  });
}

/// C++ lets a jump pass a declaration only if it has no initialiser:
///   const int n = f(), m = n;  ->  int n; n = f(); int m; m = n;
void Converter::convertLocalGroup(const DeclStmt &Group) {
  convertRunTimeTypedefs(Group);
  const ForStmt *Loop = LoopStarts.lookup(&Group);
  TokenRange Scope = {range(&Group).End,
                      Loop ? range(Loop).End : Here.BlockEnd};
  bool IsPassed = llvm::any_of(Jumps, [&](std::pair<unsigned, unsigned> Jump) {
    return Scope.contains(Jump.second) && !Scope.contains(Jump.first);
  });
  bool MustSplit = false;
  for (const Decl *Member : Group.decls()) {
    const auto *Variable = dyn_cast<VarDecl>(Member);
    if (!Variable || Variable->hasExternalStorage())
      continue;
    if (!IsPassed || !Variable->hasLocalStorage())
      initializeConstant(*Variable);
    else
      MustSplit |= Variable->hasInit() || lacksInitializer(*Variable);
  }
  if (!MustSplit)
    return;
  if (Loop) {
    refuse(Group.getBeginLoc(), "a jump into a loop that declares its counter");
    return;
  }

  redeclare(
      llvm::to_vector(Group.decls()), range(&Group).Begin,
      [&](const DeclaratorDecl &Member) {
        const auto *Variable = dyn_cast<VarDecl>(&Member);
        std::string Name = Renamed.of(Member);
        if (!Variable)
          return Redeclaration{
              declare(typeOf(cast<FunctionDecl>(Member)), Name), ""};
        if (hasConstMember(Context, Member.getType()))
          refuse(Member.getLocation(),
                 "a jump past a struct with a const member");
        Qualifiers Kept;
        QualType Type = Context.getUnqualifiedArrayType(Member.getType(), Kept);
        Kept.removeConst();
        std::string Head = declare(Context.getQualifiedType(Type, Kept), Name);
        if (!Variable->hasInit())
          return Redeclaration{Head, ""};
        if (Type->isScalarType() ||
            (Type->isRecordType() && !Kept.hasVolatile()))
          return Redeclaration{Head + "; " + Name, ""};
        return Redeclaration{Head + "; { " + declare(Type, "pemap_initial"),
                             " __builtin_memcpy((void *)&" + Name +
                                 ", &pemap_initial, sizeof pemap_initial); }"};
      });
}

} // namespace pemap::rewrite
