#include "Program.h"

#include "pemap/Rewrite/SourceEdits.h"

#include "clang/AST/ASTLambda.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/StmtCXX.h"
#include "clang/Lex/Lexer.h"
#include "llvm/ADT/StringSwitch.h"

using namespace clang;

namespace pemap::variables {

std::optional<Call> Call::of(const Stmt *S) {
  if (const auto *Made = dyn_cast<CXXConstructExpr>(S))
    return Call{Made, Made->getConstructor(), nullptr,
                SmallVector<const Expr *>(Made->arguments())};
  const auto *Plain = dyn_cast<CallExpr>(S);
  if (!Plain || isa<CXXPseudoDestructorExpr>(Plain->getCallee()))
    return std::nullopt;
  Call Result{Plain, Plain->getDirectCallee(), nullptr,
              SmallVector<const Expr *>(Plain->arguments())};
  const auto *Method = dyn_cast_or_null<CXXMethodDecl>(Result.Callee);
  if (const auto *Member = dyn_cast<CXXMemberCallExpr>(Plain)) {
    Result.Object = Member->getImplicitObjectArgument();
  } else if (Method && isa<CXXOperatorCallExpr>(Plain)) {
    Result.Object = Result.Arguments.front();
    Result.Arguments.erase(Result.Arguments.begin());
  }
  if (Method && Method->isVirtual() && Result.Object)
    Result.Callee = Method->getDevirtualizedMethod(Result.Object, false);
  return Result;
}

QualType Call::parameterType(unsigned Index) const {
  const auto *Plain = dyn_cast<CallExpr>(E);
  QualType Type = Callee ? Callee->getType() : Plain->getCallee()->getType();
  if (Type->isPointerType())
    Type = Type->getPointeeType();
  const auto *Prototype = Type->getAs<FunctionProtoType>();
  return Prototype && Index < Prototype->getNumParams()
             ? Prototype->getParamType(Index)
             : QualType();
}

StringRef Call::name() const {
  return Callee && Callee->getIdentifier() ? Callee->getName() : "";
}

SmallVector<const Stmt *> codeOf(const FunctionDecl &F) {
  SmallVector<const Stmt *> Code;
  if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(&F))
    for (const CXXCtorInitializer *Initializer : Constructor->inits())
      Code.push_back(Initializer->getInit());
  if (F.getBody())
    Code.push_back(F.getBody());
  return Code;
}

SmallVector<const Stmt *> evaluatedChildren(const Stmt *S) {
  if (const auto *Default = dyn_cast<CXXDefaultArgExpr>(S))
    return {Default->getExpr()};
  if (const auto *Default = dyn_cast<CXXDefaultInitExpr>(S))
    return {Default->getExpr()};
  if (const auto *Opaque = dyn_cast<PseudoObjectExpr>(S))
    return {Opaque->getSyntacticForm()};
  // The calls that a coroutine makes of its promise have no text.
  if (const auto *Coroutine = dyn_cast<CoroutineBodyStmt>(S))
    return {Coroutine->getBody()};
  if (const auto *Return = dyn_cast<CoreturnStmt>(S))
    return SmallVector<const Stmt *>(Return->getOperand() ? 1 : 0,
                                     Return->getOperand());
  if (const auto *Await = dyn_cast<CoawaitExpr>(S))
    return {Await->getOperand()};
  if (const auto *Yield = dyn_cast<CoyieldExpr>(S))
    if (const auto *Given =
            dyn_cast<CallExpr>(Yield->getOperand()->IgnoreImplicit()))
      return SmallVector<const Stmt *>(Given->arguments());
  if (isa<UnaryExprOrTypeTraitExpr, CXXNoexceptExpr, CXXTypeidExpr,
          ConstantExpr>(S))
    return {};
  const auto *Lambda = dyn_cast<LambdaExpr>(S);
  const auto *Launch = dyn_cast<CUDAKernelCallExpr>(S);
  SmallVector<const Stmt *> Children;
  for (const Stmt *Child : S->children()) {
    if (Launch && Child == Launch->getConfig())
      llvm::append_range(Children, Launch->getConfig()->arguments());
    else if (Child && !(Lambda && Child == Lambda->getBody()))
      Children.push_back(Child);
  }
  return Children;
}

