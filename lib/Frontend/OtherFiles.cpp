#include "pemap/Frontend/OtherFiles.h"

#include "pemap/Frontend/Charsets.h"
#include "pemap/Frontend/Syntax.h"

#include "clang/AST/ASTImporter.h"
#include "clang/AST/ASTImporterSharedState.h"
#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/Mangle.h"
#include "clang/AST/StmtCXX.h"
#include "clang/Basic/Builtins.h"
#include "clang/Basic/CharInfo.h"
#include "clang/Frontend/ASTUnit.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendActions.h"
#include "clang/Lex/HeaderSearchOptions.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace pemap {
namespace {

/// Whether \p Text has \p Name, a parameter list and what may start a body.
/// It spares the files that only call the function a parse.
bool mayDefine(StringRef Text, StringRef Name) {
  for (size_t At = 0; (At = Text.find(Name, At)) != StringRef::npos;) {
    const bool IsWord = At == 0 || !isAsciiIdentifierContinue(Text[At - 1]);
    At += Name.size();
    StringRef Rest = Text.drop_front(At).ltrim();
    if (!IsWord || (Name != "operator" && !Rest.starts_with("(")))
      continue;
    if (Name == "operator")
      return true;
    int Depth = 0;
    do {
      Depth += (Rest.front() == '(' ? 1 : 0) - (Rest.front() == ')' ? 1 : 0);
      Rest = Rest.drop_front();
    } while (Depth > 0 && !Rest.empty());
    Rest = Rest.ltrim();
    if (!Rest.empty() &&
        (isAsciiIdentifierStart(Rest.front()) ||
         StringRef("{:#&").contains(Rest.front()) || Rest.starts_with("/*") ||
         Rest.starts_with("//") || Rest.starts_with("->")))
      return true;
  }
  return false;
}

StringRef spellingOf(const FunctionDecl &Function) {
  if (isa<CXXConstructorDecl>(Function))
    return cast<CXXRecordDecl>(Function.getParent())->getName();
  return Function.getIdentifier() ? Function.getName() : "operator";
}

/// Whether code means the same under both.
bool agree(const LangOptions &A, const LangOptions &B) {
  return A.CPlusPlus == B.CPlusPlus && A.CharIsSigned == B.CharIsSigned &&
         A.ShortEnums == B.ShortEnums && A.PackStruct == B.PackStruct &&
         A.WCharSize == B.WCharSize &&
         A.isSignedOverflowDefined() == B.isSignedOverflowDefined();
}

void collectDefinitions(const DeclContext &Scope, ASTNameGenerator &Symbols,
                        llvm::StringMap<FunctionDecl *> &Into) {
  for (Decl *D : Scope.decls()) {
    if (!D->getASTContext().getSourceManager().isInMainFile(D->getLocation()))
      continue;
    auto *Function = dyn_cast<FunctionDecl>(D);
    if (isa<NamespaceDecl, LinkageSpecDecl>(D))
      collectDefinitions(*cast<DeclContext>(D), Symbols, Into);
    else if (Function && Function->doesThisDeclarationHaveABody() &&
             Function->isExternallyVisible() && !Function->isTemplated() &&
             !Function->isWeak())
      Into[Symbols.getName(Function)] = Function;
  }
}

const FunctionDecl *calleeOf(const Stmt &S) {
  if (const auto *Call = dyn_cast<CallExpr>(&S))
    return Call->getDirectCallee();
  const auto *Construction = dyn_cast<CXXConstructExpr>(&S);
  return Construction ? Construction->getConstructor() : nullptr;
}

/// Whether \p Root or a callee has a statement that passes \p Test.
bool reaches(const FunctionDecl &Root,
             llvm::function_ref<bool(const Stmt *)> Test) {
  llvm::SetVector<const FunctionDecl *> Reached;
  Reached.insert(&Root);
  const auto Visit = [&](const Stmt *S) {
    if (const FunctionDecl *Callee = calleeOf(*S);
        Callee && Callee->getDefinition())
      Reached.insert(Callee->getDefinition());
    return Test(S);
  };
  for (size_t Next = 0; Next < Reached.size();) {
    const FunctionDecl *Function = Reached[Next++];
    if (const auto *Constructor = dyn_cast<CXXConstructorDecl>(Function))
      for (const CXXCtorInitializer *Init : Constructor->inits())
        if (contains(Init->getInit(), Visit))
          return true;
    if (contains(Function->getBody(), Visit))
      return true;
  }
  return false;
}

/// Whether \p S allocates, throws or destroys in C++'s ways. No kernel can, and
/// the importer loses what Clang needs to compile such code.
bool managesObjects(const Stmt *S) {
  const FunctionDecl *Callee = calleeOf(*S);
  const unsigned Builtin = Callee ? Callee->getBuiltinID() : 0;
  return Builtin == Builtin::BI__builtin_operator_new ||
         Builtin == Builtin::BI__builtin_operator_delete ||
         isa<CXXNewExpr, CXXDeleteExpr, CXXThrowExpr, CXXTryStmt,
             CXXBindTemporaryExpr>(S) ||
         (isa<CXXConstructExpr>(S) &&
          (cast<Expr>(S)->getType().isDestructedType() ||
           cast<CXXMethodDecl>(Callee)->getParent()->isDynamicClass()));
}

/// Whether \p S is a block that means something else without its OpenMP
/// directives, which a kernel's copy lacks.
bool needsOpenMp(const Stmt *S, ArrayRef<Pragma> Pragmas,
                 const SourceManager &Sources) {
  if (!isa<CompoundStmt>(S))
    return false;
  const CharSourceRange Whole = Sources.getExpansionRange(S->getSourceRange());
  return llvm::any_of(Pragmas, [&](const Pragma &Line) {
    return Line.Text.starts_with("omp ") &&
           Whole.getBegin() <= Line.Range.getBegin() &&
           Line.Range.getBegin() <= Whole.getEnd() &&
           (!isPlainOpenMpLoop(Line.Text) || contains(S, hasOuterCounter));
  });
}

class DirectiveAction : public SyntaxOnlyAction {
public:
  explicit DirectiveAction(Directives &Found) : Found(Found) {}

private:
  bool BeginSourceFileAction(CompilerInstance &Compiler) override {
    recordDirectives(Compiler.getPreprocessor(), Found);
    return SyntaxOnlyAction::BeginSourceFileAction(Compiler);
  }

