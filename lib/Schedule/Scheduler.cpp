// Leaves that do not depend on each other in a cycle get loops of their own.
// Each cycle then runs along the axes that none of its dependences cross, or
// inside a sequential loop that carries some of them, where the search starts
// again.
#include "Scheduler.h"

#include "llvm/ADT/SmallPtrSet.h"

using namespace llvm;

namespace pemap {
namespace {

/// As the skeletons' boxes have.
constexpr size_t MaxAxes = 4, MaxOutputAxes = 3;

unsigned serialLoops(const SliceList &Component) {
  size_t Most = 0;
  for (const Slice &Own : Component)
    Most = std::max(Most, freeDimensions(Own, Own.Axes, Extent::Block).size());
  return Most;
}

/// A Contract or a Reduce, if \p Own only depends on itself through the element
/// that it updates.
std::optional<Node> asAccumulation(Problem &P, Slice Own) {
  const Leaf &Does = P.leafOf(Own);
  if (!Does.Updates ||
      !P.Graph.between(Own, Own, DependenceGraph::FromOperand).is_null() ||
      !P.Graph.between(Own, Own, DependenceGraph::ToOperand).is_null() ||
      none_of(Does.Updates->References,
              [&](unsigned Index) { return Does.References[Index].Always; }) ||
      !Own.Domain.is_equal(hullOf(Own.Domain)))
    return std::nullopt;
  const std::vector<unsigned> Terms = freeDimensions(Own, Own.Axes);
  Own.Domain = hullOf(Own.Domain);
  // The element is loaded and stored where only the axes have values.
  llvm::SmallPtrSet<const clang::VarDecl *, 8> Named;
  walkThrough(Does.Updates->Spellings.front(), P.Model.Definitions,
              [&](const clang::Stmt *S) {
                Named.insert(variableNamedBy(S));
                return true;
              });
  for (unsigned Dimension = 0; Dimension < Own.Domain.tuple_dim(); ++Dimension)
    if ((Named.contains(P.counterOf(Own, Dimension)) ||
         movesCell(Does, Dimension)) &&
        extentOf(Own, Dimension, Own.Axes) != Extent::Fixed)
      return std::nullopt;
  if (std::optional<ContractionForm> Form = findContraction(P, Own))
    return Node{.Kind = Node::Contract, .Slices = {Own}, .Form = *Form};
  if (Does.Updates->Regroups && Terms.size() == 1 &&
      Own.Axes.size() <= MaxOutputAxes)
    return Node{Node::Reduce, {Own}};
  return std::nullopt;
}

/// One block of threads for each stretch of the long axis, or one for all.
std::optional<Node> asTiles(Problem &P, const SliceList &Component,
                            Surroundings Where) {
  Node Own{Node::Tiles, Component, 1};
  SliceList Inner = Component;
  const Slice &First = Component.front();
  const auto Long = find_if(First.Axes, [&](unsigned Dimension) {
    return extentOf(First, Dimension) == Extent::Long;
  });
  if (Long != First.Axes.end()) {
    const auto Index = Long - First.Axes.begin();
    const unsigned Start = P.Text.add(P.counterOf(First, *Long), "_tile");
    Own.Last = P.Text.add(nullptr);
    isl::set Values = isl::set::empty(Where.Context.space());
    for (Slice &Part : Inner) {

      Values =
          Values.unite(bound(Part.Domain, Part.Axes[Index], Start).params());
      Part.Domain = within(Part.Domain, Part.Axes[Index], Start, Own.Last);
    }
    Own.Along = P.Text.stretch(Start, Own.Last, Values, Where.Context);
  }
  for (Slice &Part : Inner) {
    Part.Axes.clear();
    Part.Domain = Part.Domain.intersect_params(Where.Context);
  }
  Where.Within = Surroundings::InTile;
  Own.Inside = Where.Context;
  Own.Children = schedule(P, Inner, Where);
  return Own;
}

/// Whether the user's outermost loop here is one of the axes. Its iterations
/// then each keep to their own data, which a sequential loop around would not.
bool isParallelAsWritten(const SliceList &Component) {
  return all_of(Component, [](const Slice &Own) {
    return !Own.Axes.empty() &&
           freeDimensions(Own, {}).front() == Own.Axes[0] &&
           extentOf(Own, Own.Axes[0]) >= Extent::Block;
  });
}

Node nodeFor(Problem &P, const SliceList &Component,
             const Surroundings &Where) {
  Node Map{Node::Map, Component};
  findAxes(P, Map.Slices);
  Map.Span = serialLoops(Map.Slices);
  if (Map.Span == 0)
    return Map;
  if (Component.size() == 1)
    if (std::optional<Node> Own = asAccumulation(P, Map.Slices.front()))
      return *Own;
  if (Where.Within == Surroundings::InBlock)
    return *asTiles(P, Map.Slices, Where);
  if (Map.Span == 1 ||
      (Where.Within == Surroundings::Whole && isParallelAsWritten(Map.Slices)))
    return Map;
  std::optional<Node> Sequence = findSequence(P, Component, Where);
  return Sequence && Sequence->Span < Map.Span ? *Sequence : Map;
}

} // namespace

void findAxes(const Problem &P, SliceList &Component) {
  const DependenceGraph::Matrix Edges = P.Graph.among(Component);
  for (bool Found = true; Found && Component.front().Axes.size() < MaxAxes;) {
    std::vector<std::vector<unsigned>> Options;
    for (const Slice &Own : Component) {
      Options.emplace_back();
      for (unsigned Dimension = 0; Dimension < Own.Domain.tuple_dim();
           ++Dimension)
        if (extentOf(Own, Dimension, Own.Axes) != Extent::Fixed)
          Options.back().push_back(Dimension);
    }
    Found = false;
    forEachChoice(Options, Edges, agreeIn, [&](ArrayRef<unsigned> Choice) {
      for (auto [Own, Dimension] : zip(Component, Choice))
        Own.Axes.push_back(Dimension);
      return Found = true;
    });
  }
}

unsigned spanOf(ArrayRef<Node> All) {
  unsigned Most = 0;
  for (const Node &Own : All)
    Most = std::max(Most, Own.Span);
  return Most;
}

Nodes schedule(Problem &P, const SliceList &Slices, const Surroundings &Where) {
  Nodes All;
  for (const SliceList &Component : P.Graph.components(Slices))
    All.push_back(nodeFor(P, Component, Where));
  return fuse(P, std::move(All));
}

} // namespace pemap
