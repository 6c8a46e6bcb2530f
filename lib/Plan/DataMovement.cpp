#include "DataMovement.h"

#include "pemap/Frontend/Annotations.h"
#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/OtherFiles.h"
#include "pemap/Frontend/Survey.h"

using namespace clang;

namespace pemap {

namespace {

const BinaryOperator *asRealOperation(const Stmt *S) {
  const auto *Binary = dyn_cast<BinaryOperator>(S);
  return Binary && (Binary->getLHS()->getType()->hasFloatingRepresentation() ||
                    Binary->getRHS()->getType()->hasFloatingRepresentation())
             ? Binary
             : nullptr;
}

bool multiplies(const Stmt *S) {
  const BinaryOperator *Real = asRealOperation(S);
  return Real &&
         llvm::is_contained({BO_Mul, BO_MulAssign, BO_Div, BO_DivAssign},
                            Real->getOpcode());
}

bool adds(const Stmt *S) {
  const BinaryOperator *Real = asRealOperation(S);
  const auto *Step = dyn_cast<UnaryOperator>(S);
  return (Real &&
          llvm::is_contained({BO_Add, BO_AddAssign, BO_Sub, BO_SubAssign},
                             Real->getOpcode())) ||
         (Step && Step->isIncrementDecrementOp() &&
          Step->getType()->isFloatingType());
}

bool dependsOnProcessor(const Stmt *S) {
  const auto *Cast = dyn_cast<CastExpr>(S);
  const std::optional<CallSite> Site = asCall(S);
  return (multiplies(S) && cast<Expr>(S)->getType()->isAnyComplexType()) ||
         (Cast && Cast->getCastKind() == CK_FloatingToIntegral) ||
         (Site && Site->Kind == CallSite::Ordinary &&
          !(Site->Callee && Site->Callee->hasBody()));
}

/// Whether any processor gives the same bits for \p S. Each basic operation
/// does, unless a product is fused with a sum.
bool isExact(const Stmt &S, const Survey &Needs) {
  const auto InCallee = [&](auto Test) {
    return llvm::any_of(Needs.Callees, [&](const FunctionDecl *Callee) {
      return contains(Callee->getBody(), Test);
    });
  };
  const auto Anywhere = [&](auto Test) {
    return contains(&S, Test) || InCallee(Test);
  };
  if (Anywhere(dependsOnProcessor))
    return false;
  if (!Anywhere(multiplies) || !Anywhere(adds))
    return true;
  unsigned Stores = 0;
  return isa<Expr>(S) && !InCallee(multiplies) && !InCallee(adds) &&
         !contains(&S, [&](const Stmt *Inner) {
           return (assignedBy(Inner) && ++Stores > 1) ||
                  (adds(Inner) && contains(Inner, multiplies));
         });
}

} // namespace

std::optional<Nest> asDataMovement(const AnalysisContext &Context,
                                   const Stmt &S, const Effects &Touches,
                                   const FunctionDecl &Owner) {
  const auto HasElement = [&](bool Written) {
    return llvm::any_of(Touches.Indirect, [&](const Effects::Access &Use) {
      return Use.Writes == Written && Use.Form == Effects::Access::Lvalue &&
             isa<ArraySubscriptExpr, CallExpr>(Use.At->IgnoreParens());
    });
  };
  if (asLoop(&S) ? writesOf(S, Owner).usesOnlyNames()
                 : !isa<Expr>(S) || !HasElement(true) || !HasElement(false))
    return std::nullopt;
  const Survey &Needs = Context.Surveys.of(S);
  if (Needs.Obstacle || Needs.HostOnly || !isExact(S, Needs) ||
      llvm::any_of(Needs.Captured, [](const VarDecl *V) {
        return annotationOf(*V) || isOutOfReach(*V);
      }))
    return std::nullopt;
  const Verdict Found = asLoop(&S) ? analyzeLoop(Context, S, Owner)
                                   : analyzeSerial(Context, S, Owner);
  const Nest *Facts = std::get_if<Nest>(&Found);
  if (!Facts || Facts->HostOnly || Facts->Skew || Facts->isScan() ||
      !Facts->Scatters.empty() || Facts->InnerRefusal || Facts->Lanes ||
      llvm::any_of(Facts->Scalars, [](const Scalar &Own) {
        return Own.Result != Scalar::Dead && Own.Result != Scalar::Final;
      }))
    return std::nullopt;
  return *Facts;
}

} // namespace pemap
