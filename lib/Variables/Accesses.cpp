#include "Accesses.h"

#include "clang/AST/DeclTemplate.h"
#include "clang/AST/StmtCXX.h"
#include "llvm/ADT/StringSwitch.h"

using namespace clang;

namespace pemap::variables {
namespace {

bool isOneOf(StringRef Name, std::initializer_list<StringRef> Names) {
  return llvm::is_contained(Names, Name);
}

/// Of a class of the system's, or of what points to one; otherwise empty.
StringRef libraryClassName(QualType Type) {
  const RecordDecl *Record =
      (Type->isPointerType() ? Type->getPointeeType() : Type)
          ->getAsRecordDecl();
  return Record && Record->getASTContext().getSourceManager().isInSystemHeader(
                       Record->getLocation())
             ? Record->getName()
             : "";
}

/// Such as std::span: it points to memory that it does not own.
bool isView(QualType Type) {
  const StringRef Name = libraryClassName(Type);
  if (Name.empty())
    return false;
  if (Type->isPointerType())
    Type = Type->getPointeeType();
  if (Type->isIncompleteType() || destructorOf(Type) || !holdsPointers(Type))
    return false;
  const auto *Instance =
      dyn_cast<ClassTemplateSpecializationDecl>(Type->getAsRecordDecl());
  if (Instance && Name == "__normal_iterator")
    return isView(Instance->getTemplateArgs()[1].getAsType());
  return !Name.starts_with("_") && !Name.starts_with("pthread_") &&
         !Name.ends_with("insert_iterator") &&
         !isOneOf(Name, {"tm", "initializer_list", "array", "pair",
                         "ostream_iterator", "istream_iterator"});
}

bool hasReferenceMember(QualType Type) {
  const CXXRecordDecl *Record = Type->getAsCXXRecordDecl();
  if (!Record || !Record->hasDefinition())
    return false;
  return llvm::any_of(Record->fields(),
                      [](const FieldDecl *Field) {
                        return Field->getType()->isReferenceType() ||
                               hasReferenceMember(Field->getType());
                      }) ||
         llvm::any_of(Record->bases(), [](const CXXBaseSpecifier &Base) {
           return hasReferenceMember(Base.getType());
         });
}

/// One of std::ranges' views, or its iterator: any step may read elements.
bool isLazy(QualType Type) {
  if (libraryClassName(Type).empty())
    return false;
  for (const DeclContext *Around =
           (Type->isPointerType() ? Type->getPointeeType() : Type)
               ->getAsRecordDecl();
       Around; Around = Around->getParent())
    if (const auto *Space = dyn_cast<NamespaceDecl>(Around);
        Space && Space->getName() == "ranges")
      return true;
  return false;
}

bool holdsView(QualType Type);

bool argumentHoldsView(const TemplateArgument &Argument) {
  if (Argument.getKind() == TemplateArgument::Pack)
    return llvm::any_of(Argument.pack_elements(), argumentHoldsView);
  if (Argument.getKind() != TemplateArgument::Type)
    return false;
  // The library follows no plain pointer that it stores, except to text.
  const QualType Type = Argument.getAsType();
  return (Type->isPointerType() && Type->getPointeeType()->isCharType()) ||
         holdsView(Type);
}

/// A view, or a library object that has views or references in it.
bool holdsView(QualType Type) {
  Type = QualType(Type->getBaseElementTypeUnsafe(), 0);
  const StringRef Name = libraryClassName(Type);
  if (Name.empty())
    return false;
  if (Type->isPointerType())
    Type = Type->getPointeeType();
  if (isView(Type) || isLazy(Type) || hasReferenceMember(Type) ||
      Name.starts_with("_Bind") || isOneOf(Name, {"function", "_Not_fn"}))
    return true;
  const auto *Instance =
      dyn_cast<ClassTemplateSpecializationDecl>(Type->getAsRecordDecl());
  return Instance &&
         llvm::any_of(Instance->getTemplateArgs().asArray().drop_front(
                          Name == "__normal_iterator" ? 1 : 0),
                      argumentHoldsView);
}

/// Such as std::vector and its iterators: no kernel gets their elements.
bool ownsElements(QualType Type) {
  const StringRef Name = libraryClassName(Type);
  return !isView(Type) &&
         (Name.ends_with("_iterator") ||
          isOneOf(Name, {"vector", "basic_string", "deque", "list", "map",
                         "set", "unordered_map", "unordered_set",
                         "initializer_list", "valarray"}));
}

/// It only forms an address, or counts.
bool computesAddress(const Call &Made) {
  const Expr *First = Made.Object || Made.Arguments.empty()
                          ? Made.Object
                          : Made.Arguments.front();
  // A map compares keys.
  if (First && (isLazy(First->getType()) ||
                (libraryClassName(First->getType()).ends_with("map") &&
                 Made.Object && !Made.Arguments.empty())))
    return false;
  const OverloadedOperatorKind Operator = Made.Callee->getOverloadedOperator();
  const bool OnView =
      Made.Object ? isView(Made.Object->getType())
                  : !Made.Arguments.empty() &&
                        isView(Made.Arguments.front()->getType()) &&
                        libraryClassName(Made.Arguments.front()->getType())
                            .ends_with("iterator");
  return (Made.Object && Operator == OO_Subscript) ||
         (OnView &&
          llvm::is_contained({OO_Star, OO_Arrow, OO_PlusPlus, OO_Plus,
                              OO_MinusMinus, OO_Minus, OO_ExclaimEqual},
                             Operator)) ||
         (isa<CXXConstructExpr>(Made.E) &&
          libraryClassName(Made.E->getType()) == "span") ||
         isOneOf(Made.name(),
                 {"begin",       "end",     "cbegin", "cend",      "rbegin",
                  "rend",        "data",    "size",   "ssize",     "empty",
                  "at",          "front",   "back",   "addressof", "forward",
                  "distance",    "subspan", "free",   "realloc",   "cudaFree",
                  "cudaFreeHost"}) ||
         (Made.name() == "move" && Made.Arguments.size() == 1);
}

void step(Place &Where, const Expr *Index, QualType Element, int Sign,
          const ASTContext &AST) {
  if (Element->isIncompleteType() || !Element->isConstantSizeType())
    Where.HasAllSteps = false;
  else
    Where.Steps.push_back(
        {Index, Sign * AST.getTypeSizeInChars(Element).getQuantity()});
}

Place vague(Place Where) {
  Where.HasAllSteps = false;
  return Where;
}

Place placeOfName(const Expr *Name, const ValueDecl *Declaration) {
  if (const auto *Binding = dyn_cast<BindingDecl>(Declaration)) {
    const QualType Whole = Binding->getDecomposedDecl()->getType();
    return {Whole->isReferenceType() || hasReferenceMember(Whole)
                ? Place::Unknown
                : Place::Nowhere};
  }
  const auto *Variable = dyn_cast<VarDecl>(Declaration);
  if (!Variable)
    return {};
  if (Variable->getType()->isReferenceType())
    return {Place::Named, Name};
  if (!annotationOf(*Variable))
    return {};
  return {Place::Named, Name, Variable->getCanonicalDecl()};
}

Place placeOfMember(const MemberExpr &Member, const ASTContext &AST) {
  const auto *Field = dyn_cast<FieldDecl>(Member.getMemberDecl());
  if (!Field)
    return placeOfName(&Member, Member.getMemberDecl());
  if (Field->getType()->isReferenceType())
    return {Place::Unknown};
  if (!isBytewise(AST.getCanonicalTagType(Field->getParent()), AST))
    return {};
  Place Where = Member.isArrow() ? targetOf(Member.getBase(), AST)
                                 : placeOf(Member.getBase(), AST);
  Where.Steps.push_back(
      {nullptr, static_cast<int64_t>(AST.getFieldOffset(Field) / 8)});
  Where.HasAllSteps &= !Field->isBitField();
  return Where;
}

/// Of the reference or the pointer that a call returns.
Place placeOfResult(const Call &Made, const ASTContext &AST) {
  const Expr *Owner = Made.Object;
  if (!Owner && Made.Callee && Made.Callee->isInStdNamespace() &&
      Made.Arguments.size() == 1)
    Owner = Made.Arguments.front();
  if (!Owner)
    return {Place::Unknown};
  if (ownsElements(Owner->getType()))
    return {};
  if (libraryClassName(Owner->getType()) != "array" &&
      !Owner->getType()->isArrayType())
    return {Place::Unknown};
  Place Where = Owner->getType()->isPointerType() ? targetOf(Owner, AST)
                                                  : placeOf(Owner, AST);
  if (Made.Callee->getOverloadedOperator() != OO_Subscript)
    return vague(Where);
  step(Where, Made.Arguments.front(), Made.E->getType(), 1, AST);
  return Where;
}

Place either(const Place &First, const Place &Second) {
  return {First.What == Place::Nowhere && Second.What == Place::Nowhere
              ? Place::Nowhere
              : Place::Unknown};
}

} // namespace

Place placeOf(const Expr *LValue, const ASTContext &AST) {
  const Expr *E = LValue->IgnoreParens();
  // What an assignment yields has had its check.
  if (!E->isGLValue() || assignedBy(E) ||
      isa<MaterializeTemporaryExpr, StringLiteral, PredefinedExpr,
          CompoundLiteralExpr, OpaqueValueExpr, CXXDefaultArgExpr,
          CXXDefaultInitExpr>(E))
    return {};
  if (const auto *Name = dyn_cast<DeclRefExpr>(E))
    return isConstantValue(*Name) ? Place() : placeOfName(E, Name->getDecl());
  if (const auto *Member = dyn_cast<MemberExpr>(E))
    return isConstantValue(*Member) ? Place() : placeOfMember(*Member, AST);
  if (const auto *Subscript = dyn_cast<ArraySubscriptExpr>(E)) {
    Place Where = targetOf(Subscript->getBase(), AST);
    step(Where, Subscript->getIdx(), E->getType(), 1, AST);
    return Where;
  }
  if (const auto *Unary = dyn_cast<UnaryOperator>(E))
    return Unary->getOpcode() == UO_Deref
               ? targetOf(Unary->getSubExpr(), AST)
               : vague(placeOf(Unary->getSubExpr(), AST));
  if (const auto *Cast = dyn_cast<CastExpr>(E)) {
    const Place Where = placeOf(Cast->getSubExpr(), AST);
    return Cast->getCastKind() == CK_NoOp ? Where : vague(Where);
  }
  if (const auto *Choice = dyn_cast<ConditionalOperator>(E))
    return either(placeOf(Choice->getTrueExpr(), AST),
                  placeOf(Choice->getFalseExpr(), AST));
  if (const auto Made = Call::of(E))
    return placeOfResult(*Made, AST);
  return {Place::Unknown};
}

Place targetOf(const Expr *Pointer, const ASTContext &AST) {
  const Expr *E = Pointer->IgnoreParens();
  if (!E->getType()->isPointerType() || E->getType()->isFunctionPointerType() ||
      isa<CXXDefaultArgExpr>(E))
    return {};
  if (isa<CXXThisExpr>(E))
    return {Place::Pointed, E};
  if (const auto *Cast = dyn_cast<CastExpr>(E)) {
    const Expr *Operand = Cast->getSubExpr();
    switch (Cast->getCastKind()) {
    case CK_ArrayToPointerDecay:
      return placeOf(Operand, AST);
    case CK_NullToPointer:
      return {};
    case CK_NoOp:
    case CK_BitCast:
      return targetOf(Operand, AST);
    case CK_LValueToRValue: {
      if (const Expr *Stepped = assignedBy(Operand->IgnoreParens()))
        return vague({Place::Pointed, Stepped->IgnoreParens()});
      // An annotation on pointers covers what they point to.
      const VarDecl *Owner = placeOf(Operand, AST).Variable;
      if (Owner && !AST.getBaseElementType(Owner->getType())->isPointerType())
        Owner = nullptr;
      return {Place::Pointed, Operand->IgnoreParens(), Owner};
    }
    default:
      return Operand->getType()->isPointerType() ? vague(targetOf(Operand, AST))
                                                 : Place{Place::Unknown};
    }
  }
  if (const auto *Unary = dyn_cast<UnaryOperator>(E)) {
    if (Unary->getOpcode() == UO_AddrOf)
      return placeOf(Unary->getSubExpr(), AST);
    if (Unary->isIncrementDecrementOp())
      return vague({Place::Pointed, Unary->getSubExpr()->IgnoreParens()});
  }
  if (const auto *Sum = dyn_cast<BinaryOperator>(E);
      Sum && Sum->isAdditiveOp()) {
    const bool OnLeft = Sum->getLHS()->getType()->isPointerType();
    Place Where = targetOf(OnLeft ? Sum->getLHS() : Sum->getRHS(), AST);
    step(Where, OnLeft ? Sum->getRHS() : Sum->getLHS(),
         E->getType()->getPointeeType(), Sum->getOpcode() == BO_Sub ? -1 : 1,
         AST);
    return Where;
  }
  if (const auto *Choice = dyn_cast<ConditionalOperator>(E))
    return either(targetOf(Choice->getTrueExpr(), AST),
                  targetOf(Choice->getFalseExpr(), AST));
  if (const auto Made = Call::of(E))
    return placeOfResult(*Made, AST);
  return {Place::Unknown};
}

std::string spellingOf(Intent Kind) {
  constexpr std::array Names = {"Read",     "Write",  "Edit",
                                "CopyFrom", "CopyTo", "Disown"};
  return std::string("pemap::host::") + Names[static_cast<size_t>(Kind)];
}

bool followsView(const Call &Made) {
  const auto IsView = [](const Expr *E) {
    return E && holdsView(E->getType());
  };
  return !computesAddress(Made) && !Made.Callee->isTrivial() &&
         (IsView(Made.Object) || llvm::any_of(Made.Arguments, IsView));
}

namespace {

/// The positions of the factors of the length that a library function uses.
SmallVector<unsigned, 2> lengthArguments(StringRef Name) {
  using Positions = SmallVector<unsigned, 2>;
  return llvm::StringSwitch<Positions>(Name)
      .Cases({"memcpy", "memmove", "memset", "memcmp", "read", "write", "pread",
              "pwrite", "cudaMemcpy", "cudaMemcpyAsync"},
             Positions{2})
      .Cases({"fread", "fwrite"}, Positions{1, 2})
      .Default({});
}

class Finder {
public:
  explicit Finder(const Program &Whole) : Whole(Whole), AST(Whole.AST) {}

