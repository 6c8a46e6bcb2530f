#include "pemap/Frontend/Survey.h"

#include "pemap/Frontend/Library.h"
#include "pemap/Frontend/Syntax.h"

#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"

using namespace clang;

namespace pemap {
namespace {

/// A larger file-scope table is copied at run time instead of printed again.
constexpr int64_t MaxConstantBytes = 16384;

void keepFirst(std::optional<Refusal> &Slot, std::optional<Refusal> Why) {
  if (!Slot)
    Slot = std::move(Why);
}

/// Whether \p Test holds for \p Type or for an element or member of it.
bool hasPart(QualType Type, llvm::function_ref<bool(QualType)> Test) {
  if (const ArrayType *Array = Type->getAsArrayTypeUnsafe())
    return hasPart(Array->getElementType(), Test);
  if (Test(Type))
    return true;
  const RecordDecl *Record = Type->getAsRecordDecl();
  return Record && Record->isCompleteDefinition() &&
         llvm::any_of(Record->fields(), [&](const FieldDecl *Field) {
           return hasPart(Field->getType(), Test);
         });
}

/// What to call \p S in a refusal; empty if lib/Emit can print it.
StringRef unprintable(const Stmt &S) {
  switch (S.getStmtClass()) {
  case Stmt::UnaryOperatorClass: {
    const auto &Op = cast<UnaryOperator>(S);
    return Op.isIncrementDecrementOp() && Op.getType()->isBooleanType()
               ? "an increment of a _Bool"
               : "";
  }
  case Stmt::CaseStmtClass:
    return cast<CaseStmt>(S).caseStmtIsGNURange() ? "a range of cases" : "";
  case Stmt::IfStmtClass: {
    const auto &If = cast<IfStmt>(S);
    return If.getInit() || If.getConditionVariable()
               ? "a declaration in a condition"
               : "";
  }
  case Stmt::SwitchStmtClass: {
    const auto &Switch = cast<SwitchStmt>(S);
    return Switch.getInit() || Switch.getConditionVariable()
               ? "a declaration in a condition"
               : "";
  }
  case Stmt::WhileStmtClass:
    return cast<WhileStmt>(S).getConditionVariable()
               ? "a declaration in a condition"
               : "";
  case Stmt::ForStmtClass:
    return cast<ForStmt>(S).getConditionVariable()
               ? "a declaration in a condition"
               : "";
  case Stmt::MemberExprClass:
    return isa<FieldDecl>(cast<MemberExpr>(S).getMemberDecl())
               ? ""
               : "a member of a C++ class";
  case Stmt::DeclRefExprClass:
    return isa<VarDecl, EnumConstantDecl>(cast<DeclRefExpr>(S).getDecl())
               ? ""
               : "the address of a function";
  case Stmt::CStyleCastExprClass:
    return cast<CastExpr>(S).getCastKind() == CK_ToUnion ? "a cast to a union"
                                                         : "";
  case Stmt::StringLiteralClass:
    return cast<StringLiteral>(S).getCharByteWidth() > 1 ? "a wide string" : "";
  case Stmt::ArraySubscriptExprClass:
  case Stmt::AttributedStmtClass:
  case Stmt::BinaryOperatorClass:
  case Stmt::BreakStmtClass:
  case Stmt::CallExprClass:
  case Stmt::CharacterLiteralClass:
  case Stmt::ChooseExprClass:
  case Stmt::CompoundAssignOperatorClass:
  case Stmt::CompoundLiteralExprClass:
  case Stmt::CompoundStmtClass:
  case Stmt::ConditionalOperatorClass:
  case Stmt::ConstantExprClass:
  case Stmt::ContinueStmtClass:
  case Stmt::CXXBoolLiteralExprClass:
  case Stmt::CXXFunctionalCastExprClass:
  case Stmt::CXXNullPtrLiteralExprClass:
  case Stmt::CXXStaticCastExprClass:
  case Stmt::DeclStmtClass:
  case Stmt::DefaultStmtClass:
  case Stmt::DoStmtClass:
  case Stmt::FloatingLiteralClass:
  case Stmt::GenericSelectionExprClass:
  case Stmt::GotoStmtClass:
  case Stmt::ImaginaryLiteralClass:
  case Stmt::ImplicitCastExprClass:
  case Stmt::ImplicitValueInitExprClass:
  case Stmt::InitListExprClass:
  case Stmt::IntegerLiteralClass:
  case Stmt::LabelStmtClass:
  case Stmt::NullStmtClass:
  case Stmt::ParenExprClass:
  case Stmt::PredefinedExprClass:
  case Stmt::ReturnStmtClass:
  case Stmt::StmtExprClass:
  case Stmt::UnaryExprOrTypeTraitExprClass:
    return "";
  case Stmt::GCCAsmStmtClass:
    return "inline assembly";
  case Stmt::IndirectGotoStmtClass:
  case Stmt::AddrLabelExprClass:
    return "a computed goto";
  case Stmt::AtomicExprClass:
    return "an atomic operation";
  default:
    return "a construct that pemap-cc does not translate";
  }
}

/// Whether \p Function does nothing with \p Variable but read its elements.
bool onlyReads(const FunctionDecl &Function, const VarDecl &Variable) {
  llvm::SmallPtrSet<const Stmt *, 8> Reads;
  return !contains(Function.getBody(), [&](const Stmt *S) {
    if (const Expr *Read = accessedBy(S); Read && !assignedBy(S)) {
      while (true) {
        Read = Read->IgnoreParenImpCasts();
        if (const auto *Element = dyn_cast<ArraySubscriptExpr>(Read))
          Read = Element->getBase();
        else if (const auto *Member = dyn_cast<MemberExpr>(Read))
          Read = Member->getBase();
        else
          break;
      }
      Reads.insert(Read);
    }
    const auto *Name = dyn_cast<DeclRefExpr>(S);
    return Name && Name->getDecl() == &Variable && !Reads.contains(Name);
  });
}

/// In C an array whose length is a const variable has variable length.
bool fitsGpuStack(QualType Type, const ASTContext &Context) {
  int64_t Budget = MaxPrivateBytes;
  while (const VariableArrayType *Array =
             Context.getAsVariableArrayType(Type)) {
    Expr::EvalResult Length;
    if (!Array->getSizeExpr()->EvaluateAsInt(Length, Context))
      return false;
    Budget /= std::max<int64_t>(Length.Val.getInt().getExtValue(), 1);
    Type = Array->getElementType();
  }
  return Type->isIncompleteType() || Type->isDependentType() ||
         Context.getTypeSizeInChars(Type).getQuantity() <= Budget;
}

bool hasConstantValue(const Expr &Init, const ASTContext &Context) {
  if (const auto *List = dyn_cast<InitListExpr>(&Init))
    return llvm::all_of(List->inits(), [&](const Expr *Element) {
      return hasConstantValue(*Element, Context);
    });
  if (isa<StringLiteral, ImplicitValueInitExpr>(Init.IgnoreParens()))
    return true;
  return Init.getType()->isRealType() && !Init.isValueDependent() &&
         Init.isEvaluatable(Context);
}

} // namespace

bool isPrintableType(QualType Type) {
  if (const ArrayType *Array = Type->getAsArrayTypeUnsafe())
    return isPrintableType(Array->getElementType());
  if (Type->isPointerType())
    return Type->isFunctionPointerType() ||
           isPrintableType(Type->getPointeeType());
  if (const auto *Class = Type->getAsCXXRecordDecl())
    return !Class->hasDefinition() ||
           (Class->isAggregate() && Class->isTriviallyCopyable() &&
            Class->getNumBases() == 0 && !Class->hasInClassInitializer());
  if (const auto *Complex = Type->getAs<ComplexType>())
    return Complex->getElementType()->isRealFloatingType();
  if (Type->isRealFloatingType())
    return Type->isSpecificBuiltinType(BuiltinType::Float) ||
           Type->isSpecificBuiltinType(BuiltinType::Double) ||
           Type->isSpecificBuiltinType(BuiltinType::LongDouble);
  return Type->isRecordType() || Type->isVoidType() || Type->isNullPtrType() ||
         (Type->isIntegralOrEnumerationType() && !Type->isBitIntType());
}

bool isPrintable(const Stmt &S) { return unprintable(S).empty(); }

bool foldsToConstant(const CallExpr &Call, const ASTContext &Context) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  return Callee && Callee->getBuiltinID() && !libraryFunction(*Callee) &&
         Call.getType()->isRealType() && Call.isEvaluatable(Context);
}

