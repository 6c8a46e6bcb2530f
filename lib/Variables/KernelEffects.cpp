#include "KernelEffects.h"

#include "clang/AST/StmtCXX.h"
#include "clang/Lex/Lexer.h"

#include <deque>
#include <map>
#include <set>

using namespace clang;

namespace pemap::variables {
namespace {

/// Some memory, with the memory that pointers in it may lead to.
struct Cell {
  std::set<Cell *> Contents;
  /// Set for memory that outlives the launch and that the runtime may manage.
  unsigned *Uses = nullptr;
  Usage *Of = nullptr;
};
/// Of an lvalue, where it may be; of another value, where it may point.
using Cells = std::set<Cell *>;

/// One function, as called along one path.
struct Frame {
  const FunctionDecl *Function;
  Frame *Caller;
  Cell This, Result;
  /// Variables and temporaries.
  std::map<const void *, Cell> Locals;
  std::map<std::pair<const void *, const FunctionDecl *>, Frame *> Callees;
  unsigned Round = 0;
};

class Analysis {
public:
  Analysis(const FunctionDecl &Kernel, const Program &Whole)
      : Kernel(Kernel), Whole(Whole), AST(Whole.AST) {}

  KernelEffects run();

private:
  Cell *makeRoot(Usage &Of);
  Cells cellsOf(const ValueDecl *Declaration, bool IsCaptured);
  void flow(const Cells &From, Cell &Into);
  Cells load(const Cells &From, const Expr *LValue);
  void store(const Cells &To, const Cells &Value, QualType Type, bool Certain);
  void mayDoAnything(const Cells &Pointers, bool Writes, bool Certain);
  void initialize(const VarDecl &Variable);
  Frame &frameFor(const void *Site, const FunctionDecl &Callee);
  void enter(Frame &Entered);
  void openClosure(const CXXRecordDecl &Closure, const Cells &Object);
  Cells call(const Call &Made);
  Cells passOn(const CXXInheritedCtorInitExpr &Base);
  Cells invoke(const Call &Made, Cells Object, ArrayRef<Cells> Arguments);
  Cells callWithoutBody(const Call &Made, const Cells &Object,
                        ArrayRef<Cells> Arguments);
  Cells evaluateCast(const CastExpr &Cast);
  Cells evaluateBinary(const BinaryOperator &Binary);
  Cells evaluate(const Stmt *S);