  Directives &Found;
};

class Importer : public ASTImporter {
public:
  Importer(ASTContext &To, ASTUnit &From,
           std::shared_ptr<ASTImporterSharedState> Shared)
      : ASTImporter(To, To.getSourceManager().getFileManager(),
                    From.getASTContext(), From.getFileManager(),
                    /*MinimalImport=*/false, std::move(Shared)) {
    // In C, two files may give one tag to different structures.
    if (!To.getLangOpts().CPlusPlus)
      setODRHandling(ODRHandlingType::Liberal);
  }

  /// Null if that fails.
  const FunctionDecl *bring(FunctionDecl &Definition) {
    llvm::Expected<Decl *> Result = Import(&Definition);
    // The analysis sees the static names of all files in one module.
    for (DeclaratorDecl *Own : std::exchange(Symbols, {}))
      if (isOutOfReach(*Own) && !Own->hasAttr<AsmLabelAttr>())
        Own->addAttr(AsmLabelAttr::CreateImplicit(
            getToContext(),
            Own->getNameAsString() + "." +
                std::to_string(Own->getCanonicalDecl()->getID())));
    if (Result)
      return cast<FunctionDecl>(*Result);
    llvm::consumeError(Result.takeError());
    return nullptr;
  }

private:
  void Imported(Decl * /*From*/, Decl *To) override {
    if (isa<FunctionDecl, VarDecl>(To) &&
        To->getDeclContext()->getRedeclContext()->isFileContext())
      Symbols.push_back(cast<DeclaratorDecl>(To));
  }

  std::vector<DeclaratorDecl *> Symbols;
};

} // namespace

struct OtherFiles::Unit {
  /// Its errors are reported when it is compiled itself.
  void parse() {
    const std::shared_ptr<CompilerInvocation> Invocation = Source.Configure();
    IsParsed = true;
    if (!Invocation)
      return;
    for (const auto &Folder : Invocation->getHeaderSearchOpts().UserEntries)
      Folders.push_back(Folder.Path + '/');
    const auto Options = std::make_shared<DiagnosticOptions>();
    const auto Files = sourceFileSystem();
    const auto Diags = CompilerInstance::createDiagnostics(
        *Files, *Options, new IgnoringDiagConsumer);
    AST = ASTUnit::create(Invocation, Options, Diags, CaptureDiagsKind::None,
                          /*UserFilesAreVolatile=*/false);
    AST->getFileManager().setVirtualFileSystem(Files);
    DirectiveAction Action(Found);
    if (!ASTUnit::LoadFromCompilerInvocationAction(
            Invocation, std::make_shared<PCHContainerOperations>(), Options,
            Diags, &Action, AST.get()) ||
        Diags->hasErrorOccurred())
      return;
    ASTNameGenerator Symbols(AST->getASTContext());
    collectDefinitions(*AST->getASTContext().getTranslationUnitDecl(), Symbols,
                       Definitions);
    // They lose their bodies, because a namespace is imported whole.
    const bool UsesOpenMp = AST->getPreprocessor().isMacroDefined("_OPENMP");
    const auto IsUnfit = [&](const Stmt *S) {
      return managesObjects(S) ||
             (UsesOpenMp &&
              needsOpenMp(S, Found.Pragmas, AST->getSourceManager()));
    };
    SmallVector<FunctionDecl *> Unfit;
    for (const auto &Entry : Definitions)
      if (reaches(*Entry.second, IsUnfit))
        Unfit.push_back(Entry.second);
    for (FunctionDecl *Function : Unfit)
      Function->setBody(nullptr);
  }

