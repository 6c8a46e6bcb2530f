#include "HostPlanner.h"

#include "Instances.h"
#include "pemap/Frontend/Lowering.h"
#include "pemap/Frontend/Survey.h"
#include "pemap/Rewrite/SourceEdits.h"

#include "clang/Basic/Builtins.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace pemap {
namespace {

/// "grid.size" for that lvalue. A bit-field gives its structure, and a member
/// of a base class, whose name may be hidden, the whole variable.
std::string pathOf(const Expr &Named) {
  const auto *Member = dyn_cast<MemberExpr>(Named.IgnoreParens());
  if (!Member || contains(Member, llvm::IsaPred<CastExpr>))
    return hostName(*namedVariable(&Named));
  const std::string Outer = pathOf(*Member->getBase());
  const bool HasAddress =
      !Member->refersToBitField() && Member->getMemberDecl()->getIdentifier();
  return HasAddress ? Outer + "." + Member->getMemberDecl()->getNameAsString()
                    : Outer;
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
/// scope, that no notice could cover. Inner blocks answer for themselves.
bool HostPlanner::hasHiddenLifetime(const Stmt &S) const {
  const auto Allocates = [](const Stmt *Inner) {
    const auto *Call = dyn_cast<CallExpr>(Inner);
    const unsigned Builtin = Call ? Call->getBuiltinCallee() : 0;
    return Builtin == Builtin::BIalloca ||
           Builtin == Builtin::BI__builtin_alloca;
  };
  llvm::SmallPtrSet<const Stmt *, 4> Copied;
  bool Found = false;
  walk(&S, [&](const Stmt *Inner) {
    if (const Verdict *Loop = Finder.verdictOn(*Inner);
        (Loop && std::holds_alternative<Nest>(*Loop)) ||
        (Inner != &S && isa<CompoundStmt>(Inner)))
      return false;
    Copied.insert(accessedBy(Inner));
    Found = Found ||
            (isa<CompoundLiteralExpr>(Inner) && !Copied.contains(Inner)) ||
            (isa<DeclStmt>(Inner) &&
             llvm::any_of(declaredIn(Inner),
                          [](const VarDecl *V) { return isDestroyed(*V); }));
    return !Found;
  });
  return Found || contains(&S, Allocates);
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

bool HostPlanner::addNotice(Notice::Kind What, SourceRange Range,
                            std::string Subject) {
  Code.Notices.push_back({What, {Range, {}}, std::move(Subject)});
  return Context.Edits.canWrap(Range);
}

bool HostPlanner::isSkippedByJump(const DeclStmt &S) const {
  bool IsSkipped = true;
  walk(Owner.getBody(), [&](const Stmt *Block) {
    const auto All = statementsOf(Block);
    if (const auto *Own = llvm::find(All, &S);
        Own != All.end() && isa<CompoundStmt>(Block))
      IsSkipped = entryByJump(ArrayRef(Own, All.end()), Owner) != nullptr;
    return !isa<Expr>(Block);
  });
  return IsSkipped;
}

bool HostPlanner::watchAfter(const DeclStmt &S, const std::string &Path) {
  return llvm::any_of(Code.Notices,
                      [&](const Notice &N) {
                        return N.What == Notice::WatchAfter &&
                               N.Text.Range == S.getSourceRange() &&
                               N.Subject == Path;
                      }) ||
         (!isSkippedByJump(S) &&
          addNotice(Notice::WatchAfter, S.getSourceRange(), Path));
}

bool HostPlanner::watchNamed(const Effects &Touches) {
  return llvm::all_of(Touches.Named, [&](const Expr *Name) {
    const VarDecl &Variable = *namedVariable(Name);
    if (!needsWatch(Variable))
      return true;
    const std::string Path = pathOf(*Name);
    if (const auto Own = Declarations.find(&Variable);
        Own != Declarations.end())
      return watchAfter(*Own->second, Path);
    // No nest runs while it is in scope, but one may be given its address.
    if (llvm::is_contained(Declared, &Variable))
      return Variable.hasLocalStorage()
                 ? !Variable.getType()->isReferenceType()
                 : !takesAddress(Owner.getBody(), Variable);
    if (!llvm::is_contained(Code.Watched, Path))
      Code.Watched.push_back(Path);
    return true;
  });
}

bool HostPlanner::leaves(const Stmt &S) const {
  return !Exits.empty() && contains(&S, [&](const Stmt *Inner) {
    return llvm::is_contained(Exits, Inner);
  });
}

bool HostPlanner::noticeBefore(Notice::Kind What, const Stmt &S) {
  const std::optional<StatementText> Text = Finder.textOf(S);
  if (!Text || entryByJump(&S, Owner))
    return false;
  Code.Notices.push_back({What, *Text});
  return true;
}

bool HostPlanner::syncBefore(const Stmt &S) {
  return noticeBefore(isa<DeclStmt>(S) ? Notice::SyncBeforeDeclaration
                                       : Notice::SyncBeforeStatement,
                      S);
}

bool HostPlanner::addNest(const Nest &Facts) {
  const std::optional<StatementText> Text = Finder.textOf(*Facts.Statement);
  if (!Text)
    return false;
  PlannedNest New{Facts, &Owner, *Text, InCallee, InCallee || LoopDepth > 0};
  New.Parts = Finder.splitOf(*Facts.Statement);
  New.LastInRegion = !New.InHostLoop && !NestFollows;
  if (!Finder.findHiddenGlobals(New))
    return false;
  Code.Nests.push_back(std::move(New));
  return true;
}

bool HostPlanner::hasWork(const Stmt &S) { return Finder.hasNests(S, Owner); }

/// A statement that is described as a whole can run where its data is.
bool HostPlanner::asWhole(const Stmt &S, const Effects &Touches) {
  const bool IsBulky = asLoop(&S) || !Touches.Calls.empty();
  const bool Repeats = InCallee || DataStays || LoopDepth > 0;
  const bool Writes =
      llvm::any_of(Touches.Indirect, [](const auto &A) { return A.second; });
  if (!(Repeats || NestFollows) || !(IsBulky || (Repeats && Writes)) ||
      Touches.Opaque)
    return false;
  const Nest *Facts = Finder.asSerial(S, Owner);
  return Facts && (IsBulky || !Facts->HostOnly) && addNest(*Facts);
}

bool HostPlanner::passTo(ArrayRef<const CallExpr *> Calls) {
  // One call at most, because the region reaches the callee through one slot.
  const FunctionDecl &Callee = *userCallee(*Calls.front());
  if (Calls.size() > 1 || hasOtherCopies(Callee) || !Finder.hasNests(Callee) ||
      !planOf(Callee) ||
      (sharesText(Callee) && !fitsAnyInstance(*planOf(Callee))))
    return false;
  Code.Callees.push_back(&Callee);
  return addNotice(Notice::PassToCallee, Calls.front()->getSourceRange());
}

bool HostPlanner::expression(const Stmt &S) {
  const Effects Touches = effectsOf(S, Owner);
  if (Touches.Opaque || (!Touches.Calls.empty() &&
                         (!Touches.Library.empty() || !passTo(Touches.Calls))))
    return false;
  for (const CallExpr *Call : Touches.Library)
    if (!addNotice(Notice::StandIn, Call->getCallee()->getSourceRange(),
                   Call->getDirectCallee()->getName().upper()) ||
        !isa<DeclRefExpr>(Call->getCallee()->IgnoreImpCasts()))
      return false;
  for (const auto &[Accessed, Writes] : Touches.Indirect) {
    // Beside a call, the access may come before the callee's nests or after.
    const bool IsOrdered = llvm::all_of(Touches.Calls, [&](const Stmt *Call) {
      return contains(Call, [&](const Stmt *E) { return E == Accessed; });
    });
    if (Accessed->getObjectKind() != OK_Ordinary || !Accessed->isLValue() ||
        Accessed->getType()->isVariablyModifiedType() ||
        !addNotice(!IsOrdered ? Notice::Watch
                   : Writes   ? Notice::Write
                              : Notice::Read,
                   Accessed->getSourceRange()))
      return false;
  }
  return watchNamed(Touches);
}

bool HostPlanner::expressionOrSync(const Expr *E) {
  if (!E || attempt([&] { return expression(*E); }))
    return true;
  return addNotice(Notice::SyncBeforeExpression, E->getSourceRange());
}

void HostPlanner::noteDeclarations(const Stmt &S) {
  if (const auto *Declaration = dyn_cast<DeclStmt>(&S))
    for (const Decl *D : Declaration->decls())
      if (const auto *Variable = dyn_cast<VarDecl>(D))
        Declarations[Variable] = Declaration;
}

/// The device must not take what it knows of these bytes for the new variable's
/// value, nor write to them when the variable is gone.
bool HostPlanner::announceStorage(const VarDecl &Variable, const DeclStmt &S) {
  if (!Variable.hasLocalStorage() || Variable.getType()->isReferenceType() ||
      !needsWatch(Variable))
    return true;
  if (!holdsArray(Variable.getType()))
    return watchAfter(S, Variable.getNameAsString());
  return !isSkippedByJump(S) &&
         addNotice(llvm::is_contained(TopLevel, &S) ? Notice::NewArrayAfter
                                                    : Notice::ScopedArrayAfter,
                   S.getSourceRange(), Variable.getNameAsString());
}

bool HostPlanner::declaration(const DeclStmt &S) {
  const auto Own = declaredIn(&S);
  // Its variables are announced after it, too late for a use inside it.
  const bool UsesOwn = contains(&S, [&](const Stmt *Inner) {
    const VarDecl *Variable =
        isa<DeclRefExpr>(Inner) ? namedVariable(cast<Expr>(Inner)) : nullptr;
    return llvm::is_contained(Own, Variable) && needsWatch(*Variable);
  });
  if ((UsesOwn || !attempt([&] { return expression(S); })) && !syncBefore(S))
    return false;
  noteDeclarations(S);
  return llvm::all_of(S.decls(), [&](const Decl *D) {
    return !isa<VarDecl>(D) || announceStorage(*cast<VarDecl>(D), S);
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

/// Whether one of the notices from \p FirstNotice on fetches everything in each
/// run of \p S, and not just on some condition.
bool HostPlanner::syncsAlways(const Stmt &S, size_t FirstNotice) const {
  return llvm::any_of(statementsOf(&S), [&](const Stmt *Inner) {
    return llvm::any_of(
        llvm::drop_begin(Code.Notices, FirstNotice), [&](const Notice &N) {
          return N.isSync() && N.Text.Range.getBegin() == Inner->getBeginLoc();
        });
  });
}

bool HostPlanner::block(ArrayRef<const Stmt *> Statements) {
  return llvm::all_of(Statements,
                      [&](const Stmt *Inner) { return statement(*Inner); });
}

bool HostPlanner::loop(const LoopSyntax &Loop) {
  if (const auto *Init = dyn_cast_if_present<DeclStmt>(Loop.Init)) {
    if (llvm::any_of(declaredIn(Init),
                     [&](const VarDecl *V) { return needsWatch(*V); }) ||
        !(attempt([&] { return expression(*Init); }) ||
          llvm::all_of(declaredIn(Init), [&](const VarDecl *V) {
            return V->getType()->isScalarType() &&
                   expressionOrSync(V->getInit());
          })))
      return false;
  } else if (!expressionOrSync(cast_if_present<Expr>(Loop.Init))) {
    return false;
  }
  const size_t FirstNest = Code.Nests.size(), FirstNotice = Code.Notices.size();
  const llvm::SaveAndRestore Depth(LoopDepth, LoopDepth + 1);
  if (!expressionOrSync(Loop.Condition) || !expressionOrSync(Loop.Increment) ||
      !statement(*Loop.Body))
    return false;
  // Copies are only spread over the trips if they are not made again in each.
  const std::optional<std::string> Trips = remainingTrips(Loop);
  if (!Trips || syncsAlways(*Loop.Body, FirstNotice))
    return true;
  for (PlannedNest &Inner : llvm::drop_begin(Code.Nests, FirstNest))
    Inner.Repeats.push_back(*Trips);
  for (Notice &Inner : llvm::drop_begin(Code.Notices, FirstNotice))
    Inner.Repeats.push_back(*Trips);
  return true;
}

bool HostPlanner::control(const Stmt &S) {
  if (hasHiddenLifetime(S) || isLowered(S))
    return false;
  const llvm::SaveAndRestore Follows(NestFollows, true);
  if (const std::optional<LoopSyntax> Loop = asLoop(&S))
    return loop(*Loop);
  const auto *If = dyn_cast<IfStmt>(&S);
  const auto *Switch = dyn_cast<SwitchStmt>(&S);
  return expressionOrSync(If       ? If->getCond()
                          : Switch ? Switch->getCond()
                                   : nullptr) &&
         block(subStatements(&S));
}

bool HostPlanner::precisely(const Stmt &S) {
  if (!isPrintable(S) && !isa<Expr>(S))
    return false;
  if (Finder.isUnderOpenMp(S) || llvm::is_contained(Exits, &S))
    return false;
  if (!hasWork(S)) {
    const Effects Touches = effectsOf(S, Owner);
    if (!leaves(S) && attempt([&] {
          return Touches.usesOnlyNames() ? watchNamed(Touches)
                                         : asWhole(S, Touches);
        }))
      return true;
    // A notice for each element would slow a loop more than one copy does.
    if (asLoop(&S) && !entryByJump(&S, Owner))
      return false;
  }
  const bool IsControl = isa<CompoundStmt>(S) || !subStatements(&S).empty();
  return IsControl ? control(S) : !leaves(S) && expression(S);
}

bool HostPlanner::statement(const Stmt &S) {
  if (const auto *Declaration = dyn_cast<DeclStmt>(&S))
    return declaration(*Declaration);
  const Verdict *Found = Finder.verdictOn(S);
  const Nest *Facts = Found ? std::get_if<Nest>(Found) : nullptr;
  if (attempt([&] { return Facts ? addNest(*Facts) : precisely(S); }))
    return true;
  if (!syncBefore(S))
    return false;
  if (Owner.getLangOpts().CPlusPlus)
    addAlone(S);
  return true;
}

void HostPlanner::addAlone(const Stmt &S) {
  const Verdict *Found = Finder.verdictOn(S);
  const Nest *Facts = Found ? std::get_if<Nest>(Found) : nullptr;
  const llvm::SaveAndRestore Depth(LoopDepth,
                                   LoopDepth + (Found && !Facts ? 1 : 0));
  if (!Facts)
    for (const Stmt *Inner : subStatements(&S))
      addAlone(*Inner);
  else if (addNest(*Facts))
    Code.Nests.back().IsAlone = true;
}

std::optional<HostCode>
HostPlanner::planRegion(ArrayRef<const Stmt *> Statements, bool Stays) {
  if (entryByJump(Statements, Owner))
    return std::nullopt;
  DataStays = Stays;
  if (!Stays)
    TopLevel = Statements;
  Exits = jumpsOut(Statements);
  const bool HasLabels = llvm::any_of(Statements, [](const Stmt *S) {
    return contains(S, llvm::IsaPred<LabelStmt>);
  });
  for (const Stmt *S : Statements)
    llvm::append_range(Declared, declaredIn(S));
  for (const auto [Position, S] : llvm::enumerate(Statements)) {
    NestFollows = HasLabels || llvm::any_of(Statements.drop_front(Position + 1),
                                            [&](const Stmt *Later) {
                                              return hasWork(*Later);
                                            });
    if (!statement(*S))
      return std::nullopt;
  }
  return std::move(Code);
}

bool HostPlanner::body() {
  const Stmt &Body = *Owner.getBody();
  Declared = declaredIn(&Body);
  for (const ParmVarDecl *Parameter : Owner.parameters())
    if (!Parameter->getType()->isReferenceType() && needsWatch(*Parameter))
      Code.Watched.push_back(Parameter->getNameAsString());
  if (!Context.Edits.canWrap(Body.getBeginLoc()))
    return false;
  if (!InCallee || !Owner.getLangOpts().CPlusPlus || !hasHiddenLifetime(Body))
    return control(Body);
  addAlone(Body);
  return addNotice(Notice::SyncAfter, Body.getBeginLoc());
}

const std::optional<HostCode> &HostPlanner::planOf(const FunctionDecl &Callee) {
  // A recursive call finds nothing here yet, and fetches everything.
  const auto [Entry, IsNew] = Callees.try_emplace(&Callee);
  if (!IsNew)
    return Entry->second;
  HostPlanner Inner(Context, Finder, Callees, Callee);
  Inner.InCallee = true;
  if (Inner.body())
    Entry->second = std::move(Inner.Code);
  return Entry->second;
}

} // namespace pemap
