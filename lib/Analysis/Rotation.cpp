#include "pemap/Analysis/Rotation.h"

#include "Evaluator.h"
#include "pemap/Frontend/Cxx.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace clang;

namespace pemap {
namespace {

/// The offset within \p Own of the value that \p In loads, if it is there.
std::optional<int64_t> offsetIn(const Handle &Own, const Input &In,
                                const std::map<InputId, Input> &Inputs) {
  if (In.Kind != Input::Load ||
      Inputs.at(In.From->Base).Kind != Input::Address ||
      Inputs.at(In.From->Base).Variable != Own.Variable || !In.From->Member)
    return std::nullopt;
  const Part &Loaded = *In.From->Member;
  if (!Own.Member)
    return Loaded.Offset;
  if (Loaded.Path.empty() || Loaded.Path.front().Field != Own.Member)
    return std::nullopt;
  const ASTContext &Context = Own.Member->getASTContext();
  return Loaded.Offset -
         Context.toCharUnitsFromBits(Context.getFieldOffset(Own.Member))
             .getQuantity();
}

} // namespace

std::optional<Handle> handleNamedBy(const Stmt *S) {
  if (isa<CXXThisExpr>(S))
    return Handle{aliasNamedBy(S)};
  const VarDecl *Root =
      isa<DeclRefExpr, MemberExpr>(S) ? namedObject(cast<Expr>(S)) : nullptr;
  const auto *Member = dyn_cast<MemberExpr>(S);
  if (!Root || (Member && !isa<DeclRefExpr, CXXThisExpr>(
                              Member->getBase()->IgnoreParens())))
    return std::nullopt;
  return Handle{Root,
                Member ? cast<FieldDecl>(Member->getMemberDecl()) : nullptr};
}

std::vector<unsigned> Rotation::cycleOf(unsigned Index) const {
  std::vector<unsigned> Cycle = {Index};
  while (Next[Cycle.back()] != Index)
    Cycle.push_back(Next[Cycle.back()]);
  return Cycle;
}

unsigned Rotation::period() const {
  size_t Steps = 1;
  for (const unsigned Index : Next)
    Steps = std::lcm(Steps, cycleOf(Index).size());
  return Steps;
}

bool Rotation::overlaps(const Handle &Other) const {
  return llvm::any_of(Handles, [&](const Handle &Own) {
    return Own.Variable == Other.Variable &&
           (!Other.Member || !Own.Member || Own.Member == Other.Member);
  });
}

std::optional<std::vector<std::vector<InputId>>>
Rotation::basesIn(const std::map<InputId, Input> &Inputs) const {
  std::vector<std::vector<InputId>> All;
  for (const Handle &Own : Handles) {
    std::vector<InputId> &Chain = All.emplace_back();
    // A family's input is made after its table's.
    for (const auto &[Id, In] : Inputs)
      if (const std::optional<int64_t> Offset = offsetIn(Own, In, Inputs)) {
        if (*Offset != 0 || !Chain.empty())
          return std::nullopt;
        Chain.push_back(Id);
      } else if (In.Kind == Input::Rows && !Chain.empty() &&
                 In.Source == Chain.back()) {
        Chain.push_back(Id);
      }
    if (Chain.empty() || Chain.size() != All.front().size())
      return std::nullopt;
  }
  return All;
}

bool Rotation::widen(Nest &Facts) const {
  const auto Bases = basesIn(Facts.Inputs);
  if (!Bases)
    return false;
  const auto Find = [&](InputId Base) {
    return llvm::find_if(Facts.Arrays,
                         [&](const Array &Own) { return Own.Base == Base; });
  };
  for (const auto [Index, Chain] : llvm::enumerate(*Bases))
    for (const unsigned Other : cycleOf(Index))
      for (const auto [Into, From] : llvm::zip(Chain, (*Bases)[Other])) {
        const auto Own = Find(Into), Theirs = Find(From);
        if (Own == Facts.Arrays.end() || Theirs == Facts.Arrays.end() ||
            Own->Unit != Theirs->Unit || !Own->Companions.empty())
          return false;
        unite(Own->Boxes, std::vector(Theirs->Boxes));
      }

  // Another name for a handle would change with it.
  for (const std::vector<InputId> &Chain : *Bases)
    for (const auto &[Id, In] : Facts.Inputs)
      if (In.Kind == Input::Load && In.Type->isPointerType() &&
          llvm::none_of(*Bases, [&](const auto &Own) { return Own[0] == Id; }))
        Facts.Guards.push_back(
            llvm::formatv("${0} != ${1}", Id, Chain.front()));
  return true;
}

} // namespace pemap
