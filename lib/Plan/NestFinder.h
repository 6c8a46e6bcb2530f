#ifndef PEMAP_LIB_PLAN_NESTFINDER_H
#define PEMAP_LIB_PLAN_NESTFINDER_H

#include "pemap/Plan/Plan.h"

namespace pemap {

/// Finds the outermost parallel loops under a statement, through its calls too,
/// and keeps the verdict on every loop that it tried.
class NestFinder {
public:
  NestFinder(const PlanningContext &Context, llvm::ArrayRef<Region> Regions)
      : Context(Context), Regions(Regions) {}

  bool hasNests(const clang::Stmt &S, const clang::FunctionDecl &Owner);
  bool hasNests(const clang::FunctionDecl &Callee);

  /// Null if \p S is no loop, or was not tried.
  const Verdict *verdictOn(const clang::Stmt &S) const;

  /// The schedule to offer before \p S and its nests; null if there is none.
  const Nest *scheduleOf(const clang::Stmt &S) const;

  /// Null unless that schedule leaves the end of each step to the host.
  std::shared_ptr<Split> rotationOf(const clang::Stmt &Loop) const {
    return Rotations.lookup(&Loop);
  }

  /// Null unless the verdict on \p Loop is on a part of it.
  std::shared_ptr<Split> splitOf(const clang::Stmt &Loop) const {
    return Splits.lookup(&Loop);
  }

  /// Null if \p S cannot be described as the work of one thread.
  const Nest *asSerial(const clang::Stmt &S, const clang::FunctionDecl &Owner);

  /// Nothing if text cannot go around \p S.
  std::optional<StatementText> textOf(const clang::Stmt &S) const;

  /// Whether the program's own OpenMP threads may each run \p S.
  bool isUnderOpenMp(const clang::Stmt &S) const;

  /// Whether a directive in its function encloses \p R. Its threads would share
  /// the function's one record of the run.
  bool isUnderOpenMp(const Region &R) const;

  /// Fails if no host code can name a global that \p Into needs.
  bool findHiddenGlobals(PlannedNest &Into) const;

private:
  bool search(const clang::Stmt &S, const clang::FunctionDecl &Owner);
  Verdict judge(const clang::Stmt &Loop, const clang::FunctionDecl &Owner);
  bool trySchedule(const clang::Stmt &Loop, const clang::FunctionDecl &Owner);
  bool isPlainUnderOpenMp(const clang::Stmt &Loop) const;
  std::vector<Pragma> pragmasBefore(const clang::Stmt &S) const;

  const PlanningContext &Context;
  llvm::ArrayRef<Region> Regions;
  std::map<const clang::Stmt *, Verdict> Verdicts, SerialVerdicts;
  llvm::DenseMap<const clang::Stmt *, std::shared_ptr<Split>> Splits, Rotations;
  std::map<const clang::Stmt *, Nest> Schedules;
  /// The loops inside those.
  llvm::DenseSet<const clang::Stmt *> Scheduled;
  std::map<const void *, bool> Searched;
};

} // namespace pemap

#endif // PEMAP_LIB_PLAN_NESTFINDER_H
