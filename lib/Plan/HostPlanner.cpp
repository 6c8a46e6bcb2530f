#include "HostPlanner.h"

#include "pemap/Frontend/Survey.h"
#include "pemap/Rewrite/SourceEdits.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/Builtins.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace pemap {
namespace {

/// "grid.size" for that lvalue; a bit-field gives its structure.
std::string pathOf(const Expr &Named) {
  const auto *Member = dyn_cast<MemberExpr>(Named.IgnoreParens());
  if (!Member)
    return hostName(*namedVariable(&Named));
  const std::string Outer = pathOf(*Member->getBase());
  const bool HasAddress =
      !Member->refersToBitField() && Member->getMemberDecl()->getIdentifier();
  return HasAddress ? Outer + "." + Member->getMemberDecl()->getNameAsString()
                    : Outer;
}

bool isSync(const Notice &N) {
  return N.What == Notice::SyncBeforeStatement ||
         N.What == Notice::SyncBeforeDeclaration ||
         N.What == Notice::SyncBeforeExpression;
}

} // namespace

bool HostPlanner::attempt(llvm::function_ref<bool()> Attempt) {
  const auto Sizes =
      std::tuple(Code.Nests.size(), Code.Notices.size(), Code.Callees.size());
  if (Attempt())
    return true;
  const auto Truncate = [](auto &List, size_t Size) {
    List.erase(List.begin() + static_cast<ptrdiff_t>(Size), List.end());
  };
  Truncate(Code.Nests, std::get<0>(Sizes));
  Truncate(Code.Notices, std::get<1>(Sizes));
  Truncate(Code.Callees, std::get<2>(Sizes));
  return false;
}

/// Whether the host code of \p S makes storage, or runs code at the end of a
/// scope, that no notice could cover.
bool HostPlanner::hasHiddenLifetime(const Stmt &S) const {
  llvm::SmallPtrSet<const Stmt *, 4> Copied;
  bool Found = false;
  walk(&S, [&](const Stmt *Inner) {
    if (const Verdict *Loop = Finder.verdictOn(*Inner);
        Loop && std::holds_alternative<Nest>(*Loop))
      return false;
    Copied.insert(accessedBy(Inner));
    const auto *Call = dyn_cast<CallExpr>(Inner);
    const unsigned Builtin = Call ? Call->getBuiltinCallee() : 0;
    const auto IsDestroyed = [](const VarDecl *V) {
      return V->hasAttr<CleanupAttr>() || V->getType().isDestructedType();
    };
    Found =
        Found || Builtin == Builtin::BIalloca ||
        Builtin == Builtin::BI__builtin_alloca ||
        (isa<CompoundLiteralExpr>(Inner) && !Copied.contains(Inner)) ||
        (isa<DeclStmt>(Inner) && llvm::any_of(declaredIn(Inner), IsDestroyed));
    return !Found;
  });
  return Found;
}

bool HostPlanner::needsWatch(const VarDecl &Variable) const {
  const SourceManager &Sources = Owner.getASTContext().getSourceManager();
  if (Sources.isInSystemHeader(Variable.getLocation()) ||
      Variable.getStorageClass() == SC_Register ||
      (Variable.getType().isConstQualified() && !Variable.hasLocalStorage()))
    return false;
  return !Variable.hasLocalStorage() || Variable.getType()->isReferenceType() ||
         takesAddress(Owner.getBody(), Variable);
}

void HostPlanner::watchNamed(const Effects &Touches) {
  for (const Expr *Name : Touches.Named) {
    const VarDecl &Variable = *namedVariable(Name);
    if (llvm::is_contained(Declared, &Variable) || !needsWatch(Variable))
      continue;
    if (const std::string Path = pathOf(*Name);
        !llvm::is_contained(Code.Watched, Path))
      Code.Watched.push_back(Path);
  }
}

bool HostPlanner::leaves(const Stmt &S) const {
  return !Exits.empty() && contains(&S, [&](const Stmt *Inner) {
    return llvm::is_contained(Exits, Inner);
  });
}

bool HostPlanner::syncBefore(const Stmt &S) {
  const std::optional<StatementText> Text = Finder.textOf(S);
  if (!Text || entryByJump(&S, Owner))
    return false;
  Code.Notices.push_back({isa<DeclStmt>(S) ? Notice::SyncBeforeDeclaration
                                           : Notice::SyncBeforeStatement,
                          *Text});
  return true;
}

bool HostPlanner::addNest(const Nest &Facts) {
  const std::optional<StatementText> Text = Finder.textOf(*Facts.Statement);
  if (!Text)
    return false;
  PlannedNest New{Facts, &Owner, *Text, InCallee, InCallee || LoopDepth > 0};
  New.LastInRegion = !New.InHostLoop && !NestFollows;
  if (!Finder.findHiddenGlobals(New))
    return false;
  Code.Nests.push_back(std::move(New));
  return true;
}