  OtherSource Source;
  bool IsParsed = false;
  std::vector<std::string> Folders = {};
  Directives Found = {};
  std::unique_ptr<ASTUnit> AST = {};
  llvm::StringMap<FunctionDecl *> Definitions = {};
  std::unique_ptr<Importer> Bridge = {};
};

OtherFiles::OtherFiles() = default;
OtherFiles::~OtherFiles() = default;

void OtherFiles::define(const FunctionDecl &Wanted) {
  ASTContext &Context = Wanted.getASTContext();
  const std::string Symbol = ASTNameGenerator(Context).getName(&Wanted);
  SmallVector<Unit *> Definers;
  for (const std::unique_ptr<Unit> &Own : Units) {
    if (!Own->IsParsed)
      if (const auto Text = llvm::MemoryBuffer::getFile(Own->Source.Path);
          Text && mayDefine((*Text)->getBuffer(), spellingOf(Wanted)))
        Own->parse();
    if (Own->Definitions.contains(Symbol))
      Definers.push_back(Own.get());
  }
  // Of several, only the linker knows which one the program calls.
  if (Definers.size() != 1 ||
      !Definers.front()->Definitions.at(Symbol)->getBody() ||
      !agree(Definers.front()->AST->getLangOpts(), Context.getLangOpts()))
    return;

  Unit &From = *Definers.front();
  if (!Shared)
    Shared = std::make_shared<ASTImporterSharedState>(
        *Context.getTranslationUnitDecl());
  if (!From.Bridge)
    From.Bridge = std::make_unique<Importer>(Context, *From.AST, Shared);
  // A mismatch is no error of this file's; the function just stays unknown.
  DiagnosticsEngine &Diags = Context.getDiagnostics();
  const bool WasQuiet = Diags.getSuppressAllDiagnostics();
  Diags.setSuppressAllDiagnostics(true);
  const bool IsDefined = From.Bridge->bring(*From.Definitions.at(Symbol));
  Diags.setSuppressAllDiagnostics(WasQuiet);

  const SourceManager &Sources = From.AST->getSourceManager();
  for (unsigned Entry = 0; IsDefined && Entry < Sources.local_sloc_entry_size();
       ++Entry) {
    const SrcMgr::SLocEntry &Own = Sources.getLocalSLocEntry(Entry);
    if (Own.isFile() &&
        !SrcMgr::isSystem(Own.getFile().getFileCharacteristic()))
      if (const auto File = Own.getFile().getContentCache().OrigEntry)
        Used.insert(File->getName().str());
  }
  if (IsDefined)
    Used.insert(From.Folders.begin(), From.Folders.end());
}

void OtherFiles::importCallees(
    ASTContext &Context, ArrayRef<Region> Regions,
    llvm::function_ref<std::vector<OtherSource>()> List) {
  llvm::SetVector<const FunctionDecl *> Called;
  const auto AddCallees = [&](const Stmt *Root) {
    walk(Root, [&](const Stmt *S) {
      const FunctionDecl *Callee = calleeOf(*S);
      if (Callee && !Callee->getBuiltinID() &&
          !Context.getSourceManager().isInSystemHeader(
              Callee->getCanonicalDecl()->getLocation()))
        Called.insert(Callee->getCanonicalDecl());
      return true;
    });
  };
  for (const Region &R : Regions)
    llvm::for_each(R.Statements, AddCallees);

  bool IsListed = false;
  for (size_t Next = 0; Next < Called.size();) {
    const FunctionDecl &Callee = *Called[Next++];
    if (!Callee.isDefined() && Callee.isExternallyVisible() &&
        !Callee.isImplicit() && !Callee.isTemplated() &&
        !Callee.isTemplateInstantiation()) {
      if (!std::exchange(IsListed, true))
        for (OtherSource &Source : List())
          Units.push_back(std::make_unique<Unit>(Unit{std::move(Source)}));
      define(Callee);
    }
    AddCallees(Callee.getBody());
  }
}

bool isImported(const Decl &D) {
  // The importer includes another source at the very start of this one, where
  // no directive can.
  const SourceManager &Sources = D.getASTContext().getSourceManager();
  const SourceLocation Start =
      Sources.getLocForStartOfFile(Sources.getMainFileID());
  for (SourceLocation At = Sources.getExpansionLoc(D.getLocation());
       At.isValid();) {
    At = Sources.getIncludeLoc(Sources.getFileID(At));
    if (At == Start)
      return true;
  }
  return false;
}

bool isOutOfReach(const DeclaratorDecl &D) {
  const auto Hides = [&](const Decl *Other) {
    const auto *Own = dyn_cast<DeclaratorDecl>(Other);
    return Own && Own->getDeclName() == D.getDeclName() &&
           !Own->isExternallyVisible() && !isImported(*Own);
  };
  return isImported(D) &&
         (!D.isExternallyVisible() ||
          llvm::any_of(D.getTranslationUnitDecl()->decls(), Hides));
}

} // namespace pemap
