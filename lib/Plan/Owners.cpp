#include "Owners.h"

#include "StandardCalls.h"
#include "pemap/Frontend/Syntax.h"

#include "clang/AST/Attr.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap {
namespace {

constexpr int64_t WordBytes = 8, MaxOwnerBytes = 64 * WordBytes;

/// How many pointers \p Type consists of; negative if it has anything else.
int countPointers(const ASTContext &Context, QualType Type) {
  if (!Type->isRecordType())
    return Type->isPointerType() ? 1 : -1;
  int Count = 0;
  for (const Member &Own : membersOf(Context, Type)) {
    const int Inner = countPointers(Context, Own.Type);
    if (Inner < 0)
      return Inner;
    Count += Inner;
  }
  return Count;
}

bool addVectors(const ASTContext &Context, QualType Type, int64_t Offset,
                uint64_t &Vectors) {
  if (Type->isArrayType() || Type.isVolatileQualified())
    return false;
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  if (const QualType Element = elementOfVector(Type); !Element.isNull()) {
    Vectors |= uint64_t{1} << (Offset / WordBytes);
    // Its start, its end and the end of its storage, in every library.
    return Element.isTriviallyCopyableType(Context) &&
           countPointers(Context, Type) == 3 && Offset % WordBytes == 0;
  }
  if (!Class)
    return true;
  const auto IsUsersOwn = [](const CXXMethodDecl *Method) {
    const auto *Constructor = dyn_cast<CXXConstructorDecl>(Method);
    return Method->isUserProvided() &&
           (isa<CXXDestructorDecl>(Method) ||
            Method->getOverloadedOperator() == OO_Equal ||
            (Constructor && Constructor->isCopyOrMoveConstructor()));
  };
  // Without a move of its own, a class is copied where it seems to be moved.
  const bool IsPlain = Type.isTriviallyCopyableType(Context);
  return !Class->isDynamicClass() &&
         (IsPlain || (!Class->isUnion() && Class->hasMoveConstructor() &&
                      (Class->hasMoveAssignment() ||
                       !Class->hasUserDeclaredCopyAssignment()) &&
                      !Type.isConstQualified() &&
                      llvm::none_of(Class->methods(), IsUsersOwn))) &&
         llvm::all_of(
             Class->bases(),
             [&](const CXXBaseSpecifier &Base) {
               return !Base.getType()->getAsCXXRecordDecl()->isEmpty() ||
                      Base.getType().isTriviallyCopyableType(Context);
             }) &&
         llvm::all_of(membersOf(Context, Type), [&](const Member &Own) {
           return addVectors(Context, Own.Type, Offset + Own.Offset, Vectors);
         });
}

const CXXConstructExpr *constructionOf(const Expr *E) {
  return E ? dyn_cast<CXXConstructExpr>(withoutCleanups(E)) : nullptr;
}

} // namespace

std::string OwnerLayout::text() const {
  return "0x" + llvm::utohexstr(Vectors) + "UL, " + std::to_string(Bytes);
}

std::optional<OwnerLayout> ownerLayout(QualType Type) {
  const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
  if (!Class || !Class->isCompleteDefinition() || Type->isDependentType() ||
      !Class->getLangOpts().CPlusPlus11)
    return std::nullopt;
  const ASTContext &Context = Class->getASTContext();
  OwnerLayout Layout{
      0, Context.getTypeInfoDataSizeInChars(Type).Width.getQuantity()};
  Type.removeLocalConst();
  if (Layout.Bytes > MaxOwnerBytes ||
      Context.getTypeSizeInChars(Context.VoidPtrTy).getQuantity() !=
          WordBytes ||
      !addVectors(Context, Type, 0, Layout.Vectors) || Layout.Vectors == 0)
    return std::nullopt;
  return Layout;
}

bool isOwner(const VarDecl &Variable) {
  return Variable.hasLocalStorage() && !Variable.hasAttr<CleanupAttr>() &&
         !isa<DecompositionDecl>(Variable) && !Variable.isImplicit() &&
         ownerLayout(Variable.getType());
}

bool isLastingOwner(const VarDecl &Variable) {
  return Variable.isStaticLocal() &&
         Variable.getTLSKind() == VarDecl::TLS_None &&
         Variable.getIdentifier() && ownerLayout(Variable.getType());
}

bool hasOwnCleanup(const VarDecl &Variable) {
  return (Variable.hasAttr<CleanupAttr>() ||
          Variable.getType().isDestructedType()) &&
         !isOwner(Variable);
}

