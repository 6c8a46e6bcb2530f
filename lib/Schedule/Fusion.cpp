// A map joins a neighbouring step if they only pass each other values at equal
// coordinates. That makes `sum = 0` and `c[i][j] = alpha * sum` the prologue
// and epilogue of a contraction, and lets sum stay in a register.
#include "Scheduler.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>
#include <set>

using namespace llvm;

namespace pemap {
namespace {

class Fuser {
public:
  Fuser(Problem &P, Nodes All)
      : P(P), All(std::move(All)), Alive(this->All.size(), true) {
    for (const Node &From : this->All) {
      Depends.emplace_back();
      for (const Node &To : this->All)
        Depends.back().push_back(&From < &To && hasEdge(From, To));
    }
  }

  Nodes run() {
    while (joinOne()) {
    }
    for (const size_t First : indices())
      for (const size_t Second : indices())
        if (First != Second && Alive[First] && Alive[Second])
          tryBothWays(First, Second);
    for (size_t Round = 0; Round < All.size(); ++Round)
      for (const size_t From : indices())
        for (const size_t To : indices())
          if (Depends[From][To])
            All[To].Level = std::max(All[To].Level, All[From].Level + 1);
    Nodes Result;
    for (unsigned Level = 0; Level < All.size(); ++Level)
      for (const size_t Index : indices())
        if (All[Index].Level == Level)
          Result.push_back(All[Index]);
    return Result;
  }

private:
  std::vector<size_t> indices() const {
    std::vector<size_t> Own;
    copy_if(seq(All.size()), std::back_inserter(Own),
            [&](size_t Index) { return Alive[Index]; });
    return Own;
  }

  bool hasEdge(const Node &From, const Node &To) const {
    return any_of(From.Slices, [&](const Slice &Source) {
      return any_of(To.Slices, [&](const Slice &Sink) {
        return !P.Graph.between(Source, Sink).is_null();
      });
    });
  }

  /// Whether a path leads from \p From to \p To through another node.
  bool hasDetour(size_t From, size_t To) const {
    SmallSetVector<size_t, 16> Reached;
    Reached.insert(From);
    for (size_t Next = 0; Next < Reached.size(); ++Next)
      for (const size_t Other : indices())
        if (Depends[Reached[Next]][Other] && (Next > 0 || Other != To))
          Reached.insert(Other);
    return Reached.contains(To);
  }

  void merge(size_t Kept, size_t Gone) {
    Alive[Gone] = false;
    for (const size_t Other : indices()) {
      Depends[Kept][Other] =
          Other != Kept && (Depends[Kept][Other] || Depends[Gone][Other]);
      Depends[Other][Kept] =
          Other != Kept && (Depends[Other][Kept] || Depends[Other][Gone]);
    }
  }

  bool joinOne() {
    for (const size_t From : indices())
      for (const size_t To : indices()) {
        if (!Depends[From][To] || hasDetour(From, To) ||
            !Tried
                 .insert(
                     {From, To, All[From].Slices.size(), All[To].Slices.size()})
                 .second)
          continue;
        const auto [Kept, Gone] =
            All[From].Kind == Node::Map && All[To].Kind != Node::Map
                ? std::pair(To, From)
                : std::pair(From, To);
        if (join(All[Kept], All[Gone])) {
          merge(Kept, Gone);
          return true;
        }
      }
    return false;
  }

  /// The values of the axes at which \p Slices run.
  static isl::set placesOf(ArrayRef<Slice> Slices) {
    isl::set Places;
    for (const Slice &Own : Slices) {
      isl::multi_aff Place =
          Own.Domain.space().add_unnamed_tuple(0).zero_multi_aff();
      for (const unsigned Dimension : Own.Axes)
        Place = Place.flat_range_product(dimensionOf(Own.Domain, Dimension));
      const isl::set Part = Own.Domain.apply(Place.as_map());
      Places = Places.is_null() ? Part : Places.unite(Part);
    }
    return Places;
  }

  bool isAligned(const Slice &From, const Slice &To) const {
    const auto Pairs = P.Graph.between(From, To);
    return Pairs.is_null() ||
           all_of(zip(From.Axes, To.Axes), [&](const auto &Own) {
             return agreeIn(Pairs, std::get<0>(Own), std::get<1>(Own));
           });
  }

  bool fits(const Node &Into, ArrayRef<Slice> New) const {
    for (const Slice &Own : New)
      for (const Slice &Old : Into.Slices)
        if (!isAligned(Own, Old) || !isAligned(Old, Own))
          return false;
    const isl::set Old = placesOf(Into.Slices), Added = placesOf(New);
    const bool IsCollapsed =
        Into.Kind == Node::Contract &&
        (Into.Form.Rows.size() > 1 || Into.Form.Columns.size() > 1 ||
         freeDimensions(Into.Slices[0], Into.Slices[0].Axes).size() > 1);
    return Added.is_subset(Old) || (!IsCollapsed && Old.is_subset(Added));
  }

