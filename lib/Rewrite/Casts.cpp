#include "Converter.h"

#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap::rewrite {

void Converter::addCast(const Expr *Value, const Twine &Type) {
  bool BindsLooser =
      isa<BinaryOperator, AbstractConditionalOperator>(Value->IgnoreImpCasts());
  Edits.wrap(range(Value), "(" + Type + (BindsLooser ? ")(" : ")"),
             BindsLooser ? ")" : "");
}

void Converter::addNumericCast(const Expr *Value, QualType Target) {
  TokenRange Tokens = range(Value);
  std::string Digits = Log.PP.getSpelling(Edits[Tokens.Begin]);
  if (isa<IntegerLiteral>(Value->IgnoreImpCasts()) &&
      Value->getBeginLoc().isFileID() &&
      Context.hasSameType(Target, Context.DoubleTy) && Digits[0] != '0' &&
      llvm::all_of(Digits, llvm::isDigit))
    Edits.respell(Tokens.Begin, Digits + ".0");
  else
    addCast(Value, declare(Target));
}

/// The text of \p Value, to be written a second time; empty if that would
/// repeat an effect.
std::string Converter::repeat(const Expr *Value) {
  return Value->HasSideEffects(Context) ? "" : Edits.text(range(Value));
}

bool Converter::isNullInCxx(const Expr *Value) const {
  Value = Value->IgnoreParenImpCasts();
  if (const auto *Number = dyn_cast<IntegerLiteral>(Value))
    return Number->getValue().isZero();
  SourceLocation Loc = Value->getBeginLoc();
  return Value->getType()->isNullPtrType() ||
         (isa<CStyleCastExpr>(Value) && Loc.isMacroID() &&
          Log.isSpelledBySystem(Loc) && Value->getType()->isVoidPointerType() &&
          Lexer::getImmediateMacroName(Loc, Log.Sources,
                                       Context.getLangOpts()) == "NULL");
}

static bool convertsInCxx(const ASTContext &Context, QualType From,
                          QualType To) {
  if (!From->isPointerType())
    return false;
  Qualifiers Had;
  Qualifiers Has;
  QualType Source =
      Context.getUnqualifiedArrayType(From->getPointeeType(), Had);
  QualType Target = Context.getUnqualifiedArrayType(To->getPointeeType(), Has);
  return (Had.getCVRQualifiers() & ~Has.getCVRQualifiers()) == 0 &&
         (Context.hasSameType(Source, Target) ||
          (Target->isVoidType() && !Source->isFunctionType()));
}

void Converter::convertTo(const Expr *Value, QualType Target, StringRef Like) {
  Target = Target.getAtomicUnqualifiedType();
  if (isa<InitListExpr>(Value->IgnoreImpCasts()) || !Target->isScalarType())
    return;
  QualType Source = typeOf(Value);
  if (Target->isPointerType()) {
    if (isNullInCxx(Value) || convertsInCxx(Context, Source, Target))
      return;
    // Spelling the type would evaluate its sizes again.
    if (!hasRunTimeSize(Target))
      addCast(Value, declare(Target));
    else if (!Like.empty())
      addCast(Value, "__typeof__(" + Like + ")");
    else
      refuse(Value->getExprLoc(),
             "this conversion to a pointer to a variable-length array");
  } else if (Target->isBooleanType()) {
    return;
  } else if (Source->isPointerType()) {
    addCast(Value, declare(Target) + ")(__INTPTR_TYPE__");
  } else if (Source->isAnyComplexType() && !Target->isAnyComplexType()) {
    Edits.wrap(range(Value), "(" + declare(Target) + ")__real__(", ")");
  } else if (Target->isEnumeralType() && !Context.hasSameType(Source, Target)) {
    addCast(Value, declare(Target));
  }
}

static bool narrows(const ASTContext &Context, const Expr *Value,
                    QualType Target) {
  QualType Source = Value->getType().getAtomicUnqualifiedType();
  if (Context.hasSameUnqualifiedType(Source, Target))
    return false;
  if (Source->isAnyComplexType() || Target->isAnyComplexType())
    return true;
  if (Source->isRealFloatingType()) {
    if (!Target->isRealFloatingType())
      return true;
    llvm::APFloat Number(0.0);
    bool Inexact = false;
    return Context.getFloatingTypeOrder(Source, Target) > 0 &&
           (!isa<FloatingLiteral, UnaryOperator>(Value) ||
            !Value->EvaluateAsFloat(Number, Context) ||
            (Number.convert(Context.getFloatTypeSemantics(Target),
                            llvm::APFloat::rmNearestTiesToEven, &Inexact) &
             llvm::APFloat::opOverflow) != 0);
  }

  std::optional<llvm::APSInt> Number = Value->getIntegerConstantExpr(Context);
  if (Target->isRealFloatingType())
    return !Number || Number->getSignificantBits() >
                          llvm::APFloat::semanticsPrecision(
                              Context.getFloatTypeSemantics(Target));
  unsigned Width = Context.getIntWidth(Target);
  bool IsSigned = Target->isSignedIntegerType();
  if (Number)
    return !llvm::APSInt::isSameValue(
        *Number, llvm::APSInt(Number->extOrTrunc(Width), !IsSigned));
  return Context.getIntWidth(Source) >= Width ||
         (Source->isSignedIntegerType() && !IsSigned);
}