  const FunctionDecl &Kernel;
  const Program &Whole;
  ASTContext &AST;
  KernelEffects Effects;
  std::map<const VarDecl *, Usage> NamedUsage;
  std::map<const VarDecl *, Cell *> Globals;
  std::deque<Cell> Roots;
  std::deque<Frame> Frames;
  std::map<const FunctionDecl *, Frame *> SharedFrames;
  /// By variable, or by closure type for `this`.
  std::map<const void *, Cell> Captured;
  /// The program's own device memory.
  Cell Other;
  Frame *Current = nullptr;
  /// The innermost expression in the user's text.
  SourceLocation Where;
  unsigned Round = 0;
  bool Changed = false;
};

Cells merged(Cells First, const Cells &Second) {
  First.insert(Second.begin(), Second.end());
  return First;
}

Cell *Analysis::makeRoot(Usage &Of) {
  Cell &Deep = Roots.emplace_back(Cell{{}, &Of.Deep, nullptr});
  Deep.Contents = {&Deep};
  return &Roots.emplace_back(Cell{{&Deep}, &Of.Direct, &Of});
}

void Analysis::flow(const Cells &From, Cell &Into) {
  for (Cell *Target : From)
    Changed |= Into.Contents.insert(Target).second;
}

Cells Analysis::cellsOf(const ValueDecl *Declaration, bool IsCaptured) {
  if (const auto *Binding = dyn_cast<BindingDecl>(Declaration))
    return Binding->getHoldingVar()
               ? cellsOf(Binding->getHoldingVar(), false)
               : cellsOf(Binding->getDecomposedDecl(), IsCaptured);
  const auto *Variable = dyn_cast<VarDecl>(Declaration);
  if (!Variable)
    return {};
  if (IsCaptured)
    return Captured[Variable].Contents;
  if (Variable->hasLocalStorage()) {
    Cell &Local = Current->Locals[Variable];
    return Variable->getType()->isReferenceType() ? Local.Contents
                                                  : Cells{&Local};
  }
  Variable = Variable->getCanonicalDecl();
  const bool IsAnnotated = annotationOf(*Variable).has_value();
  if (!IsAnnotated && !Variable->hasAttr<CUDASharedAttr>() &&
      !AST.getSourceManager().isInSystemHeader(Variable->getLocation()) &&
      !neverChanges(Variable->getType())) {
    Effects.UsesOtherMemory = true;
    return {&Other};
  }
  Cell *&Global = Globals[Variable];
  if (Global)
    return {Global};
  if (IsAnnotated) {
    Effects.Named.insert({Variable, {}});
    Global = makeRoot(NamedUsage[Variable]);
  }
  if (!IsAnnotated || Variable->getType()->isPointerType())
    Global = &Roots.emplace_back(Cell{Global ? Cells{Global} : Cells{}});
  return {Global};
}

Cells Analysis::load(const Cells &From, const Expr *LValue) {
  // A variable of any type may hold an address.
  const bool MayPoint =
      holdsPointers(LValue->getType()) ||
      (isa<DeclRefExpr>(LValue->IgnoreParens()) &&
       LValue->getType()->isIntegerType() &&
       AST.getTypeSize(LValue->getType()) >= AST.getTypeSize(AST.VoidPtrTy));
  Cells Value;
  for (Cell *Source : From) {
    if (Source->Uses)
      *Source->Uses |= Reads;
    if (MayPoint)
      Value = merged(std::move(Value), Source->Contents);
  }
  return Value;
}

void Analysis::store(const Cells &To, const Cells &Value, QualType Type,
                     bool Certain) {
  for (Cell *Target : To) {
    if (!Target->Uses && Target != &Other) {
      flow(Value, *Target);
      continue;
    }
    const bool IsPointer = holdsPointers(Type);
    if (Target->Uses)
      *Target->Uses |= IsPointer ? Writes | StoresPointers : Writes;
    if (Target->Of && Certain && To.size() == 1 &&
        Target->Of->CertainWrite.isInvalid())
      Target->Of->CertainWrite = Where;
    for (Cell *Kept : Value)
      if (IsPointer && Kept->Uses)
        *Kept->Uses |= Keeps;
  }
}

void Analysis::mayDoAnything(const Cells &Pointers, bool Writes, bool Certain) {
  if (Writes)
    store(Pointers, {}, AST.CharTy, Certain);
  std::vector<Cell *> Reached(Pointers.begin(), Pointers.end());
  for (size_t Next = 0; Next < Reached.size(); ++Next) {
    Cell *Found = Reached[Next];
    if (Found->Uses)
      *Found->Uses |= Writes ? Reads | Use::Writes : Reads;
    for (Cell *Inner : Found->Contents)
      if (!llvm::is_contained(Reached, Inner))
        Reached.push_back(Inner);
  }
}

void Analysis::initialize(const VarDecl &Variable) {
  if (!Variable.hasLocalStorage())
    return;
  Cell &Local = Current->Locals[&Variable];
  flow(evaluate(Variable.getInit()), Local);
  if (const auto *Parts = dyn_cast<DecompositionDecl>(&Variable))
    for (const BindingDecl *Binding : Parts->bindings())
      if (Binding->getHoldingVar())
        initialize(*Binding->getHoldingVar());
  if (const FunctionDecl *Destructor = destructorOf(Variable.getType());
      Destructor && Destructor->getDefinition()) {
    Frame &Entered = frameFor(&Variable, *Destructor->getDefinition());
    flow({&Local}, Entered.This);
    enter(Entered);
  }
}

Frame &Analysis::frameFor(const void *Site, const FunctionDecl &Callee) {
  for (Frame *Outer = Current; Outer; Outer = Outer->Caller)
    if (Outer->Function == &Callee)
      return *Outer;
  // Past this many paths, a function's further calls are taken together.
  constexpr size_t MaxFrames = 2000;
  Frame *&Found = Current->Callees[{Site, &Callee}];
  if (!Found && Frames.size() >= MaxFrames)
    Found = SharedFrames[&Callee];
  if (!Found)
    SharedFrames[&Callee] = Found =
        &Frames.emplace_back(Frame{&Callee, Current, {}, {}, {}, {}});
  return *Found;
}

void Analysis::enter(Frame &Entered) {
  if (std::exchange(Entered.Round, Round) == Round)
    return;
  Frame *const Caller = std::exchange(Current, &Entered);
  const FunctionDecl &Function = *Entered.Function;
  if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Function))
    for (const CXXCtorInitializer *Initializer : Constructor->inits()) {
      const Expr *Value = Initializer->getInit();
      const auto *Base =
          dyn_cast<CXXInheritedCtorInitExpr>(Value->IgnoreImplicit());
      store(Cells(Entered.This.Contents),
            Base ? passOn(*Base) : evaluate(Value), Value->getType(), false);
    }
  evaluate(Function.getBody());

