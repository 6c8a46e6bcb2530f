#include "Instances.h"

#include "pemap/Frontend/Instances.h"

using namespace clang;

namespace pemap {
namespace {

bool isSame(const Notice &A, const Notice &B) {
  return A.What == B.What && A.Text.Range == B.Text.Range &&
         A.Subject == B.Subject;
}

/// Whether \p A has every notice of \p B, apart from those that fit anywhere.
bool covers(const HostCode &A, const HostCode &B) {
  return llvm::all_of(B.Notices, [&](const Notice &N) {
    return N.isSync() || llvm::any_of(A.Notices, [&](const Notice &Own) {
             return isSame(Own, N);
           });
  });
}

HostCode merged(ArrayRef<HostCode *> Instances) {
  HostCode All;
  for (HostCode *Own : Instances) {
    llvm::append_range(All.Nests, Own->Nests);
    llvm::append_range(All.Callees, Own->Callees);
    for (const Notice &N : Own->Notices)
      if (llvm::none_of(All.Notices,
                        [&](const Notice &Known) { return isSame(Known, N); }))
        All.Notices.push_back(N);
    for (const std::string &Lvalue : Own->Watched)
      if (!llvm::is_contained(All.Watched, Lvalue))
        All.Watched.push_back(Lvalue);
  }
  if (llvm::all_of(Instances, [&](HostCode *Own) { return covers(*Own, All); }))
    return All;
  // What one needs may not compile in another, so nothing stays on the device.
  std::erase_if(All.Nests,
                [](const PlannedNest &Own) { return Own.Facts.Loops.empty(); });
  for (PlannedNest &Own : All.Nests)
    Own.IsAlone = true;
  return {std::move(All.Nests), {}, {}, {}};
}

template <typename Entries, typename Function>
void mergeBy(Entries &All, Function PlaceOf) {
  Entries Merged;
  for (auto &[Owner, Code] : All) {
    SmallVector<HostCode *> Instances;
    for (auto &[Other, Own] : All)
      if (PlaceOf(Other) == PlaceOf(Owner))
        Instances.push_back(&Own);
    if (Instances.front() == &Code)
      Merged.emplace_back(Owner, Instances.size() == 1 ? std::move(Code)
                                                       : merged(Instances));
  }
  All = std::move(Merged);
}

} // namespace

bool sharesText(const FunctionDecl &Function) {
  return Function.getLangOpts().CPlusPlus && instancesOf(Function).size() > 1;
}

bool fitsAnyInstance(const HostCode &Code) {
  return llvm::all_of(Code.Notices, [](const Notice &N) { return N.isSync(); });
}

void mergeInstances(Plan &Planned) {
  mergeBy(Planned.Regions,
          [](const Region &R) { return R.Start.Range.getBegin(); });
  mergeBy(Planned.Callees, [](const FunctionDecl *Callee) {
    return Callee->getBody()->getBeginLoc();
  });
}

} // namespace pemap