/// Converts where C++ forbids narrowing.
void Converter::convertElement(const Expr *Value, QualType Target) {
  Target = Target.getAtomicUnqualifiedType();
  const Expr *Written = Value->IgnoreImpCasts();
  QualType Source = Written->getType().getAtomicUnqualifiedType();
  bool NeedsCast =
      Source->isArithmeticType()
          ? Target->isArithmeticType() && !Target->isEnumeralType() &&
                (Target->isAnyComplexType() || !Source->isAnyComplexType()) &&
                narrows(Context, Written, Target)
          : Target->isBooleanType();
  if (NeedsCast && !isa<InitListExpr>(Written))
    addCast(Value, declare(Target));
  else
    convertTo(Value, Target, elementLike(Target));
}

/// An element of the array that is being declared, if that has this type.
std::string Converter::elementLike(QualType Type) const {
  if (!Here.Variable || !hasRunTimeSize(Type))
    return "";
  std::string Element = Renamed.of(*Here.Variable);
  QualType Own = Here.Variable->getType();
  for (; Own->isArrayType(); Element += "[0]")
    Own = Context.getAsArrayType(Own)->getElementType();
  return Context.hasSameUnqualifiedType(Own, Type) ? Element : "";
}

/// Gives \p Value its type in C, where sizeof or typeof would see another.
void Converter::keepType(const Expr *Value) {
  const Expr *Inner = Value->IgnoreParenImpCasts();
  QualType Type = Inner->getType();
  const auto *Reference = dyn_cast<DeclRefExpr>(Inner);
  const auto *Unary = dyn_cast<UnaryOperator>(Inner);
  const auto *Binary = dyn_cast<BinaryOperator>(Inner);
  // In C++ true, false and isnan are bool.
  bool Differs =
      isa<CharacterLiteral, AbstractConditionalOperator, StmtExpr>(Inner) ||
      (Reference && isa<EnumConstantDecl>(Reference->getDecl())) ||
      (Unary && Unary->getOpcode() == UO_LNot) ||
      (Binary && (Binary->isComparisonOp() || Binary->isLogicalOp() ||
                  Binary->isCommaOp())) ||
      (isa<IntegerLiteral, CallExpr>(Inner) &&
       Log.isSpelledBySystem(Inner->getBeginLoc()));
  if (!Differs || !Type->isScalarType() || hasRunTimeSize(Type))
    return;
  if (isa<ParenExpr>(Value))
    Edits.wrap(range(Value), "((" + declare(Type.getUnqualifiedType()) + ")",
               ")");
  else
    Edits.wrap(range(Value), "((" + declare(Type.getUnqualifiedType()) + ")(",
               "))");
}

/// An enum with no negative value is unsigned in C, but promotes to int in C++.
void Converter::promoteEnum(const Expr *Operand) {
  const Expr *Inner = Operand->IgnoreParenImpCasts();
  const EnumDecl *Enum = typeOf(Inner)->getAsEnumDecl();
  const auto *Reference = dyn_cast<DeclRefExpr>(Inner);
  const FieldDecl *BitField = Inner->getSourceBitField();
  if (Enum && !(Reference && isa<EnumConstantDecl>(Reference->getDecl())) &&
      Inner->getType()->isUnsignedIntegerType() &&
      !Context.isPromotableIntegerType(Enum->getIntegerType()) &&
      (!BitField ||
       BitField->getBitWidthValue() >= Context.getIntWidth(Context.IntTy)))
    addCast(Operand, declare(Enum->getIntegerType()));
}

void Converter::convertCast(const CastExpr &Cast) {
  const Expr *Operand = Cast.getSubExpr();
  QualType Source = Operand->getType();
  if (isa<ImplicitCastExpr>(Cast)) {
    if (Cast.getCastKind() != CK_LValueToRValue)
      return;
    if (Source->isAtomicType())
      Edits.wrap(range(Operand), "(", ").load()");
    // C++ has no constructor that copies a volatile struct.
    else if (Source->isRecordType() && Source.isVolatileQualified())
      Edits.wrap(range(Operand),
                 "const_cast<" + declare(Cast.getType()) + " &>(", ")");
  } else if (Cast.getCastKind() == CK_ToUnion) {
    refuse(Cast.getBeginLoc(), "a cast to a union");
  } else if (Cast.getCastKind() == CK_PointerToIntegral) {
    if (Cast.getType()->isEnumeralType() ||
        Context.getTypeSize(Cast.getType()) < Context.getTypeSize(Source))
      addCast(Operand, "__INTPTR_TYPE__");
  } else if (Cast.getType()->isRealType() && !Cast.getType()->isBooleanType() &&
             Operand->IgnoreImpCasts()->getType()->isAnyComplexType()) {
    Edits.wrap(range(Operand), "__real__(", ")");
  }
}

} // namespace pemap::rewrite