void walkEvaluated(const Stmt *S,
                   llvm::function_ref<void(const Stmt *)> Visit) {
  if (!S)
    return;
  Visit(S);
  for (const Stmt *Child : evaluatedChildren(S))
    walkEvaluated(Child, Visit);
}

std::string trackerOf(const Call &Made) {
  const StringRef Name = llvm::StringSwitch<StringRef>(Made.name())
                             .Case("malloc", "Malloc")
                             .Case("calloc", "Calloc")
                             .Case("realloc", "Realloc")
                             .Case("aligned_alloc", "AlignedAlloc")
                             .Case("posix_memalign", "PosixMemalign")
                             .Default("");
  return Name.empty() || Made.Object ? "" : "pemap::host::tracked" + Name.str();
}

const CXXDestructorDecl *destructorOf(QualType Type) {
  const CXXRecordDecl *Class =
      Type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  return Class && Class->hasDefinition() && !Class->hasTrivialDestructor()
             ? Class->getDestructor()
             : nullptr;
}

const FunctionDecl *asWritten(const FunctionDecl &Function) {
  const FunctionDecl *Pattern = Function.getTemplateInstantiationPattern();
  return Pattern ? Pattern : &Function;
}

SmallVector<const FunctionDecl *> destructorsOf(const Stmt *S) {
  SmallVector<const FunctionDecl *> Found;
  if (const auto *Made = dyn_cast<CXXConstructExpr>(S))
    Found.push_back(destructorOf(Made->getType()));
  else if (const auto *Bound = dyn_cast<CXXBindTemporaryExpr>(S))
    Found.push_back(destructorOf(Bound->getType()));
  else if (const auto *Delete = dyn_cast<CXXDeleteExpr>(S))
    Found.push_back(destructorOf(Delete->getDestroyedType()));
  // An aggregate has no constructor.
  else if (isa<InitListExpr, CXXParenListInitExpr>(S) &&
           cast<Expr>(S)->isPRValue())
    Found.push_back(destructorOf(cast<Expr>(S)->getType()));
  llvm::erase(Found, nullptr);
  return Found;
}

bool holdsPointers(QualType Type) {
  const clang::Type *Element = Type->getBaseElementTypeUnsafe();
  if (Element->isObjectPointerType() || Element->isReferenceType())
    return true;
  const RecordDecl *Record = Element->getAsRecordDecl();
  if (!Record || !(Record = Record->getDefinition()))
    return false;
  const auto Holds = [](const auto &Part) {
    if constexpr (std::is_pointer_v<std::decay_t<decltype(Part)>>)
      return holdsPointers(Part->getType());
    else
      return holdsPointers(Part.getType());
  };
  const auto *Class = dyn_cast<CXXRecordDecl>(Record);
  return llvm::any_of(Record->fields(), Holds) ||
         (Class && llvm::any_of(Class->bases(), Holds));
}

bool isBytewise(QualType Type, const ASTContext &AST) {
  const QualType Element = AST.getBaseElementType(Type);
  return Element->isVoidType() || Element.isTriviallyCopyableType(AST) ||
         (Element->isRecordType() && !Element->isIncompleteType() &&
          Element.isTriviallyCopyConstructibleType(AST));
}

std::string qualifiedName(const NamedDecl &Named) {
  PrintingPolicy Policy = Named.getASTContext().getPrintingPolicy();
  Policy.SuppressUnwrittenScope = true;
  std::string Name;
  llvm::raw_string_ostream Out(Name);
  Named.getNameForDiagnostic(Out, Policy, /*Qualified=*/true);
  return Name;
}

std::string sourceName(const DeclRefExpr &Name) {
  std::string Text;
  llvm::raw_string_ostream Out(Text);
  Name.printPretty(Out, nullptr,
                   Name.getDecl()->getASTContext().getPrintingPolicy());
  return Text;
}

std::string literal(StringRef Text) {
  std::string Result = "\"";
  llvm::raw_string_ostream(Result).write_escaped(Text);
  return Result + '"';
}

std::string symbolOf(const FunctionDecl &F) {
  return qualifiedName(F) + ": " + F.getType().getCanonicalType().getAsString();
}

class Program::Collector : public ConstDynamicRecursiveASTVisitor {
public:
  explicit Collector(Program &Owner) : Owner(Owner) {
    ShouldVisitTemplateInstantiations = true;
  }

