#include "pemap/Frontend/Instances.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/instances.h"

#include "clang/AST/DeclTemplate.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;
using pemap_instances::mix;
using pemap_instances::Number;

namespace pemap {
namespace {

/// The user's functions, by where their bodies start.
struct Catalogue {
  bool IsFilled = false;
  llvm::DenseMap<SourceLocation, llvm::SetVector<const FunctionDecl *>>
      Instances;
  /// The function that holds the text as it was written.
  llvm::DenseMap<SourceLocation, const FunctionDecl *> Patterns;
  llvm::DenseMap<const CXXRecordDecl *, const LambdaExpr *> Lambdas;
};

class Collector : public ConstDynamicRecursiveASTVisitor {
public:
  Collector(Catalogue &Into, bool Instantiations) : Into(Into) {
    ShouldVisitTemplateInstantiations = Instantiations;
    ShouldWalkTypesOfTypeLocs = false;
  }

  bool TraverseDecl(const Decl *D) override {
    return !D || isFromLibrary(*D) ||
           ConstDynamicRecursiveASTVisitor::TraverseDecl(D);
  }

  bool VisitFunctionDecl(const FunctionDecl *Function) override {
    if (!Function->doesThisDeclarationHaveABody() || !Function->getBody())
      return true;
    const SourceLocation Start = Function->getBody()->getBeginLoc();
    if (!ShouldVisitTemplateInstantiations)
      Into.Patterns.try_emplace(Start, Function);
    else if (!Function->isTemplated())
      Into.Instances[Start].insert(Function);
    return true;
  }

  bool VisitLambdaExpr(const LambdaExpr *Lambda) override {
    Into.Lambdas[Lambda->getLambdaClass()] = Lambda;
    VisitFunctionDecl(Lambda->getCallOperator());
    if (const FunctionTemplateDecl *Generic =
            Lambda->getDependentCallOperator();
        Generic && ShouldVisitTemplateInstantiations)
      for (const FunctionDecl *Instance : Generic->specializations())
        TraverseDecl(Instance);
    return true;
  }

private:
  Catalogue &Into;
};

Catalogue &catalogue(ASTContext &Context) {
  Catalogue &All = sideTable<Catalogue>(Context);
  if (!std::exchange(All.IsFilled, true))
    for (const bool Instantiations : {false, true})
      Collector(All, Instantiations).TraverseAST(Context);
  return All;
}

/// The template parameters in scope in \p Pattern, innermost list first, each
/// with the function that it belongs to, if any.
SmallVector<std::pair<const TemplateParameterList *, const FunctionDecl *>>
parametersOf(const FunctionDecl &Pattern) {
  SmallVector<std::pair<const TemplateParameterList *, const FunctionDecl *>>
      Lists;
  const auto AddOuter = [&](const auto &Declaration) {
    for (unsigned Depth = Declaration.getNumTemplateParameterLists();
         Depth-- > 0;)
      if (!Declaration.getTemplateParameterList(Depth)->empty())
        Lists.emplace_back(Declaration.getTemplateParameterList(Depth),
                           nullptr);
  };
  for (const DeclContext *Scope = &Pattern; Scope;
       Scope = Scope->getLexicalParent()) {
    const auto *Function = dyn_cast<FunctionDecl>(Scope);
    if (const auto *Own = cast<Decl>(Scope)->getDescribedTemplateParams())
      Lists.emplace_back(Own, Function);
    if (Function)
      AddOuter(*Function);
    else if (const auto *Class = dyn_cast<TagDecl>(Scope))
      AddOuter(*Class);
  }
  return Lists;
}

/// The same for the arguments of \p Instance.
SmallVector<std::pair<const TemplateArgumentList *, const FunctionDecl *>>
argumentsOf(const FunctionDecl &Instance) {
  SmallVector<std::pair<const TemplateArgumentList *, const FunctionDecl *>>
      Lists;
  for (const DeclContext *Scope = &Instance; Scope;) {
    const auto *Function = dyn_cast<FunctionDecl>(Scope);
    const auto *Class = dyn_cast<ClassTemplateSpecializationDecl>(Scope);
    if (Function && Function->isTemplateInstantiation() &&
        Function->getTemplateSpecializationArgs())
      Lists.emplace_back(Function->getTemplateSpecializationArgs(), Function);
    else if (Class && !Class->isExplicitSpecialization())
      Lists.emplace_back(&Class->getTemplateInstantiationArgs(), nullptr);
    Scope = Function && Function->getFriendObjectKind()
                ? Scope->getLexicalParent()
                : Scope->getParent();
  }
  return Lists;
}

Number numberOfName(StringRef Name) {
  return pemap_instances::ofName(Name.data(), Name.size());
}

/// Computes what pemap_instances::Key does in the user's compiler.
class KeyMaker {
public:
  explicit KeyMaker(ASTContext &Context)
      : Context(Context), All(catalogue(Context)) {}

