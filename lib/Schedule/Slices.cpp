#include "Slices.h"

#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace pemap {
namespace {

constexpr int ShortExtent = 8;

isl::map equated(isl::map Pairs, unsigned From, unsigned To) {
  return isl::manage(isl_map_equate(Pairs.release(), isl_dim_in,
                                    static_cast<int>(From), isl_dim_out,
                                    static_cast<int>(To)));
}

void add(isl::map &Into, const isl::map &Pairs) {
  Into = Into.is_null() ? Pairs : Into.unite(Pairs);
}

bool isUpdated(const Leaf &Own, size_t Reference) {
  return Own.Updates && is_contained(Own.Updates->References, Reference);
}

} // namespace

isl::set Slice::at(ArrayRef<unsigned> Coordinates) const {
  isl::set Points = Domain;
  for (const auto [Dimension, Coordinate] : zip(Axes, Coordinates))
    Points = bound(Points, Dimension, Coordinate);
  return Points;
}

Extent extentOf(const Slice &Own, unsigned Dimension, ArrayRef<unsigned> Held) {
  isl::map Pairs = isl::manage(
      isl_map_from_domain_and_range(Own.Domain.copy(), Own.Domain.copy()));
  for (const unsigned Other : Held)
    Pairs = equated(Pairs, Other, Other);
  const isl::set Both = Pairs.wrap().flatten();
  const isl::aff Distance =
      dimensionOf(Both, Dimension)
          .sub(dimensionOf(Both, Own.Domain.tuple_dim() + Dimension));
  const auto Reaches = [&](int Least) {
    return !Both.is_disjoint(
        Distance.ge_set(Both.space().zero_aff_on_domain().add_constant(Least)));
  };
  if (Reaches(BlockLength))
    return Extent::Long;
  return Reaches(ShortExtent) ? Extent::Block
         : Reaches(1)         ? Extent::Short
                              : Extent::Fixed;
}

std::vector<unsigned> freeDimensions(const Slice &Own,
                                     std::vector<unsigned> Held, Extent Least) {
  std::vector<unsigned> Free;
  for (unsigned Dimension = 0; Dimension < Own.Domain.tuple_dim();
       ++Dimension) {
    if (is_contained(Held, Dimension))
      continue;
    if (extentOf(Own, Dimension, Held) >= Least)
      Free.push_back(Dimension);
    Held.push_back(Dimension);
  }
  return Free;
}

bool movesCell(const Leaf &Update, unsigned Dimension) {
  return isl_multi_aff_involves_dims(
      Update.References[Update.Updates->References.front()].Subscripts.get(),
      isl_dim_in, Dimension, 1);
}

bool agreeIn(const isl::map &Pairs, unsigned From, unsigned To) {
  return Pairs.is_subset(equated(isl::map::universe(Pairs.space()), From, To));
}

DependenceGraph::DependenceGraph(const Scop &Model) {
  for (const auto [First, From] : enumerate(Model.Leaves))
    for (const auto [Second, To] : enumerate(Model.Leaves)) {
      std::array<Nullable<isl::map>, 4> Own;
      for (const auto [A, Source] : enumerate(From.References))
        for (const auto [B, Sink] : enumerate(To.References)) {
          if (Source.Storage != Sink.Storage || !(Source.Writes || Sink.Writes))
            continue;
          const isl::map Pairs = Source.Cells.apply_range(Sink.Cells.reverse());
          const bool Regroups = First == Second && isUpdated(From, A) &&
                                isUpdated(To, B) && From.Updates->Regroups;
          add(Own[Any], Pairs);
          if (!Regroups)
            add(Own[Ordering], Pairs);
          if (!isUpdated(From, A))
            add(Own[FromOperand], Pairs);
          if (!isUpdated(To, B))
            add(Own[ToOperand], Pairs);
        }
      if (Own[Any].is_null())
        continue;
      const isl::map Earlier = isl::manage(isl_map_lex_lt_map(
          From.Time.as_map().release(), To.Time.as_map().release()));
      for (isl::map &Pairs : Own)
        if (!Pairs.is_null())
          Pairs = Pairs.coalesce().intersect(Earlier).coalesce();
      Edges[{First, Second}] = Own;
    }
}