Surveyor::Surveyor(ASTContext &Context)
    : Context(Context), ReadsMathErrno(readsMathErrno(Context)) {}

bool Surveyor::isConstant(const VarDecl &Variable) {
  const auto [Known, IsNew] = KnownConstant.try_emplace(&Variable, false);
  if (!IsNew)
    return Known->second;
  const VarDecl *Definition = nullptr;
  const Expr *Init = Variable.getAnyInitializer(Definition);
  if (!Init || isa<ParmVarDecl>(Variable) || Variable.isWeak())
    return false;
  const QualType Type = Definition->getType();
  if (Type->isVariablyModifiedType() || hasPart(Type, [](QualType Part) {
        return Part.isVolatileQualified() || Part->isPointerOrReferenceType();
      }))
    return false;
  const auto *Owner = dyn_cast<FunctionDecl>(Definition->getDeclContext());
  const bool IsStaticLocal = Owner && Definition->isStaticLocal();
  if (!IsStaticLocal &&
      Context.getTypeSizeInChars(Type).getQuantity() > MaxConstantBytes)
    return false;
  return Known->second = (Type.isConstant(Context) ||
                          (IsStaticLocal && onlyReads(*Owner, *Definition))) &&
                         hasConstantValue(*Init, Context);
}

void Surveyor::checkType(QualType Type, SourceLocation Where, Survey &Into) {
  const auto Spelling = [&](QualType T) {
    return T.getUnqualifiedType().getAsString(Context.getPrintingPolicy());
  };
  if (!isPrintableType(Type))
    keepFirst(Into.Obstacle, {{Reason::Unsupported, Where,
                               "a value of type '" + Spelling(Type) + "'"}});
  while (Type->isPointerType())
    Type = Type->getPointeeType();
  hasPart(Type, [&](QualType Part) {
    if (Part->isSpecificBuiltinType(BuiltinType::LongDouble) ||
        Part->isAnyComplexType())
      keepFirst(Into.HostOnly, {{Reason::HostType, Where, Spelling(Part)}});
    return false;
  });
}