  bool VisitDecl(const Decl *Found) override {
    const auto *Attribute = Found->getAttr<AnnotationAttr>();
    if (Attribute && annotationOf(*Attribute) && !Found->isTemplated())
      Marked.push_back(Found);
    if (const auto *Function = dyn_cast<FunctionDecl>(Found))
      add(Function);
    if (const auto *Class = dyn_cast<CXXRecordDecl>(Found))
      for (const CXXConstructorDecl *Constructor : Class->ctors())
        if (Constructor->isDefaulted() || inheritsUsers(*Constructor))
          add(Constructor);
    if (const Expr *Initializer = initializerOf(*Found))
      Owner.Initializers.insert(Initializer);
    if (const auto *Variable = dyn_cast<VarDecl>(Found);
        Variable && Variable->isFileVarDecl())
      walkEvaluated(Variable->getInit(), [&](const Stmt *S) {
        if (const auto *E = dyn_cast<Expr>(S); E && namedVariable(E))
          Owner.NamedByInitializers.insert(
              namedVariable(E)->getCanonicalDecl());
      });
    return true;
  }

  bool VisitLambdaExpr(const LambdaExpr *Lambda) override {
    const FunctionTemplateDecl *Generic = Lambda->getDependentCallOperator();
    if (!Generic)
      add(Lambda->getCallOperator());
    else
      for (const FunctionDecl *Instance : Generic->specializations())
        if (add(Instance))
          TraverseStmt(Instance->getBody());
    return true;
  }

  // Parents are visited before their children.
  bool VisitStmt(const Stmt *S) override {
    if (const Expr *Accessed = accessedBy(S))
      Direct.insert(Accessed->IgnoreParens());
    if (const auto *Made = dyn_cast<CallExpr>(S))
      Direct.insert(Made->getCallee()->IgnoreParenImpCasts());
    if (isa<CXXNewExpr>(S)) {
      SourceLocation &End = Owner.EndsOfNew[S->getBeginLoc()];
      if (End.isInvalid() ||
          Owner.AST.getSourceManager().isBeforeInTranslationUnit(
              End, S->getEndLoc()))
        End = S->getEndLoc();
    }
    if (const auto *Member = dyn_cast<MemberExpr>(S))
      if (const auto *Static = dyn_cast<VarDecl>(Member->getMemberDecl()))
        Owner.Aliased.insert(Static->getCanonicalDecl());
    const auto *Name = dyn_cast<DeclRefExpr>(S);
    if (!Name || Direct.contains(Name) || Name->isNonOdrUse())
      return true;
    if (const auto *Function = dyn_cast<FunctionDecl>(Name->getDecl()))
      Owner.AddressTaken.insert(Function->getCanonicalDecl());
    else if (const auto *Variable = dyn_cast<VarDecl>(Name->getDecl()))
      Owner.Aliased.insert(Variable->getCanonicalDecl());
    return true;
  }

  std::vector<const Decl *> Marked;

private:
  static const Expr *initializerOf(const Decl &Found) {
    if (Found.isTemplated())
      return nullptr;
    if (const auto *Field = dyn_cast<FieldDecl>(&Found))
      return Field->getInClassInitializer();
    const auto *Variable = dyn_cast<VarDecl>(&Found);
    return Variable && Variable->isFileVarDecl() &&
                   !Variable->hasConstantInitialization()
               ? Variable->getInit()
               : nullptr;
  }

  /// One that is a library's needs checks of its arguments instead.
  bool inheritsUsers(const CXXConstructorDecl &Constructor) const {
    return Constructor.isInheritingConstructor() &&
           Owner.isUsers(Constructor.getInheritedConstructor()
                             .getConstructor()
                             ->getLocation()) &&
           Constructor.getInheritedConstructor().getConstructor()->isDefined();
  }

  /// The compiler writes such a constructor, from the fields' initialisers.
  static bool runsInitializers(const FunctionDecl *Function) {
    const auto *Constructor = dyn_cast<CXXConstructorDecl>(Function);
    return Constructor && Constructor->isDefaultConstructor() &&
           !Constructor->isTrivial();
  }

  bool add(const FunctionDecl *Function) {
    return Function->doesThisDeclarationHaveABody() &&
           !Function->isTemplated() &&
           (!Function->isDefaulted() || runsInitializers(Function)) &&
           Owner.Edits.isUsers(Function->getLocation()) &&
           Owner.Functions.insert(Function);
  }

