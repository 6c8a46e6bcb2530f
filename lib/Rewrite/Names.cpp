#include "Names.h"

#include "pemap/Rewrite/ReservedNames.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/TypeLoc.h"

using namespace clang;

namespace pemap::rewrite {

/// Finds the user's declarations, and what each mention of a name refers to.
class Names::Collector : public DynamicRecursiveASTVisitor {
public:
  explicit Collector(Names &Owner) : Owner(Owner) {}

  bool VisitNamedDecl(NamedDecl *Named) override {
    if (isa<UsingDecl>(Named))
      return true;
    if (Named->getIdentifier())
      Declared.insert(Named);
    return mention(Named->getLocation(), Named);
  }
  bool VisitLabelStmt(LabelStmt *Label) override {
    return VisitNamedDecl(Label->getDecl());
  }
  bool VisitDeclRefExpr(DeclRefExpr *Reference) override {
    if (auto *Function = dyn_cast<FunctionDecl>(Reference->getDecl());
        Function && Owner.lacksDeclaration(*Function))
      Declared.insert(Function);
    return mention(Reference->getLocation(), Reference->getDecl());
  }
  bool VisitOverloadExpr(OverloadExpr *Overloads) override {
    for (const NamedDecl *Candidate : Overloads->decls())
      if (Owner.Log.isUsers(Candidate->getLocation()) ||
          !Owner.Mentions.contains(Overloads->getNameLoc()))
        mention(Overloads->getNameLoc(), Candidate);
    return true;
  }
  bool VisitMemberExpr(MemberExpr *Member) override {
    return mention(Member->getMemberLoc(), Member->getMemberDecl());
  }
  bool
  TraverseConstructorInitializer(CXXCtorInitializer *Initializer) override {
    if (Initializer->isAnyMemberInitializer() && Initializer->isWritten())
      mention(Initializer->getMemberLocation(), Initializer->getAnyMember());
    return DynamicRecursiveASTVisitor::TraverseConstructorInitializer(
        Initializer);
  }
  bool VisitDesignatedInitExpr(DesignatedInitExpr *Designated) override {
    for (const auto &Step : Designated->designators())
      if (Step.isFieldDesignator() && Step.getFieldDecl())
        mention(Step.getFieldLoc(), Step.getFieldDecl());
    return true;
  }
  bool VisitTypedefTypeLoc(TypedefTypeLoc Type) override {
    return mention(Type.getNameLoc(), Type.getDecl());
  }
  bool VisitTagTypeLoc(TagTypeLoc Type) override {
    TagDecl *Tag = Type.getDecl();
    // A tag that a cast or a parameter list declares is not reached otherwise.
    if (Owner.Log.isUsers(Tag->getLocation()) && !Declared.contains(Tag) &&
        Entered.insert(Tag).second)
      TraverseDecl(Tag);
    return mention(Type.getNameLoc(), Tag);
  }

  llvm::SetVector<const NamedDecl *> Declared;

private:
  bool mention(SourceLocation Loc, const NamedDecl *Named) {
    if (Loc.isValid() && Named->getIdentifier())
      Owner.Mentions[Loc] = Named;
    return true;
  }