void Surveyor::checkLocal(const VarDecl &Variable, Survey &Into) {
  const QualType Type = Variable.getType();
  const SourceLocation Where = Variable.getLocation();
  checkType(Type, Where, Into);
  if (Variable.hasAttr<CleanupAttr>())
    keepFirst(Into.Obstacle,
              {{Reason::Unsupported, Where, "a cleanup attribute"}});
  if (Variable.isStaticLocal()) {
    if (!isConstant(Variable))
      keepFirst(Into.Obstacle,
                {{Reason::StaticState, Where, Variable.getNameAsString()}});
  } else if (!fitsGpuStack(Type, Context)) {
    keepFirst(Into.HostOnly,
              {{Reason::HostStack, Where, Variable.getNameAsString()}});
  }
}

void Surveyor::checkNode(const Stmt &S, Survey &Into) {
  const SourceLocation Where = S.getBeginLoc();
  if (const StringRef What = unprintable(S); !What.empty())
    keepFirst(Into.Obstacle, {{Reason::Unsupported, Where, What.str()}});
  if (const Expr *Accessed = accessedBy(&S))
    if (hasPart(Accessed->getType(), [](QualType Part) {
          return Part.isVolatileQualified() || Part->isAtomicType();
        }))
      keepFirst(Into.Obstacle, {{Reason::Volatile, Accessed->getBeginLoc(),
                                 sourceText(Accessed, Context)}});
  if (const auto *E = dyn_cast<Expr>(&S))
    checkType(E->getType(), Where, Into);
}