  /// The copy of a last value runs at one corner of the step that computes it.
  void borrowAxes(Node &Map, const Node &From) const {
    Slice &Own = Map.Slices.front();
    if (Map.Slices.size() > 1 ||
        P.Storage.Actions[Own.Leaf].Kind != Action::Restores)
      return;
    for (const Slice &Writer : From.Slices)
      if (P.leafOf(Writer).Text.Position == P.leafOf(Own).Text.Position &&
          freeDimensions(Own, Writer.Axes).empty())
        Own.Axes = Writer.Axes;
  }

  bool join(Node &Into, Node Map) const {
    borrowAxes(Map, Into);

    const size_t Rank = Map.Slices.front().Axes.size();
    if (Map.Kind != Node::Map ||
        !is_contained({Node::Map, Node::Reduce, Node::Contract}, Into.Kind) ||
        Into.Slices.front().Axes.size() != Rank)
      return false;
    if (Into.Kind != Node::Map) {
      // Operands are read at any time, by any thread.
      const Slice &Update = Into.Slices.front();
      if (Map.Span > 0 || any_of(Map.Slices, [&](const Slice &Own) {
            return P.leafOf(Own).HasLongLoop ||
                   !P.Graph.between(Own, Update, DependenceGraph::ToOperand)
                        .is_null() ||
                   !P.Graph.between(Update, Own, DependenceGraph::FromOperand)
                        .is_null();
          }))
        return false;
    }
    std::vector<size_t> Order(Rank);
    std::iota(Order.begin(), Order.end(), 0);
    do {
      SliceList New = Map.Slices;
      for (auto [Own, Old] : zip(New, Map.Slices))
        for (const auto [To, From] : enumerate(Order))
          Own.Axes[To] = Old.Axes[From];
      if (fits(Into, New) &&
          (Into.Kind == Node::Map || staysAside(Into, New))) {
        append_range(Into.Slices, New);
        Into.Span = std::max(Into.Span, Map.Span);
        return true;
      }
    } while (std::ranges::next_permutation(Order).found);
    return false;
  }

  /// Whether each slice can run wholly before or wholly after the update.
  bool staysAside(const Node &Into, ArrayRef<Slice> New) const {
    SliceList Together = Into.Slices;
    append_range(Together, New);
    return any_of(P.Graph.components(Together), [&](const SliceList &Own) {
      return Own.size() == 1 && Own[0].Leaf == Together[0].Leaf &&
             Own[0].Domain.is_equal(Together[0].Domain);
    });
  }

  /// The read-only array that \p Own walks along its terms, or its outputs.
  std::optional<unsigned> matrixOf(const Node &Own, bool AlongTerms) const {
    const Slice &Update = Own.Slices.front();
    if (Own.Kind != Node::Reduce || Update.Axes.size() != 1)
      return std::nullopt;
    const unsigned Term = freeDimensions(Update, Update.Axes).front();
    for (const Reference &R : P.leafOf(Update).References)
      if (R.Strides[AlongTerms ? Term : Update.Axes[0]] == Stride::Adjacent &&
          R.Strides[AlongTerms ? Update.Axes[0] : Term] == Stride::Far)
        return R.Storage;
    return std::nullopt;
  }

  void tryBothWays(size_t Rows, size_t Columns) {
    const std::optional<unsigned> Matrix = matrixOf(All[Rows], true);
    if (!Matrix || Matrix != matrixOf(All[Columns], false) ||
        Depends[Rows][Columns] || Depends[Columns][Rows] ||
        hasDetour(Rows, Columns) || hasDetour(Columns, Rows))
      return;
    Slice OfRow = All[Rows].Slices.front(),
          OfColumn = All[Columns].Slices.front();
    OfRow.Axes.push_back(freeDimensions(OfRow, OfRow.Axes).front());
    OfColumn.Axes.insert(OfColumn.Axes.begin(),
                         freeDimensions(OfColumn, OfColumn.Axes).front());
    const isl::set Places = placesOf(OfRow);
    const isl::set OfRows = placesOf(All[Rows].Slices),
                   OfColumns = placesOf(All[Columns].Slices);
    if (!Places.is_equal(placesOf(OfColumn)) ||
        !OfRows.params().is_equal(OfColumns.params()) ||
        !Places.is_equal(OfRows.product(OfColumns).flatten()))
      return;
    Node Both{Node::BothWays, All[Rows].Slices, 0, {All[Rows], All[Columns]}};
    append_range(Both.Slices, All[Columns].Slices);
    All[Rows] = std::move(Both);
    merge(Rows, Columns);
  }

  Problem &P;
  Nodes All;
  std::vector<bool> Alive;
  std::vector<std::vector<bool>> Depends;
  std::set<std::array<size_t, 4>> Tried;
};

} // namespace

Nodes fuse(Problem &P, Nodes All) { return Fuser(P, std::move(All)).run(); }

} // namespace pemap
