// Prints C++ as the C that it stands for, but for references:
//
//   sum += v[i] * std::conj(w);   ->   complex_add_assign(sum, multiply(
//                                          vector_subscript(v, i), conj(w)));
#include "Printer.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Library.h"

#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace pemap {
namespace {

std::string braced(ArrayRef<std::string> Elements) {
  return "{" + llvm::join(Elements, ", ") + "}";
}

/// Whether the operands of \p Call are evaluated from left to right. Where the
/// language leaves it open, the user's compiler decides: Clang does so, and GCC
/// goes the other way.
bool goesRightwards(const Expr &Call, bool IsForClang) {
  const auto *Operator = dyn_cast<CXXOperatorCallExpr>(&Call);
  if (IsForClang)
    return !Operator || !Operator->isAssignmentOp();
  if (const auto *Construct = dyn_cast<CXXConstructExpr>(&Call))
    return Construct->isListInitialization();
  return Operator &&
         llvm::is_contained({OO_LessLess, OO_GreaterGreater, OO_Subscript,
                             OO_AmpAmp, OO_PipePipe, OO_Comma},
                            Operator->getOperator());
}

/// The size of \p Object without its last padding, if it may be a base, and a
/// derived class may keep a member there.
std::optional<int64_t> dataBeforeOthers(const Expr &Object,
                                        const ASTContext &Context) {
  const Expr *Plain = Object.IgnoreParens();
  const QualType Type = Object.getType()->isPointerType()
                            ? Object.getType()->getPointeeType()
                            : Object.getType();
  const CharUnits Data = Context.getTypeInfoDataSizeInChars(Type).Width;
  // A pointer with a subscript of 0 may still lead to a base.
  const auto *Element = dyn_cast<ArraySubscriptExpr>(Plain);
  if (Data == Context.getTypeSizeInChars(Type) || Data.isZero() ||
      (Element &&
       Element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType()) ||
      namedVariable(Plain))
    return std::nullopt;
  return Data.getQuantity();
}

/// Copies are printed as their originals, to which a reference must not bind.
bool mayPrintAsLvalue(const Expr &Value) {
  if (Value.getType()->isScalarType())
    return isa<ImplicitCastExpr>(Value);
  const std::optional<CallSite> Site = asCall(Value.IgnoreParenCasts());
  return Value.getType()->isRecordType() &&
         !isa<LambdaExpr>(Value.IgnoreParenCasts()) &&
         (!Site || Site->Kind == CallSite::Copies);
}

} // namespace

/// The object that \p E is, or points to.
std::string Printer::object(const Expr &E) {
  if (!E.getType()->isPointerType())
    return operand(E);
  const std::string Pointer = expression(E);
  StringRef Inner = Pointer;
  if (Inner.consume_front("(&") && Inner.consume_back(")") && isPrimary(Inner))
    return Inner.str();
  return isPrimary(Pointer) ? "(*" + Pointer + ")" : "(*(" + Pointer + "))";
}

std::string Printer::member(const std::string &Object, const FieldDecl &Field) {
  if (!Field.isBitField() && Field.getLocation().isValid() &&
      Field.isZeroSize(Context))
    return viewAs(Field.getType(), Object);
  const StringRef Whole = Object;
  const StringRef Pointer =
      Whole.drop_front(Whole.starts_with("(*") ? 2 : 0).drop_back();
  const std::string Own =
      (Whole.starts_with("(*") && Whole.ends_with(")") && isPrimary(Pointer)
           ? Pointer.str() + "->"
           : Object + ".") +
      Defs.Identifiers.local(Field);
  return Field.getType()->isReferenceType() ? "(*" + Own + ")" : Own;
}

std::string Printer::viewAs(QualType Type, const std::string &Object) {
  return "((" + Defs.declare(Type, "&") + ")" + Object + ")";
}

/// \p E, fit for a reference: an array from outside is a pointer here.
std::string Printer::bound(const Expr &E) {
  return E.getType()->isArrayType() && E.isGLValue()
             ? "(*(" + Defs.declare(E.getType(), "*") + ")" + operand(E) + ")"
             : expression(E);
}