  Program &Owner;
  llvm::DenseSet<const Expr *> Direct;
};

Program::Program(ASTContext &AST, const SourceEdits &Edits)
    : AST(AST), Edits(Edits) {
  Collector Found(*this);
  for (const Decl *Member : AST.getTranslationUnitDecl()->decls())
    if (Edits.isUsers(Member->getLocation()))
      Found.TraverseDecl(Member);
  for (const Decl *Declaration : Found.Marked) {
    checkDeclaration(*Declaration);
    if (const auto *Variable = dyn_cast<VarDecl>(Declaration))
      Annotated.insert(Variable);
  }
  if (Annotated.empty())
    return;

  findSides();
  for (size_t Known = SIZE_MAX; Known != Launching.size();) {
    Known = Launching.size();
    for (const FunctionDecl *Function : OnHost)
      if (!mayLaunch(Function) &&
          llvm::any_of(codeOf(*Function),
                       [&](const Stmt *S) { return mayLaunch(S); }))
        Launching.insert(Function);
  }
}

void Program::checkDeclaration(const Decl &Declaration) const {
  const SourceLocation Where = Declaration.getLocation();
  const Annotation Kind = *annotationOf(*Declaration.getAttr<AnnotationAttr>());
  const std::string Word = ("'" + spellingOf(Kind) + "'").str();
  const auto *Variable = dyn_cast<VarDecl>(&Declaration);
  if (!Variable)
    return error(Where, Word + " applies only to variables");
  const std::string Name = "'" + Variable->getNameAsString() + "'";
  for (const VarDecl *Other : Variable->redecls())
    for (const auto *Attribute : Other->specific_attrs<AnnotationAttr>())
      if (annotationOf(*Attribute) != Kind)
        return error(Variable->getMostRecentDecl()->getLocation(),
                     Name + " has two different annotations");

  QualType Type = AST.getBaseElementType(Variable->getType());
  while (Type->isPointerType())
    Type = AST.getBaseElementType(Type->getPointeeType());
  if (Type->isReferenceType() || Variable->getTLSKind() != VarDecl::TLS_None)
    error(Where, Name + " cannot be " + Word +
                     ": it is a reference or is thread-local");
  else if (Variable->hasAttr<CUDADeviceAttr>() ||
           Variable->hasAttr<CUDASharedAttr>() ||
           (Variable->hasAttr<CUDAConstantAttr>() &&
            !Variable->getAttr<CUDAConstantAttr>()->isImplicit()))
    error(Where,
          Name + " cannot be " + Word + " and also in a CUDA memory space");
  else if (!isBytewise(Type, AST))
    error(Where, Name + " cannot be " + Word + ": type '" +
                     Type.getAsString(AST.getPrintingPolicy()) +
                     "' cannot be copied bytewise");
}

template <class Attribute> static bool isMarked(const FunctionDecl &Function) {
  const auto *Found = Function.getAttr<Attribute>();
  return Found && !Found->isImplicit();
}

void Program::findSides() {
  SmallVector<const Stmt *> HostCode, DeviceCode;
  for (const FunctionDecl *Function : Functions) {
    if (Function->hasAttr<CUDAGlobalAttr>() ||
        isMarked<CUDADeviceAttr>(*Function)) {
      OnDevice.insert(Function);
      llvm::append_range(DeviceCode, codeOf(*Function));
    }
  }
  for (const FunctionDecl *Function : reachedFrom(DeviceCode))
    OnDevice.insert(Function);
  for (const FunctionDecl *Function : Functions) {
    if (!runsOnDevice(Function)) {
      OnHost.insert(Function);
      llvm::append_range(HostCode, codeOf(*Function));
    }
  }
  for (const FunctionDecl *Function : reachedFrom(HostCode))
    OnHost.insert(Function);

  // The device runs the initialisers of the fields of what it constructs.
  for (const FunctionDecl *Function : OnDevice)
    llvm::append_range(DeviceCode, codeOf(*Function));
  FunctionSet Constructors;
  while (!DeviceCode.empty())
    walkEvaluated(DeviceCode.pop_back_val(), [&](const Stmt *S) {
      if (const auto *Default = dyn_cast<CXXDefaultInitExpr>(S))
        Initializers.remove(Default->getField()->getInClassInitializer());
      if (const auto *Made = dyn_cast<CXXConstructExpr>(S);
          Made && Constructors.insert(Made->getConstructor()))
        llvm::append_range(DeviceCode, codeOf(*Made->getConstructor()));
    });
}

