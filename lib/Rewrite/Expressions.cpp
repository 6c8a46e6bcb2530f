#include "Converter.h"

#include "pemap/Frontend/Syntax.h"

#include "clang/AST/ExprCXX.h"
#include "clang/Basic/Builtins.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap::rewrite {

void Converter::convertExpression(const Expr &Node) {
  if (const auto *Cast = dyn_cast<CastExpr>(&Node)) {
    convertCast(*Cast);
  } else if (const auto *Binary = dyn_cast<BinaryOperator>(&Node)) {
    convertBinary(*Binary);
  } else if (const auto *Unary = dyn_cast<UnaryOperator>(&Node)) {
    convertUnary(*Unary);
  } else if (const auto *Choice =
                 dyn_cast<AbstractConditionalOperator>(&Node)) {
    convertConditional(*Choice);
  } else if (const auto *Reference = dyn_cast<DeclRefExpr>(&Node)) {
    convertReference(*Reference);
  } else if (const auto *Call = dyn_cast<CallExpr>(&Node)) {
    convertCall(*Call);
  } else if (const auto *List = dyn_cast<InitListExpr>(&Node)) {
    convertList(*List);
  } else if (const auto *String = dyn_cast<StringLiteral>(&Node)) {
    convertString(*String);
  } else if (const auto *Literal = dyn_cast<CompoundLiteralExpr>(&Node)) {
    convertCompoundLiteral(*Literal);
  } else if (const auto *Size = dyn_cast<UnaryExprOrTypeTraitExpr>(&Node)) {
    if (!Size->isArgumentType())
      keepType(Size->getArgumentExpr());
  } else if (const auto *Parens = dyn_cast<ParenExpr>(&Node)) {
    // So that NULL stays NULL when a macro around it is expanded.
    if (isa<CStyleCastExpr>(Parens->getSubExpr()) && isNullInCxx(Parens))
      Edits.replace(range(Parens), "NULL");
  } else if (const auto *Generic = dyn_cast<GenericSelectionExpr>(&Node)) {
    keepOnly(Node, Generic->getResultExpr());
  } else if (const auto *Choose = dyn_cast<ChooseExpr>(&Node)) {
    keepOnly(Node, Choose->getChosenSubExpr());
  } else if (const auto *Trait = dyn_cast<TypeTraitExpr>(&Node)) {
    Edits.replace(range(Trait), Trait->getBoolValue() ? "1" : "0");
  } else if (const auto *Name = dyn_cast<PredefinedExpr>(&Node)) {
    if (Here.Function && Renamed.of(*Here.Function) != Here.Function->getName())
      Edits.replace(range(Name), quote(Here.Function->getName()));
    else if (Name->getIdentKind() == PredefinedIdentKind::PrettyFunction)
      Edits.replace(range(Name), "__func__");
  } else if (isa<ImaginaryLiteral>(Node)) {
    std::string Digits = Log.PP.getSpelling(Edits[range(&Node).Begin]);
    llvm::erase_if(Digits,
                   [](char Byte) { return StringRef("ijIJ").contains(Byte); });
    Edits.replace(range(&Node),
                  "((" + declare(Node.getType()) + "){0, " + Digits + "})");
  } else if (const auto *Next = dyn_cast<VAArgExpr>(&Node)) {
    convertVariadic(*Next);
  } else if (const auto *Offset = dyn_cast<OffsetOfExpr>(&Node)) {
    convertOffset(*Offset);
  } else if (isa<EmbedExpr>(Node)) {
    refuse(Node.getBeginLoc(), "#embed");
  }
}

/// C++ passes an enum as an integer, and GCC traps where one is asked for.
void Converter::convertVariadic(const VAArgExpr &Next) {
  if (const EnumDecl *Enum = Next.getType()->getAsEnumDecl())
    Edits.replace(range(&Next),
                  "((" + declare(Next.getType()) + ")__builtin_va_arg(" +
                      Edits.text(range(Next.getSubExpr())) + ", " +
                      declare(Enum->getPromotionType()) + "))");
}