  // The parse has not seen what the device's compiler will.
  if (Whole.Functions.contains(&Function) &&
      Lexer::getSourceText(
          CharSourceRange::getTokenRange(Function.getBody()->getSourceRange()),
          AST.getSourceManager(), AST.getLangOpts())
          .contains("__CUDA_ARCH__")) {
    Effects.UsesOtherMemory = true;
    mayDoAnything(Entered.This.Contents, true, false);
    for (const auto &[Key, Local] : Entered.Locals)
      mayDoAnything(Local.Contents, true, false);
  }
  Current = Caller;
}

Cells Analysis::callWithoutBody(const Call &Made, const Cells &Object,
                                ArrayRef<Cells> Arguments) {
  const StringRef Name = Made.name();
  Effects.Prints |= Name.ends_with("printf");
  if (!Made.Callee || Whole.isForeign(Made.Callee)) {
    Effects.UsesOtherMemory = Effects.DropsConst = true;
    for (const FunctionDecl *Function : Whole.Functions) {
      const auto *Method = dyn_cast<CXXMethodDecl>(Function);
      if (!Whole.runsOnDevice(Function) ||
          Function->hasAttr<CUDAGlobalAttr>() ||
          !(Whole.AddressTaken.contains(Function->getCanonicalDecl()) ||
            (Method &&
             (Method->isVirtual() || Method->getParent()->isLambda()))))
        continue;
      Frame &Entered = frameFor(Made.E, *Function);
      enter(Entered);
      mayDoAnything(Entered.Result.Contents, true, false);
    }
  }
  const bool OnlyPassesOn = llvm::is_contained<StringRef>(
      {"move", "forward", "addressof", "__addressof", "__builtin_addressof",
       "as_const", "__builtin_assume_aligned", "__builtin_expect"},
      Name);
  const bool Certain = Name.contains_insensitive("atom") ||
                       Name.ends_with("memcpy") || Name.ends_with("memset");
  mayDoAnything(Object, true, false);
  Cells All = Object;
  for (const auto [Index, Given] : llvm::enumerate(Arguments)) {
    All = merged(std::move(All), Given);
    const Expr *Argument = Made.Arguments[Index];
    const QualType Type = Argument->isGLValue()
                              ? Argument->getType()
                              : Argument->getType()->getPointeeType();
    const bool OnlyReads =
        Name.ends_with("printf") ||
        (!Effects.DropsConst && !Type.isNull() && neverChanges(Type));
    if (!OnlyPassesOn)
      mayDoAnything(Given, !OnlyReads, Certain && Index == 0);
  }
  if (Name.ends_with("memcpy") && Arguments.size() > 1)
    for (Cell *Source : Arguments[1])
      store(Arguments[0], Cells(Source->Contents), AST.CharTy, false);
  return Made.E->isGLValue() || holdsPointers(Made.E->getType()) ? All
                                                                 : Cells();
}

/// The captures of a lambda that the host made are known only as its members.
void Analysis::openClosure(const CXXRecordDecl &Closure, const Cells &Object) {
  if (const auto *Maker =
          dyn_cast_or_null<FunctionDecl>(Closure.getParentFunctionOrMethod());
      Maker && Whole.runsOnDevice(Maker) && !Whole.runsOnHost(Maker))
    return;
  for (const LambdaCapture &Capture : Closure.captures()) {
    Cell &Into = Capture.capturesVariable() ? Captured[Capture.getCapturedVar()]
                                            : Captured[&Closure];
    if (Capture.getCaptureKind() == LCK_ByCopy ||
        Capture.getCaptureKind() == LCK_StarThis)
      flow(Object, Into);
    else
      for (const Cell *Holder : Object)
        flow(Cells(Holder->Contents), Into);
  }
}

Cells Analysis::call(const Call &Made) {
  const SourceLocation Site = Where;
  Cells Object = evaluate(Made.Object);
  SmallVector<Cells> Arguments;
  for (const Expr *Argument : Made.Arguments)
    Arguments.push_back(evaluate(Argument));
  if (!Made.Callee && !Made.Object)
    evaluate(cast<CallExpr>(Made.E)->getCallee());
  Where = Site;

  const bool Constructs = isa<CXXConstructExpr>(Made.E);
  if (Made.Callee && Made.Callee->isTrivial()) {
    const Cells Value =
        Arguments.empty() ? Cells() : load(Arguments[0], Made.Arguments[0]);
    if (!Constructs && !Arguments.empty())
      store(Object, Value, Made.E->getType(), true);
    return Constructs ? Value : Object;
  }
  return invoke(Made, Object, Arguments);
}

