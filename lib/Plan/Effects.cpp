#include "Effects.h"

#include "StandardCalls.h"
#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Library.h"
#include "pemap/Frontend/OtherFiles.h"
#include "pemap/Frontend/Survey.h"

#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap {
namespace {

/// Helpers nested deeper than this count as touching anything.
constexpr unsigned MaxCallDepth = 4;

/// These touch only what their arguments point to, and call no user code.
constexpr StringRef SelfContained =
    "malloc aligned_alloc sprintf snprintf strlen strcmp atoi atol atof fopen "
    "fclose";
constexpr StringRef ReadingStandIns = "memcmp fwrite";
constexpr StringRef WritingStandIns = "memcpy memmove memset fread calloc free";

bool isListed(const FunctionDecl &Function, StringRef Names) {
  const SourceManager &Sources = Function.getASTContext().getSourceManager();
  const auto IsSystem = [&](const Decl *D) {
    return Sources.isInSystemHeader(D->getLocation());
  };
  return Function.getIdentifier() && Function.isExternC() &&
         llvm::is_contained(llvm::split(Names, ' '), Function.getName()) &&
         llvm::any_of(Function.redecls(), IsSystem);
}

class EffectFinder {
public:
  EffectFinder(const FunctionDecl &Owner, unsigned Depth, bool SkipsReads)
      : Owner(Owner), Depth(Depth), SkipsReads(SkipsReads) {}

  Effects find(const Stmt &Root) {
    collect(Root);
    return std::move(Found);
  }

private:
  void collect(const Stmt &Root) {
    walk(&Root, [&](const Stmt *S) { return visit(*S); });
  }

  static bool isOpaque(const Stmt &S) {
    if (const auto *Name = dyn_cast<DeclRefExpr>(&S);
        Name && Name->getDecl()->isLocalExternDecl())
      return true;
    if (isa<CXXThisExpr, ExprWithCleanups, SubstNonTypeTemplateParmExpr>(S))
      return false;
    if (isa<DeclStmt>(S) && llvm::any_of(declaredIn(&S), [](const VarDecl *V) {
          return isDestroyed(*V);
        }))
      return true;
    if (isa<StmtExpr>(S) && contains(&S, [](const Stmt *Inner) {
          const auto *Call = dyn_cast<CallExpr>(Inner);
          return asLoop(Inner) || (Call && userCallee(*Call));
        }))
      return true;
    // Either may be how the program hands its data to another thread.
    if (const Expr *Accessed = accessedBy(&S);
        Accessed && (Accessed->getType().isVolatileQualified() ||
                     Accessed->getType()->isAtomicType()))
      return true;
    // A literal is storage that a nest may be given, and that has no name.
    return !isPrintable(S) || isa<CompoundLiteralExpr>(S);
  }

  bool visit(const Stmt &S) {
    if (const auto Numbers = streamedNumbers(S)) {
      for (const Expr *Number : *Numbers)
        collect(*Number);
      return false;
    }
    if (const std::optional<CallSite> Site = asCall(&S)) {
      if (const auto Operands = operandsOfSimpleCall(cast<Expr>(S), *Site)) {
        for (const auto &[Operand, Use] : *Operands)
          addOperand(*Operand, Use);
        return false;
      }
      if (const auto *Call = dyn_cast<CallExpr>(&S))
        addCall(*Call);
      else
        Found.Opaque = true;
      if (Site->Object)
        collect(*Site->Object);
      for (const Expr *Argument : Site->Arguments)
        collect(*Argument);
      return false;
    }
    Found.Opaque = Found.Opaque || isOpaque(S);
    if (const Expr *Accessed = accessedBy(&S))
      addAccess(*Accessed, assignedBy(&S) != nullptr);
    return true;
  }

  void addAccess(const Expr &Accessed, bool Writes) {
    if (SkipsReads && !Writes)
      return;
    if (namedVariable(&Accessed) &&
        (!holdsArray(Accessed.getType()) ||
         namedVariable(&Accessed)->getStorageClass() == SC_Register))
      Found.Named.push_back(&Accessed);
    else
      Found.Indirect.emplace_back(&Accessed, Writes);
  }

  void addOperand(const Expr &Operand, OperandUse Use) {
    if (isa<CXXDefaultArgExpr>(Operand)) {
      Found.Opaque =
          Found.Opaque || !Operand.isEvaluatable(Owner.getASTContext());
      return;
    }
    const Expr *Written = Operand.IgnoreImpCasts();
    if (!Operand.isGLValue())
      return collect(Operand);
    if (const auto *Temporary = dyn_cast<MaterializeTemporaryExpr>(Written))
      return collect(*Temporary->getSubExpr());
    if (Use != OperandUse::Address)
      addAccess(*Written, Use == OperandUse::Write);
    collect(*Written);
  }

