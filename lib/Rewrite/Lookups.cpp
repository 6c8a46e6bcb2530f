#include "Lookups.h"

#include "Refusal.h"
#include "pemap/Rewrite/ReservedNames.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/TypeLoc.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace pemap::rewrite {

bool hasNumericOverloads(const FunctionDecl &Function) {
  return Function.getName() == "abs" || Function.getName() == "div" ||
         llvm::any_of(Function.parameters(), [](const ParmVarDecl *Parameter) {
           return Parameter->getType()->isSpecificBuiltinType(
               BuiltinType::Double);
         });
}

bool takesOnlyNumbers(const FunctionDecl &Function) {
  return llvm::all_of(Function.parameters(), [](const ParmVarDecl *Parameter) {
    const QualType Type = Parameter->getType().getNonReferenceType();
    return (Type->isPointerType() ? Type->getPointeeType() : Type)
        ->isBuiltinType();
  });
}

const NamespaceDecl *namespaceAround(const Decl &Member) {
  const auto *Space = dyn_cast<NamespaceDecl>(
      Member.getDeclContext()->getEnclosingNamespaceContext());
  return Space && (Space->isAnonymousNamespace() || Space->isInline())
             ? namespaceAround(*Space)
             : Space;
}

static bool isGlobal(const Decl &Member) {
  return Member.getDeclContext()->getRedeclContext()->isTranslationUnit();
}

/// The arguments that are converted on their way to a function of C's.
static SmallVector<const Expr *> convertedArguments(const CallExpr &Call) {
  SmallVector<const Expr *> Converted;
  for (const Expr *Argument : Call.arguments()) {
    const QualType Given = Argument->IgnoreImpCasts()->getType();
    if (Argument->getType()->isRealType() && Given->isRealType() &&
        !ASTContext::hasSameUnqualifiedType(Given, Argument->getType()))
      Converted.push_back(Argument);
  }
  return Converted;
}

class Lookups::Collector : public DynamicRecursiveASTVisitor {
public:
  explicit Collector(Lookups &Owner) : Owner(Owner) {
    ShouldVisitTemplateInstantiations = true;
  }

  bool TraverseDecl(Decl *Node) override {
    const llvm::SaveAndRestore Outer(Here, Node && Node->getDeclContext()
                                               ? Node->getLexicalDeclContext()
                                               : Here);
    return DynamicRecursiveASTVisitor::TraverseDecl(Node);
  }
  // These stand where a template's parameter is named.
  bool TraverseSubstNonTypeTemplateParmExpr(
      SubstNonTypeTemplateParmExpr *) override {
    return true;
  }
  // A constructor's or destructor's name is not looked up.
  bool TraverseDeclarationNameInfo(DeclarationNameInfo Name) override {
    return Name.getName().getNameKind() !=
               DeclarationName::CXXConversionFunctionName ||
           DynamicRecursiveASTVisitor::TraverseDeclarationNameInfo(Name);
  }
  // Its body is a template whose instances are not reached otherwise.
  bool VisitLambdaExpr(LambdaExpr *Lambda) override {
    if (const FunctionTemplateDecl *Generic =
            Lambda->getDependentCallOperator())
      for (FunctionDecl *Instance : Generic->specializations())
        TraverseStmt(Instance->getBody());
    return true;
  }
  bool TraverseUsingDecl(UsingDecl *Using) override {
    if (isGlobal(*Using) && Using->getIdentifier() &&
        llvm::all_of(Using->shadows(), [&](const UsingShadowDecl *Shadow) {
          return Owner.Log.isUsers(Shadow->getTargetDecl()->getLocation()) &&
                 mayClash(*Shadow->getTargetDecl());
        }))
      Owner.Usings.push_back(Using);
    return true;
  }
  bool VisitCallExpr(CallExpr *Call) override {
    Calls[Call->getCallee()->IgnoreParenImpCasts()] = Call;
    return true;
  }
  bool VisitDeclRefExpr(DeclRefExpr *Name) override {
    return note(Name->getLocation(), Name->getQualifier(), *Name->getDecl(),
                *Name->getFoundDecl(), Name);
  }
  bool VisitTagTypeLoc(TagTypeLoc Type) override { return noteType(Type); }
  bool VisitTypedefTypeLoc(TypedefTypeLoc Type) override {
    return noteType(Type);
  }
  bool VisitUsingTypeLoc(UsingTypeLoc Type) override { return noteType(Type); }
  bool VisitTemplateSpecializationTypeLoc(
      TemplateSpecializationTypeLoc Type) override {
    const TemplateDecl *Meant =
        Type.getTypePtr()->getTemplateName().getAsTemplateDecl();
    return !Meant || note(Type.getTemplateNameLoc(),
                          Type.getQualifierLoc().getNestedNameSpecifier(),
                          *Meant, *Meant, nullptr);
  }

private:
  bool mayClash(const NamedDecl &Meant) const {
    const auto *Function = dyn_cast<FunctionDecl>(&Meant);
    return Meant.getDeclContext()->getRedeclContext()->isNamespace() &&
           namespaceAround(Meant) && !isa<FunctionTemplateDecl>(Meant) &&
           (!Function || takesOnlyNumbers(*Function)) &&
           (isGlobalInCuda(Meant.getName()) ||
            (Function && Owner.Log.isUsers(Meant.getLocation()) &&
             Owner.System.isGlobal(Meant.getName())));
  }