/// An inherited constructor gives its own arguments to the base's.
Cells Analysis::passOn(const CXXInheritedCtorInitExpr &Base) {
  SmallVector<Cells> Arguments;
  for (const ParmVarDecl *Parameter : Current->Function->parameters())
    Arguments.push_back(Current->Locals[Parameter].Contents);
  return invoke({&Base, Base.getConstructor(), nullptr, {}}, {}, Arguments);
}

Cells Analysis::invoke(const Call &Made, Cells Object,
                       ArrayRef<Cells> Arguments) {
  const SourceLocation Site = Where;
  const bool Constructs = isa_and_nonnull<CXXConstructorDecl>(Made.Callee);
  const FunctionDecl *Definition =
      Made.Callee ? Made.Callee->getDefinition() : nullptr;
  if (!Definition || !Definition->getBody())
    return callWithoutBody(Made, Object, Arguments);

  Frame &Entered = frameFor(Made.E, *Definition);
  Cell &Temporary = Current->Locals[Made.E];
  const auto *Method = dyn_cast<CXXMethodDecl>(Definition);
  if (Method && Method->getParent()->isLambda()) {
    openClosure(*Method->getParent(), Object);
    Object = Captured[Method->getParent()].Contents;
  }
  flow(Constructs ? Cells{&Temporary} : Object, Entered.This);
  for (const auto [Parameter, Given] :
       llvm::zip(Definition->parameters(), Arguments))
    flow(Given, Entered.Locals[Parameter]);
  enter(Entered);
  Where = Site;
  return Constructs ? Temporary.Contents : Entered.Result.Contents;
}

Cells Analysis::evaluateCast(const CastExpr &Cast) {
  const Expr *Operand = Cast.getSubExpr();
  const Cells Value = evaluate(Operand);
  if (Cast.getCastKind() == CK_LValueToRValue ||
      Cast.getCastKind() == CK_LValueToRValueBitCast)
    return load(Value, Operand);
  const auto IsConst = [](const Expr &E) {
    const QualType Type =
        E.isGLValue() ? E.getType() : E.getType()->getPointeeType();
    return !Type.isNull() && neverChanges(Type);
  };
  Effects.DropsConst |=
      isa<ExplicitCastExpr>(Cast) && !Value.empty() && IsConst(*Operand) &&
      !IsConst(Cast) &&
      AST.getSourceManager().getFileLoc(Cast.getExprLoc()) == Where;
  return Cast.getType()->isBooleanType() && Cast.isPRValue() ? Cells() : Value;
}

Cells Analysis::evaluateBinary(const BinaryOperator &Binary) {
  const SourceLocation Site = Where;
  Cells Left = evaluate(Binary.getLHS());
  Cells Right = evaluate(Binary.getRHS());
  Where = Site;
  const bool LeftPoints = Binary.getLHS()->getType()->isPointerType();
  const bool RightPoints = Binary.getRHS()->getType()->isPointerType();
  if (Binary.isAssignmentOp()) {
    const bool Updates = Binary.isCompoundAssignmentOp();
    if (Updates)
      load(Left, Binary.getLHS());
    store(Left, Updates && LeftPoints ? Cells() : Right, Binary.getType(),
          true);
    return Left;
  }
  if (Binary.isComparisonOp() || Binary.isLogicalOp() ||
      (Binary.isAdditiveOp() && LeftPoints && RightPoints))
    return {};
  if (Binary.isCommaOp() || RightPoints)
    return Right;
  return LeftPoints ? Left : merged(Left, Right);
}