/// Whether \p S, which has no parallel loop, is better described as a whole, so
/// that it can run where its data is.
bool HostPlanner::onOneThread(const Stmt &S, const Effects &Touches) {
  const bool IsBulky = asLoop(&S) || !Touches.Calls.empty();
  const bool Repeats = InCallee || LoopDepth > 0;
  const bool Writes =
      llvm::any_of(Touches.Indirect, [](const auto &A) { return A.second; });
  if (!(Repeats || NestFollows) || !(IsBulky || (Repeats && Writes)) ||
      Finder.isUnderOpenMp(S))
    return false;
  const Verdict Found = analyzeSerial(Context.Analysis, S, Owner);
  const Nest *Facts = std::get_if<Nest>(&Found);
  return Facts && (IsBulky || !Facts->HostOnly) && addNest(*Facts);
}

bool HostPlanner::expression(const Stmt &S) {
  const Effects Touches = effectsOf(S, Owner);
  if (Touches.Opaque || Touches.Calls.size() > 1)
    return false;
  const auto Add = [&](Notice::Kind What, const Expr &E) {
    Code.Notices.push_back({What, {E.getSourceRange(), {}}});
    return Context.Edits.canWrap(E.getSourceRange());
  };
  // One call at most, because the region reaches the callee through one slot.
  const CallExpr *Call =
      Touches.Calls.empty() ? nullptr : Touches.Calls.front();
  if (Call) {
    const FunctionDecl &Callee = *userCallee(*Call);
    if (!Finder.hasNests(Callee) || !planOf(Callee) ||
        !Add(Notice::PassToCallee, *Call))
      return false;
    Code.Callees.push_back(&Callee);
  }
  for (const auto &[Accessed, Writes] : Touches.Indirect) {
    // Beside a call, the access may come before the callee's nests or after.
    const bool IsOrdered =
        !Call || contains(Call, [&](const Stmt *E) { return E == Accessed; });
    if (Accessed->getObjectKind() != OK_Ordinary || !Accessed->isLValue() ||
        Accessed->getType()->isVariablyModifiedType() ||
        !Add(!IsOrdered ? Notice::Watch
             : Writes   ? Notice::Write
                        : Notice::Read,
             *Accessed))
      return false;
  }
  watchNamed(Touches);
  return true;
}

bool HostPlanner::expressionOrSync(const Expr *E) {
  if (!E || attempt([&] { return expression(*E); }))
    return true;
  Code.Notices.push_back(
      {Notice::SyncBeforeExpression, {E->getSourceRange(), {}}});
  return Context.Edits.canWrap(E->getSourceRange());
}

bool HostPlanner::declaration(const DeclStmt &S) {
  if (!attempt([&] { return expression(S); }) && !syncBefore(S))
    return false;
  // A variable of an inner scope dies during the region, so the device must not
  // keep it. An array of the region's own block is announced access by access.
  const bool Outlives = llvm::is_contained(TopLevel, &S);
  return llvm::all_of(S.decls(), [&](const Decl *D) {
    const auto *Variable = dyn_cast<VarDecl>(D);
    if (!Variable || !needsWatch(*Variable) ||
        (Outlives && Variable->getType()->isArrayType()) ||
        Variable->getType()->isIncompleteType())
      return true;
    Code.Notices.push_back({Notice::WatchAfterDeclaration,
                            {S.getSourceRange(), {}},
                            Variable->getNameAsString()});
    return Context.Edits.canWrap(S.getSourceRange());
  });
}

std::optional<std::string>
HostPlanner::remainingTrips(const LoopSyntax &Loop) const {
  const auto *Test = dyn_cast_if_present<BinaryOperator>(Loop.Condition);
  if (!Test || (Test->getOpcode() != BO_LT && Test->getOpcode() != BO_LE))
    return std::nullopt;
  const auto Spell = [&](const Expr *E) -> std::optional<std::string> {
    if (Expr::EvalResult Constant;
        E->EvaluateAsInt(Constant, Owner.getASTContext()))
      return llvm::toString(Constant.Val.getInt(), 10) + ".0";
    E = E->IgnoreParenImpCasts();
    const VarDecl *Variable = namedVariable(E);
    if (!Variable || !E->getType()->isIntegerType() || E->refersToBitField() ||
        llvm::any_of(declaredIn(Loop.Body), [&](const VarDecl *Inner) {
          return Inner->getDeclName() == Variable->getDeclName();
        }))
      return std::nullopt;
    return "(double)" + pathOf(*E);
  };
  const auto Counter = Spell(Test->getLHS()), Bound = Spell(Test->getRHS());
  const bool CountsUp = contains(Loop.Increment, [&](const Stmt *S) {
    const auto *Step = dyn_cast<UnaryOperator>(S);
    return Step && Step->isIncrementOp() &&
           namedVariable(Step->getSubExpr()) ==
               namedVariable(Test->getLHS()->IgnoreImpCasts());
  });
  if (!Counter || !Bound || !CountsUp)
    return std::nullopt;
  return "(" + *Bound + " - " + *Counter +
         (Test->getOpcode() == BO_LE ? " + 1)" : ")");
}