  /// Whether it is a `using` declaration in a scope around the name.
  bool hidesGlobals(const NamedDecl &Found) const {
    const DeclContext *Scope = Found.getDeclContext();
    return isa<UsingShadowDecl>(Found) && !isGlobal(Found) &&
           (!Scope->isFileContext() || Scope->Encloses(Here));
  }

  bool noteType(auto Type) {
    const NamedDecl &Found = *Type.getDecl();
    return note(Type.getNameLoc(),
                Type.getQualifierLoc().getNestedNameSpecifier(),
                *Found.getUnderlyingDecl(), Found, nullptr);
  }

  bool note(SourceLocation Loc, NestedNameSpecifier Qualifier,
            const NamedDecl &Meant, const NamedDecl &Found, const Expr *Name) {
    if (Loc.isInvalid() || !Meant.getIdentifier() ||
        !Meant.getDeclContext()->getRedeclContext()->isFileContext())
      return true;
    const bool ReachesGlobals =
        Qualifier ? Qualifier.getKind() == NestedNameSpecifier::Kind::Global
                  : !hidesGlobals(Found);
    const CallExpr *Call = Calls.lookup(Name);
    const auto *Function = dyn_cast<FunctionDecl>(&Meant);
    Owner.Uses[Loc].push_back(
        {&Meant, Name, Call,
         ReachesGlobals && mayClash(Meant) &&
             !namespaceAround(Meant)->Encloses(Here),
         ReachesGlobals && Function && Function->isExternC() &&
             !Owner.Log.isUsers(Function->getFirstDecl()->getLocation()) &&
             !Meant.getName().starts_with("__") &&
             hasNumericOverloads(*Function) &&
             (!Call || !convertedArguments(*Call).empty())});
    return true;
  }

  Lookups &Owner;
  DeclContext *Here = nullptr;
  llvm::DenseMap<const Expr *, const CallExpr *> Calls;
};

Lookups::Lookups(const PreprocessorLog &Log, const SystemNames &System,
                 ASTContext &Context)
    : Log(Log), System(System) {
  if (!Context.getLangOpts().CPlusPlus || Context.getLangOpts().CUDA)
    return;
  Collector Found(*this);
  for (Decl *Member : Context.getTranslationUnitDecl()->decls())
    if (Log.isUsers(Member->getLocation()))
      Found.TraverseDecl(Member);
}

const NamedDecl *Lookups::meaningAt(SourceLocation Loc) const {
  const auto *Entry = Uses.find(Loc);
  if (Entry == Uses.end())
    return nullptr;
  // Overloads side by side keep sharing a name.
  const NamedDecl &First = *Entry->second.front().Meant;
  return llvm::all_of(Entry->second,
                      [&](const Use &Own) {
                        return namespaceAround(*Own.Meant) ==
                                   namespaceAround(First) &&
                               Log.isUsers(Own.Meant->getLocation()) ==
                                   Log.isUsers(First.getLocation());
                      })
             ? &First
             : nullptr;
}

bool Lookups::needsQualifier(SourceLocation Loc) const {
  return meaningAt(Loc) &&
         llvm::any_of(Uses.find(Loc)->second,
                      [](const Use &Own) { return Own.NeedsQualifier; });
}

/// Its uses are all qualified. In a list, a harmless name takes its place.
static void dropUsing(const UsingDecl &Using, TokenEdits &Edits) {
  const TokenRange Name =
      Edits.range({Using.getQualifierLoc().getBeginLoc(), Using.getLocation()});
  if (Edits.is(Name.Begin - 1, tok::comma) || Edits.is(Name.End, tok::comma))
    Edits.replace(Name, "std::size_t");
  else
    Edits.replace(Edits.range(Using.getSourceRange()), "");
}

void Lookups::keepOverloads(TokenEdits &Edits) const {
  for (const UsingDecl *Using : Usings)
    dropUsing(*Using, Edits);
  for (const auto &[Loc, All] : Uses) {
    llvm::MapVector<SourceLocation, const Expr *> Converted;
    for (const Use &Own : All) {
      const bool IsAlways = llvm::all_of(All, [&](const Use &Other) {
        return declaresSameEntity(Other.Meant, Own.Meant);
      });
      if ((Own.NeedsQualifier && !meaningAt(Loc)) ||
          (Own.NeedsCasts && !IsAlways)) {
        const StringRef Name = Own.Meant->getName();
        refuse(Log, Loc,
               "this call of '" + Name + "' (write 'using std::" + Name +
                   ";' in its function)");
        break;
      }
      if (Own.NeedsCasts && !Own.Call)
        Converted[Loc] = Own.Name;
      else if (Own.NeedsCasts)
        for (const Expr *Argument : convertedArguments(*Own.Call))
          Converted[Argument->getBeginLoc()] = Argument;
    }
    for (const Expr *Value : llvm::make_second_range(Converted)) {
      QualType Type = Value->getType().getCanonicalType();
      if (Type->isFunctionType())
        Type = All.front().Meant->getASTContext().getLValueReferenceType(Type);
      Edits.wrap(Edits.range(Value->getSourceRange()),
                 "(" + Type.getAsString() + ")(", ")");
    }
  }
}

} // namespace pemap::rewrite