Nullable<isl::map> DependenceGraph::between(const Slice &From, const Slice &To,
                                            Kind Which) const {
  const auto Found = Edges.find({From.Leaf, To.Leaf});
  if (Found == Edges.end() || Found->second[Which].is_null())
    return {};
  const isl::map Pairs = Found->second[Which]
                             .intersect_domain(From.Domain)
                             .intersect_range(To.Domain);
  if (Pairs.is_empty())
    return {};
  return Pairs;
}

DependenceGraph::Matrix DependenceGraph::among(ArrayRef<Slice> Slices,
                                               Kind Which) const {
  Matrix All(Slices.size());
  for (auto [Row, From] : zip(All, Slices))
    for (const Slice &To : Slices)
      Row.push_back(between(From, To, Which));
  return All;
}

std::vector<SliceList>
DependenceGraph::components(ArrayRef<Slice> Slices) const {
  const size_t Count = Slices.size();
  std::vector Reaches(Count, std::vector<bool>(Count));
  for (size_t From = 0; From < Count; ++From)
    for (size_t To = 0; To < Count; ++To)
      Reaches[From][To] =
          From == To || !between(Slices[From], Slices[To]).is_null();
  for (size_t Via = 0; Via < Count; ++Via)
    for (size_t From = 0; From < Count; ++From)
      for (size_t To = 0; To < Count && Reaches[From][Via]; ++To)
        Reaches[From][To] = Reaches[From][To] || Reaches[Via][To];

  std::vector<SliceList> All;
  std::vector<bool> Placed(Count);
  const std::function<void(size_t)> Place = [&](size_t Own) {
    for (size_t Other = 0; Other < Count; ++Other)
      if (!Placed[Other] && Reaches[Other][Own] && !Reaches[Own][Other])
        Place(Other);
    if (Placed[Own])
      return;
    All.emplace_back();
    for (size_t Other = 0; Other < Count; ++Other)
      if (Reaches[Other][Own] && Reaches[Own][Other]) {
        Placed[Other] = true;
        All.back().push_back(Slices[Other]);
      }
  };
  for (size_t Own = 0; Own < Count; ++Own)
    Place(Own);
  return All;
}

void forEachChoice(
    ArrayRef<std::vector<unsigned>> Options,
    const DependenceGraph::Matrix &Edges,
    function_ref<bool(const isl::map &, unsigned, unsigned)> Fits,
    function_ref<bool(ArrayRef<unsigned>)> Found) {
  // isl's budget does not see the steps whose answers are remembered.
  constexpr unsigned MaxSteps = 10000;
  unsigned Steps = 0;
  std::map<std::array<size_t, 4>, bool> Known;
  std::vector<unsigned> Choice;
  const auto Holds = [&](size_t From, size_t To) {
    if (Edges[From][To].is_null())
      return true;
    const auto [Entry, IsNew] =
        Known.try_emplace({From, To, Choice[From], Choice[To]});
    if (IsNew)
      Entry->second = Fits(Edges[From][To], Choice[From], Choice[To]);
    return Entry->second;
  };
  const std::function<bool()> Extend = [&] {
    const size_t Next = Choice.size();
    if (Next == Options.size())
      return Found(Choice);
    for (const unsigned Option : Options[Next]) {
      Choice.push_back(Option);
      if (++Steps > MaxSteps || (all_of(seq(Next + 1),
                                        [&](size_t Other) {
                                          return Holds(Other, Next) &&
                                                 Holds(Next, Other);
                                        }) &&
                                 Extend()))
        return true;
      Choice.pop_back();
    }
    return false;
  };
  Extend();
}

Formula tripsOf(Problem &P, const Slice &Own, unsigned Dimension,
                isl::set Context) {
  const unsigned Coordinate = P.Text.add(nullptr);
  const Axis Range = P.Text.axis(
      Coordinate, bound(Own.Domain, Dimension, Coordinate).params(), Context);
  return "pemap::tripsOf(" + Range.First + ", " + Range.Last + ")";
}

bool anyNode(ArrayRef<Node> All, function_ref<bool(const Node &)> Test) {
  return any_of(All, [&](const Node &Own) {
    return Test(Own) || anyNode(Own.Children, Test);
  });
}

} // namespace pemap
