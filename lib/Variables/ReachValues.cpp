// The expressions of ReachFinder. Whatever drops a pointer that has a root must
// let it escape, unless it only compares it.
#include "Reach.h"

#include "llvm/Support/FormatVariadic.h"

using namespace clang;

namespace pemap::variables {

std::string integerName(QualType Type, const ASTContext &AST) {
  if (!Type->isBuiltinType() || !Type->isIntegerType() ||
      Type->isBooleanType() || AST.getTypeSize(Type) > 64)
    return "";
  return AST
      .getIntTypeForBitwidth(AST.getTypeSize(Type), Type->isSignedIntegerType())
      .getAsString();
}

const Expr *bare(const Expr *E) {
  E = E->IgnoreParens();
  if (const auto *Full = dyn_cast<ExprWithCleanups>(E))
    return bare(Full->getSubExpr());
  const auto *Cast = dyn_cast<ImplicitCastExpr>(E);
  return Cast && Cast->getCastKind() == CK_NoOp ? bare(Cast->getSubExpr()) : E;
}

Formulas::Id ReachFinder::integer(Value Given, QualType Type) {
  return Given.Formula ? *Given.Formula
                       : Made.fresh("any<" + integerName(Type, AST) + ">()");
}

ReachFinder::Value ReachFinder::converted(Value Given, QualType From,
                                          QualType To) {
  const std::string Name = integerName(To, AST);
  if (Name.empty() || integerName(From, AST).empty())
    return {};
  const Id Source = integer(Given, From);
  const bool Fits =
      Name == integerName(From, AST) ||
      (AST.getTypeSize(To) > AST.getTypeSize(From) &&
       (To->isSignedIntegerType() || !From->isSignedIntegerType()));
  return {Fits ? Source
               : Made.convert(Formulas::refined(Source, Now.Known), Name)};
}

ReachFinder::Value ReachFinder::moved(Value Pointer, Value Index,
                                      QualType IndexType, QualType Element,
                                      bool Back) {
  const Value Steps = converted(Index, IndexType, AST.LongTy);
  if (!Pointer.Formula || !Steps.Formula || Element->isIncompleteType() ||
      !Element->isConstantSizeType()) {
    escape(Pointer);
    return {};
  }
  const int64_t Size = AST.getTypeSizeInChars(Element).getQuantity();
  const Id Bytes =
      Made.apply("($ * $)", {Formulas::refined(*Steps.Formula, Now.Known),
                             Made.constant(Back ? -Size : Size)});
  return {Pointer.Formula == Made.constant(0)
              ? Bytes
              : Made.apply("($ + $)", {*Pointer.Formula, Bytes}),
          Pointer.Root};
}

/// Of integers, the result has the left one's type.
ReachFinder::Value ReachFinder::arithmetic(BinaryOperatorKind Operation,
                                           Value Left, QualType LeftType,
                                           Value Right, QualType RightType) {
  if (LeftType->isPointerType() && RightType->isPointerType())
    return {};
  if (RightType->isPointerType())
    return arithmetic(Operation, Right, RightType, Left, LeftType);
  if (LeftType->isPointerType())
    return moved(Left, Right, RightType, LeftType->getPointeeType(),
                 Operation == BO_Sub);
  const std::string Type = integerName(LeftType, AST);
  if (Type.empty() || integerName(RightType, AST).empty() ||
      !llvm::is_contained(
          {BO_Add, BO_Sub, BO_Mul, BO_Div, BO_Rem, BO_Shl, BO_Shr, BO_And},
          Operation))
    return {};
  const Id Exact = Made.apply(
      ("($ " + BinaryOperator::getOpcodeStr(Operation) + " $)").str(),
      {Formulas::refined(integer(Left, LeftType), Now.Known),
       Formulas::refined(integer(Right, RightType), Now.Known)});
  const bool Wraps = Operation == BO_Shl ||
                     (llvm::is_contained({BO_Add, BO_Sub, BO_Mul}, Operation) &&
                      (!LeftType->isSignedIntegerType() ||
                       AST.getLangOpts().isSignedOverflowDefined()));
  return {Wraps ? Made.convert(Exact, Type) : Exact};
}

/// threadIdx.x and its like, which are properties in Clang's own headers.
std::optional<ReachFinder::Value> ReachFinder::builtIn(const Expr *E) {
  const Expr *Base = nullptr;
  StringRef Axis;
  if (const auto *Opaque = dyn_cast<PseudoObjectExpr>(E))
    E = Opaque->getSyntacticForm()->IgnoreParens();
  if (const auto *Property = dyn_cast<MSPropertyRefExpr>(E)) {
    Base = Property->getBaseExpr();
    Axis = Property->getPropertyDecl()->getName();
  } else if (const auto *Member = dyn_cast<MemberExpr>(E);
             Member && Member->getMemberDecl()->getIdentifier()) {
    Base = Member->getBase();
    Axis = Member->getMemberDecl()->getName();
  }
  if (const auto *Opaque = dyn_cast_or_null<OpaqueValueExpr>(Base))
    Base = Opaque->getSourceExpr();
  const auto *Name =
      Base ? dyn_cast<DeclRefExpr>(Base->IgnoreParenImpCasts()) : nullptr;
  if (!Name || !isa<VarDecl>(Name->getDecl()) ||
      Whole.isUsers(Name->getDecl()->getLocation()))
    return std::nullopt;
  for (const auto &[Variable, Method] :
       {std::pair<StringRef, StringRef>("threadIdx", "thread"),
        {"blockIdx", "block"},
        {"blockDim", "threads"},
        {"gridDim", "blocks"}})
    if (Name->getDecl()->getName() == Variable)
      return Value{Made.given(
          llvm::formatv("launch.{0}({1})", Method, Axis.front() - 'x'),
          Variable.ends_with("Idx"))};
  return std::nullopt;
}

ReachFinder::Value ReachFinder::choose(const ConditionalOperator &Choice,
                                       bool Loads) {
  const auto Arm = [&](const Expr *E) { return Loads ? load(E) : evaluate(E); };
  State Other = branch(Choice.getCond());
  const Value First = Arm(Choice.getTrueExpr());
  std::swap(Now, Other);
  const Value Second = Arm(Choice.getFalseExpr());
  const Value Result = joined(First, Other, Second, Now);
  join(Now, std::move(Other));
  return Result;
}

ReachFinder::Value ReachFinder::load(const Expr *LValue) {
  const Expr *E = bare(LValue);
  if (const auto *Choice = dyn_cast<ConditionalOperator>(E))
    return choose(*Choice, true);
  if (assignedBy(E))
    return assign(E);
  if (const auto Index = builtIn(E))
    return *Index;
  const std::string Type = integerName(E->getType(), AST);
  if (Expr::EvalResult Constant;
      !Type.empty() && E->EvaluateAsInt(Constant, AST))
    return {Made.constant(Constant.Val.getInt())};

  const auto *Name = dyn_cast<DeclRefExpr>(E);
  const auto *Variable = Name ? dyn_cast<VarDecl>(Name->getDecl()) : nullptr;
  if (isTracked(Variable))
    return Now.Variables[Variable];
  const auto Slot =
      Variable ? Named.find(Variable->getCanonicalDecl()) : Named.end();
  if (Slot != Named.end() && Variable->getType()->isPointerType())
    return {Made.constant(0), Slot->first};
  if (Slot != Named.end() && Slot->second.HasValue && !Type.empty())
    return {Made.given(
        llvm::formatv("launch.value<{0}>({1})", Type, Slot->second.Index),
        false)};
  access(evaluate(E), E->getType(), false);
  return {};
}

/// Returns the value that the expression has when it is loaded.
ReachFinder::Value ReachFinder::assign(const Expr *E) {
  const Expr *Target = bare(assignedBy(E));
  const QualType Type = Target->getType();
  const auto *Binary = dyn_cast<BinaryOperator>(E);
  const auto *Unary = dyn_cast<UnaryOperator>(E);
  Value Given = Binary ? evaluate(Binary->getRHS()) : Value{Made.constant(1)};
  const auto *Name = dyn_cast<DeclRefExpr>(Target);
  const auto *Variable = Name ? dyn_cast<VarDecl>(Name->getDecl()) : nullptr;
  if (!isTracked(Variable)) {
    const Value Where = evaluate(Target);
    escape(Given);
    if (!Binary || Binary->isCompoundAssignmentOp())
      access(Where, Type, false);
    access(Where, Type, true);
    return {};
  }

  const Value Before = Now.Variables[Variable];
  if (Unary || Binary->isCompoundAssignmentOp()) {
    const BinaryOperatorKind Operation =
        Binary ? BinaryOperator::getOpForCompoundAssignment(Binary->getOpcode())
               : (Unary->isIncrementOp() ? BO_Add : BO_Sub);
    const QualType Common =
        Binary ? cast<CompoundAssignOperator>(Binary)->getComputationLHSType()
               : (AST.isPromotableIntegerType(Type) ? AST.IntTy : Type);
    const QualType Other = Binary ? Binary->getRHS()->getType() : AST.IntTy;
    if (Type->isPointerType())
      Given = arithmetic(Operation, Before, Type, Given, Other);
    else
      Given = converted(arithmetic(Operation, converted(Before, Type, Common),
                                   Common, Given, Other),
                        Common, Type);
  }
  bind(*Variable, Given);
  return Unary && Unary->isPostfix() ? Before : Now.Variables[Variable];
}

ReachFinder::Value ReachFinder::callLibrary(const Call &Called,
                                            ArrayRef<Value> Arguments) {
  const StringRef Name = Called.name();
  const QualType Result = Called.E->getType();
  const auto HasResultType = [&](const Expr *Argument) {
    return Argument->isPRValue() &&
           AST.hasSameUnqualifiedType(Argument->getType(), Result);
  };
  if ((Name == "min" || Name == "max") && Arguments.size() == 2 &&
      !integerName(Result, AST).empty() &&
      llvm::all_of(Called.Arguments, HasResultType))
    return {Made.apply(
        Name == "min" ? "lesser($, $)" : "greater($, $)",
        {Formulas::refined(integer(Arguments[0], Result), Now.Known),
         Formulas::refined(integer(Arguments[1], Result), Now.Known)})};

  if ((Name.starts_with("atomic") || Name == "__ldg") && !Arguments.empty() &&
      Called.Arguments[0]->getType()->isPointerType()) {
    const QualType Element = Called.Arguments[0]->getType()->getPointeeType();
    access(Arguments[0], Element, false);
    if (Name != "__ldg")
      access(Arguments[0], Element, true);
    Arguments = Arguments.drop_front();
  }
  for (const Value Given : Arguments)
    escape(Given);
  return {};
}

ReachFinder::Value ReachFinder::call(const Call &Called) {
  const Value Object = Called.Object ? evaluate(Called.Object) : Value();
  SmallVector<Value> Arguments;
  for (const Expr *Argument : Called.Arguments)
    Arguments.push_back(evaluate(Argument));
  const FunctionDecl *Callee = Called.Callee;
  if (!Callee && !Called.Object)
    escape(evaluate(cast<CallExpr>(Called.E)->getCallee()));

  if (Callee && Callee->isTrivial()) {
    if (Arguments.empty())
      return {};
    const QualType Type = Called.Arguments[0]->getType();
    access(Arguments[0], Type, false);
    access(Object, Type, true);
    return Object;
  }
  constexpr size_t MaxDepth = 8;
  const FunctionDecl *Definition = Whole.definitionOf(Callee);
  const auto *Method = dyn_cast_or_null<CXXMethodDecl>(Callee);
  if (Definition && isa<CallExpr>(Called.E) && !Definition->isVariadic() &&
      !isa<CXXDestructorDecl>(Definition) &&
      !(Method && (Method->getParent()->isLambda() ||
                   Method->isExplicitObjectMemberFunction())) &&
      Frames.size() < MaxDepth && Now.IsReached)
    return inlineCall(*Definition, Object, Arguments);

  // The library can name no variable, unless it calls back.
  const bool IsLibrary =
      Callee && !Definition &&
      (Callee->getBuiltinID() || !Whole.isUsers(Callee->getLocation()));
  if (!IsLibrary ||
      llvm::any_of(Called.Arguments,
                   [](const Expr *Argument) {
                     return Argument->getType()->isRecordType() ||
                            Argument->getType()->isFunctionPointerType();
                   }) ||
      Method)
    escapeNamed();
  escape(Object);
  if (IsLibrary && !Method)
    return callLibrary(Called, Arguments);
  for (const Value Given : Arguments)
    escape(Given);
  return {};
}

ReachFinder::Value ReachFinder::evaluateName(const ValueDecl *Declaration) {
  const auto *Variable = dyn_cast<VarDecl>(Declaration);
  if (!Variable)
    return {};
  if (Variable->hasLocalStorage())
    return Variable->getType()->isReferenceType() ? Now.Variables[Variable]
                                                  : Value();
  const auto Slot = Named.find(Variable->getCanonicalDecl());
  if (Slot == Named.end()) {
    // A constant may lead to an annotated variable.
    if (holdsPointers(Variable->getType()))
      escapeNamed();
    return {};
  }
  const Value Start = {Made.constant(0), Slot->first};
  if (Slot->second.HasValue)
    escape(Start);
  return Slot->second.HasValue ? Value() : Start;
}

ReachFinder::Value ReachFinder::evaluateMember(const MemberExpr &Member) {
  const Value Object = evaluate(Member.getBase());
  const auto *Field = dyn_cast<FieldDecl>(Member.getMemberDecl());
  if (!Field || Field->isBitField() || Field->getType()->isReferenceType()) {
    escape(Object);
    return evaluateName(Member.getMemberDecl());
  }
  const auto Offset = static_cast<int64_t>(AST.getFieldOffset(Field) / 8);
  if (!Member.isGLValue() || !Object.Root)
    return {};
  return Offset == 0 ? Object
                     : moved(Object, {Made.constant(Offset)}, AST.LongTy,
                             AST.CharTy, false);
}

ReachFinder::Value ReachFinder::evaluateCast(const CastExpr &Cast) {
  const Expr *Operand = Cast.getSubExpr();
  if (Cast.getCastKind() == CK_LValueToRValue)
    return load(Operand);
  if (Cast.getCastKind() == CK_ToVoid) {
    discard(Operand);
    return {};
  }
  const Value Given = evaluate(Operand);
  switch (Cast.getCastKind()) {
  case CK_NoOp:
  case CK_ArrayToPointerDecay:
  case CK_LValueBitCast:
    return Given;
  case CK_BitCast:
    return Given.Root ? Given : Value();
  case CK_IntegralCast:
    return converted(Given, Operand->getType(), Cast.getType());
  case CK_PointerToBoolean:
    return {};
  default:
    escape(Given);
    return {};
  }
}

ReachFinder::Value ReachFinder::evaluateBinary(const BinaryOperator &Binary) {
  if (Binary.isLogicalOp()) {
    State Other = branch(&Binary);
    join(Now, std::move(Other));
    return {};
  }
  if (Binary.isCommaOp()) {
    discard(Binary.getLHS());
    return evaluate(Binary.getRHS());
  }
  const Value Left = evaluate(Binary.getLHS());
  const Value Right = evaluate(Binary.getRHS());
  if (Binary.isPtrMemOp())
    escape(Left);
  if (Binary.isPtrMemOp() || Binary.isComparisonOp())
    return {};
  return arithmetic(Binary.getOpcode(), Left, Binary.getLHS()->getType(), Right,
                    Binary.getRHS()->getType());
}

/// Of an lvalue, its place.
ReachFinder::Value ReachFinder::evaluate(const Expr *Given) {
  constexpr unsigned MaxSteps = 20000;
  const Expr *E = bare(Given);
  HasFailed |= ++Steps > MaxSteps;
  if (HasFailed)
    return {};
  if (Expr::EvalResult Constant; E->isPRValue() &&
                                 !integerName(E->getType(), AST).empty() &&
                                 E->EvaluateAsInt(Constant, AST))
    return {Made.constant(Constant.Val.getInt())};
  if (const auto Index = builtIn(E))
    return E->isPRValue() ? *Index : Value();
  if (const auto *Name = dyn_cast<DeclRefExpr>(E))
    return evaluateName(Name->getDecl());
  if (const auto *Member = dyn_cast<MemberExpr>(E))
    return evaluateMember(*Member);
  if (const auto *Cast = dyn_cast<CastExpr>(E))
    return evaluateCast(*Cast);
  if (assignedBy(E)) {
    HasFailed |= !E->isPRValue();
    return assign(E);
  }
  if (const auto *Binary = dyn_cast<BinaryOperator>(E))
    return evaluateBinary(*Binary);
  if (const auto *Choice = dyn_cast<ConditionalOperator>(E))
    return choose(*Choice, false);
  if (const auto Called = Call::of(E))
    return call(*Called);
  if (isa<CXXThisExpr>(E))
    return Frames.back().This;
  if (const auto *Default = dyn_cast<CXXDefaultArgExpr>(E))
    return evaluate(Default->getExpr());
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(E)) {
    const Value Base = evaluate(Element->getBase());
    const Value Index = evaluate(Element->getIdx());
    return Base.Root ? moved(Base, Index, Element->getIdx()->getType(),
                             E->getType(), false)
                     : Value();
  }
  if (const auto *Unary = dyn_cast<UnaryOperator>(E)) {
    const Value Operand = evaluate(Unary->getSubExpr());
    if (llvm::is_contained({UO_Deref, UO_AddrOf, UO_Plus}, Unary->getOpcode()))
      return Operand;
    if (Unary->getOpcode() == UO_Minus)
      return arithmetic(BO_Sub, {Made.constant(0)}, E->getType(), Operand,
                        E->getType());
    escape(Operand);
    return {};
  }

  // The operands of these may not all run, or not just once.
  HasFailed |= isa<BinaryConditionalOperator, ChooseExpr, StmtExpr,
                   OpaqueValueExpr, GenericSelectionExpr>(E);
  if (isa<LambdaExpr, CXXBindTemporaryExpr, CXXNewExpr, CXXDeleteExpr>(E))
    escapeNamed();
  for (const Stmt *Child : evaluatedChildren(E))
    if (const auto *Operand = dyn_cast<Expr>(Child))
      escape(evaluate(Operand));
  return {};
}

void ReachFinder::discard(const Expr *Given) {
  const Expr *E = bare(Given);
  if (const auto *Binary = dyn_cast<BinaryOperator>(E);
      Binary && Binary->isCommaOp()) {
    discard(Binary->getLHS());
    discard(Binary->getRHS());
  } else if (assignedBy(E)) {
    assign(E);
  } else {
    evaluate(E);
  }
}

} // namespace pemap::variables