/// What an alias names: in a lambda that is a callee, a member of its closure.
std::string Printer::alias(const Expr &E, const VarDecl &Alias) {
  const FieldDecl *Capture = Method ? captureNamedBy(E, *Method) : nullptr;
  if (isThis(Alias) && Capture && Capture->getType()->isPointerType())
    return member(Self, *Capture);
  if (isThis(Alias))
    return "(&" +
           (Capture  ? member(Self, *Capture)
            : Method ? Self
                     : nameOf(Alias)) +
           ")";
  if (Capture)
    return member(Self, *Capture);
  if (Renamed.contains(&Alias))
    return nameOf(Alias);
  if (const auto *Binding = dyn_cast<BindingDecl>(aliased(Alias)))
    return operand(*Binding->getBinding());
  return nameOf(*cast<VarDecl>(aliased(Alias)));
}

std::string Printer::baseConversion(const CastExpr &Cast) {
  const Expr &From = *Cast.getSubExpr();
  const bool IsPointer = Cast.getType()->isPointerType();
  const auto ClassOf = [&](const Expr &E) {
    return IsPointer ? E.getType()->getPointeeType() : E.getType();
  };
  const bool ToDerived = Cast.getCastKind() == CK_BaseToDerived;
  const QualType Derived = ClassOf(ToDerived ? cast<Expr>(Cast) : From);
  const CXXRecordDecl *Class = Derived->getAsCXXRecordDecl();
  std::string Path;
  int64_t Offset = 0;
  bool TakesRoom = true;
  for (const CXXBaseSpecifier *Step : Cast.path()) {
    const CXXRecordDecl *Base = Step->getType()->getAsCXXRecordDecl();
    const FieldDecl *Field = baseMember(*Class, *Base);
    TakesRoom = TakesRoom && Field;
    if (Field)
      Path += "." + Defs.Identifiers.local(*Field);
    Offset += Context.getASTRecordLayout(Class)
                  .getBaseClassOffset(Base)
                  .getQuantity();
    Class = Base;
  }

  const bool MayBeNull = IsPointer &&
                         Cast.getCastKind() != CK_UncheckedDerivedToBase &&
                         !isa<CXXThisExpr>(From.IgnoreParenImpCasts());
  if (!ToDerived && TakesRoom && !MayBeNull)
    return IsPointer ? "(&" + object(From) + Path + ")" : object(From) + Path;
  const llvm::SaveAndRestore Keep(KeepsTemporaries,
                                  KeepsTemporaries || !IsPointer);
  const std::string Moved =
      "pemap::shifted<" + Defs.declare(ClassOf(Cast)) + ">(" +
      (IsPointer ? expression(From) : "&" + operand(From)) + ", " +
      std::to_string(ToDerived ? -Offset : Offset) + ")";
  return IsPointer ? Moved : "(*" + Moved + ")";
}

std::string Printer::complexConversion(const CastExpr &Cast) {
  const Expr &From = *Cast.getSubExpr();
  if (Cast.getCastKind() == CK_FloatingComplexToReal)
    return operand(From) + ".real";
  if (Cast.getCastKind() == CK_FloatingComplexToBoolean)
    return "pemap::isNonZero(" + expression(From) + ")";
  const QualType Part = Cast.getType()->castAs<ComplexType>()->getElementType();
  if (Cast.getCastKind() == CK_FloatingComplexCast)
    return "pemap::toComplex<" + Defs.declare(Part) + ">(" + expression(From) +
           ")";
  return Defs.declareMutable(Cast.getType()) +
         braced({castTo(Part, From), "0"});
}

