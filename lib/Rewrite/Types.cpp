#include "Converter.h"

#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap::rewrite {

static std::string join(const Twine &Specifiers,
                        const std::string &Declarator) {
  return (Specifiers + (Declarator.empty() ? "" : " ") + Declarator).str();
}

bool Converter::canName(const TypedefNameDecl &Typedef) const {
  SourceLocation Defined = Typedef.getFirstDecl()->getLocation();
  if (Defined.isInvalid())
    return true;
  // The C library's private names, like __compar_fn_t, help no reader.
  if (Typedef.getName().starts_with("__") &&
      Typedef.getUnderlyingType()->isPointerType())
    return false;
  // A declaration may be put at the start of the current statement.
  return !Renamed.mayBeHidden(Typedef) &&
         !Typedef.getUnderlyingType()->isAtomicType() &&
         Log.Sources.isBeforeInTranslationUnit(
             Defined, Edits[Here.StatementStart].getLocation());
}

std::string Converter::spellTag(const TagDecl &Tag) {
  if (Tag.getIdentifier())
    return (Tag.getKindName() + " " + Renamed.of(Tag)).str();
  const TypedefNameDecl *Typedef = Tag.getTypedefNameForAnonDecl();
  if (Typedef && canName(*Typedef))
    return Renamed.of(*Typedef);
  if (!Log.isUsers(Tag.getLocation())) {
    rewrite::refuse(Log, Edits[Here.StatementStart].getLocation(),
                    "a conversion to a system type that has no name");
    return "";
  }
  if (!InventedTags.contains(&Tag)) {
    std::string Name = Renamed.fresh(Typedef ? Typedef->getName() + "_tag"
                                             : "unnamed_" + Tag.getKindName());
    InventedTags[&Tag] = Name;
    unsigned Brace = Edits.at(Tag.getBraceRange().getBegin());
    Edits.respell(Brace, Name + " {");
    if (Tag.getLexicalDeclContext()->isRecord())
      hoist(Tag);
  }
  return (Tag.getKindName() + " " + InventedTags[&Tag]).str();
}

std::string Converter::spellParameters(QualType FunctionType) {
  const auto *Prototype = FunctionType->getAs<FunctionProtoType>();
  if (!Prototype)
    return "...";
  std::vector<std::string> Parameters;
  for (QualType Parameter : Prototype->param_types())
    Parameters.push_back(declare(parameterType(Parameter)));
  if (Prototype->isVariadic())
    Parameters.emplace_back("...");
  return llvm::join(Parameters, ", ");
}

/// A declaration of \p Declarator with \p Type, valid where the walk is.
std::string Converter::declare(QualType Type, std::string Declarator) {
  std::string Qualifiers =
      std::string(Type.isLocalConstQualified() ? "const " : "") +
      (Type.isLocalVolatileQualified() ? "volatile " : "");
  const clang::Type *Bare = Type.getTypePtr();
  if (const auto *Typedef = dyn_cast<TypedefType>(Bare);
      Typedef && canName(*Typedef->getDecl()))
    return join(Qualifiers + Renamed.of(*Typedef->getDecl()), Declarator);
  // What va_list decays to has no name.
  if (const auto *Decayed = dyn_cast<DecayedType>(Bare);
      Decayed && Context.hasSameType(Decayed->getOriginalType(),
                                     Context.getBuiltinVaListType()))
    return join("__builtin_va_list", Declarator);
  if (const auto *Tag = dyn_cast<TagType>(Bare))
    return join(Qualifiers + spellTag(*Tag->getDecl()->getDefinitionOrSelf()),
                Declarator);
  if (const auto *Pointer = dyn_cast<PointerType>(Bare))
    return declare(Pointer->getPointeeType(),
                   StringRef('*' + Qualifiers + Declarator).rtrim().str());
  if (const auto *Atomic = dyn_cast<AtomicType>(Bare))
    return join(Qualifiers + "std::atomic<" + declare(Atomic->getValueType()) +
                    '>',
                Declarator);

  if (isa<ArrayType, FunctionType>(Bare) && Declarator.starts_with('*'))
    Declarator = '(' + Declarator + ')';
  if (const auto *Function = dyn_cast<FunctionType>(Bare))
    return declare(Function->getReturnType(),
                   Declarator + '(' + spellParameters(Type) + ')');
  if (isa<ArrayType>(Bare)) {
    const ArrayType *Array = Context.getAsArrayType(Type);
    std::string Size;
    if (const auto *Fixed = dyn_cast<ConstantArrayType>(Array))
      Size = std::to_string(Fixed->getZExtSize());
    else if (const auto *Variable = dyn_cast<VariableArrayType>(Array);
             Variable && Variable->getSizeExpr())
      Size = Edits.text(range(Variable->getSizeExpr()));
    return declare(Array->getElementType(), Declarator + '[' + Size + ']');
  }

  QualType Plainer = Type.getSingleStepDesugaredType(Context);
  if (Plainer != Type)
    return declare(Plainer, Declarator);
  PrintingPolicy Policy = Context.getPrintingPolicy();
  Policy.Bool = true;
  return join(Qualifiers + QualType(Bare, 0).getAsString(Policy), Declarator);
}

