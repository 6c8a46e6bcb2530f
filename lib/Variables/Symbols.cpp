// An inline function or a template has one symbol in all files, and the linker
// may keep the copy of a file that has no checks.
#include "Translation.h"

#include "clang/AST/ASTLambda.h"

using namespace clang;

namespace pemap::variables {
namespace {

bool mayHaveOtherCopies(const FunctionDecl &Function) {
  return Function.isExternallyVisible() && !isLambdaCallOperator(&Function) &&
         (Function.isInlined() || Function.isTemplateInstantiation());
}

bool allocates(const FunctionDecl &Function) {
  return llvm::any_of(codeOf(Function), [](const Stmt *Code) {
    return contains(Code, [](const Stmt *S) {
      const auto Made = Call::of(S);
      return isa<CXXNewExpr, CXXDeleteExpr>(S) ||
             (Made && (Made->name() == "free" || !trackerOf(*Made).empty()));
    });
  });
}

/// Whether library code that calls \p Function leads it to no other memory than
/// its own arguments lead to, or it owns.
bool isShallow(const FunctionDecl &Function, const FunctionSet &Checked,
               const Translation &Unit) {
  const auto IsGiven = [](const Access &Use) {
    const auto *Name = dyn_cast_or_null<DeclRefExpr>(Use.Where.Origin);
    return isa_and_nonnull<CXXThisExpr>(Use.Where.Origin) ||
           (Name && Use.Where.What == Place::Named &&
            isa<ParmVarDecl>(Name->getDecl()));
  };
  return llvm::all_of(Unit.Facts.find(&Function)->second.Accesses, IsGiven) &&
         !allocates(Function) && !Unit.Whole.mayLaunch(&Function) &&
         llvm::none_of(
             Unit.Whole.reachedFrom(codeOf(Function)),
             [&](const FunctionDecl *F) { return Checked.contains(F); });
}

/// Of what a function runs: where it gets a check, and where none can be put.
struct Risks {
  Exposure Guarded = Exposure::None, Unguarded = Exposure::None;
};

Risks risksOf(const FunctionDecl &Function, const Translation &Unit) {
  Risks Found;
  const auto Raise = [](Exposure &Risk, Exposure Other) {
    Risk = std::max(Risk, Other);
  };
  Exposure &OfDestructors =
      Unit.Whole.isHostOnly(&Function) ? Found.Guarded : Found.Unguarded;
  Raise(OfDestructors, Unit.Risks.ofParts(Function));
  for (const Stmt *Code : codeOf(Function))
    walkEvaluated(Code, [&](const Stmt *S) {
      Raise(OfDestructors, Unit.Risks.ofDestructorsOf(S));
      if (const auto Made = Call::of(S))
        Raise(isa<CXXConstructExpr>(S) && Code != Function.getBody()
                  ? Found.Unguarded
                  : Found.Guarded,
              Unit.Risks.of(*Made));
    });
  return Found;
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

/// Clang drops the tag of a class template's member unless its definition has
/// it too.
void addTag(const FunctionDecl &Written, Rewrites &Edits) {
  for (const FunctionDecl *Declaration : Written.redecls())
    if (Declaration->isFirstDecl() ||
        (Declaration == &Written && isa<CXXMethodDecl>(Written)))
      Edits.add(Rewrites::Conversion, Declaration->getInnerLocStart(),
                "PEMAP_CHECKED ");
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
         Function.isDefaulted() || First.hasAttr<AbiTagAttr>() ||
         (isGlobalTemplate(Written) && !takesOneMoreParameter(Written)) ||
         (First.getFriendObjectKind() != Decl::FOK_None && &First != &Written);
}

} // namespace

void separateSymbols(Translation &Unit) {
  const Program &Whole = Unit.Whole;
  FunctionSet Checked, Shared, Kept;
  for (const FunctionDecl *Function : Whole.Functions) {
    if (mayHaveOtherCopies(*Function) && needsItsSymbol(*Function, Whole))
      Kept.insert(asWritten(*Function));
    if (Whole.runsOnHost(Function) &&
        (!Unit.Facts.find(Function)->second.Accesses.empty() ||
         Whole.mayLaunch(Function) || Unit.Shifting.contains(Function) ||
         allocates(*Function)))
      Checked.insert(Function);
  }
  // A call that may lack checks gets one, and so makes its caller differ too.
  for (bool Changed = true; std::exchange(Changed, false);) {
    for (const FunctionDecl *Function : Whole.Functions) {
      if (!Whole.runsOnHost(Function))
        continue;
      const auto [Guarded, Unguarded] = risksOf(*Function, Unit);
      Changed |= Unit.Risks.expose(*Function, Unguarded);
      const bool Guards = std::max(Guarded, Unguarded) != Exposure::None;
      Changed |= Guards && Checked.insert(Function);
      if (!mayHaveOtherCopies(*Function) ||
          !(Checked.contains(Function) ||
            llvm::any_of(
                Whole.reachedFrom(codeOf(*Function)),
                [&](const FunctionDecl *F) { return Checked.contains(F); })))
        continue;
      Shared.insert(Function);
      if (Kept.contains(asWritten(*Function)))
        Changed |= Unit.Risks.expose(*Function, Exposure::OtherCopy);
      if (Guards || !isShallow(*Function, Checked, Unit))
        Changed |= Unit.Risks.noteInlined(*Function);
    }
  }
  for (const FunctionDecl *Function : Shared) {
    const FunctionDecl *Written = asWritten(*Function);
    if (Kept.contains(Written))
      continue;
    if (isGlobalTemplate(*Written))
      addParameter(*Written, Unit.Edits);
    else
      addTag(*Written, Unit.Edits);
  }
}

} // namespace pemap::variables