FunctionSet Program::reachedFrom(ArrayRef<const Stmt *> Roots) const {
  FunctionSet Found;
  const auto Add = [&](const Decl *Named) {
    const FunctionDecl *Function =
        definitionOf(dyn_cast_or_null<FunctionDecl>(Named));
    if (Function && !Function->hasAttr<CUDAGlobalAttr>())
      Found.insert(Function);
  };
  const auto Visit = [&](const Stmt *S) {
    llvm::for_each(destructorsOf(S), Add);
    if (const auto *Name = dyn_cast<DeclRefExpr>(S))
      Add(Name->getDecl());
    else if (const auto *Member = dyn_cast<MemberExpr>(S))
      Add(Member->getMemberDecl());
    else if (const auto *Made = dyn_cast<CXXConstructExpr>(S))
      Add(Made->getConstructor());
    else if (const auto *Base = dyn_cast<CXXInheritedCtorInitExpr>(S))
      Add(Base->getConstructor());
    else if (const auto *New = dyn_cast<CXXNewExpr>(S))
      Add(New->getOperatorNew());
    else if (const auto *Delete = dyn_cast<CXXDeleteExpr>(S))
      Add(Delete->getOperatorDelete());
    // The library may call any method of an object that it is given.
    const auto Made = Call::of(S);
    if (!Made || definitionOf(Made->Callee) || isa<CUDAKernelCallExpr>(S))
      return;
    for (const Expr *Argument : Made->Arguments)
      for (const FunctionDecl *Function : Functions)
        if (Function->isOverloadedOperator() &&
            Function->getParent() == Argument->getType()->getAsCXXRecordDecl())
          Add(Function);
  };
  for (const Stmt *Root : Roots)
    walkEvaluated(Root, Visit);
  // The set grows meanwhile.
  size_t Next = 0;
  while (Next < Found.size())
    for (const Stmt *Code : codeOf(*Found[Next++]))
      walkEvaluated(Code, Visit);
  return Found;
}

const FunctionDecl *Program::definitionOf(const FunctionDecl *F) const {
  const FunctionDecl *Definition = F ? F->getDefinition() : nullptr;
  return Functions.contains(Definition) ? Definition : nullptr;
}

bool Program::isUsers(SourceLocation Where) const {
  return Edits.isUsers(Where);
}

bool Program::isForeign(const FunctionDecl *F) const {
  return !F->isDefined() && !F->isImplicit() && !F->isDefaulted() &&
         !F->getBuiltinID() && Edits.isUsers(F->getFirstDecl()->getLocation());
}

bool Program::takesLaunchingCallback(const Call &Made) const {
  return llvm::any_of(Made.Arguments, [&](const Expr *Argument) {
    const QualType Type = Argument->getType();
    if (Type->isFunctionPointerType() || Type->isFunctionType() ||
        Type->isMemberFunctionPointerType()) {
      const Expr *Named = Argument->IgnoreParenCasts();
      if (const auto *Address = dyn_cast<UnaryOperator>(Named))
        Named = Address->getSubExpr();
      const auto *Name = dyn_cast<DeclRefExpr>(Named);
      const auto *F = Name ? dyn_cast<FunctionDecl>(Name->getDecl()) : nullptr;
      return !F || isForeign(F) || mayLaunch(definitionOf(F));
    }
    const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
    return Class && llvm::any_of(Launching, [&](const FunctionDecl *F) {
             return F->getOverloadedOperator() == OO_Call &&
                    F->getParent() == Class;
           });
  });
}

CallKind Program::kindOf(const Call &Made) const {
  if (isa<CUDAKernelCallExpr>(Made.E))
    return CallKind::Launch;
  if (definitionOf(Made.Callee))
    return CallKind::Internal;
  if (!Made.Callee || isForeign(Made.Callee))
    return CallKind::Foreign;
  const auto *Method = dyn_cast<CXXMethodDecl>(Made.Callee);
  const bool RunsUnknownCode =
      Made.name() == "fork" ||
      (Method && Method->getOverloadedOperator() == OO_Call &&
       Method->getParent()->getName() == "function");
  return RunsUnknownCode || takesLaunchingCallback(Made) ? CallKind::Foreign
                                                         : CallKind::Library;
}