/// Storage that lasts to the end of the function, so that references to it and
/// methods that change it need no care.
std::string Printer::temporary(const MaterializeTemporaryExpr &E) {
  const Expr &Value = *E.getSubExpr();
  if (E.getType().isConstQualified() && E.isLValue() && !E.getExtendingDecl() &&
      !KeepsTemporaries)
    return mayPrintAsLvalue(Value) ? castTo(Value.getType(), Value)
                                   : expression(Value);
  if (!E.getExtendingDecl() && !KeepsTemporaries && !E.getType()->isArrayType())
    return "pemap::temporary<" + Defs.declareMutable(E.getType()) + ">(" +
           expression(Value) + ")";
  const std::string Name = Outermost.addHelper("temporary");
  Head += Defs.declareMutable(E.getType(), Name) + ";\n";
  return "pemap::assign(" + Name + ", " + initializer(Value, false) + ")";
}

std::string Printer::construction(const CXXConstructExpr &E, QualType Type) {
  const CallSite Site = *asCall(&E);
  if (const ConstantArrayType *Array = Context.getAsConstantArrayType(Type))
    return Site.Kind == CallSite::MakesNothing
               ? "{}"
               : braced(std::vector(Array->getZExtSize(),
                                    construction(E, Array->getElementType())));
  if (Site.Kind == CallSite::MakesNothing)
    return Defs.declareMutable(Type) + "{}";
  if (Site.Kind == CallSite::Copies)
    return expression(*Site.Arguments.front());
  return invocation(E, Site);
}

std::string Printer::call(const CallExpr &Call) {
  if (foldsToConstant(Call, Context))
    return literal(Call);
  const CallSite Site = *asCall(&Call);
  switch (Site.Kind) {
  case CallSite::Forwards:
    return operand(*Site.Arguments.front());
  case CallSite::TakesAddress:
    return "(&" + operand(*Site.Arguments.front()) + ")";
  case CallSite::Destroys:
    return "(void)" + object(*Site.Object);
  case CallSite::Assigns: {
    const std::string To = object(*Site.Object),
                      From = expression(*Site.Arguments.front());
    const std::optional<int64_t> Bytes =
        Wrapped.contains(Site.Object) ? std::nullopt
                                      : dataBeforeOthers(*Site.Object, Context);
    const std::string Own = Bytes ? "pemap::dataOf(" + From + ", " +
                                        std::to_string(*Bytes) + ").into(" +
                                        To + ")"
                                  : "(" + To + " = " + From + ")";
    return OnAssignment ? OnAssignment(*Site.Object, Own) : Own;
  }
  default:
    return invocation(Call, Site);
  }
}

std::string Printer::invocation(const Expr &Call, const CallSite &Site) {
  const std::optional<LibraryFunction> Library = libraryFunction(*Site.Callee);
  SmallVector<const Expr *> Operands(Site.Arguments);
  if (Site.Object)
    Operands.insert(Operands.begin(), Site.Object);
  const bool IsOrdered =
      Operands.size() > 1 && llvm::any_of(Operands, [&](const Expr *Own) {
        return contains(Own,
                        [&](const Stmt *S) { return Surveys.mayAssign(*S); });
      });
  const llvm::SaveAndRestore Keep(KeepsTemporaries,
                                  KeepsTemporaries || IsOrdered);

  SmallVector<std::string> Arguments;
  for (const Expr *Own : Operands) {
    // C++ would choose an overload by the type before C's conversion.
    const auto *Cast = dyn_cast<ImplicitCastExpr>(Own);
    const bool Converts = Library && Cast && Own->getType()->isRealType() &&
                          !ASTContext::hasSameUnqualifiedType(
                              Cast->getType(), Cast->getSubExpr()->getType());
    Arguments.push_back(Own == Site.Object ? object(*Own)
                        : Converts         ? castTo(Own->getType(), *Own)
                                           : bound(*Own));
  }

  std::string Ordered;
  if (IsOrdered) {
    SmallVector<size_t> Order = llvm::to_vector(llvm::seq(Operands.size()));
    const auto *Operator = dyn_cast<CXXOperatorCallExpr>(&Call);
    const bool ObjectFirst =
        Site.Object && (!Operator || Operator->getOperator() == OO_Call);
    if (!goesRightwards(Call, Defs.IsForClang))
      std::reverse(Order.begin() + (ObjectFirst ? 1 : 0), Order.end());
    for (const size_t Position : Order) {
      const Expr &Own = *Operands[Position];
      const std::string Name = Outermost.addHelper("argument");
      Ordered += (Own.isGLValue() || &Own == Site.Object
                      ? "auto &" + Name
                      : Defs.declareMutable(Own.getType(), Name)) +
                 " = " + std::exchange(Arguments[Position], Name) + "; ";
    }
  }

  const FunctionDecl *Definition = Site.Callee->getDefinition();
  if (!Library)
    for (const VarDecl *Global : Surveys.of(*Definition).Captured)
      Arguments.push_back(nameOf(*Global));
  const auto Version = Versions.find(&Call);
  if (Version != Versions.end())
    llvm::append_range(Arguments, Accumulators);
  // In C++ any name of the user's may hide the C library's.
  const bool MayBeHidden = Library && Context.getLangOpts().CPlusPlus &&
                           !StringRef(Library->Name).contains(':');
  std::string Plain =
      (Library                     ? (MayBeHidden ? "::" : "") + Library->Name
       : Version != Versions.end() ? Version->second
                                   : Defs.function(*Definition)) +
      "(" + llvm::join(Arguments, ", ") + ")";
  if (Ordered.empty())
    return Plain;
  return Call.isGLValue() ? "(*({ " + Ordered + "&" + Plain + "; }))"
                          : "({ " + Ordered + Plain + "; })";
}

