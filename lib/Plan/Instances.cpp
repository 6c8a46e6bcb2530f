#include "Instances.h"

#include "Callers.h"
#include "Effects.h"
#include "FileFacts.h"
#include "pemap/Frontend/Instances.h"
#include "pemap/Rewrite/SourceEdits.h"

using namespace clang;

namespace pemap {
namespace {

bool isSame(const Notice &A, const Notice &B) {
  return A.What == B.What && A.Text.Range == B.Text.Range &&
         A.Subject == B.Subject && A.Arguments == B.Arguments;
}

/// Whether \p N, which another instantiation needs, compiles in \p Function and
/// changes nothing there.
bool isHarmlessIn(const Notice &N, const FunctionDecl &Function) {
  switch (N.What) {
  case Notice::WatchAfter:
  case Notice::WatchAfterControl:
    return !StringRef(N.Subject).contains('.');
  case Notice::CallBefore:
  case Notice::CallBeforeStatement:
    return N.Arguments.empty();
  case Notice::Wait:
    return true;
  case Notice::Read:
  case Notice::Write:
    return N.Subject.empty() &&
           !contains(Function.getBody(), [&](const Stmt *S) {
             const auto *E = dyn_cast<Expr>(S);
             return E && E->getSourceRange() == N.Text.Range &&
                    E == E->IgnoreUnlessSpelledInSource() &&
                    (!E->isLValue() || E->getObjectKind() != OK_Ordinary);
           });
  default:
    return N.isSync();
  }
}

using InstancePlan = std::pair<const FunctionDecl *, const HostCode *>;

bool admits(const InstancePlan &Own, const HostCode &Other) {
  const auto Admits = [&](const Notice &N) {
    return llvm::any_of(
               Own.second->Notices,
               [&](const Notice &Known) { return isSame(Known, N); }) ||
           isHarmlessIn(N, *Own.first);
  };
  return llvm::all_of(Other.Notices, Admits) &&
         llvm::all_of(Other.Watched, [&](const std::string &Lvalue) {
           return !StringRef(Lvalue).contains('.') ||
                  llvm::is_contained(Own.second->Watched, Lvalue);
         });
}

HostCode merged(ArrayRef<InstancePlan> Instances) {
  HostCode All;
  for (const HostCode *Own : llvm::make_second_range(Instances)) {
    llvm::append_range(All.Nests, Own->Nests);
    llvm::append_range(All.Callees, Own->Callees);
    for (const Notice &N : Own->Notices) {
      const auto Known = llvm::find_if(
          All.Notices, [&](const Notice &Old) { return isSame(Old, N); });
      if (Known == All.Notices.end())
        All.Notices.push_back(N);
      else if (Known->Repeats != N.Repeats)
        Known->Repeats.clear();
    }
    for (const std::string &Lvalue : Own->Watched)
      if (!llvm::is_contained(All.Watched, Lvalue))
        All.Watched.push_back(Lvalue);
  }
  if (agree(Instances))
    return All;
  // What one needs may not compile in another, so nothing stays on the device.
  std::erase_if(All.Nests,
                [](const PlannedNest &Own) { return !Own.Facts.isParallel(); });
  for (PlannedNest &Own : All.Nests)
    Own.IsAlone = true;
  return {std::move(All.Nests), {}, {}, {}};
}

const FunctionDecl *functionOf(const Region &R) { return R.Function; }
const FunctionDecl *functionOf(const FunctionDecl *Function) {
  return Function;
}

template <typename Entries, typename Function>
void mergeBy(Entries &All, Function PlaceOf) {
  Entries Merged;
  for (auto &[Owner, Code] : All) {
    SmallVector<InstancePlan> Instances;
    for (auto &[Other, Own] : All)
      if (PlaceOf(Other) == PlaceOf(Owner))
        Instances.emplace_back(functionOf(Other), &Own);
    if (Instances.front().second == &Code)
      Merged.emplace_back(Owner, Instances.size() == 1 ? std::move(Code)
                                                       : merged(Instances));
  }
  All = std::move(Merged);
}

} // namespace

bool sharesText(const FunctionDecl &Function) {
  return Function.getLangOpts().CPlusPlus && instancesOf(Function).size() > 1;
}

bool expandsPack(const FunctionDecl &Function) {
  const FunctionDecl *Pattern = Function.getTemplateInstantiationPattern();
  return Pattern && (llvm::any_of(Pattern->parameters(),
                                  [](const ParmVarDecl *P) {
                                    return P->isParameterPack();
                                  }) ||
                     contains(Pattern->getBody(),
                              llvm::IsaPred<CXXFoldExpr, PackExpansionExpr>));
}

SmallVector<const FunctionDecl *> withInstances(const FunctionDecl &Function) {
  if (!sharesText(Function))
    return {&Function};
  return llvm::to_vector(instancesOf(Function));
}

std::optional<std::vector<Notice>> keepOwnCopy(const PlanningContext &Context,
                                               const Callers &Graph,
                                               const FunctionDecl &Function) {
  const auto All = withInstances(Function);
  if (llvm::none_of(All, [](const FunctionDecl *Own) {
        return (Own->isInlined() || Own->isTemplateInstantiation()) &&
               Own->isExternallyVisible();
      }))
    return std::vector<Notice>();
  auto Declarations = inlinableDeclarations(Function, Context.Pragmas);
  std::vector<Notice> Edits;
  const bool CanInline =
      Declarations &&
      llvm::none_of(
          All,
          [&](const FunctionDecl *Own) { return Graph.isRecursive(*Own); }) &&
      llvm::all_of(*Declarations, [&](const FunctionDecl *Own) {
        const SourceLocation Start = Own->getTypeSpecStartLoc();
        Edits.push_back({Notice::AlwaysInline,
                         {Start, {}},
                         Own->isInlined() ? "" : "inline "});
        return Start.isValid() && !Own->getFriendObjectKind() &&
               !Own->isLocalExternDecl() && Context.Edits.canWrap(Start);
      });
  if (CanInline)
    return Edits;
  // What a source file defines is taken to be defined nowhere else.
  if (llvm::none_of(
          All, [](const FunctionDecl *Own) { return hasOtherCopies(*Own); }))
    return std::vector<Notice>();
  return std::nullopt;
}

bool fitsAnyInstance(const HostCode &Code) {
  return llvm::all_of(Code.Notices, [](const Notice &N) { return N.isSync(); });
}

bool agree(ArrayRef<InstancePlan> Plans) {
  return llvm::all_of(Plans, [&](const InstancePlan &Own) {
    return llvm::all_of(Plans, [&](const InstancePlan &Other) {
      return &Other == &Own || admits(Own, *Other.second);
    });
  });
}

void mergeInstances(Plan &Planned) {
  mergeBy(Planned.Regions,
          [](const Region &R) { return R.Start.Range.getBegin(); });
  for (auto *Functions : {&Planned.Callees, &Planned.Frames})
    mergeBy(*Functions, [](const FunctionDecl *Function) {
      return Function->getBody()->getBeginLoc();
    });
}

} // namespace pemap
