#include "StencilText.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Library.h"

using namespace clang;

namespace pemap {
namespace {

constexpr unsigned MaxCallDepth = 8;

/// Whether \p Test holds for part of the function that \p S calls, or of those
/// that it calls in turn. The C library's functions have no parts.
bool calleeContains(const Stmt *S, llvm::function_ref<bool(const Stmt *)> Test,
                    unsigned Depth = 0) {
  const std::optional<CallSite> Call = asCall(S);
  if (!Call || Call->Kind != CallSite::Ordinary)
    return false;
  if (!Call->Callee || Depth == MaxCallDepth)
    return true;
  const auto Has = [&](const Stmt *Root) {
    return contains(Root, [&](const Stmt *Inner) {
      return Test(Inner) || calleeContains(Inner, Test, Depth + 1);
    });
  };
  const FunctionDecl *Definition = Call->Callee->getDefinition();
  if (const auto *Constructor =
          dyn_cast_if_present<CXXConstructorDecl>(Definition))
    for (const CXXCtorInitializer *Member : Constructor->inits())
      if (Has(Member->getInit()))
        return true;
  return Definition && !libraryFunction(*Call->Callee) &&
         Has(Definition->getBody());
}

bool isLibraryCall(const Stmt *S) {
  const std::optional<CallSite> Call = asCall(S);
  return Call && Call->Callee &&
         (libraryFunction(*Call->Callee) ||
          (Call->Kind == CallSite::Ordinary && !Call->Callee->hasBody()));
}

/// Whether \p S, apart from its children, does more than add and multiply.
bool bends(const Stmt *S, const ASTContext &Context) {
  if (const auto *Op = dyn_cast<BinaryOperator>(S))
    return !llvm::is_contained({BO_Add, BO_Sub, BO_Mul, BO_Shl},
                               Op->getOpcode());
  if (const auto *Op = dyn_cast<UnaryOperator>(S))
    return !llvm::is_contained({UO_Plus, UO_Minus, UO_Deref, UO_AddrOf},
                               Op->getOpcode());
  if (const auto *Cast = dyn_cast<CastExpr>(S))
    return Cast->getType()->isRealFloatingType()
               ? Cast->getCastKind() == CK_IntegralToFloating
               : Cast->getType()->isIntegerType() && Cast->isPRValue() &&
                     Context.getIntWidth(Cast->getType()) < 32;
  return isa<AbstractConditionalOperator, IfStmt, SwitchStmt>(S) || asLoop(S) ||
         isLibraryCall(S);
}

bool isLocal(const VarDecl *Variable, const LeafText &Text) {
  return Variable &&
         (llvm::is_contained(Text.Locals, Variable) ||
          llvm::any_of(Text.Items, [&](const Item &Own) {
            return Own.Declared == Variable ||
                   llvm::is_contained(declaredIn(Own.code()), Variable);
          }));
}

bool isFieldCell(const Stmt *S, const Leaf &Own, const Scop &Model) {
  return llvm::any_of(Own.References, [&](const Reference &R) {
    return Model.Storages[R.Storage].IsWritten &&
           llvm::is_contained(R.Spellings, S);
  });
}

/// The operands of \p S whose values decide whether it faults.
SmallVector<const Stmt *> criticalOperands(const Stmt *S) {
  if (const auto *Op = dyn_cast<BinaryOperator>(S);
      Op && Op->getRHS()->getType()->isIntegerType() &&
      llvm::is_contained({BO_Div, BO_Rem, BO_DivAssign, BO_RemAssign},
                         Op->getOpcode()) &&
      !Op->getLHS()->getType()->isRealFloatingType() &&
      !isa<IntegerLiteral>(Op->getRHS()->IgnoreParenImpCasts()))
    return {Op->getRHS()};
  if (const auto *Element = dyn_cast<ArraySubscriptExpr>(S)) {
    const Expr *Base = Element->getBase()->IgnoreParenImpCasts();
    if (Base->getType()->isArrayType() && variableNamedBy(Base))
      return {Element->getIdx()};
    return {Base, Element->getIdx()};
  }
  if (const auto *Op = dyn_cast<UnaryOperator>(S);
      Op && Op->getOpcode() == UO_Deref)
    return {Op->getSubExpr()};
  if (const auto *Member = dyn_cast<MemberExpr>(S); Member && Member->isArrow())
    return {Member->getBase()};
  if (isLibraryCall(S) &&
      llvm::any_of(asCall(S)->Arguments, [](const Expr *Argument) {
        return Argument->getType()->isPointerType();
      }))
    return SmallVector<const Stmt *>(asCall(S)->Arguments);
  return {};
}

bool mayFaultOrLoop(const Stmt *S) {
  return asLoop(S) || !criticalOperands(S).empty();
}

class ValueCheck {
public:
  ValueCheck(const Leaf &Own, const Scop &Model) : Own(Own), Model(Model) {}

