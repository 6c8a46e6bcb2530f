#include "Updates.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Survey.h"

#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;

namespace pemap {
namespace {

/// An inner loop longer than this is worth a kernel of its own.
constexpr int64_t ShortLoop = 64;

/// How many times \p Wanted appears once the calls in \p Root are inlined.
size_t copiesOf(const clang::Expr &Wanted, const clang::Stmt *Root) {
  size_t Count = 0;
  walk(Root, [&](const clang::Stmt *S) {
    const std::optional<CallSite> Call = asCall(S);
    const clang::FunctionDecl *Callee =
        Call && Call->Callee ? Call->Callee->getDefinition() : nullptr;
    Count +=
        (S == &Wanted ? 1 : 0) +
        (Callee && Callee->hasBody() ? copiesOf(Wanted, Callee->getBody()) : 0);
    return true;
  });
  return Count;
}

bool areSame(const clang::Expr &A, const clang::Expr &B,
             const clang::ASTContext &Context) {
  FoldingSetNodeID First, Second;
  A.IgnoreParenImpCasts()->Profile(First, Context, true);
  B.IgnoreParenImpCasts()->Profile(Second, Context, true);
  return First == Second;
}

bool accumulateAlike(const Update &A, const Update &B) {
  return A.Operator == B.Operator &&
         clang::ASTContext::hasSameUnqualifiedType(A.Target->getType(),
                                                   B.Target->getType());
}

/// The load that \p Store changes and puts back, if nothing else sees either
/// value.  Another read of the element may have merged with that load.
const LoadInst *soleLoad(const StoreInst &Store) {
  SmallVector<const Value *> Pending = {Store.getValueOperand()};
  for (unsigned Steps = 0; !Pending.empty() && Steps < 16; ++Steps) {
    const auto *I = dyn_cast<Instruction>(Pending.front());
    Pending.erase(Pending.begin());
    if (!I || !I->hasOneUse())
      continue;
    const auto *Load = dyn_cast<LoadInst>(I);
    if (Load && Load->getPointerOperand() == Store.getPointerOperand())
      return Load;
    if (!Load && !isa<PHINode>(I))
      append_range(Pending, I->operand_values());
  }
  return nullptr;
}

} // namespace

std::optional<Update> asUpdate(const clang::Stmt &S,
                               const clang::ASTContext &Context) {
  using namespace clang;
  const auto *Whole = dyn_cast<Expr>(&S);
  const Expr *Target =
      Whole ? assignedBy(Whole = Whole->IgnoreParens()) : nullptr;
  if (!Target || Target->getObjectKind() != OK_Ordinary)
    return std::nullopt;
  const QualType Type = Target->getType();
  if (!Type->isRealType() || Type->isBooleanType() ||
      Context.getTypeSize(Type) > 64)
    return std::nullopt;
  if (const auto *Step = dyn_cast<clang::UnaryOperator>(Whole))
    return Update{Whole, Target, nullptr, Reduction::Sum,
                  Step->isDecrementOp()};

  const auto *Op = cast<clang::BinaryOperator>(Whole);
  Update Found{Whole, Target, Op->getRHS(), Reduction::Sum};
  if (Op->getOpcode() == BO_Assign) {
    Op = dyn_cast<clang::BinaryOperator>(Op->getRHS()->IgnoreParenImpCasts());
    if (!Op || Op->isAssignmentOp() || Target->HasSideEffects(Context))
      return std::nullopt;
    const bool OnLeft = areSame(*Op->getLHS(), *Target, Context);
    if (!OnLeft && (Op->getOpcode() == BO_Sub ||
                    !areSame(*Op->getRHS(), *Target, Context)))
      return std::nullopt;
    Found.Repeated =
        (OnLeft ? Op->getLHS() : Op->getRHS())->IgnoreParenImpCasts();
    Found.Operand = OnLeft ? Op->getRHS() : Op->getLHS();
  }
  // An integer would be rounded after each real term.
  if (!Found.Operand->getType()->isRealType() ||
      (Found.Operand->getType()->isRealFloatingType() &&
       !Type->isRealFloatingType()))
    return std::nullopt;
  switch (
      Op->isCompoundAssignmentOp()
          ? clang::BinaryOperator::getOpForCompoundAssignment(Op->getOpcode())
          : Op->getOpcode()) {
  case BO_Sub:
    Found.Subtracts = true;
    return Found;
  case BO_Add:
    return Found;
  case BO_And:
    Found.Operator = Reduction::And;
    return Found;
  case BO_Or:
    Found.Operator = Reduction::Or;
    return Found;
  case BO_Xor:
    Found.Operator = Reduction::Xor;
    return Found;
  default:
    return std::nullopt;
  }
}

UpdateFinder::UpdateFinder(Model &M, Dependences &Memory,
                           const AccessesByBase &ByBase)
    : M(M), Memory(Memory) {
  for (const auto &OneBase : make_second_range(ByBase))
    append_range(Accesses, OneBase);
  const std::function<void(const clang::Stmt *)> AddUnused =
      [&](const clang::Stmt *S) {
        const auto *E = dyn_cast<clang::Expr>(S);
        const auto *Comma =
            E ? dyn_cast<clang::BinaryOperator>(E->IgnoreParens()) : nullptr;
        if (Comma && Comma->isCommaOp()) {
          AddUnused(Comma->getLHS());
          AddUnused(Comma->getRHS());
        } else if (const std::optional<Update> Found =
                       asUpdate(*S, M.Nest.Context.AST)) {
          ByLvalue.emplace(Found->Target->IgnoreParens(), *Found);
          if (Found->Repeated)
            ByLvalue.emplace(Found->Repeated, *Found);
        }
        for_each(subStatements(S), AddUnused);
      };
  AddUnused(&M.Nest.Statement);
  for (const clang::FunctionDecl *Callee :
       M.Nest.Context.Surveys.of(M.Nest.Statement).Callees)
    if (!isa<clang::CXXConstructorDecl>(Callee))
      AddUnused(Callee->getBody());
}

const Update *UpdateFinder::updateOf(const Access &A) const {
  const auto Found = A.Source && A.Origin == Access::InLoop
                         ? ByLvalue.find(A.Source->IgnoreParens())
                         : ByLvalue.end();
  return Found == ByLvalue.end() ? nullptr : &Found->second;
}

/// As in a gradient: each outer iteration works through a row of its own with
/// several loops, and \p Inner then adds that row to one vector. Run apart,
/// those loops would each start once for every row.
bool UpdateFinder::addsRowOfSample(const Access &A, const Loop &Inner) const {
  const Loop &Outer = *Inner.getParentLoop();
  const auto MovesWith = [&](const Access &Own, const Loop &L) {
    return any_of(Own.subscripts(), [&](const Access::Entry &E) {
      return !E.Offset.coefficient(M.Values.shapeOf(&L).Counter).isZero();
    });
  };
  return Outer.isOutermost() && Inner.isInnermost() &&
         Outer.getSubLoops().size() > 1 && !MovesWith(A, Outer) &&
         any_of(Accesses, [&](const Access *Read) {
           return !Read->Writes && MovesWith(*Read, Outer) &&
                  MovesWith(*Read, Inner);
         });
}

/// As in "y[j] += a[i][j]", where the loop over j needs no accumulator.
bool UpdateFinder::isOwnedByInnerLoop(const Access &A) const {
  if (A.comesFromData(M.Table))
    return false;
  const Loop *L =
      M.Nest.get<LoopAnalysis>().getLoopFor(A.Instruction->getParent());
  for (; L && L->getParentLoop(); L = L->getParentLoop()) {
    const SymbolId Counter = M.Values.shapeOf(L).Counter;
    const auto Moves = [&](const Access::Entry &E) {
      return !E.Offset.coefficient(Counter).isZero();
    };
    if (any_of(A.subscripts(), Moves) && !addsRowOfSample(A, *L) &&
        !A.Points
             .intersect(
                 M.Table.nonNegative(Polynomial::symbol(Counter) - ShortLoop))
             .is_empty())
      return true;
  }
  return false;
}

bool UpdateFinder::claim(std::vector<const Access *> &OneBase, Guards &Needs) {
  std::vector<const Access *> Own, Rest;
  for (const Access *A : OneBase)
    (updateOf(*A) ? Own : Rest).push_back(A);
  const auto IsWhole = [&](const Access *A) {
    return any_of(Own, [&](const Access *Write) {
      const auto *Store = dyn_cast<StoreInst>(Write->Instruction);
      const LoadInst *Load = Store ? soleLoad(*Store) : nullptr;
      return Load && (A->Instruction == Store || A->Instruction == Load) &&
             any_of(Own, [&](const Access *Read) {
               return Read->Instruction == Load &&
                      updateOf(*Read)->Whole == updateOf(*Write)->Whole;
             });
    });
  };
  for (const Access *A : Own) {
    const Update &Mine = *updateOf(*A);
    const bool IsReal = Mine.Target->getType()->isRealFloatingType();
    if (!IsWhole(A) || isOwnedByInnerLoop(*A) ||
        (IsReal && M.Nest.Context.StrictFloatingPoint))
      return false;

    const auto IsApart = [&](const Access *Other) {
      const Update *Theirs = updateOf(*Other);
      return (Theirs && accumulateAlike(Mine, *Theirs)) ||
             Memory.neverMeet(*A, *Other, Needs);
    };
    if (A->Writes && !all_of(OneBase, IsApart))
      return false;
    // One accumulator cannot serve an update that reaches several arrays,
    // through a choice of pointers or from several calls.
    SmallPtrSet<const Instruction *, 4> Copies;
    for (const Access *Other : Own)
      if (Other->Writes && updateOf(*Other)->Whole == Mine.Whole)
        Copies.insert(Other->Instruction);
    if (Copies.size() != copiesOf(*Mine.Whole, &M.Nest.Statement))
      return false;
    SmallVector<const Value *> Objects;
    getUnderlyingObjects(getLoadStorePointerOperand(A->Instruction), Objects,
                         nullptr, 0);
    if (Objects.size() != 1 ||
        getLoadStoreAlignment(A->Instruction) < static_cast<uint64_t>(A->Bytes))
      return false;
  }
  if (Own.empty())
    return false;
  Claimed.insert_range(Own);
  copy_if(Own, std::back_inserter(Stores),
          [](const Access *A) { return A->Writes; });
  OneBase = Rest;
  return true;
}

std::vector<Scatter> UpdateFinder::scatters() const {
  std::vector<Scatter> All;
  for (const Access *A : Stores) {
    const Update &Mine = *updateOf(*A);
    auto Group = find_if(All, [&](const Scatter &S) {
      return S.Base == A->Base && accumulateAlike(S.Updates.front(), Mine);
    });
    if (Group == All.end())
      Group = All.insert(Group, {A->Base, {}});
    if (none_of(Group->Updates,
                [&](const Update &U) { return U.Whole == Mine.Whole; }))
      Group->Updates.push_back(Mine);
  }
  return All;
}

} // namespace pemap