/// In C++ the subscripts must be constants.
void Converter::convertOffset(const OffsetOfExpr &Offset) {
  if (Offset.isIntegerConstantExpr(Context))
    return;
  const TokenRange Whole = range(&Offset);
  const unsigned Comma = Edits.find(Whole.Begin + 2, {tok::comma});
  Edits.replace(Whole, "((__SIZE_TYPE__)&((" +
                           declare(Context.getPointerType(
                               Offset.getTypeSourceInfo()->getType())) +
                           ")0)->" + Edits.text({Comma + 1, Whole.End - 1}) +
                           ")");
}

void Converter::keepOnly(const Expr &Whole, const Expr *Part) {
  TokenRange Outer = range(&Whole);
  TokenRange Inner = range(Part);
  Edits.replace({Outer.Begin, Inner.Begin}, "(");
  Edits.replace({Inner.End, Outer.End}, ")");
}

static bool pointsToNoObject(QualType Type) {
  return Type->isVoidPointerType() || Type->isFunctionPointerType();
}

/// Whether C++ lacks ++ or += for \p Type.
static bool cannotUpdate(QualType Type) {
  return Type->isEnumeralType() || pointsToNoObject(Type);
}

/// Spells an update out:  mode |= x  ->  (mode = (enum m)((unsigned)mode |
/// (x)))
void Converter::convertUpdate(const Expr &Update, const Expr *Target,
                              StringRef Operation, bool YieldsOldValue) {
  QualType Type = Target->getType().getUnqualifiedType();
  QualType Computed = Context.IntTy;
  if (Type->isPointerType())
    Computed = Context.getPointerType(Context.CharTy);
  else if (const EnumDecl *Enum = Type->getAsEnumDecl())
    Computed = Enum->getIntegerType();

  std::string Place = Edits.text(range(Target));
  std::string Setup;
  if (Target->HasSideEffects(Context, /*IncludePossibleEffects=*/false) ||
      (Target->HasSideEffects(Context) && !Target->refersToBitField())) {
    if (Target->refersToBitField())
      refuse(Update.getExprLoc(), "this update of a bit-field");
    // No reference binds to a packed member.
    Setup =
        "auto *pemap_place = &(" + std::exchange(Place, "*pemap_place") + "); ";
  }
  std::string Text = Place + " = (" + declare(Type) + ")((" +
                     declare(Computed) + ")" + Place + ' ' + Operation.str() +
                     ')';
  if (YieldsOldValue && !Discarded.contains(&Update))
    Text = "({ " + Setup + "auto pemap_old = " + Place + "; " + Text +
           "; pemap_old; })";
  else if (!Setup.empty())
    Text = "({ " + Setup + Text + "; })";
  else if (!Discarded.contains(&Update))
    Text = '(' + Text + ')';
  Edits.replace(range(&Update), Text);
}

constexpr StringRef WideBitFieldArithmetic =
    "arithmetic on a bit-field wider than int (cast it first)";

static bool isWideBitField(const Expr *Operand) {
  return pemap::isWideBitField(
      Operand->IgnoreParenImpCasts()->getSourceBitField());
}

/// Whether a function that \p Node is not passed to could notice its effects.
static bool hasSharedEffect(const Stmt *Node) {
  if (!Node || isa<UnaryExprOrTypeTraitExpr>(Node))
    return false;
  const Expr *Changed = nullptr;
  if (const auto *Call = dyn_cast<CallExpr>(Node);
      Call &&
      !(Call->getCalleeDecl() && Call->getCalleeDecl()->hasAttr<ConstAttr>()))
    return true;
  if (const auto *Unary = dyn_cast<UnaryOperator>(Node);
      Unary && Unary->isIncrementDecrementOp())
    Changed = Unary->getSubExpr();
  if (const auto *Binary = dyn_cast<BinaryOperator>(Node);
      Binary && Binary->isAssignmentOp())
    Changed = Binary->getLHS();
  if (Changed) {
    const auto *Name = dyn_cast<DeclRefExpr>(Changed->IgnoreParens());
    if (!Name || !cast<VarDecl>(Name->getDecl())->hasLocalStorage())
      return true;
  }
  return llvm::any_of(Node->children(), hasSharedEffect);
}

