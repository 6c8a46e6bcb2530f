#include "DataMovement.h"

#include "pemap/Frontend/Annotations.h"
#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/OtherFiles.h"
#include "pemap/Frontend/Survey.h"

using namespace clang;

namespace pemap {

/// Whether \p S computes no real number, so that any processor gives its bits.
static bool isExact(const Stmt *S) {
  return !contains(S, [](const Stmt *Inner) {
    const auto *Binary = dyn_cast<BinaryOperator>(Inner);
    const auto *Cast = dyn_cast<CastExpr>(Inner);
    const std::optional<CallSite> Site = asCall(Inner);
    return (Binary && Binary->getOpcode() != BO_Assign &&
            (Binary->getLHS()->getType()->hasFloatingRepresentation() ||
             Binary->getRHS()->getType()->hasFloatingRepresentation())) ||
           (Cast && Cast->getCastKind() == CK_FloatingToIntegral) ||
           (Site && Site->Kind == CallSite::Ordinary &&
            !(Site->Callee && Site->Callee->hasBody()));
  });
}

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
  if (Needs.Obstacle || Needs.HostOnly || !isExact(&S) ||
      llvm::any_of(
          Needs.Callees,
          [](const FunctionDecl *F) { return !isExact(F->getBody()); }) ||
      llvm::any_of(Needs.Captured, [](const VarDecl *V) {
        return annotationOf(*V) || isOutOfReach(*V);
      }))
    return std::nullopt;
  const Verdict Found = asLoop(&S) ? analyzeLoop(Context, S, Owner)
                                   : analyzeSerial(Context, S, Owner);
  const Nest *Facts = std::get_if<Nest>(&Found);
  if (!Facts || Facts->HostOnly || Facts->Skew || Facts->isScan() ||
      !Facts->Scatters.empty() || Facts->InnerRefusal ||
      llvm::any_of(Facts->Scalars, [](const Scalar &Own) {
        return Own.Result != Scalar::Dead && Own.Result != Scalar::Final;
      }))
    return std::nullopt;
  return *Facts;
}

} // namespace pemap