  /// \p IsChosen: whether the values decide if \p S runs at all.
  bool tolerates(const Stmt *S, bool IsChosen) const {
    bool Safe = true;
    walk(S, [&](const Stmt *Inner) {
      if (!Safe || isFieldCell(Inner, Own, Model))
        return false;
      if (const Stmt *Test = testOf(Inner); !IsChosen && varies(Test)) {
        for (const Stmt *Part : Inner->children())
          Safe = Safe && tolerates(Part, Part != Test);
        return false;
      }
      const auto Varies = [&](const Stmt *Part) {
        return IsChosen || varies(Part);
      };
      Safe = !asLoop(Inner) && !(IsChosen && isa<ContinueStmt>(Inner)) &&
             llvm::none_of(criticalOperands(Inner), Varies) &&
             !(asCall(Inner) && Varies(Inner) &&
               calleeContains(Inner, mayFaultOrLoop));
      return true;
    });
    return Safe;
  }

private:
  static const Stmt *testOf(const Stmt *S) {
    if (const auto *Op = dyn_cast<BinaryOperator>(S); Op && Op->isLogicalOp())
      return Op->getLHS();
    if (const auto *Choice = dyn_cast<BinaryConditionalOperator>(S))
      return Choice->getCommon();
    if (const auto *Choice = dyn_cast<ConditionalOperator>(S))
      return Choice->getCond();
    if (const auto *Switch = dyn_cast<SwitchStmt>(S))
      return Switch->getCond();
    const auto *If = dyn_cast<IfStmt>(S);
    return If ? If->getCond() : nullptr;
  }

  bool varies(const Stmt *S) const {
    return contains(S, [&](const Stmt *Inner) {
      const auto *Name = dyn_cast<DeclRefExpr>(Inner);
      return isFieldCell(Inner, Own, Model) ||
             isLocal(variableNamedBy(Inner), Own.Text) ||
             (Name && isa<BindingDecl>(Name->getDecl()));
    });
  }

  const Leaf &Own;
  const Scop &Model;
};

} // namespace

bool isAffineEverywhere(const Expr &Lvalue, const Leaf &Own,
                        const Scop &Model) {
  const auto Bends = [&](const Stmt *S) { return bends(S, Model.Context.AST); };
  const auto Counts = [&](const Stmt *Root) {
    bool Found = false;
    walkThrough(Root, Model.Definitions, [&](const Stmt *S) {
      Found =
          Found || llvm::any_of(Own.Text.Loops, [&](const CountingLoop &Loop) {
            return Loop.Counter == variableNamedBy(S);
          });
      return !Found;
    });
    return Found;
  };
  bool IsAffine = true;
  walkThrough(&Lvalue, Model.Definitions, [&](const Stmt *S) {
    IsAffine = IsAffine && !isLocal(variableNamedBy(S), Own.Text) &&
               !((Bends(S) || calleeContains(S, Bends)) && Counts(S));
    return IsAffine;
  });
  return IsAffine;
}

bool toleratesAnyValues(const Leaf &Own, const Scop &Model) {
  return llvm::all_of(Own.Text.Items, [&](const Item &Part) {
    return ValueCheck(Own, Model).tolerates(Part.code(), false);
  });
}

bool seesHandles(const Leaf &Own, const Scop &Model) {
  bool Sees = false;
  const auto Visit = [&](const Stmt *S) {
    if (isFieldCell(S, Own, Model))
      return false;
    const std::optional<Handle> Named = handleNamedBy(S);
    Sees = Sees || (Named && Model.Rotates->overlaps(*Named));
    return !Named || !Named->Member;
  };
  for (const Item &Part : Own.Text.Items)
    walkThrough(Part.code(), Model.Definitions, Visit);
  for (const CountingLoop &Around : Own.Text.Loops) {
    walkThrough(Around.Loop->getInit(), Model.Definitions, Visit);
    walkThrough(Around.Loop->getCond(), Model.Definitions, Visit);
  }
  return Sees;
}

unsigned operationsOf(const Leaf &Own, const Scop &Model) {
  constexpr unsigned Division = 12, Call = 24, Load = 20;
  unsigned Count = 0;
  for (const Item &Part : Own.Text.Items)
    walkThrough(Part.code(), Model.Definitions, [&](const Stmt *S) {
      const auto *Op = dyn_cast<BinaryOperator>(S);
      if (isFieldCell(S, Own, Model))
        return false;
      if (isa<ArraySubscriptExpr>(S) ||
          (asCall(S) && cast<Expr>(S)->isLValue())) {
        Count += Load;
        return false;
      }
      if (asCall(S))
        Count += Call;
      else if (Op && Op->getOpcode() != BO_Assign)
        Count += llvm::is_contained({BO_Div, BO_DivAssign}, Op->getOpcode())
                     ? Division
                     : 1;
      return true;
    });
  return Count;
}

} // namespace pemap
