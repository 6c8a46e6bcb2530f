#include "Callers.h"

#include "Effects.h"
#include "pemap/Frontend/TaggedModule.h"
#include "pemap/Plan/Plan.h"

#include "clang/AST/DeclCXX.h"

using namespace clang;

namespace pemap {

/// The user's definitions whose text serves one function.
static void collectFunctions(const DeclContext &Scope,
                             std::vector<const FunctionDecl *> &Into) {
  for (const Decl *D : Scope.decls()) {
    if (D->getASTContext().getSourceManager().isInSystemHeader(
            D->getLocation()))
      continue;
    const auto *Function = dyn_cast<FunctionDecl>(D);
    if (isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl>(D))
      collectFunctions(*cast<DeclContext>(D), Into);
    else if (Function && Function->doesThisDeclarationHaveABody() &&
             isa_and_present<CompoundStmt>(Function->getBody()) &&
             isAnalysable(*Function) && !Function->isTemplated() &&
             !Function->isTemplateInstantiation() && !Function->isConstexpr())
      Into.push_back(Function);
  }
}

Callers::Callers(ASTContext &Context, ArrayRef<const Region *> Regions) {
  for (const Region *R : Regions)
    if (!R->Statements.empty())
      ByFirstStatement[R->Statements.front()] = R;
  if (ByFirstStatement.empty())
    return;
  std::vector<const FunctionDecl *> All;
  collectFunctions(*Context.getTranslationUnitDecl(), All);
  for (bool Grew = true; std::exchange(Grew, false);)
    for (const FunctionDecl *Function : All)
      if (!Functions.contains(Function) && leadsToRegion(*Function->getBody()))
        Grew = Functions.insert(Function);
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

std::vector<Region> withSurroundings(ASTContext &Context,
                                     ArrayRef<Region> Regions) {
  const Callers Graph(Context,
                      llvm::to_vector(llvm::make_pointer_range(Regions)));
  llvm::SetVector<const FunctionDecl *> Called;
  std::vector<Region> All = Regions;
  for (const FunctionDecl *Function : Graph.functions()) {
    const auto Statements = statementsOf(Function->getBody());
    if (!Graph.repeats(Statements))
      continue;
    const auto IsOutside = [&](const Stmt *S) {
      return !Graph.leadsToRegion(*S);
    };
    ArrayRef<const Stmt *> Span = ArrayRef(Statements).drop_while(IsOutside);
    while (IsOutside(Span.back()))
      Span = Span.drop_back();
    All.push_back({Function, {}, {}, Span});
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
