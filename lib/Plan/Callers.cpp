#include "Callers.h"

#include "Effects.h"
#include "FileFacts.h"
#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Lowering.h"
#include "pemap/Frontend/TaggedModule.h"
#include "pemap/Plan/Plan.h"

#include "clang/Sema/Sema.h"

using namespace clang;

namespace pemap {

Callers::Callers(ASTContext &Context, ArrayRef<const Region *> Regions) {
  for (const Region *R : Regions)
    if (!R->Statements.empty())
      ByFirstStatement[R->Statements.front()] = R;
  if (ByFirstStatement.empty())
    return;
  for (bool Grew = true; std::exchange(Grew, false);)
    for (const FunctionDecl *Function : definitionsIn(Context))
      if (!Functions.contains(Function) &&
          leadsToRegion(*Function->getBody()) && isAnalysable(*Function))
        Grew = Functions.insert(Function);
  findBusy(Context, Regions);
}

void Callers::findBusy(ASTContext &Context, ArrayRef<const Region *> Regions) {
  const auto AddCallees = [&](const Stmt *Root) {
    walk(Root, [&](const Stmt *S) {
      const std::optional<CallSite> Site = asCall(S);
      const FunctionDecl *Callee =
          Site && Site->Callee ? Site->Callee->getDefinition() : nullptr;
      if (Callee && !isFromLibrary(*Callee))
        Busy.insert(Callee);
      return true;
    });
  };
  for (const Region *R : Regions)
    llvm::for_each(R->Statements, AddCallees);
  for (const FunctionDecl *Function : definitionsIn(Context))
    walk(Function->getBody(), [&](const Stmt *S) {
      const bool IsBusy =
          (asLoop(S) || isa<CXXForRangeStmt>(S)) && !leadsToRegion(*S);
      if (IsBusy)
        AddCallees(S);
      return !IsBusy;
    });
  for (size_t Done = 0; Done < Busy.size();)
    AddCallees(Busy[Done++]->getBody());
}

bool Callers::isSeldomCalledHelper(const FunctionDecl &Function) const {
  // In CUDA, kernels may call it too.
  return !Function.getLangOpts().CUDA && !Functions.contains(&Function) &&
         !Busy.contains(&Function) &&
         llvm::is_contained(definitionsIn(Function.getASTContext()),
                            &Function) &&
         isAnalysable(Function);
}

bool Callers::isStep(const Stmt *S) const {
  const auto *Call = dyn_cast<CallExpr>(S);
  return regionAt(*S) || (Call && Functions.contains(userCallee(*Call)));
}

SmallVector<const FunctionDecl *> Callers::calledBy(const Stmt &S) const {
  SmallVector<const FunctionDecl *> Called;
  walk(&S, [&](const Stmt *Inner) {
    if (const auto *Call = dyn_cast<CallExpr>(Inner);
        Call && Functions.contains(userCallee(*Call)))
      Called.push_back(userCallee(*Call));
    return true;
  });
  return Called;
}

bool Callers::leadsToRegion(const Stmt &S) const {
  return contains(&S, [&](const Stmt *Inner) { return isStep(Inner); });
}

bool Callers::isRecursive(const FunctionDecl &Function) const {
  llvm::SetVector<const FunctionDecl *> Reached;
  Reached.insert_range(calledBy(*Function.getBody()));
  for (size_t Next = 0; Next < Reached.size(); ++Next)
    Reached.insert_range(calledBy(*Reached[Next]->getBody()));
  return Reached.contains(&Function);
}

bool Callers::repeats(ArrayRef<const Stmt *> Statements) const {
  unsigned Steps = 0;
  for (const Stmt *Root : Statements)
    walk(Root, [&](const Stmt *S) {
      if (isStep(S))
        ++Steps;
      else if (asLoop(S) && leadsToRegion(*S))
        Steps += 2;
      return Steps < 2;
    });
  return Steps >= 2;
}

bool Callers::alwaysLeadsToRegion(const Stmt &S) const {
  const auto Always = [&](const Stmt *Inner) {
    return Inner && alwaysLeadsToRegion(*Inner);
  };
  if (regionAt(S))
    return true;
  if (const auto *If = dyn_cast<IfStmt>(&S))
    return Always(If->getCond()) ||
           (Always(If->getThen()) && Always(If->getElse()));
  if (isa<Expr, DeclStmt>(S))
    return leadsToRegion(S);
  return llvm::any_of(S.children(), Always);
}

std::vector<Region> withSurroundings(Sema &Semantics,
                                     ArrayRef<Region> Regions) {
  const Callers Graph(Semantics.Context,
                      llvm::to_vector(llvm::make_pointer_range(Regions)));
  // Host code around hand-written kernels is edited from its calls as written.
  if (!Semantics.getLangOpts().CUDA) {
    std::vector<Region> Bodies;
    for (const FunctionDecl *Function : Graph.functions()) {
      const auto *Body = cast<CompoundStmt>(Function->getBody());
      Bodies.push_back(
          {Function, {}, {}, {Body->body_begin(), Body->body_end()}, Body});
    }
    lowerLoops(Semantics, Bodies);
  }
  llvm::SetVector<const FunctionDecl *> Called;
  std::vector<Region> All = Regions;
  for (const FunctionDecl *Function : Graph.functions()) {
    const auto Statements = statementsOf(Function->getBody());
    if (!Graph.repeats(Statements))
      continue;
    const auto IsOutside = [&](const Stmt *S) {
      return !Graph.leadsToRegion(*S);
    };
    All.push_back(
        {Function, {}, {}, ArrayRef(Statements).drop_while(IsOutside)});
    Called.insert_range(Graph.calledBy(*Function->getBody()));
  }
  for (size_t Next = 0; Next < Called.size(); ++Next) {
    const FunctionDecl *Function = Called[Next];
    All.push_back({Function, {}, {}, {Function->getBody()}});
    Called.insert_range(Graph.calledBy(*Function->getBody()));
  }
  return All;
}

} // namespace pemap