void Converter::convertAssignment(const BinaryOperator &Assignment) {
  const Expr *Left = Assignment.getLHS();
  const Expr *Right = Assignment.getRHS();
  QualType Type = Left->getType();
  convertTo(Right, Type, hasRunTimeSize(Type) ? repeat(Left) : "");
  if (Type->isRecordType() && Type.isVolatileQualified())
    Edits.wrap(range(Left),
               "const_cast<" + declare(Type.getUnqualifiedType()) + " &>(",
               ")");

  // In a[rand() % n] = rand(), GCC's C finds the place before it makes the
  // call, unless it has to convert the result. C++17 always starts on the
  // right.
  const auto *Call = dyn_cast<CallExpr>(Right->IgnoreParenNoopCasts(Context));
  if (!Call || !hasSharedEffect(Call) || !hasSharedEffect(Left) ||
      Left->refersToBitField() || Type->isAtomicType() ||
      !(Type->isPointerType() ||
        Context.hasSameUnqualifiedType(Type, Call->getType())) ||
      llvm::any_of(Call->arguments(), hasSharedEffect))
    return;
  Edits.replace(range(&Assignment),
                "({ auto *pemap_place = &(" + Edits.text(range(Left)) +
                    "); *pemap_place = " + Edits.text(range(Right)) + "; })");
}

void Converter::convertBinary(const BinaryOperator &Operator) {
  const Expr *Left = Operator.getLHS();
  const Expr *Right = Operator.getRHS();
  QualType LeftType = Left->getType();
  BinaryOperatorKind Kind = Operator.getOpcode();
  if (Kind == BO_Assign) {
    convertAssignment(Operator);
    return;
  }
  if (Operator.isLogicalOp() || Operator.isCommaOp())
    return;
  if (!Operator.isEqualityOp())
    promoteEnum(Right);

  if (Operator.isCompoundAssignmentOp()) {
    Kind = BinaryOperator::getOpForCompoundAssignment(Kind);
    if (LeftType->isAtomicType() &&
        (!llvm::is_contained({BO_Add, BO_Sub, BO_And, BO_Or, BO_Xor}, Kind) ||
         Right->getType()->isFloatingType() ||
         LeftType.getAtomicUnqualifiedType()->isFloatingType()))
      refuse(Operator.getOperatorLoc(),
             "'" + Operator.getOpcodeStr() + "' on this atomic type");
    else if (Right->getType()->isAnyComplexType() &&
             !LeftType->isAnyComplexType())
      refuse(Operator.getOperatorLoc(), "a complex update of a real number");
    else if (cannotUpdate(LeftType))
      convertUpdate(Operator, Left,
                    BinaryOperator::getOpcodeStr(Kind).str() + " (" +
                        Edits.text(range(Right)) + ')',
                    false);
    return;
  }
  if (!Operator.isEqualityOp())
    promoteEnum(Left);

  if (Operator.isComparisonOp()) {
    QualType First = typeOf(Left);
    QualType Second = typeOf(Right);
    if ((!First->isPointerType() && !Second->isPointerType()) ||
        (Operator.isEqualityOp() && (isNullInCxx(Left) || isNullInCxx(Right))))
      return;
    if (First->isPointerType() && Second->isPointerType() &&
        Context.hasSameUnqualifiedType(First->getPointeeType(),
                                       Second->getPointeeType()))
      return;
    // Any pointer to an object compares with a pointer to void.
    for (auto [Operand, Type, Other] :
         {std::tuple(Left, First, Second), std::tuple(Right, Second, First)})
      if ((!Type->isVoidPointerType() || isNullInCxx(Operand)) &&
          (!Type->isObjectPointerType() || !Other->isVoidPointerType()))
        addCast(Operand, "const void *");
  } else if (Operator.isAdditiveOp() && (pointsToNoObject(LeftType) ||
                                         pointsToNoObject(Right->getType()))) {
    for (const Expr *Operand : {Left, Right})
      if (Operand->getType()->isPointerType())
        addCast(Operand, "char *");
    if (Operator.getType()->isPointerType())
      addCast(&Operator, declare(Operator.getType()));
  } else if (Kind == BO_Sub && hasRunTimeSize(Right->getType())) {
    convertTo(Right, LeftType, repeat(Left));
  } else if (Operator.isAdditiveOp() || Kind == BO_Mul || Kind == BO_Shl) {
    auto IsNarrow = [&](const Expr *Operand) {
      QualType Type = Operand->IgnoreParenImpCasts()->getType();
      return isWideBitField(Operand) ||
             (Type->isIntegerType() &&
              Context.getIntWidth(Type) <= Context.getIntWidth(Context.IntTy));
    };
    if ((isWideBitField(Left) && (Kind == BO_Shl || IsNarrow(Right))) ||
        (isWideBitField(Right) && Kind != BO_Shl && IsNarrow(Left)))
      refuse(Operator.getOperatorLoc(), WideBitFieldArithmetic);
  }
}