  Names &Owner;
  llvm::DenseSet<const TagDecl *> Entered;
};

Names::Names(const PreprocessorLog &Log, const SystemNames &System,
             ASTContext &Context)
    : Log(Log), System(System), Context(Context),
      Resolved(Log, System, Context) {
  // A CUDA program already lives with CUDA's names.
  if (Context.getLangOpts().CUDA)
    return;
  Collector Found(*this);
  for (Decl *Member : Context.getTranslationUnitDecl()->decls())
    if (Log.isUsers(Member->getLocation()))
      Found.TraverseDecl(Member);

  bool IsC = !Context.getLangOpts().CPlusPlus;
  for (const NamedDecl *Named : Found.Declared) {
    if (IsC && isa<TagDecl>(Named))
      continue;
    if (!isa<FieldDecl, IndirectFieldDecl, LabelDecl>(Named))
      Ordinary[Named->getName()].push_back(Named);
    chooseName(*Named);
  }
  for (const NamedDecl *Named : Found.Declared)
    if (const auto *Tag = dyn_cast<TagDecl>(Named); Tag && IsC)
      chooseTagName(*Tag);
}

bool Names::isReserved(StringRef Name) const {
  return isReservedInCuda(Name) || System.isMacro(Name);
}

static bool isAtFileScope(const NamedDecl &Named) {
  return Named.isLocalExternDecl() ||
         (!isa<ParmVarDecl>(Named) &&
          Named.getDeclContext()->getRedeclContext()->isFileContext() &&
          !namespaceAround(Named));
}

/// Whether nvcc's own functions, which follow the program, would call it.
static bool isLentToCuda(const NamedDecl &Named) {
  const auto *Function = dyn_cast<FunctionDecl>(&Named);
  return Function && Function->isDefined() && takesOnlyNumbers(*Function) &&
         isGlobalInCuda(Named.getName()) &&
         llvm::any_of(Named.getTranslationUnitDecl()->using_directives(),
                      [&](const UsingDirectiveDecl *Using) {
                        return Using->getNominatedNamespace()->Equals(
                            Named.getDeclContext());
                      });
}

void Names::chooseName(const NamedDecl &Named) {
  StringRef Name = Named.getName();
  if (isLentToCuda(Named))
    Lent.insert({Named.getDeclContext()->getPrimaryContext(), Name});
  else if (!isReserved(Name) &&
           !(isAtFileScope(Named) && System.isGlobal(Name)))
    return;
  // C++ that lives with a library's declaration overloads or extends it. But
  // CUDA has its own overloads for numbers.
  const auto IsLibrarys = [&](const Decl *Other) {
    return !Other->isImplicit() && !Log.isUsers(Other->getLocation());
  };
  const auto *Function = dyn_cast<FunctionDecl>(&Named);
  if (Context.getLangOpts().CPlusPlus &&
      (Function && takesOnlyNumbers(*Function)
           ? llvm::any_of(Function->redecls(), IsLibrarys)
           : llvm::any_of(
                 Context.getTranslationUnitDecl()->lookup(Named.getDeclName()),
                 IsLibrarys)))
    return;
  if (!NewNames.contains(Name))
    NewNames[Name] = fresh(Name + "_");

  Changed.push_back(&Named);
}

std::string Names::symbolLabel(const NamedDecl &Named) const {
  const auto *Function = dyn_cast<FunctionDecl>(&Named);
  bool HasPlainSymbol = Function ? Function->isExternC()
                                 : isa<VarDecl>(Named) &&
                                       Named.hasExternalFormalLinkage() &&
                                       isAtFileScope(Named);
  if (!HasPlainSymbol || of(Named) == Named.getName())
    return "";
  const auto *Label = Named.getAttr<AsmLabelAttr>();
  return " __asm__(" + quote(Label ? Label->getLabel() : Named.getName()) + ')';
}

void Names::keepSymbols(TokenEdits &Edits) const {
  for (const NamedDecl *Named : Changed) {
    const auto *Function = dyn_cast<FunctionDecl>(Named);
    std::string Label = symbolLabel(*Named);
    // A function's definition can have no label; a declaration goes before it.
    if (Label.empty() ||
        (Function && (lacksDeclaration(*Function) ||
                      Function->doesThisDeclarationHaveABody())))
      continue;
    unsigned End = Edits.find(
        Edits.at(Named->getLocation()),
        {tok::equal, tok::comma, tok::semi, tok::kw___attribute, tok::kw_asm});
    if (!Edits.is(End, tok::kw_asm))
      Edits.insert(End, Edits[End].hasLeadingSpace() ? Label.substr(1) + ' '
                                                     : Label);
  }
}

void Names::chooseTagName(const TagDecl &Tag) {
  StringRef Name = Tag.getName();
  TagDefinitions[Name] += Tag.isThisDeclarationADefinition();
  if (NewTagNames.contains(Name) ||
      !Log.isUsers(Tag.getFirstDecl()->getLocation()) ||
      (Tag.getDefinition() && !Log.isUsers(Tag.getDefinition()->getLocation())))
    return;
  // In C++ a tag is also a type name: it may share its name with a function or
  // a variable, but not with another type, and it hides outer names.
  bool Clashes =
      llvm::any_of(Ordinary.lookup(Name), [&](const NamedDecl *Other) {
        if (const auto *Typedef = dyn_cast<TypedefNameDecl>(Other))
          return Typedef->getUnderlyingType().getCanonicalType() !=
                 Context.getCanonicalTagType(&Tag);
        return Tag.getParentFunctionOrMethod() != nullptr;
      });
  if (Clashes)
    NewTagNames[Name] = fresh(Name + "_tag");
  else if (NewNames.contains(Name))
    NewTagNames[Name] = NewNames[Name];
  else if (isReserved(Name) || System.isGlobal(Name))
    NewTagNames[Name] = fresh(Name + "_");
}

std::string Names::fresh(const Twine &Stem) {
  std::string Name = Stem.str();
  for (unsigned Number = 2;
       Context.Idents.find(Name) != Context.Idents.end() ||
       System.isMacro(Name) || !Invented.insert(Name).second;
       ++Number)
    Name = Stem.str() + std::to_string(Number);
  return Name;
}

std::string Names::of(const NamedDecl &Named) const {
  StringRef Name = Named.getName();
  bool IsC = !Context.getLangOpts().CPlusPlus;
  bool IsTag = IsC && isa<TagDecl>(Named);
  const auto &Table = IsTag ? NewTagNames : NewNames;
  auto Found = Table.find(Name);
  if (Found == Table.end())
    return Name.str();

  const auto *Function = dyn_cast<FunctionDecl>(&Named);
  bool IsUsers = llvm::any_of(Named.redecls(), [&](const Decl *Other) {
    return !Other->isImplicit() && Log.isUsers(Other->getLocation());
  });
  const DeclContext *Scope = Named.getDeclContext()->getRedeclContext();
  bool IsQualified = !IsC && !isReserved(Name) && !isAtFileScope(Named) &&
                     !Scope->isFunctionOrMethod() &&
                     !Lent.contains({Scope->getPrimaryContext(), Name});
  if ((IsUsers && !IsQualified) ||
      (Function &&
       llvm::any_of(Function->redecls(), [&](const FunctionDecl *Other) {
         return lacksDeclaration(*Other) && Ordinary.contains(Name) &&
                llvm::is_contained(Ordinary.at(Name), Other);
       })))
    return Found->second;
  return Name.str();
}

std::string Names::qualifierOf(const NamedDecl &Named) const {
  const NamespaceDecl *Space = namespaceAround(Named);
  return Space ? qualifierOf(*Space) + of(*Space) + "::" : "";
}

void Names::rename(TokenEdits &Edits) const {
  keepSymbols(Edits);
  Resolved.keepOverloads(Edits);
  for (unsigned Index = 0; Index < Edits.size(); ++Index) {
    if (!Edits.is(Index, tok::identifier))
      continue;
    StringRef Name = Edits[Index].getIdentifierInfo()->getName();
    std::string NewName = NewNames.lookup(Name);
    const SourceLocation Loc = Edits[Index].getLocation();
    const NamedDecl *Meant = Resolved.meaningAt(Loc);
    Meant = Meant ? Meant : Mentions.lookup(Loc);
    if (Meant && Meant->getName() == Name)
      NewName = (Resolved.needsQualifier(Loc) ? qualifierOf(*Meant) : "") +
                of(*Meant);
    else if (Context.getLangOpts().CPlusPlus && !isReserved(Name) &&
             Index > 1 &&
             (Edits[Index - 1].isOneOf(tok::period, tok::arrow) ||
              (Edits.is(Index - 1, tok::coloncolon) &&
               Edits[Index - 2].isOneOf(tok::identifier, tok::greater))))
      continue;
    if (!NewName.empty() && NewName != Name)
      Edits.respell(Index, NewName);
  }
}

std::string Names::renameIn(StringRef Code) const {
  StringRef Previous;
  return mapIdentifiers(Code, [&](StringRef Name) {
    bool IsTag = !Context.getLangOpts().CPlusPlus &&
                 llvm::is_contained<StringRef>({"struct", "union", "enum"},
                                               std::exchange(Previous, Name));
    const auto &Table = IsTag ? NewTagNames : NewNames;
    auto Found = Table.find(Name);
    return Found == Table.end() ? Name : StringRef(Found->second);
  });
}

bool Names::mayBeHidden(const TypedefNameDecl &Typedef) const {
  return llvm::any_of(
      Ordinary.lookup(Typedef.getName()), [&](const NamedDecl *Other) {
        return Other->getCanonicalDecl() != Typedef.getCanonicalDecl();
      });
}

bool Names::hasNamesake(const TagDecl &Tag) const {
  return TagDefinitions.lookup(Tag.getName()) > 1 ||
         llvm::any_of(Tag.decls(), [&](const Decl *Member) {
           const auto *Constant = dyn_cast<EnumConstantDecl>(Member);
           return Constant && Ordinary.lookup(Constant->getName()).size() > 1;
         });
}

bool Names::lacksDeclaration(const FunctionDecl &Function) const {
  if (Context.getLangOpts().CPlusPlus || Function.getName().starts_with("__"))
    return false;
  if (Function.isImplicit())
    return true;
  if (Log.isUsers(Function.getLocation()))
    return false;
  // Every function of <complex.h>, and no other, takes a complex number.
  return System.isDisplaced(Function) ||
         (Function.getNumParams() > 0 &&
          Function.getParamDecl(0)->getType()->isAnyComplexType());
}

} // namespace pemap::rewrite
