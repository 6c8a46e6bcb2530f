#include "Updates.h"

#include "pemap/Analysis/Scop.h"
#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Survey.h"

#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;

namespace pemap {
namespace {

/// An inner loop longer than this is worth a kernel of its own.
constexpr int64_t ShortLoop = 64;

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

/// \p E without parentheses, and without the end of its temporaries.
const clang::Expr *bare(const clang::Expr *E) {
  if (const auto *Full = dyn_cast<clang::ExprWithCleanups>(E))
    E = Full->getSubExpr();
  return E->IgnoreParens();
}

/// Where \p Sum adds \p Target, in a type that holds all its values.
const clang::Expr *findTerm(const clang::Expr &Sum, const clang::Expr &Target,
                            const clang::ASTContext &Context) {
  const clang::Expr *Inner = Sum.IgnoreParenImpCasts();
  if (isSameExpression(*Inner, Target, Context))
    return Inner;
  const auto *Op = dyn_cast<clang::BinaryOperator>(Inner);
  if (!Op || !Op->isAdditiveOp() || !Op->getType()->isRealType() ||
      Op->getType()->isRealFloatingType() !=
          Target.getType()->isRealFloatingType())
    return nullptr;
  const clang::Expr *Left = findTerm(*Op->getLHS(), Target, Context);
  return Left || Op->getOpcode() == clang::BO_Sub
             ? Left
             : findTerm(*Op->getRHS(), Target, Context);
}

bool canAccumulate(const clang::Expr &Target,
                   const clang::ASTContext &Context) {
  const clang::QualType Type = Target.getType();
  return Target.getObjectKind() == clang::OK_Ordinary && Type->isRealType() &&
         !Type->isBooleanType() && Context.getTypeSize(Type) <= 64;
}

/// Calls of accessors, such as a vector's subscript, have none.
bool hasEffects(const clang::Expr &E, Surveyor &Surveys) {
  return contains(&E,
                  [&](const clang::Stmt *S) { return Surveys.mayAssign(*S); });
}

/// "c[k] = c[k] + a - b".
std::optional<Update> asLongSum(const clang::BinaryOperator &Whole,
                                const AnalysisContext &Context) {
  const clang::Expr &Target = *Whole.getLHS();
  const clang::Expr *Term =
      canAccumulate(Target, Context.AST) && !hasEffects(Target, Context.Surveys)
          ? findTerm(*Whole.getRHS(), Target, Context.AST)
          : nullptr;
  if (!Term)
    return std::nullopt;
  return Update{&Whole, &Target, Whole.getRHS(), Reduction::Sum, false, Term};
}

} // namespace

std::optional<Update> asUpdate(const clang::Stmt &S,
                               const clang::ASTContext &Context,
                               Surveyor *Surveys) {
  using namespace clang;
  const auto *Whole = dyn_cast<Expr>(&S);
  const Expr *Target = Whole ? assignedBy(Whole = bare(Whole)) : nullptr;
  if (!Target || !canAccumulate(*Target, Context))
    return std::nullopt;
  const QualType Type = Target->getType();
  if (const auto *Step = dyn_cast<clang::UnaryOperator>(Whole))
    return Update{Whole, Target, nullptr, Reduction::Sum,
                  Step->isDecrementOp()};

  const auto *Op = cast<clang::BinaryOperator>(Whole);
  Update Found{Whole, Target, Op->getRHS(), Reduction::Sum};
  if (Op->getOpcode() == BO_Assign) {
    Op = dyn_cast<clang::BinaryOperator>(Op->getRHS()->IgnoreParenImpCasts());
    if (!Op || Op->isAssignmentOp() ||
        (Surveys ? hasEffects(*Target, *Surveys)
                 : Target->HasSideEffects(Context)))
      return std::nullopt;
    const bool OnLeft = isSameExpression(*Op->getLHS(), *Target, Context);
    if (!OnLeft && (Op->getOpcode() == BO_Sub ||
                    !isSameExpression(*Op->getRHS(), *Target, Context)))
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
        const auto *Op = E ? dyn_cast<clang::BinaryOperator>(bare(E)) : nullptr;
        std::optional<Update> Found =
            asUpdate(*S, M.Nest.Context.AST, &M.Nest.Context.Surveys);
        if (Op && Op->isCommaOp()) {
          AddUnused(Op->getLHS());
          AddUnused(Op->getRHS());
        } else if (!Found && Op && Op->getOpcode() == clang::BO_Assign) {
          Found = asLongSum(*Op, M.Nest.Context);
          Assignments.emplace(Op->getLHS()->IgnoreParens(), Op);
        }
        if (Found) {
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

/// One accumulator cannot serve a choice of pointers.
bool UpdateFinder::canRedirect(const Access &A) const {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(getLoadStorePointerOperand(A.Instruction), Objects,
                       nullptr, 0);
  return Objects.size() == 1 && M.Nest.Context.Tags.pathTo(*A.Instruction) &&
         getLoadStoreAlignment(A.Instruction) >= static_cast<uint64_t>(A.Bytes);
}

Update UpdateFinder::madeBy(const Access &Write, Update Change) const {
  Change.Path = *M.Nest.Context.Tags.pathTo(*Write.Instruction);
  return Change;
}

/// The overwrites of \p OneBase whose elements are shared.
UpdateFinder::Overwrites
UpdateFinder::findOverwrites(ArrayRef<const Access *> OneBase) {
  Overwrites All, Shared;
  Guards Unused;
  for (const Access *A : OneBase)
    if (A->Writes && A->Origin == Access::InLoop && A->Source &&
        Assignments.contains(A->Source->IgnoreParens()))
      if (const std::optional<Overwrite> Found = asOverwrite(*A, M.Nest))
        All.emplace_back(A, *Found);
  copy_if(All, std::back_inserter(Shared), [&](const auto &Own) {
    return any_of(make_first_range(All), [&](const Access *Other) {
      return Memory.test({Own.first, Other}, 0).Conflict &&
             !Memory.neverMeet(*Own.first, *Other, Unused);
    });
  });
  return Shared;
}

bool UpdateFinder::claimOverwrites(std::vector<const Access *> &OneBase,
                                   Guards &Needs) {
  const Overwrites All = findOverwrites(OneBase);
  const auto Belongs = [](const Access *A, const auto &Own) {
    return A == Own.first ||
           (A->Instruction && A->Instruction == Own.second.Old);
  };
  for (const auto &[A, Mine] : All) {
    const auto IsAlike = [&](const auto &Entry) {
      const auto &[Other, Theirs] = Entry;
      if (Mine.Extreme != Theirs.Extreme ||
          !clang::ASTContext::hasSameUnqualifiedType(A->Source->getType(),
                                                     Other->Source->getType()))
        return false;
      // Which of two stores finds an element unchanged depends on the order.
      return (!Mine.SetsFlags || A->Instruction == Other->Instruction) &&
             (Mine.Extreme || A->Instruction->getOperand(0) ==
                                  Other->Instruction->getOperand(0));
    };
    const auto IsApart = [&](const Access *Other) {
      return any_of(All,
                    [&](const auto &Entry) {
                      return Belongs(Other, Entry) && IsAlike(Entry);
                    }) ||
             Memory.neverMeet(*A, *Other, Needs);
    };
    if (!canRedirect(*A) || isOwnedByInnerLoop(*A) || !all_of(OneBase, IsApart))
      return false;
    if (Mine.Extreme &&
        ((Mine.RestartsAtNaN && A->Instruction->getDebugLoc().getInlinedAt()) ||
         (A->Source->getType()->isRealFloatingType() &&
          M.Nest.Context.StrictFloatingPoint)))
      return false;
  }
  for (const auto &[A, Mine] : All) {
    const clang::BinaryOperator &Whole =
        *Assignments.at(A->Source->IgnoreParens());
    const Update Change{.Whole = &Whole,
                        .Target = Whole.getLHS(),
                        .Operand = Whole.getRHS(),
                        .Operator = Mine.Extreme.value_or(Reduction::Or),
                        .RestartsAtNaN = Mine.RestartsAtNaN};
    if (Mine.Extreme)
      Stores.emplace_back(A, madeBy(*A, Change));
    else
      Marks.push_back(madeBy(*A, Change));
    Claimed.insert(A);
    IsRepeatable = IsRepeatable && !Mine.SetsFlags;
  }
  return std::erase_if(OneBase, [&](const Access *A) {
           return any_of(All, [&](const auto &Own) { return Belongs(A, Own); });
         }) > 0;
}

bool UpdateFinder::claim(std::vector<const Access *> &OneBase, Guards &Needs) {
  const InputId Base = OneBase.front()->Base;
  bool Changed = dropBlindReads(M, OneBase, Needs);
  Changed = claimSums(OneBase, Needs) || Changed;
  IsRepeatable = IsRepeatable && !Changed;
  Changed = claimOverwrites(OneBase, Needs) || Changed;
  if (Changed)
    Bases.insert(Base);
  return Changed;
}

bool UpdateFinder::claimSums(std::vector<const Access *> &OneBase,
                             Guards &Needs) {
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
    if ((A->Writes && !all_of(OneBase, IsApart)) || !canRedirect(*A))
      return false;
  }
  if (Own.empty())
    return false;
  Claimed.insert_range(Own);
  for (const Access *A : Own)
    if (A->Writes)
      Stores.emplace_back(A, madeBy(*A, *updateOf(*A)));
  OneBase = Rest;
  return true;
}

Refusal UpdateFinder::explainRestart() const {
  const Access &A = *find_if(Stores, [](const auto &Own) {
                       return Own.second.RestartsAtNaN;
                     })->first;
  return {Reason::ForgetsNaN, locate(A), describe(A, M)};
}

std::vector<Scatter> UpdateFinder::scatters() const {
  std::vector<Scatter> All;
  for (const auto &[A, Mine] : Stores) {
    auto Group = find_if(All, [&](const Scatter &S) {
      return S.Base == A->Base && accumulateAlike(S.Updates.front(), Mine);
    });
    if (Group == All.end())
      Group = All.insert(Group, {A->Base, {}});
    if (none_of(Group->Updates, [&](const Update &U) {
          return U.Whole == Mine.Whole && U.Path == Mine.Path;
        }))
      Group->Updates.push_back(Mine);
  }
  return All;
}

} // namespace pemap