void Surveyor::addCall(const CallExpr &Call, Survey &Into) {
  const SourceLocation Where = Call.getBeginLoc();
  const auto Refuse = [&](Reason Why, std::string Subject) {
    keepFirst(Into.Obstacle, {{Why, Where, std::move(Subject)}});
  };
  const FunctionDecl *Callee = Call.getDirectCallee();
  if (!Callee)
    return Refuse(Reason::IndirectCall, sourceText(Call.getCallee(), Context));
  const std::string Name = Callee->getNameAsString();
  if (const std::optional<LibraryFunction> Known = libraryFunction(*Callee)) {
    switch (Known->Behaviour) {
    case LibraryFunction::Stateful:
      return Refuse(Reason::StatefulCall, Name);
    case LibraryFunction::Generator:
      return Refuse(Reason::SharedGenerator, Name);
    case LibraryFunction::Assertion:
      return Refuse(Reason::Assertion, Name);
    case LibraryFunction::Errno:
      return Refuse(Reason::UsesErrno, Name);
    case LibraryFunction::Pure:
      break;
    }
    if (!Known->OnGpu)
      keepFirst(Into.HostOnly, {{Reason::HostCall, Where, Name}});
    if (Known->SetsErrno && ReadsMathErrno) {
      Into.KeepsErrno = true;
      keepFirst(Into.HostOnly, {{Reason::HostErrno, Where, Name}});
    }
    return;
  }

  const FunctionDecl *Definition = Callee->getDefinition();
  if (!Definition || !Definition->doesThisDeclarationHaveABody() ||
      Definition->isWeak() || Definition->isVariadic() ||
      Definition->getNumParams() != Call.getNumArgs())
    return Refuse(Reason::UnknownCall, Name);
  if (InProgress.contains(Definition))
    return Refuse(Reason::Recursion, Name);
  const Survey &Inner = of(*Definition);
  Into.Captured.insert_range(Inner.Captured);
  Into.Callees.insert_range(Inner.Callees);
  Into.Callees.insert(Definition);
  Into.KeepsErrno = Into.KeepsErrno || Inner.KeepsErrno;
  Into.WritesOutside = Into.WritesOutside || Inner.WritesOutside;
  const auto Inherit = [&](std::optional<Refusal> &Slot,
                           std::optional<Refusal> Why) {
    if (Why)
      Why->Notes.push_back({Where, "in this call to '" + Name + "'"});
    keepFirst(Slot, std::move(Why));
  };
  Inherit(Into.Obstacle, Inner.Obstacle);
  Inherit(Into.HostOnly, Inner.HostOnly);
}

void Surveyor::collect(const Stmt &Root, const FunctionDecl *Owner,
                       Survey &Into) {
  SmallVector<const VarDecl *> Locals = declaredIn(&Root);
  if (Owner) {
    llvm::append_range(Locals, Owner->parameters());
    checkType(Owner->getReturnType(), Owner->getLocation(), Into);
  }
  for (const VarDecl *Local : Locals)
    checkLocal(*Local, Into);
  const llvm::SmallPtrSet<const VarDecl *, 16> IsLocal(llvm::from_range,
                                                       Locals);

  std::function<bool(const Stmt *)> Visit;
  const auto VisitExtents = [&](QualType Type) {
    for (const VariableExtent &Extent : variableExtents(Type))
      walk(Extent.Array->getSizeExpr(), Visit);
  };
  Visit = [&](const Stmt *S) {
    if (const auto *Call = dyn_cast<CallExpr>(S);
        Call && S->getStmtClass() == Stmt::CallExprClass) {
      if (foldsToConstant(*Call, Context))
        return false;
      addCall(*Call, Into);
      for (const Expr *Argument : Call->arguments())
        walk(Argument, Visit);
      return false;
    }
    checkNode(*S, Into);
    if (const Expr *Target = assignedBy(S);
        Target && !IsLocal.contains(namedVariable(Target)))
      Into.WritesOutside = true;
    if (const auto *Cast = dyn_cast<ExplicitCastExpr>(S))
      VisitExtents(Cast->getType());
    const auto *Name = dyn_cast<DeclRefExpr>(S);
    const VarDecl *Variable = Name ? namedVariable(Name) : nullptr;
    if (!Variable || IsLocal.contains(Variable))
      return true;
    if (Variable->getTLSKind() != VarDecl::TLS_None ||
        Variable->getType()->isReferenceType() ||
        Name->refersToEnclosingVariableOrCapture())
      keepFirst(Into.Obstacle, {{Reason::Unsupported, S->getBeginLoc(),
                                 "the thread-local or reference variable '" +
                                     Variable->getNameAsString() + "'"}});
    (isConstant(*Variable) ? Into.Constants : Into.Captured).insert(Variable);
    return true;
  };
  for (const VarDecl *Local : Locals)
    VisitExtents(Local->getType());
  walk(&Root, Visit);
}

const Survey &Surveyor::of(const Stmt &S) {
  const auto [Entry, IsNew] = Surveys.try_emplace(&S);
  if (IsNew)
    collect(S, nullptr, Entry->second);
  return Entry->second;
}

const Survey &Surveyor::of(const FunctionDecl &Definition) {
  const auto [Entry, IsNew] = Surveys.try_emplace(&Definition);
  if (IsNew) {
    InProgress.insert(&Definition);
    collect(*Definition.getBody(), &Definition, Entry->second);
    InProgress.erase(&Definition);
  }
  return Entry->second;
}

} // namespace pemap