void Converter::convertUnary(const UnaryOperator &Operator) {
  const Expr *Operand = Operator.getSubExpr();
  QualType Type = Operand->getType();
  if (Operator.isIncrementDecrementOp()) {
    if (cannotUpdate(Type) || Type->isBooleanType())
      convertUpdate(Operator, Operand, Operator.isIncrementOp() ? "+ 1" : "- 1",
                    Operator.isPostfix());
  } else if (Operator.isArithmeticOp() && Operator.getOpcode() != UO_LNot) {
    promoteEnum(Operand);
    if (isWideBitField(Operand))
      refuse(Operator.getOperatorLoc(), WideBitFieldArithmetic);
  }
}

void Converter::convertConditional(const AbstractConditionalOperator &Choice) {
  const auto *Short = dyn_cast<BinaryConditionalOperator>(&Choice);
  const Expr *First = Short ? Short->getCommon() : Choice.getTrueExpr();
  const Expr *Second = Choice.getFalseExpr();
  QualType Type = typeOf(&Choice);
  for (auto [Branch, Other] :
       {std::pair(First, Second), std::pair(Second, First)}) {
    if (Type->isPointerType())
      convertTo(Branch, Type,
                hasRunTimeSize(Other->IgnoreParenImpCasts()->getType())
                    ? "&*(" + repeat(Other) + ')'
                    : "");
    else if (Type->isVoidType() && !typeOf(Branch)->isVoidType())
      addCast(Branch, "void");
    else if (!Type->isEnumeralType())
      promoteEnum(Branch);
  }
}

/// Whether C++ overloads this function to return a const pointer for one.
static bool hasConstOverload(const FunctionDecl &Function) {
  return llvm::is_contained<StringRef>(
      {"basename", "index", "memchr", "memrchr", "rawmemchr", "rindex",
       "strcasestr", "strchr", "strchrnul", "strpbrk", "strrchr", "strstr",
       "wcschr", "wcspbrk", "wcsrchr", "wcsstr", "wcswcs", "wmemchr"},
      Function.getName());
}

void Converter::ensureDeclared(const FunctionDecl &Callee) {
  if (!Renamed.lacksDeclaration(Callee) ||
      !Declared.insert(Callee.getCanonicalDecl()).second)
    return;
  // The C library defines these macros for GCC only, so Clang saw a call.
  if (Callee.getName().starts_with("CMPLX"))
    rewrite::refuse(Log, Callee.getLocation(),
                    "'" + Callee.getName() + "' (write 'x + y * I')");
  declareAhead(Callee);
}

void Converter::convertReference(const DeclRefExpr &Reference) {
  if (const auto *Constant = dyn_cast<EnumConstantDecl>(Reference.getDecl())) {
    // One large value gives all the others a larger type in C++.
    const auto *Enum = cast<EnumDecl>(Constant->getDeclContext());
    if (Enum->isComplete() && !Enum->isFixed() &&
        Enum->getNumPositiveBits() >= Context.getIntWidth(Context.IntTy) &&
        Constant->getInitVal().isRepresentableByInt64() &&
        llvm::isInt<32>(Constant->getInitVal().getExtValue()))
      Edits.wrap(range(&Reference), "(+(int)", ")");
    return;
  }
  const auto *Function = dyn_cast<FunctionDecl>(Reference.getDecl());
  if (!Function)
    return;
  ensureDeclared(*Function);
  if (Called.contains(&Reference) || Log.isUsers(Function->getLocation()))
    return;
  // Only a type can choose among overloads. The result is a function again, so
  // that & still applies.
  if (hasNumericOverloads(*Function))
    Edits.wrap(range(&Reference),
               "(*(" + declare(Context.getPointerType(typeOf(*Function))) + ")",
               ")");
  else if (hasConstOverload(*Function))
    refuse(Reference.getLocation(),
           "a pointer to '" + Function->getName() + "'");
}

