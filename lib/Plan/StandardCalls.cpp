#include "StandardCalls.h"

#include "clang/AST/DeclTemplate.h"

using namespace clang;

namespace pemap {
namespace {

bool isStandard(QualType Type, StringRef Name) {
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  return Class && Class->isInStdNamespace() && Class->getName() == Name;
}

/// Whether \p Type is one of the standard classes that own a block of memory
/// and leave it where it is when they are swapped.
bool isStandardOwner(QualType Type) {
  if (!isStandard(Type, "vector") && !isStandard(Type, "unique_ptr"))
    return false;
  const auto *Instance =
      cast<ClassTemplateSpecializationDecl>(Type->getAsCXXRecordDecl());
  // The allocator or the deleter.
  const TemplateArgumentList &Arguments = Instance->getTemplateArgs();
  const CXXRecordDecl *Policy =
      Arguments.size() == 2 && Arguments[1].getKind() == TemplateArgument::Type
          ? Arguments[1].getAsType()->getAsCXXRecordDecl()
          : nullptr;
  return Policy && Policy->isInStdNamespace();
}

bool isNumber(QualType Type) {
  Type = Type.getNonReferenceType();
  return (Type->isBuiltinType() && Type->isArithmeticType() &&
          !Type.isVolatileQualified()) ||
         isStandard(Type, "complex");
}

std::optional<OperandUse> useOfContainer(const Expr &Call,
                                         const CallSite &Site) {
  const QualType Type = Site.Object->getType();
  const StringRef Name =
      Site.Callee->getIdentifier() ? Site.Callee->getName() : "";
  const bool GivesElement =
      Call.isLValue() &&
      (Site.Callee->getOverloadedOperator() == OO_Subscript ||
       Name == "front" || Name == "back");
  if (!GivesElement &&
      !llvm::is_contained({"size", "empty", "data", "get"}, Name))
    return std::nullopt;
  if (isStandard(Type, "array"))
    return OperandUse::Address;
  if (isStandardOwner(Type) || isStandard(Type, "span"))
    return OperandUse::Read;
  return std::nullopt;
}

bool namesStandard(const Expr &E, ArrayRef<StringRef> Names) {
  const auto *Name = dyn_cast<DeclRefExpr>(E.IgnoreParenImpCasts());
  return Name && Name->getDecl()->isInStdNamespace() &&
         Name->getDecl()->getIdentifier() &&
         llvm::is_contained(Names, Name->getDecl()->getName());
}

bool isAboutTime(const FunctionDecl &Callee) {
  const auto *Space =
      dyn_cast<NamespaceDecl>(Callee.getEnclosingNamespaceContext());
  while (Space && Space->isInline())
    Space = dyn_cast<NamespaceDecl>(Space->getParent());
  return Space && Space->getName() == "chrono" && Space->isInStdNamespace() &&
         Callee.getOverloadedOperator() != OO_LessLess;
}

} // namespace

std::optional<SmallVector<const Expr *>> streamedNumbers(const Stmt &S) {
  const auto *Call = dyn_cast<CXXOperatorCallExpr>(&S);
  if (!Call || Call->getOperator() != OO_LessLess || !Call->getDirectCallee() ||
      !isFromLibrary(*Call->getDirectCallee()))
    return std::nullopt;
  auto Numbers = namesStandard(*Call->getArg(0), {"cout", "cerr", "clog"})
                     ? SmallVector<const Expr *>()
                     : streamedNumbers(*Call->getArg(0));
  const Expr &Item = *Call->getArg(1);
  if (Numbers && Item.isPRValue() && Item.getType()->isRealType())
    Numbers->push_back(&Item);
  else if (!isa<StringLiteral>(Item.IgnoreParenImpCasts()) &&
           !namesStandard(Item, {"endl", "flush"}))
    return std::nullopt;
  return Numbers;
}

const Expr *containerOf(const Stmt &S) {
  const std::optional<CallSite> Site = asCall(&S);
  return Site && Site->Callee && Site->Object &&
                 useOfContainer(cast<Expr>(S), *Site)
             ? Site->Object
             : nullptr;
}

std::optional<Operands> operandsOfSimpleCall(const Expr &Call,
                                             const CallSite &Site) {
  if (!Site.Callee ||
      (Site.Object && Site.Object->getType()->isPointerType()) ||
      (Site.Kind == CallSite::Ordinary &&
       !(isFromLibrary(*Site.Callee) &&
         (Site.Callee->hasBody() || isAboutTime(*Site.Callee)) &&
         Site.Callee->getLangOpts().CPlusPlus && !Site.Callee->isExternC())))
    return std::nullopt;
  Operands All;
  const auto Add = [&](const Expr *Operand) {
    All.emplace_back(Operand, Operand->getType().isConstQualified()
                                  ? OperandUse::Read
                                  : OperandUse::Write);
  };
  if (Site.Object)
    Add(Site.Object);
  llvm::for_each(Site.Arguments, Add);
  const auto AllAre = [&](auto Test) {
    return !All.empty() && llvm::all_of(All, [&](const auto &Entry) {
      return Test(Entry.first->getType());
    });
  };

  if (Site.Kind == CallSite::Forwards || Site.Kind == CallSite::TakesAddress)
    return std::nullopt;
  if (Site.Kind != CallSite::Ordinary || isAboutTime(*Site.Callee) ||
      (isNumber(Call.getType()) && AllAre(isNumber)))
    return All;
  if (Site.Callee->getIdentifier() && Site.Callee->getName() == "swap" &&
      AllAre(
          [](QualType T) { return T->isScalarType() || isStandardOwner(T); }))
    return All;
  const std::optional<OperandUse> Use =
      Site.Object ? useOfContainer(Call, Site) : std::nullopt;
  if (!Use)
    return std::nullopt;
  All.front().second = *Use;
  return All;
}

} // namespace pemap
