#ifndef PEMAP_LIB_PLAN_HOSTPLANNER_H
#define PEMAP_LIB_PLAN_HOSTPLANNER_H

#include "Effects.h"
#include "NestFinder.h"

namespace pemap {

/// The host code of each callee with nests; nothing where it cannot be edited.
using CalleePlans =
    std::map<const clang::FunctionDecl *, std::optional<HostCode>>;

/// Plans the statements of one region or callee, so that the host sees one
/// memory although data stays on the device between nests. Each statement gets
/// the cheapest of: nothing, a notice for each access, one device thread, or
/// fetching everything first.
class HostPlanner {
public:
  HostPlanner(const PlanningContext &Context, NestFinder &Finder,
              CalleePlans &Callees, const clang::FunctionDecl &Owner)
      : Context(Context), Finder(Finder), Callees(Callees), Owner(Owner) {}

  std::optional<HostCode>
  planRegion(llvm::ArrayRef<const clang::Stmt *> Statements);

private:
  std::optional<HostCode> planCallee();
  const std::optional<HostCode> &planOf(const clang::FunctionDecl &Callee);

  bool statement(const clang::Stmt &S);
  bool precisely(const clang::Stmt &S);
  bool control(const clang::Stmt &S);
  bool declaration(const clang::DeclStmt &S);
  bool expression(const clang::Stmt &S);
  bool expressionOrSync(const clang::Expr *E);
  bool onOneThread(const clang::Stmt &S, const Effects &Touches);
  bool addNest(const Nest &Facts);
  bool syncBefore(const clang::Stmt &S);
  void watchNamed(const Effects &Touches);
  bool needsWatch(const clang::VarDecl &Variable) const;
  bool hasHiddenLifetime(const clang::Stmt &S) const;
  bool leaves(const clang::Stmt &S) const;
  std::optional<std::string> remainingTrips(const LoopSyntax &Loop) const;

  /// Runs \p Attempt, and takes back what it planned if it fails.
  bool attempt(llvm::function_ref<bool()> Attempt);

  const PlanningContext &Context;
  NestFinder &Finder;
  CalleePlans &Callees;
  const clang::FunctionDecl &Owner;

  HostCode Code;
  bool InCallee = false;
  unsigned LoopDepth = 0;
  bool NestFollows = true;
  /// The region's own statements, the jumps that leave it, and its variables.
  llvm::ArrayRef<const clang::Stmt *> TopLevel;
  llvm::SmallVector<const clang::Stmt *> Exits;
  llvm::SmallVector<const clang::VarDecl *> Declared;
};

} // namespace pemap

#endif // PEMAP_LIB_PLAN_HOSTPLANNER_H