/// Replaces a macro of <tgmath.h> with a call of the function that it chose.
void Converter::convertTypeGenericCall(const CallExpr &Call) {
  const FunctionDecl *Wrapper = Call.getDirectCallee()->getDefinition();
  if (!Wrapper)
    return;
  const auto *Return =
      dyn_cast<ReturnStmt>(cast<CompoundStmt>(Wrapper->getBody())->body_back());
  const auto *Inner =
      Return ? dyn_cast<CallExpr>(Return->getRetValue()->IgnoreImpCasts())
             : nullptr;
  if (!Inner) {
    rewrite::refuse(Log, Call.getBeginLoc(),
                    "a complex function of <tgmath.h> on a real number");
    return;
  }
  const FunctionDecl &Chosen = *Inner->getDirectCallee();
  ensureDeclared(Chosen);
  std::vector<std::string> Arguments;
  for (const Expr *Argument : Call.arguments()) {
    const Expr *Written = Argument->IgnoreImpCasts();
    if (const auto *Promotion = dyn_cast<CStyleCastExpr>(Written);
        Promotion && Log.isSpelledBySystem(Promotion->getBeginLoc()))
      Written = Promotion->getSubExprAsWritten();
    Arguments.push_back('(' + declare(Argument->getType().getCanonicalType()) +
                        ")(" + Edits.text(range(Written)) + ')');
  }
  Edits.replace(range(&Call),
                Renamed.of(Chosen) + '(' + llvm::join(Arguments, ", ") + ')');
}

void Converter::convertCall(const CallExpr &Call) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  StringRef Name = Callee ? Callee->getName() : "";
  if (Name.starts_with("__tg_")) {
    convertTypeGenericCall(Call);
    return;
  }
  // GCC has this only in C. It is what CMPLX expands to.
  if (Name == "__builtin_complex") {
    Edits.replace(range(&Call), "((" + declare(Call.getType()) + "){" +
                                    Edits.text(range(Call.getArg(0))) + ", " +
                                    Edits.text(range(Call.getArg(1))) + "})");
    return;
  }
  if (Callee && Callee->getBuiltinID() && Name.starts_with("__") &&
      (!Name.starts_with("__builtin_") || Name.starts_with("__builtin_va_") ||
       Context.BuiltinInfo.hasCustomTypechecking(Callee->getBuiltinID())))
    return;

  QualType Type =
      Callee ? typeOf(*Callee) : typeOf(Call.getCallee())->getPointeeType();
  const auto *Prototype = Type->getAs<FunctionProtoType>();
  if (!Prototype)
    return;
  if (Call.getNumArgs() < Prototype->getNumParams() ||
      (Call.getNumArgs() > Prototype->getNumParams() &&
       !Prototype->isVariadic())) {
    refuse(Call.getBeginLoc(), "a call with the wrong number of arguments");
    return;
  }

  bool IsLibrary = Callee && !Log.isUsers(Callee->getLocation());
  for (auto [Argument, Declared] :
       llvm::zip(Call.arguments(), Prototype->param_types())) {
    QualType Wanted = parameterType(Declared);
    QualType Given = typeOf(Argument);
    if (Wanted->isUnionType() && !Given->isUnionType() && !IsLibrary)
      refuse(Argument->getExprLoc(), "an argument for a transparent union");
    if (Given->isIntegerType() && Context.isPromotableIntegerType(Given))
      Given = Context.getPromotedIntegerType(Given);
    if (IsLibrary && hasNumericOverloads(*Callee) && Wanted->isRealType() &&
        Given->isRealType() && !Context.hasSameType(Given, Wanted))
      addNumericCast(Argument, Wanted);
    else
      convertTo(Argument, Wanted);
  }
  if (IsLibrary && hasConstOverload(*Callee)) {
    QualType Searched = typeOf(Call.getArg(0));
    if (!Searched->isPointerType() ||
        Searched->getPointeeType().isConstQualified() ||
        !Context.hasSameType(Searched, Call.getType()))
      Edits.wrap(range(&Call), "((" + declare(Call.getType()) + ")", ")");
  }
}

} // namespace pemap::rewrite