/// After one of these, another thread or a coroutine may have launched.
static bool synchronizes(const FunctionDecl &Callee) {
  const std::string Name = Callee.getQualifiedNameAsString();
  return llvm::any_of(
      ArrayRef<StringRef>{"thread", "mutex", "_lock", "::lock", "atomic",
                          "condition_variable", "future", "sem_", "barrier",
                          "latch", "semaphore", "coroutine", "generator<"},
      [&](StringRef Part) { return StringRef(Name).contains(Part); });
}

bool Program::mayLaunch(const Stmt *S) const {
  bool Found = false;
  walkEvaluated(S, [&](const Stmt *Inner) {
    for (const FunctionDecl *Destructor : destructorsOf(Inner))
      Found |= isForeign(Destructor) || mayLaunch(definitionOf(Destructor));
    Found |= isa<CoroutineSuspendExpr>(Inner);
    if (const auto *Base = dyn_cast<CXXInheritedCtorInitExpr>(Inner))
      Found |= mayLaunch(definitionOf(Base->getConstructor()));
    const auto Made = Found ? std::nullopt : Call::of(Inner);
    if (!Made)
      return;
    const CallKind Kind = kindOf(*Made);
    if (Kind == CallKind::Internal)
      Found = mayLaunch(definitionOf(Made->Callee));
    else
      Found = Kind != CallKind::Library || synchronizes(*Made->Callee);
  });
  return Found;
}

bool Program::isHostOnly(const FunctionDecl *F) const {
  return !runsOnDevice(F) && (!F->isConstexpr() || isLambdaCallOperator(F));
}

ArrayRef<SourceLocation> Program::spellingsOf(StringRef Name) const {
  const SourceManager &Sources = AST.getSourceManager();
  const unsigned Entries =
      Spellings.empty() ? Sources.local_sloc_entry_size() : 0;
  for (unsigned Index = 1; Index < Entries; ++Index) {
    const SrcMgr::SLocEntry &Entry = Sources.getLocalSLocEntry(Index);
    const auto Start = SourceLocation::getFromRawEncoding(Entry.getOffset());
    if (!Entry.isFile() || !isUsers(Start))
      continue;
    const FileID File = Sources.getFileID(Start);
    Lexer Raw(File, Sources.getBufferOrFake(File), Sources, AST.getLangOpts());
    Token Next;
    for (Raw.LexFromRawLexer(Next); Next.isNot(tok::eof);
         Raw.LexFromRawLexer(Next))
      if (Next.is(tok::raw_identifier))
        Spellings[Next.getRawIdentifier()].push_back(Next.getLocation());
  }
  return Spellings[Name];
}

void Program::error(SourceLocation Where, const Twine &Text) const {
  DiagnosticsEngine &Engine = AST.getDiagnostics();
  // Each instance of a template finds it again.
  if (Reported.insert(Where).second)
    Engine.Report(Where, Engine.getCustomDiagID(DiagnosticsEngine::Error, "%0"))
        << Text.str();
}

void Program::wrongSide(SourceLocation Where, const VarDecl &Variable,
                        const Twine &Writer) const {
  if (Reported.contains(Where))
    return;
  const Annotation Kind = *annotationOf(Variable);
  error(Where, Writer + " writes '" + Variable.getName() + "', which is '" +
                   spellingOf(Kind) + "': only the " +
                   (Kind == Annotation::Download ? "host" : "device") + " may");
  DiagnosticsEngine &Engine = AST.getDiagnostics();
  for (const VarDecl *Declaration : Variable.redecls()) {
    const auto *Attribute = Declaration->getAttr<AnnotationAttr>();
    if (!Attribute || Attribute->isInherited())
      continue;
    const SourceLocation Word =
        AST.getSourceManager()
            .getImmediateExpansionRange(Attribute->getLoc())
            .getBegin();
    Engine.Report(
        Word, Engine.getCustomDiagID(DiagnosticsEngine::Note,
                                     "use '__share__' if both sides write it"))
        << FixItHint::CreateReplacement(SourceRange(Word), "__share__");
  }
}

} // namespace pemap::variables