bool HostPlanner::control(const Stmt &S) {
  const std::optional<LoopSyntax> Loop = asLoop(&S);
  const size_t FirstNest = Code.Nests.size(), FirstNotice = Code.Notices.size();
  if (Loop) {
    if (const auto *Init = dyn_cast_if_present<DeclStmt>(Loop->Init)) {
      if (llvm::any_of(declaredIn(Init),
                       [&](const VarDecl *V) { return needsWatch(*V); }) ||
          !(attempt([&] { return expression(*Init); }) ||
            llvm::all_of(declaredIn(Init), [&](const VarDecl *V) {
              return V->getType()->isScalarType() &&
                     expressionOrSync(V->getInit());
            })))
        return false;
    } else if (!expressionOrSync(cast_if_present<Expr>(Loop->Init))) {
      return false;
    }
    if (!expressionOrSync(Loop->Condition) ||
        !expressionOrSync(Loop->Increment))
      return false;
  } else if (const auto *If = dyn_cast<IfStmt>(&S);
             If && !expressionOrSync(If->getCond())) {
    return false;
  } else if (const auto *Switch = dyn_cast<SwitchStmt>(&S);
             Switch && !expressionOrSync(Switch->getCond())) {
    return false;
  }

  const llvm::SaveAndRestore Depth(LoopDepth, LoopDepth + (Loop ? 1 : 0));
  const llvm::SaveAndRestore Follows(NestFollows, true);
  if (!llvm::all_of(subStatements(&S),
                    [&](const Stmt *Inner) { return statement(*Inner); }))
    return false;
  // Copies are only spread over the trips if they are not made again in each.
  if (Loop &&
      llvm::none_of(llvm::drop_begin(Code.Notices, FirstNotice), isSync))
    if (const std::optional<std::string> Trips = remainingTrips(*Loop))
      for (PlannedNest &Inner : llvm::drop_begin(Code.Nests, FirstNest))
        Inner.Repeats.push_back(*Trips);
  return true;
}

bool HostPlanner::precisely(const Stmt &S) {
  if (const Verdict *Found = Finder.verdictOn(S))
    if (const Nest *Facts = std::get_if<Nest>(Found))
      return addNest(*Facts);
  if (!isPrintable(S) || Finder.isUnderOpenMp(S) ||
      llvm::is_contained(Exits, &S))
    return false;

  const bool IsControl = isa<CompoundStmt>(S) || !subStatements(&S).empty();
  if (Finder.hasNests(S, Owner))
    return IsControl ? !hasHiddenLifetime(S) && control(S) : expression(S);
  const Effects Touches = effectsOf(S, Owner);
  if (!Touches.Opaque && !leaves(S)) {
    if (Touches.Indirect.empty() && Touches.Calls.empty()) {
      watchNamed(Touches);
      return true;
    }
    if (onOneThread(S, Touches))
      return true;
  }
  // A notice for each element would slow a loop more than one copy does.
  if (asLoop(&S) && !entryByJump(&S, Owner))
    return false;
  return IsControl ? !hasHiddenLifetime(S) && control(S) : expression(S);
}

bool HostPlanner::statement(const Stmt &S) {
  if (const auto *Declaration = dyn_cast<DeclStmt>(&S))
    return declaration(*Declaration);
  return attempt([&] { return precisely(S); }) || syncBefore(S);
}

std::optional<HostCode>
HostPlanner::planRegion(ArrayRef<const Stmt *> Statements) {
  if (entryByJump(Statements, Owner))
    return std::nullopt;
  TopLevel = Statements;
  Exits = jumpsOut(Statements);
  const bool HasLabels = llvm::any_of(Statements, [](const Stmt *S) {
    return contains(S, llvm::IsaPred<LabelStmt>);
  });
  for (const Stmt *S : Statements)
    llvm::append_range(Declared, declaredIn(S));
  for (const auto [Position, S] : llvm::enumerate(Statements)) {
    NestFollows =
        HasLabels || llvm::any_of(Statements.drop_front(Position + 1),
                                  [&](const Stmt *Later) {
                                    return Finder.hasNests(*Later, Owner);
                                  });
    if (!statement(*S))
      return std::nullopt;
  }
  return std::move(Code);
}

std::optional<HostCode> HostPlanner::planCallee() {
  const Stmt &Body = *Owner.getBody();
  InCallee = true;
  Declared = declaredIn(&Body);
  for (const ParmVarDecl *Parameter : Owner.parameters())
    if (needsWatch(*Parameter))
      Code.Watched.push_back(Parameter->getNameAsString());
  if (!Context.Edits.canWrap(Body.getBeginLoc()) || hasHiddenLifetime(Body) ||
      !control(Body))
    return std::nullopt;
  return std::move(Code);
}

const std::optional<HostCode> &HostPlanner::planOf(const FunctionDecl &Callee) {
  // A recursive call finds nothing here yet, and fetches everything.
  const auto [Entry, IsNew] = Callees.try_emplace(&Callee);
  if (IsNew)
    Entry->second = HostPlanner(Context, Finder, Callees, Callee).planCallee();
  return Entry->second;
}

} // namespace pemap