  /// The arguments of pemap_instances::key in the text of a function, and its
  /// value in one instance.
  struct Key {
    SmallVector<std::string> Arguments;
    Number Value = 0;

    std::string text() const {
      return "::pemap_instances::key<" + llvm::join(Arguments, ", ") + ">";
    }
  };

  Key of(const FunctionDecl &Instance) {
    Key Result;
    const FunctionDecl *Pattern =
        Instance.getBody()
            ? All.Patterns.lookup(Instance.getBody()->getBeginLoc())
            : nullptr;
    if (!Pattern)
      return Result;
    const auto Parameters = parametersOf(*Pattern);
    const auto Arguments = argumentsOf(Instance);
    if (Parameters.size() != Arguments.size())
      return Result;
    for (const auto [Declared, Given] : llvm::zip(Parameters, Arguments)) {
      for (const auto [Parameter, Argument] :
           llvm::zip(*Declared.first, Given.first->asArray()))
        addParameter(*Parameter, Argument, Result);
      if (Declared.second && Given.second)
        addAutoParameters(*Declared.second, *Given.second, Result);
    }
    return Result;
  }

  std::vector<Selector::Tag> Tags;

private:
  void addParameter(const NamedDecl &Parameter,
                    const TemplateArgument &Argument, Key &Into) {
    const auto *Value = dyn_cast<NonTypeTemplateParmDecl>(&Parameter);
    if (!Parameter.getIdentifier() || Parameter.isImplicit() ||
        !(Value ? Value->getType()
                      .getNonPackExpansionType()
                      ->isIntegralOrEnumerationType()
                : isa<TemplateTypeParmDecl>(Parameter)))
      return;
    const std::string Name = Parameter.getNameAsString();
    Into.Arguments.push_back(
        (Value ? "::pemap_instances::Value<" + Name + ">" : Name) +
        (Parameter.isParameterPack() ? "..." : ""));
    Into.Value = fold(Into.Value, Argument);
  }

  void addAutoParameters(const FunctionDecl &Pattern,
                         const FunctionDecl &Instance, Key &Into) {
    if (llvm::none_of(*Pattern.getDescribedTemplateParams(),
                      [](const NamedDecl *P) { return P->isImplicit(); }))
      return;
    for (const auto [Declared, Given] :
         llvm::zip(Pattern.parameters(), Instance.parameters())) {
      if (Declared->isParameterPack())
        return;
      if (!Declared->getIdentifier() || !Declared->getType()->isDependentType())
        continue;
      Into.Arguments.push_back("decltype(" + Declared->getNameAsString() + ")");
      Into.Value = mix(Into.Value, of(Given->getType()));
    }
  }

  Number fold(Number Start, const TemplateArgument &Argument) {
    switch (Argument.getKind()) {
    case TemplateArgument::Pack:
      for (const TemplateArgument &Element : Argument.pack_elements())
        Start = fold(Start, Element);
      return Start;
    case TemplateArgument::Type:
      return mix(Start, of(Argument.getAsType()));
    case TemplateArgument::Integral:
      return mix(Start, Argument.getAsIntegral().extOrTrunc(64).getZExtValue());
    default:
      return Start;
    }
  }

  /// Whether pemap_instances::Key can take the arguments of \p Class apart.
  static bool hasKnownShape(const ClassTemplateSpecializationDecl &Class) {
    std::string Shape;
    for (const TemplateArgument &Own : Class.getTemplateArgs().asArray())
      for (const TemplateArgument &Argument :
           Own.getKind() == TemplateArgument::Pack ? Own.pack_elements()
                                                   : ArrayRef(Own))
        Shape += Argument.getKind() == TemplateArgument::Type       ? 't'
                 : Argument.getKind() == TemplateArgument::Integral ? 'n'
                                                                    : '?';
    StringRef Rest = Shape;
    Rest.consume_front("t");
    return StringRef(Shape).ltrim('t').empty() || Rest.ltrim('n').empty();
  }