  void visit(const Stmt *S);

  FunctionFacts Facts;

private:
  void add(Access::Form How, const Expr *E, Intent Kind, Place Where,
           bool Stores);
  void addLValue(const Expr *E, Intent Kind, bool Stores);
  void addPointer(const Call &Made, const Expr *Pointer, QualType Parameter);
  void addArguments(const Call &Made);
  void addOperands(const Stmt &Builtin);
  void visitRangeLoop(const CXXForRangeStmt &Loop);

  const Program &Whole;
  const ASTContext &AST;
  Ancestors Path;
};

void Finder::add(Access::Form How, const Expr *E, Intent Kind, Place Where,
                 bool Stores) {
  if (Where.What != Place::Nowhere)
    Facts.Accesses.push_back(
        {How, E, Kind, std::move(Where), Path, {}, Stores});
}

void Finder::addLValue(const Expr *E, Intent Kind, bool Stores) {
  const QualType Type = E->getType();
  // No kernel changes a pointer, and a launch looks at those that it gets.
  const bool IsPointer = Type->isPointerType();
  if (Type->isIncompleteType() || Type->isFunctionType() ||
      !isBytewise(Type, AST) ||
      (IsPointer && (Kind == Intent::Read || isa<DeclRefExpr>(E))))
    return;
  add(Access::LValue, E, Kind, placeOf(E, AST), Stores && !IsPointer);
}

void Finder::addPointer(const Call &Made, const Expr *Pointer,
                        QualType Parameter) {
  const QualType Pointee =
      Pointer->IgnoreParenImpCasts()->getType()->isPointerType()
          ? Pointer->IgnoreParenImpCasts()->getType()->getPointeeType()
          : Pointer->getType()->getPointeeType();
  if (!isBytewise(Pointee, AST) || libraryClassName(Pointee) == "_IO_FILE")
    return;
  const StringRef Name = Made.name();
  const bool OnlyReads = neverChanges(Pointer->getType()->getPointeeType()) ||
                         (Parameter.isNull() && Name.ends_with("printf"));
  const auto Length =
      Made.Object ? SmallVector<unsigned, 2>() : lengthArguments(Name);
  const bool Stores = !OnlyReads && !Length.empty();
  const auto *Method = dyn_cast<CXXMethodDecl>(Made.Callee);

  Intent Kind = Stores ? Intent::Write : Intent::Edit;
  if (Name.starts_with("cudaMemcpy"))
    Kind = OnlyReads ? Intent::CopyFrom : Intent::CopyTo;
  else if (Method && Pointer != Made.Object &&
           isOneOf(Method->getParent()->getName(),
                   {"unique_ptr", "shared_ptr", "__shared_ptr"}))
    Kind = Intent::Disown;
  else if (OnlyReads)
    Kind = Intent::Read;
  const size_t Known = Facts.Accesses.size();
  add(Access::Argument, Pointer, Kind, targetOf(Pointer, AST), Stores);
  for (const unsigned Position : Length)
    if (Facts.Accesses.size() > Known && Position < Made.Arguments.size())
      Facts.Accesses.back().Length.push_back(Made.Arguments[Position]);
}

void Finder::addArguments(const Call &Made) {
  const bool OnlyAddresses = computesAddress(Made);
  if (OnlyAddresses && !Made.Object)
    return;
  const auto Add = [&](const Expr *Argument, QualType Parameter) {
    const bool Assigns = Argument == Made.Object &&
                         Made.Callee->getOverloadedOperator() == OO_Equal;
    if (isa<CXXDefaultArgExpr>(Argument))
      return;
    if (neverChanges(Argument->getType()) && Argument->isGLValue())
      addLValue(Argument, Intent::Read, false);
    else if (Argument->isGLValue())
      addLValue(Argument, Assigns ? Intent::Write : Intent::Edit, Assigns);
    else if (Argument->getType()->isObjectPointerType() ||
             Argument->getType()->isVoidPointerType())
      addPointer(Made, Argument, Parameter);
  };
  // A subscript of a std::bitset, say, reads the object itself.
  if (Made.Object &&
      !(OnlyAddresses && (libraryClassName(Made.Object->getType()) == "array" ||
                          isView(Made.Object->getType()))))
    Add(Made.Object, Made.Object->getType());
  for (const auto [Index, Argument] : llvm::enumerate(Made.Arguments))
    Add(Argument, Made.parameterType(Index));
}

void Finder::addOperands(const Stmt &Builtin) {
  for (const Stmt *Child : Builtin.children()) {
    const auto *Operand = cast<Expr>(Child);
    if (Operand->isGLValue())
      addLValue(Operand, Intent::Edit, false);
    else if (Operand->getType()->isObjectPointerType())
      add(Access::Argument, Operand, Intent::Edit, targetOf(Operand, AST),
          false);
  }
}

/// What the loop adds to the user's text has no tokens to put a check around.
void Finder::visitRangeLoop(const CXXForRangeStmt &Loop) {
  visit(Loop.getInit());
  const Expr *Range = Loop.getRangeInit();
  const QualType Type = Range->getType();
  const VarDecl *Element = Loop.getLoopVariable();
  const bool IsContainer =
      Type->isArrayType() || libraryClassName(Type) == "array";
  const bool LoadsElement = contains(Element->getInit(), [&](const Stmt *S) {
    const auto *Unary = dyn_cast<UnaryOperator>(S);
    const auto *Overloaded = dyn_cast<CXXOperatorCallExpr>(S);
    return ((Unary && Unary->getOpcode() == UO_Deref) ||
            (Overloaded && Overloaded->getOperator() == OO_Star &&
             Overloaded->isLValue())) &&
           isBytewise(cast<Expr>(S)->getType(), AST);
  });
  // A reference to the element itself gets checks where it is used.
  const bool Copies = Element->getType()->isReferenceType()
                          ? contains(Element->getInit(),
                                     llvm::IsaPred<MaterializeTemporaryExpr>)
                          : !Element->getType()->isPointerType();
  const bool ConvertsView = contains(Element->getInit(), [&](const Stmt *S) {
    const auto Made = Call::of(S);
    return Made && Whole.kindOf(*Made) == CallKind::Library &&
           !isa<CXXOperatorCallExpr>(S) && followsView(*Made);
  });
  if (isLazy(Type) || (ConvertsView && !isa<CXXStdInitializerListExpr>(
                                           Range->IgnoreImplicit())))
    add(Access::ViewedElements, Range, Intent::Read, {Place::Unknown}, false);
  else if (Copies && LoadsElement && !ownsElements(Type))
    add(Access::Elements, Range, Intent::Read,
        IsContainer ? placeOf(Range, AST) : Place{Place::Unknown}, false);
  visit(Range);
  visit(Loop.getBody());
}

void Finder::visit(const Stmt *S) {
  if (!S)
    return;
  // A structured binding or a capture copies an array.
  const auto *Copy = dyn_cast<ArrayInitLoopExpr>(S);
  const bool CopiesArray = Copy && !Path.empty();
  Path.push_back(S);
  if (CopiesArray) {
    addLValue(Copy->getCommonExpr()->getSourceExpr(), Intent::Read, false);
  } else if (const Expr *Assigned = assignedBy(S)) {
    addLValue(Assigned, Intent::Write, true);
  } else if (const Expr *Loaded = accessedBy(S)) {
    addLValue(Loaded, Intent::Read, false);
  } else if (const auto *Bits = dyn_cast<BuiltinBitCastExpr>(S)) {
    addLValue(Bits->getSubExpr(), Intent::Read, false);
  } else if (isa<AtomicExpr, GCCAsmStmt>(S)) {
    addOperands(*S);
  } else if (const auto Made = Call::of(S)) {
    const CallKind Kind = Whole.kindOf(*Made);
    Facts.Calls.push_back({*Made, Kind, {Path.begin(), Path.end() - 1}});
    if (Kind == CallKind::Library)
      addArguments(*Made);
  }
  if (const auto *Loop = dyn_cast<CXXForRangeStmt>(S))
    visitRangeLoop(*Loop);
  else
    for (const Stmt *Child : evaluatedChildren(S))
      visit(Child);
  Path.pop_back();
}

} // namespace

FunctionFacts findAccesses(const FunctionDecl &Function, const Program &Whole) {
  Finder Found(Whole);
  for (const Stmt *Code : codeOf(Function))
    Found.visit(Code);
  return std::move(Found.Facts);
}

} // namespace pemap::variables