/// The value for a member of type \p Field, in which a reference is a pointer.
std::string Printer::memberValue(const FieldDecl *Field, const Expr &Init,
                                 bool IsConstant) {
  if (!Field || !Field->getType()->isReferenceType())
    return initializer(Init, IsConstant, true);
  const llvm::SaveAndRestore Keep(KeepsTemporaries, true);
  return "&" + (Init.getType()->isArrayType() ? bound(Init) : operand(Init));
}

/// The members that take room, from an initialiser for each base and field.
std::string Printer::members(const CXXRecordDecl &Class,
                             ArrayRef<const Expr *> Values, bool IsConstant) {
  SmallVector<std::string> Elements;
  for (const CXXBaseSpecifier &Base : Class.bases()) {
    const Expr *Value = Values.consume_front();
    if (baseMember(Class, *Base.getType()->getAsCXXRecordDecl()))
      Elements.push_back(memberValue(nullptr, *Value, IsConstant));
  }
  for (const FieldDecl *Field : Class.fields()) {
    if (Field->isUnnamedBitField() || Values.empty())
      continue;
    const Expr *Value = Values.consume_front();
    if (!Field->isZeroSize(Context))
      Elements.push_back(memberValue(Field, *Value, IsConstant));
  }
  return braced(Elements);
}

std::string Printer::threeWayComparison(const BinaryOperator &Op) {
  const ComparisonCategoryInfo &Category =
      Context.CompCategories.getInfoForType(Op.getType());
  const auto Number = [](const ComparisonCategoryInfo::ValueInfo *Own) {
    return llvm::toString(Own->getIntValue(), 10);
  };
  const std::string Equal = Number(Category.getEqualOrEquiv());
  return Defs.declareMutable(Op.getType()) + "{pemap::threeWay(" +
         llvm::join(
             ArrayRef<std::string>{castTo(Op.getLHS()->getType(), *Op.getLHS()),
                                   castTo(Op.getLHS()->getType(), *Op.getRHS()),
                                   Number(Category.getLess()), Equal,
                                   Number(Category.getGreater()),
                                   Category.isPartial()
                                       ? Number(Category.getUnordered())
                                       : Equal},
             ", ") +
         ")}";
}

