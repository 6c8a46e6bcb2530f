#include "Exposures.h"

#include "clang/AST/DeclTemplate.h"

using namespace clang;

namespace pemap::variables {

/// The types of what a destructor destroys without a statement for it.
static SmallVector<QualType> partsOf(const FunctionDecl &Function) {
  const auto *Destructor = dyn_cast<CXXDestructorDecl>(&Function);
  if (!Destructor)
    return {};
  const CXXRecordDecl *Class = Destructor->getParent();
  SmallVector<QualType> Parts;
  for (const FieldDecl *Field : Class->fields())
    Parts.push_back(Field->getType());
  for (const CXXBaseSpecifier &Base : Class->bases())
    Parts.push_back(Base.getType());
  return Parts;
}

/// A std::shared_ptr destroys its object through a virtual function.
static const FunctionDecl *sharedDestructorOf(const FunctionDecl &Function) {
  const auto *Class =
      dyn_cast<ClassTemplateSpecializationDecl>(Function.getParent());
  return Class && isa<CXXDestructorDecl>(Function) &&
                 Class->getName() == "__shared_ptr"
             ? destructorOf(Class->getTemplateArgs()[0].getAsType())
             : nullptr;
}

const Exposures::Callbacks &
Exposures::callbacksOf(const FunctionDecl &Function) const {
  const auto [Entry, IsNew] = Found.try_emplace(&Function);
  Callbacks &Result = Entry->second;
  if (!IsNew)
    return Result;
  FunctionSet Pending;
  const auto Add = [&](const FunctionDecl *Callee) {
    if (!Callee)
      return;
    const FunctionDecl *Definition = Callee->getDefinition();
    // The library's other functions know none of the user's types.
    if (Whole.definitionOf(Callee) || Whole.isForeign(Callee))
      Result.Known.insert(Definition ? Definition : Callee);
    else if (Callee->isTemplateInstantiation() || Callee->isDefaulted())
      Pending.insert(Definition ? Definition : Callee);
  };
  const auto NoteVirtual = [&](const CXXMethodDecl *Method, Exposure Risk) {
    if (Method && Method->isVirtual() && Whole.isUsers(Method->getLocation()))
      Result.OfOthers = std::max(Result.OfOthers, Risk);
  };
  const auto Visit = [&](const Stmt *S) {
    llvm::for_each(destructorsOf(S), Add);
    if (const auto *Delete = dyn_cast<CXXDeleteExpr>(S))
      NoteVirtual(destructorOf(Delete->getDestroyedType()),
                  Exposure::OtherCopy);
    const auto Made = Call::of(S);
    if (Made && Made->Callee)
      Add(Made->Callee);
    else if (Made)
      NoteVirtual(
          dyn_cast_or_null<CXXMethodDecl>(cast<CallExpr>(S)->getDirectCallee()),
          Exposure::Foreign);
  };
  Add(&Function);
  // The set grows meanwhile.
  size_t Next = 0;
  while (Next < Pending.size()) {
    const FunctionDecl &Current = *Pending[Next++];
    for (const Stmt *Code : codeOf(Current))
      walkEvaluated(Code, Visit);
    for (const QualType Part : partsOf(Current))
      Add(destructorOf(Part));
    const FunctionDecl *Shared = sharedDestructorOf(Current);
    NoteVirtual(cast_or_null<CXXMethodDecl>(Shared), Exposure::OtherCopy);
    Add(Shared);
  }
  return Result;
}

const FunctionSet &Exposures::mayRunIn(const Stmt *Scope) const {
  const auto [Entry, IsNew] = OfScopes.try_emplace(Scope);
  FunctionSet &All = Entry->second;
  SmallVector<const Stmt *> Pending(IsNew ? 1 : 0, Scope);
  const auto Add = [&](const FunctionDecl *Callee) {
    if (!Callee)
      return;
    for (const FunctionDecl *Known : callbacksOf(*Callee).Known)
      if (Whole.definitionOf(Known) && All.insert(Known))
        llvm::append_range(Pending, codeOf(*Known));
  };
  while (!Pending.empty()) {
    const SmallVector<const Stmt *> Roots = std::exchange(Pending, {});
    llvm::for_each(Whole.reachedFrom(Roots), Add);
    for (const Stmt *Root : Roots)
      walkEvaluated(Root, [&](const Stmt *S) {
        llvm::for_each(destructorsOf(S), Add);
        if (const auto Made = Call::of(S))
          Add(Made->Callee);
      });
  }
  return All;
}

Exposure Exposures::of(const FunctionDecl *Function) const {
  if (!Function)
    return Exposure::None;
  if (Whole.isForeign(Function))
    return Exposure::Foreign;
  if (const FunctionDecl *Definition = Whole.definitionOf(Function))
    return Exposed.lookup(Definition);
  const Callbacks &Reached = callbacksOf(*Function);
  Exposure Risk = Reached.OfOthers;
  for (const FunctionDecl *Callback : Reached.Known) {
    Risk = std::max(Risk, of(Callback));
    if (Function->isExternallyVisible() && Inlined.contains(Callback))
      Risk = std::max(Risk, Exposure::OtherCopy);
  }
  return Risk;
}

Exposure Exposures::of(const Call &Made) const {
  const CallKind Kind = Whole.kindOf(Made);
  if (Kind == CallKind::Launch)
    return Exposure::None;
  Exposure Risk =
      Kind == CallKind::Foreign ? Exposure::Foreign : of(Made.Callee);
  // The library may call a function that it is given.
  for (const Expr *Argument : Made.Arguments) {
    const Expr *Named = Argument->IgnoreParenCasts();
    if (const auto *Address = dyn_cast<UnaryOperator>(Named))
      Named = Address->getSubExpr();
    if (const auto *Name = dyn_cast<DeclRefExpr>(Named);
        Name && Kind == CallKind::Library)
      Risk = std::max(Risk, of(dyn_cast<FunctionDecl>(Name->getDecl())));
  }
  return Risk;
}

Exposure Exposures::ofDestroying(QualType Type) const {
  return of(destructorOf(Type));
}

Exposure Exposures::ofDeleting(const CXXDeleteExpr &Delete) const {
  const CXXDestructorDecl *Destructor = destructorOf(Delete.getDestroyedType());
  return std::max(of(Destructor), Destructor && Destructor->isVirtual()
                                      ? Exposure::OtherCopy
                                      : Exposure::None);
}

Exposure Exposures::ofParts(const FunctionDecl &Function) const {
  Exposure Risk = Exposure::None;
  for (const QualType Part : partsOf(Function))
    Risk = std::max(Risk, ofDestroying(Part));
  return Risk;
}

Exposure Exposures::ofDestructorsOf(const Stmt *S) const {
  if (const auto *Delete = dyn_cast<CXXDeleteExpr>(S))
    return ofDeleting(*Delete);
  if (const auto *Bound = dyn_cast<CXXBindTemporaryExpr>(S))
    return ofDestroying(Bound->getType());
  Exposure Risk = Exposure::None;
  if (const auto *Declarations = dyn_cast<DeclStmt>(S))
    for (const Decl *Declared : Declarations->decls())
      // A reference may keep a temporary alive.
      if (const auto *Variable = dyn_cast<VarDecl>(Declared);
          Variable && Variable->hasLocalStorage() &&
          (!Variable->getType()->isReferenceType() ||
           contains(Variable->getInit(), llvm::IsaPred<CXXBindTemporaryExpr>)))
        Risk = std::max(
            Risk, ofDestroying(Variable->getType().getNonReferenceType()));
  return Risk;
}

bool Exposures::expose(const FunctionDecl &Function, Exposure Risk) {
  Exposure &Known = Exposed[&Function];
  return std::exchange(Known, std::max(Known, Risk)) < Risk;
}

} // namespace pemap::variables