const Expr *withoutCleanups(const Expr *E) {
  while (true) {
    if (const auto *Full = dyn_cast<ExprWithCleanups>(E))
      E = Full->getSubExpr();
    else if (const auto *Bound = dyn_cast<CXXBindTemporaryExpr>(E))
      E = Bound->getSubExpr();
    else if (const auto *Cast = dyn_cast<CastExpr>(E);
             Cast && E->isPRValue() && E->getType()->isRecordType() &&
             (Cast->getCastKind() == CK_NoOp ||
              Cast->getCastKind() == CK_ConstructorConversion))
      E = Cast->getSubExpr();
    else
      return E;
  }
}

const Expr *originalOf(const VarDecl &Variable) {
  const CXXConstructExpr *Made = constructionOf(Variable.getInit());
  if (!Made || !Made->getConstructor()->isCopyConstructor())
    return nullptr;
  const Expr *Original = Made->getArg(0)->IgnoreParenImpCasts();
  return namedObject(Original) &&
                 Original->getSourceRange().getBegin().isFileID() &&
                 ASTContext::hasSameUnqualifiedType(Original->getType(),
                                                    Variable.getType())
             ? Original
             : nullptr;
}

const VarDecl *returnedOwner(const Stmt &S) {
  const auto *Return = dyn_cast<ReturnStmt>(&S);
  const CXXConstructExpr *Made =
      Return ? constructionOf(Return->getRetValue()) : nullptr;
  if (!Made || !Made->getConstructor()->isMoveConstructor())
    return nullptr;
  const auto *Name =
      dyn_cast<DeclRefExpr>(Made->getArg(0)->IgnoreParenImpCasts());
  const VarDecl *Variable = Name ? namedVariable(Name) : nullptr;
  return Variable && !isa<ParmVarDecl>(Variable) && isOwner(*Variable) &&
                 ASTContext::hasSameType(Variable->getType(), Made->getType())
             ? Variable
             : nullptr;
}

std::optional<OwnerAssignment> asOwnerAssignment(const Stmt &S) {
  const auto *E = dyn_cast<Expr>(&S);
  const auto *Call =
      E ? dyn_cast<CXXOperatorCallExpr>(withoutCleanups(E)) : nullptr;
  const auto *Method =
      Call ? dyn_cast_if_present<CXXMethodDecl>(Call->getDirectCallee())
           : nullptr;
  if (!Method || Method->getAccess() != AS_public ||
      !(Method->isCopyAssignmentOperator() ||
        Method->isMoveAssignmentOperator()))
    return std::nullopt;
  const Expr *To = Call->getArg(0)->IgnoreImpCasts();
  const Expr *From = Call->getArg(1)->IgnoreImpCasts();
  const bool Moves = Method->isMoveAssignmentOperator();
  if (const auto *Temporary = dyn_cast<MaterializeTemporaryExpr>(From);
      Temporary && Moves)
    From = withoutCleanups(Temporary->getSubExpr());
  const std::optional<OwnerLayout> Layout = ownerLayout(To->getType());
  // As a function's arguments, the two sides are evaluated in any order.
  if (!Layout || !To->isLValue() || (!Moves && !From->isLValue()) ||
      (From->isPRValue() && !isa<CallExpr>(From)) ||
      (!namedObject(To) && contains(Call,
                                    [&](const Stmt *Inner) {
                                      return assignedBy(Inner) ||
                                             From->isPRValue();
                                    })) ||
      !ASTContext::hasSameUnqualifiedType(To->getType(), From->getType()))
    return std::nullopt;
  return OwnerAssignment{Call, To, From, Moves, *Layout};
}

const CXXMemberCallExpr *asVectorChange(const Stmt &S) {
  const auto *E = dyn_cast<Expr>(&S);
  const auto *Call =
      E ? dyn_cast<CXXMemberCallExpr>(withoutCleanups(E)) : nullptr;
  const CXXMethodDecl *Method = Call ? Call->getMethodDecl() : nullptr;
  if (!Method || !Method->getIdentifier() ||
      !isa<MemberExpr>(Call->getCallee()) ||
      !llvm::is_contained({"push_back", "resize", "assign"}, Method->getName()))
    return nullptr;
  const Expr *Vector = Call->getImplicitObjectArgument()->IgnoreImpCasts();
  const QualType Element = elementOfVector(Vector->getType());
  return !Element.isNull() && isNumber(Element) && Vector->isLValue() &&
                 ownerLayout(Vector->getType()) && namedObject(Vector) &&
                 Call->getNumArgs() ==
                     (Method->getName() == "assign" ? 2 : 1) &&
                 llvm::all_of(Call->arguments(),
                              [](const Expr *Argument) {
                                return isNumber(Argument->getType()) &&
                                       !isa<InitListExpr, CXXConstructExpr>(
                                           Argument->IgnoreImplicit());
                              })
             ? Call
             : nullptr;
}

} // namespace pemap