/// C++ has no parameters of variable size, so they are passed as addresses.
QualType Converter::parameterType(QualType Declared) const {
  if (!hasRunTimeSize(Declared))
    return Declared.getUnqualifiedType();
  Qualifiers OfElements =
      Context.getBaseElementType(Declared->getPointeeType()).getQualifiers();
  OfElements.removeRestrict();
  return Context.getPointerType(
      Context.getQualifiedType(Context.VoidTy, OfElements));
}

/// The one type that every declaration of \p Function gets.
QualType Converter::typeOf(const FunctionDecl &Function) const {
  const FunctionDecl *Definition = Function.getDefinition();
  const FunctionDecl *Chosen = Definition;
  for (const FunctionDecl *Other : Function.redecls())
    if (Other->hasWrittenPrototype() && !Other->isImplicit() &&
        !(Chosen && Chosen->hasWrittenPrototype()))
      Chosen = Other;
  if (!Chosen)
    return Function.getType();
  if (Chosen->getType()->isFunctionNoProtoType())
    return Context.getFunctionType(Chosen->getReturnType(), {}, {});
  // Not the type that Clang merged with earlier declarations.
  const TypeSourceInfo *Written = Chosen->getTypeSourceInfo();
  return Written && Written->getType()->isFunctionProtoType()
             ? Written->getType()
             : Chosen->getType();
}

/// The type that \p Value has in C++ once it is converted, as far as pointers
/// and enums go, after arrays and functions have decayed.
QualType Converter::typeOf(const Expr *Value) const {
  Value = Value->IgnoreParenImpCasts();
  QualType Type = Context.getAdjustedParameterType(Value->getType())
                      .getAtomicUnqualifiedType();
  auto PointsToConst = [&](const Expr *Operand) {
    QualType OfOperand = typeOf(Operand);
    return OfOperand->isPointerType() &&
           OfOperand->getPointeeType().isConstQualified();
  };
  auto WithConstPointee = [&] {
    return Context.getPointerType(Type->getPointeeType().withConst());
  };

  if (isa<StringLiteral, PredefinedExpr>(Value))
    return WithConstPointee();
  if (const auto *Reference = dyn_cast<DeclRefExpr>(Value)) {
    if (const auto *Function = dyn_cast<FunctionDecl>(Reference->getDecl()))
      return Context.getPointerType(typeOf(*Function));
    if (isa<EnumConstantDecl>(Reference->getDecl()))
      return Context.getCanonicalTagType(
          cast<EnumDecl>(Reference->getDecl()->getDeclContext()));
  } else if (const auto *Unary = dyn_cast<UnaryOperator>(Value)) {
    const Expr *Operand = Unary->getSubExpr()->IgnoreParens();
    if (Type->isFunctionPointerType() &&
        (Operand->getType()->isFunctionType() ||
         Value->getType()->isFunctionType()))
      return typeOf(Operand);
    if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Operand);
        Element && Unary->getOpcode() == UO_AddrOf &&
        PointsToConst(Element->getBase()))
      return WithConstPointee();
  } else if (const auto *Binary = dyn_cast<BinaryOperator>(Value)) {
    if (Binary->isCommaOp())
      return typeOf(Binary->getRHS());
    if (Binary->isAdditiveOp() && Type->isPointerType() &&
        (PointsToConst(Binary->getLHS()) || PointsToConst(Binary->getRHS())))
      return WithConstPointee();
  } else if (const auto *Choice = dyn_cast<ConditionalOperator>(Value)) {
    QualType First = typeOf(Choice->getTrueExpr());
    QualType Second = typeOf(Choice->getFalseExpr());
    if (First->isEnumeralType() && Context.hasSameType(First, Second))
      return First;
    if (Type->isPointerType() &&
        llvm::any_of(ArrayRef{First, Second}, [](QualType Branch) {
          return Branch->isPointerType() &&
                 Branch->getPointeeType().isConstQualified();
        }))
      return WithConstPointee();
  } else if (const auto *Block = dyn_cast<StmtExpr>(Value)) {
    if (const auto *Last =
            dyn_cast_or_null<Expr>(Block->getSubStmt()->body_back()))
      return typeOf(Last);
  }
  return Type;
}

} // namespace pemap::rewrite