  Number ofClosure(const CXXRecordDecl &Closure) {
    // The call that tags a closure also moves it, which must go unnoticed.
    const LambdaExpr *Lambda = All.Lambdas.lookup(&Closure);
    if (!Lambda || llvm::any_of(Closure.fields(), [&](const FieldDecl *Field) {
          const CXXRecordDecl *Class = Field->getType()->getAsCXXRecordDecl();
          return Class && !Class->isTriviallyCopyable() &&
                 (!isFromLibrary(*Class) ||
                  Field->getType().isConstQualified());
        }))
      return 0;
    const auto *Around = dyn_cast<FunctionDecl>(Closure.getParent());
    Key Own = Around ? of(*Around) : Key();
    const unsigned Position = Lambda->getBeginLoc().getRawEncoding();
    Own.Arguments.push_back("::pemap_instances::Value<" +
                            std::to_string(Position) + ">");
    Tags.push_back({Lambda->getSourceRange(),
                    "::pemap_instances::tagged<" + Own.text() + ">"});
    return mix(Own.Value, Position);
  }

  Number of(QualType Type) {
    Type = Type.getCanonicalType();
    if (Type->isReferenceType() ||
        (Type->isPointerType() && !Type.isConstQualified()))
      return mix(Type->isPointerType()           ? '*'
                 : Type->isLValueReferenceType() ? '&'
                                                 : 'r',
                 of(Type->getPointeeType()));
    if (Type.isConstQualified()) {
      Qualifiers Dropped;
      return mix('c', of(Context.getUnqualifiedArrayType(Type, Dropped)));
    }
    if (const ConstantArrayType *Array = Context.getAsConstantArrayType(Type))
      return mix(Array->getZExtSize(), of(Array->getElementType()));
    if (const auto *Builtin = Type->getAs<BuiltinType>())
      return numberOfName(Builtin->getName(Context.getPrintingPolicy()));
    const TagDecl *Tag = Type->getAsTagDecl();
    if (const auto *Class = dyn_cast_if_present<CXXRecordDecl>(Tag);
        Class && Class->isLambda())
      return ofClosure(*Class);
    if (!Tag)
      return 0;
    const NamedDecl *Alias = Tag->getTypedefNameForAnonDecl();
    Number Value = numberOfName((Alias ? Alias : Tag)->getName());
    if (const auto *Class = dyn_cast<ClassTemplateSpecializationDecl>(Tag);
        Class && hasKnownShape(*Class))
      for (const TemplateArgument &Argument :
           Class->getTemplateArgs().asArray())
        Value = fold(Value, Argument);
    return Value;
  }

  ASTContext &Context;
  const Catalogue &All;
};

} // namespace

ArrayRef<const FunctionDecl *> instancesOf(const FunctionDecl &Function) {
  return catalogue(Function.getASTContext())
      .Instances[Function.getBody()->getBeginLoc()]
      .getArrayRef();
}

std::optional<Selector> selectorOf(const FunctionDecl &Function) {
  ASTContext &Context = Function.getASTContext();
  if (!Context.getLangOpts().CPlusPlus || argumentsOf(Function).empty())
    return Selector();
  const ArrayRef<const FunctionDecl *> All = instancesOf(Function);
  if (!llvm::is_contained(All, &Function))
    return std::nullopt;
  if (All.size() == 1)
    return Selector();
  KeyMaker Keys(Context);
  const KeyMaker::Key Own = Keys.of(Function);
  if (!Context.getLangOpts().CPlusPlus17 || Own.Arguments.empty() ||
      llvm::any_of(All, [&](const FunctionDecl *Other) {
        return Other != &Function &&
               KeyMaker(Context).of(*Other).Value == Own.Value;
      }))
    return std::nullopt;
  return Selector{Own.text() + " == 0x" + llvm::utohexstr(Own.Value, true) +
                      "ULL",
                  std::move(Keys.Tags)};
}

} // namespace pemap