Cells Analysis::evaluate(const Stmt *S) {
  if (!S)
    return {};
  const SourceManager &Sources = AST.getSourceManager();
  if (const auto *E = dyn_cast<Expr>(S);
      E && Whole.Functions.contains(Current->Function))
    Where = Sources.getFileLoc(E->getExprLoc());

  if (const auto *Name = dyn_cast<DeclRefExpr>(S)) {
    if (isConstantValue(*Name))
      return {};
    // A reference with a constant target need not be captured.
    const auto *Variable = dyn_cast<VarDecl>(Name->getDecl());
    return Variable && Name->isNonOdrUse()
               ? evaluate(Variable->getAnyInitializer())
               : cellsOf(Name->getDecl(),
                         Name->refersToEnclosingVariableOrCapture());
  }
  if (const auto *Cast = dyn_cast<CastExpr>(S))
    return evaluateCast(*Cast);
  if (const auto *Binary = dyn_cast<BinaryOperator>(S))
    return evaluateBinary(*Binary);
  if (const auto Made = Call::of(S))
    return call(*Made);
  if (isa<CXXThisExpr>(S))
    return Current->This.Contents;
  if (const auto *Subscript = dyn_cast<ArraySubscriptExpr>(S)) {
    evaluate(Subscript->getIdx());
    return evaluate(Subscript->getBase());
  }
  if (const auto *Member = dyn_cast<MemberExpr>(S)) {
    const Cells Object = evaluate(Member->getBase());
    const ValueDecl *Part = Member->getMemberDecl();
    if (isa<VarDecl>(Part))
      return isConstantValue(*Member) ? Cells() : cellsOf(Part, false);
    Cells Referents;
    for (const Cell *Holder : Object)
      Referents = merged(std::move(Referents), Holder->Contents);
    return Part->getType()->isReferenceType() ? Referents : Object;
  }
  if (const auto *Unary = dyn_cast<UnaryOperator>(S);
      Unary && Unary->isIncrementDecrementOp()) {
    const Cells Target = evaluate(Unary->getSubExpr());
    const Cells Before = load(Target, Unary->getSubExpr());
    store(Target, {}, Unary->getType(), true);
    return Unary->isGLValue() ? Target : Before;
  }
  if (const auto *Temporary = dyn_cast<MaterializeTemporaryExpr>(S)) {
    Cell &Local = Current->Locals[S];
    flow(evaluate(Temporary->getSubExpr()), Local);
    return {&Local};
  }
  if (const auto *Opaque = dyn_cast<OpaqueValueExpr>(S))
    return evaluate(Opaque->getSourceExpr());
  if (const auto *New = dyn_cast<CXXNewExpr>(S)) {
    const Cells Memory = New->getNumPlacementArgs() > 0
                             ? evaluate(New->getPlacementArg(0))
                             : Cells{&Other};
    evaluate(New->getArraySize().value_or(nullptr));
    store(Memory, evaluate(New->getInitializer()), New->getAllocatedType(),
          true);
    return Memory;
  }
  if (const auto *Lambda = dyn_cast<LambdaExpr>(S)) {
    flow(Current->This.Contents, Captured[Lambda->getLambdaClass()]);
    for (const LambdaCapture &Capture : Lambda->captures()) {
      if (!Capture.capturesVariable())
        continue;
      const ValueDecl *Variable = Capture.getCapturedVar();
      if (Lambda->isInitCapture(&Capture))
        initialize(*cast<VarDecl>(Variable));
      flow(cellsOf(Variable, false), Captured[Variable]);
    }
    return {};
  }
  if (const auto *Declarations = dyn_cast<DeclStmt>(S)) {
    for (const Decl *Declaration : Declarations->decls())
      if (const auto *Variable = dyn_cast<VarDecl>(Declaration))
        initialize(*Variable);
    return {};
  }

  Cells All;
  for (const Stmt *Child : evaluatedChildren(S))
    All = merged(std::move(All), evaluate(Child));
  if (isa<ReturnStmt>(S))
    flow(All, Current->Result);
  // The toolkit's loads, such as __ldg, are written as assembly.
  if (const auto *Assembly = dyn_cast<GCCAsmStmt>(S))
    mayDoAnything(All, !StringRef(Assembly->getAsmString()).starts_with("ld."),
                  false);
  return All;
}

KernelEffects Analysis::run() {
  Other.Contents = {&Other};
  Frame &Top = Frames.emplace_back(Frame{&Kernel, nullptr, {}, {}, {}, {}});
  Effects.Parameters.resize(Kernel.getNumParams());
  for (const auto [Parameter, Of] :
       llvm::zip(Kernel.parameters(), Effects.Parameters))
    if (holdsPointers(Parameter->getType()))
      Top.Locals[Parameter].Contents = {makeRoot(Of)};
  do {
    Changed = false;
    ++Round;
    enter(Top);
  } while (Changed);
  for (auto &[Variable, Of] : Effects.Named)
    Of = NamedUsage[Variable];
  return Effects;
}

} // namespace

KernelEffects findEffects(const FunctionDecl &Kernel, const Program &Whole) {
  return Analysis(Kernel, Whole).run();
}

} // namespace pemap::variables
