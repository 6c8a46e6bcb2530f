// An inline function or a template has one symbol in all files, and the linker
// may keep the copy of a file that has no checks.
#include "Translation.h"

#include "clang/AST/ASTLambda.h"

using namespace clang;

namespace pemap::variables {
namespace {

const FunctionDecl *asWritten(const FunctionDecl &Function) {
  const FunctionDecl *Pattern = Function.getTemplateInstantiationPattern();
  return Pattern ? Pattern : &Function;
}

bool mayHaveOtherCopies(const FunctionDecl &Function) {
  return Function.isExternallyVisible() && !isLambdaCallOperator(&Function) &&
         (Function.isInlined() || Function.isTemplateInstantiation());
}

bool hasChecks(const FunctionDecl &Function, const Translation &Unit) {
  const auto Allocates = [](const Stmt *S) {
    const auto Made = Call::of(S);
    return isa<CXXNewExpr, CXXDeleteExpr>(S) ||
           (Made && (Made->name() == "free" || !trackerOf(*Made).empty()));
  };
  return !Unit.Facts.find(&Function)->second.Accesses.empty() ||
         Unit.Whole.mayLaunch(&Function) ||
         llvm::any_of(codeOf(Function), [&](const Stmt *Code) {
           return contains(Code, Allocates);
         });
}

bool isExplicit(const FunctionDecl *Instance) {
  return isTemplateExplicitInstantiationOrSpecialization(
      Instance->getTemplateSpecializationKind());
}

/// Whether one file may define an instance of \p Written for another.
bool hasExplicitInstances(const FunctionDecl &Written) {
  if (const auto *Template = Written.getDescribedFunctionTemplate();
      Template && llvm::any_of(Template->specializations(), isExplicit))
    return true;
  for (const auto *Class = dyn_cast<CXXRecordDecl>(Written.getParent()); Class;
       Class = dyn_cast<CXXRecordDecl>(Class->getParent())) {
    const ClassTemplateDecl *Template = Class->getDescribedClassTemplate();
    if (const auto *Partial = dyn_cast<ClassTemplateSpecializationDecl>(Class))
      Template = Partial->getSpecializedTemplate();
    if (!Template)
      continue;
    for (const auto *Instance : Template->specializations())
      if (Instance->getSpecializationKind() >=
              TSK_ExplicitInstantiationDeclaration ||
          llvm::any_of(Instance->methods(), isExplicit))
        return true;
  }
  return false;
}

bool hasStaticLocals(const FunctionDecl &Function) {
  return contains(Function.getBody(), [](const Stmt *S) {
    const auto *Declarations = dyn_cast<DeclStmt>(S);
    return Declarations &&
           llvm::any_of(Declarations->decls(), [](const Decl *Declared) {
             const auto *Variable = dyn_cast<VarDecl>(Declared);
             return Variable && Variable->isStaticLocal() &&
                    !Variable->isConstexpr();
           });
  });
}

/// GCC leaves the tag out of such a symbol, so it gets one more parameter.
bool isGlobalTemplate(const FunctionDecl &Written) {
  return Written.getDescribedFunctionTemplate() &&
         Written.getDeclContext()->getRedeclContext()->isTranslationUnit();
}

SourceLocation endOfParameters(const FunctionDecl *Template) {
  return Template->getDescribedTemplateParams()->getRAngleLoc();
}

bool takesOneMoreParameter(const FunctionDecl &Written) {
  const auto HasOwnEnd = [&](const FunctionDecl *Declaration) {
    const SourceLocation End = endOfParameters(Declaration);
    return End.isValid() && End.isFileID() && !Declaration->isImplicit() &&
           Written.getASTContext().getSourceManager().getCharacterData(
               End)[-1] != '>';
  };
  // Constraints order only templates with the same parameters.
  const auto IsConstrained = [](const NamedDecl *Overload) {
    const auto *Template = dyn_cast<FunctionTemplateDecl>(Overload);
    return Template && Template->hasAssociatedConstraints();
  };
  const FunctionTemplateDecl &Template =
      *Written.getDescribedFunctionTemplate();
  // Around a device lambda, nvcc wants a pack to be last.
  return llvm::all_of(Written.redecls(), HasOwnEnd) &&
         !Template.isAbbreviated() &&
         llvm::none_of(Written.getDeclContext()->getRedeclContext()->lookup(
                           Written.getDeclName()),
                       IsConstrained) &&
         !(Template.getTemplateParameters()->hasParameterPack() &&
           contains(Written.getBody(), llvm::IsaPred<LambdaExpr>));
}

void addParameter(const FunctionDecl &Written, Rewrites &Edits) {
  for (const FunctionDecl *Declaration : Written.redecls())
    Edits.add(Rewrites::Conversion, endOfParameters(Declaration),
              Declaration->isFirstDecl()
                  ? ", class pemap_tag = pemap::host::Checked"
                  : ", class pemap_tag");
}

/// Whether the program could tell if \p Function had a second symbol.
bool needsItsSymbol(const FunctionDecl &Function, const Program &Whole) {
  const FunctionDecl &Written = *asWritten(Function);
  const FunctionDecl &First = *Written.getFirstDecl();
  const auto *Method = dyn_cast<CXXMethodDecl>(&Function);
  return Function.isExternC() || (Method && Method->isVirtual()) ||
         Whole.AddressTaken.contains(Function.getCanonicalDecl()) ||
         isExplicit(&Function) || hasExplicitInstances(Written) ||
         hasStaticLocals(Function) || First.isImplicit() ||
         First.hasAttr<AbiTagAttr>() ||
         (isGlobalTemplate(Written) && !takesOneMoreParameter(Written)) ||
         (First.getFriendObjectKind() != Decl::FOK_None && &First != &Written);
}

} // namespace

void separateSymbols(Translation &Unit) {
  const Program &Whole = Unit.Whole;
  FunctionSet Checked, Shared, Kept;
  for (const FunctionDecl *Function : Whole.Functions)
    if (Whole.runsOnHost(Function) && hasChecks(*Function, Unit))
      Checked.insert(Function);
  for (const FunctionDecl *Function : Whole.Functions) {
    if (!mayHaveOtherCopies(*Function))
      continue;
    if (needsItsSymbol(*Function, Whole))
      Kept.insert(asWritten(*Function));
    if (Checked.contains(Function) ||
        (Whole.runsOnHost(Function) &&
         llvm::any_of(
             Whole.reachedFrom(codeOf(*Function)),
             [&](const FunctionDecl *F) { return Checked.contains(F); })))
      Shared.insert(Function);
  }
  for (const FunctionDecl *Function : Shared) {
    const FunctionDecl *Written = asWritten(*Function);
    if (Kept.contains(Written))
      Unit.MayLackChecks.insert(Function);
    else if (isGlobalTemplate(*Written))
      addParameter(*Written, Unit.Edits);
    else
      Unit.Edits.add(Rewrites::Conversion,
                     Written->getFirstDecl()->getInnerLocStart(),
                     "PEMAP_CHECKED ");
  }
}

} // namespace pemap::variables