  /// Whether a library call can reach only a named variable through it.
  bool isHarmlessArgument(const Expr &Argument) {
    const Expr *E = Argument.IgnoreParenCasts();
    if (!E->getType()->isPointerType() && !E->getType()->isArrayType())
      return true;
    const auto *Address = dyn_cast<UnaryOperator>(E);
    const bool IsText =
        E->getType()->isConstantArrayType() &&
        E->getType()->getPointeeOrArrayElementType()->isCharType();
    const Expr *Object = Address && Address->getOpcode() == UO_AddrOf
                             ? Address->getSubExpr()
                         : IsText ? E
                                  : nullptr;
    if (Object && namedVariable(Object)) {
      Found.Named.push_back(Object);
      return true;
    }
    const QualType File = Owner.getASTContext().getFILEType();
    return isa<StringLiteral, PredefinedExpr>(E) ||
           Argument.isNullPointerConstant(Owner.getASTContext(),
                                          Expr::NPC_ValueDependentIsNotNull) ||
           (!File.isNull() && E->getType()->isPointerType() &&
            ASTContext::hasSameType(E->getType()->getPointeeType(), File));
  }

  /// Whether \p Callee is a plain computation on variables, which Owner can
  /// name where they are not the callee's own.
  bool isHarmlessCallee(const FunctionDecl &Callee) {
    if (Depth == MaxCallDepth ||
        (!SkipsReads && contains(Callee.getBody(), [](const Stmt *S) {
          return asLoop(S).has_value();
        })))
      return false;
    const Effects Inner =
        EffectFinder(Callee, Depth + 1, SkipsReads).find(*Callee.getBody());
    if (!Inner.usesOnlyNames())
      return false;
    return llvm::all_of(Inner.Named, [&](const Expr *Name) {
      const VarDecl &Variable = *namedVariable(Name);
      if (Variable.hasLocalStorage())
        return true;
      if (Variable.isStaticLocal())
        return !takesAddress(
            cast<FunctionDecl>(Variable.getDeclContext())->getBody(), Variable);
      const bool Visible = isVisibleIn(Variable, Owner);
      if (Visible)
        Found.Named.push_back(Name);
      return Visible;
    });
  }

  void addCall(const CallExpr &Call) {
    const FunctionDecl *Callee = Call.getDirectCallee();
    if (const FunctionDecl *Definition = userCallee(Call)) {
      if (!isHarmlessCallee(*Definition))
        Found.Calls.push_back(&Call);
    } else if (Callee && isListed(*Callee, ReadingStandIns)) {
      if (!SkipsReads)
        Found.Library.push_back(&Call);
    } else if (Callee && isListed(*Callee, WritingStandIns)) {
      Found.Library.push_back(&Call);
    } else if (Callee &&
               (libraryFunction(*Callee) || isListed(*Callee, SelfContained))) {
      for (const Expr *Argument : Call.arguments())
        Found.Opaque = !isHarmlessArgument(*Argument) || Found.Opaque;
    } else if (!foldsToConstant(Call, Owner.getASTContext())) {
      Found.Opaque = true;
    }
  }

  const FunctionDecl &Owner;
  unsigned Depth;
  bool SkipsReads;
  Effects Found;
};

} // namespace

Effects effectsOf(const Stmt &S, const FunctionDecl &Owner) {
  return EffectFinder(Owner, 0, false).find(S);
}

Effects writesOf(const Stmt &S, const FunctionDecl &Owner) {
  return EffectFinder(Owner, 0, true).find(S);
}

bool holdsArray(QualType Type) {
  const RecordDecl *Record = Type->getAsRecordDecl();
  return Type->isArrayType() ||
         (Record && llvm::any_of(Record->fields(), [](const FieldDecl *Field) {
            return holdsArray(Field->getType());
          }));
}

bool isDestroyed(const VarDecl &Variable) {
  return Variable.hasAttr<CleanupAttr>() ||
         Variable.getType().isDestructedType();
}

bool isVisibleIn(const VarDecl &Variable, const FunctionDecl &Function) {
  const auto Hides = [&](const VarDecl *Local) {
    return Local->getDeclName() == Variable.getDeclName();
  };
  return Variable.isFileVarDecl() && !isImported(Variable) &&
         Function.getASTContext().getSourceManager().isBeforeInTranslationUnit(
             Variable.getLocation(), Function.getLocation()) &&
         llvm::none_of(Function.parameters(), Hides) &&
         llvm::none_of(declaredIn(Function.getBody()), Hides);
}

const FunctionDecl *userCallee(const CallExpr &Call) {
  const FunctionDecl *Callee = Call.getDirectCallee();
  Callee = Callee ? Callee->getDefinition() : nullptr;
  if (!Callee || !Callee->doesThisDeclarationHaveABody() || Callee->isWeak() ||
      !asCall(&Call) || asCall(&Call)->IsVirtual || Callee->isDefaulted() ||
      isa<CXXDestructorDecl>(Callee) ||
      Callee->getASTContext().getSourceManager().isInSystemHeader(
          Callee->getLocation()))
    return nullptr;
  return Callee;
}

bool hasOtherCopies(const FunctionDecl &Function) {
  return (Function.isInlined() || Function.isTemplateInstantiation()) &&
         Function.isExternallyVisible() &&
         !Function.getASTContext().getSourceManager().isInMainFile(
             Function.getLocation());
}

} // namespace pemap