std::string Printer::cxxExpression(const Expr &E) {
  if (const auto *Call = dyn_cast<CallExpr>(&E))
    return call(*Call);
  if (const auto *Construct = dyn_cast<CXXConstructExpr>(&E))
    return construction(*Construct, E.getType());
  if (const auto *Cast = dyn_cast<CastExpr>(&E))
    return conversion(*Cast);
  switch (E.getStmtClass()) {
  case Stmt::CXXThisExprClass:
    return alias(E, *aliasNamedBy(&E));
  case Stmt::MaterializeTemporaryExprClass:
    return temporary(cast<MaterializeTemporaryExpr>(E));
  case Stmt::ExprWithCleanupsClass:
    return expression(*cast<FullExpr>(E).getSubExpr());
  case Stmt::CXXNewExprClass: {
    const auto &New = cast<CXXNewExpr>(E);
    return "(&(*" + castTo(New.getType(), *New.getPlacementArg(0)) + " = " +
           expression(*New.getInitializer()) + "))";
  }
  case Stmt::CXXDefaultArgExprClass:
    return expression(*cast<CXXDefaultArgExpr>(E).getExpr());
  case Stmt::CXXDefaultInitExprClass:
    return expression(*cast<CXXDefaultInitExpr>(E).getExpr());
  case Stmt::CXXRewrittenBinaryOperatorClass:
    return operand(*cast<CXXRewrittenBinaryOperator>(E).getSemanticForm());
  case Stmt::SubstNonTypeTemplateParmExprClass: {
    const auto &Argument = cast<SubstNonTypeTemplateParmExpr>(E);
    return E.getType()->isRealType() && E.isPRValue()
               ? literal(E)
               : operand(*Argument.getReplacement());
  }
  case Stmt::CXXScalarValueInitExprClass:
  case Stmt::ImplicitValueInitExprClass:
    if (E.getType()->isAnyComplexType() || E.getType()->isRecordType())
      return Defs.declareMutable(E.getType()) + "{}";
    return "(" + Defs.declareMutable(E.getType()) + ")0";
  case Stmt::LambdaExprClass: {
    const auto &Lambda = cast<LambdaExpr>(E);
    return Defs.declareMutable(E.getType()) +
           members(*Lambda.getLambdaClass(),
                   {Lambda.capture_init_begin(), Lambda.capture_size()}, false);
  }
  case Stmt::CXXStdInitializerListExprClass: {
    const Expr &Elements = *cast<CXXStdInitializerListExpr>(E).getSubExpr();
    const llvm::SaveAndRestore Keep(KeepsTemporaries, true);
    return Defs.declareMutable(E.getType()) +
           braced({expression(Elements),
                   std::to_string(
                       Context.getAsConstantArrayType(Elements.getType())
                           ->getZExtSize())});
  }
  default:
    return literal(E);
  }
}

std::string Printer::addObject(const CXXMethodDecl &Own) {
  Method = &Own;
  Self = Outermost.addHelper(Own.getParent()->isLambda() ? "captures" : "self");
  return Defs.declare(Own.getFunctionObjectParameterType(), "&" + Self);
}

void Printer::construct(const CXXConstructorDecl &Constructor) {
  const CXXRecordDecl &Class = *Constructor.getParent();
  line(Defs.declareMutable(Context.getCanonicalTagType(&Class), Self) +
       " = {};");
  for (const CXXCtorInitializer *Own : Constructor.inits()) {
    SmallVector<const FieldDecl *> Path;
    if (const IndirectFieldDecl *Indirect = Own->getIndirectMember())
      for (const NamedDecl *Step : Indirect->chain())
        Path.push_back(cast<FieldDecl>(Step));
    else if (Own->isMemberInitializer())
      Path.push_back(Own->getMember());
    else if (Own->isBaseInitializer())
      Path.push_back(
          baseMember(Class, *Own->getBaseClass()->getAsCXXRecordDecl()));
    const FieldDecl *Last = Path.empty() ? nullptr : Path.back();
    const std::string Value = memberValue(Last, *Own->getInit(), false);
    if (!Path.empty() && (!Last || (Last->getLocation().isValid() &&
                                    Last->isZeroSize(Context)))) {
      if (!StringRef(Value).ends_with("{}"))
        line("(void)" + Value + ";");
      continue;
    }
    std::string Target = Self;
    for (const FieldDecl *Step : Path)
      Target += "." + Defs.Identifiers.local(*Step);
    line(Last && Last->getType()->isArrayType()
             ? "pemap::assign(" + Target + ", " + Value + ");"
             : Target + " = " + Value + ";");
  }
}

} // namespace pemap
