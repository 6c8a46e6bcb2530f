// Values that do not leave an iteration get a place of their own in each:
//
//   for (i...) {                         for (i...) {
//     for (j...) t[j] = f(a[i][j]);  ->    for (j...) u[i][j] = f(a[i][j]);
//     for (j...) a[i][j] = t[j];           for (j...) a[i][j] = u[i][j];
//   }                                    }
//                                        for (j...) t[j] = u[last][j];
#include "Expansion.h"

#include "pemap/Frontend/Cxx.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace pemap {
namespace {

/// The first entry of a leaf's time.
enum Phase { Before = -1, After = 1 };

class Expander {
public:
  explicit Expander(const Scop &Source) : Result{Source}, Model(Result.Model) {
    for (const Leaf &Own : Model.Leaves)
      Result.Actions.push_back({Own.Text});
  }

  std::optional<Expansion> run(const ExpansionRules &Rules) {
    const size_t Count = Model.Storages.size();
    for (unsigned Index = 0; Index < Count; ++Index)
      if (Model.Storages[Index].Variable)
        expandScalar(Index, Rules.SharedDepth);
    const size_t Scalars = Result.Temporaries.size();
    for (unsigned Index = 0; Index < Count; ++Index) {
      if (Model.Storages[Index].Variable || !Model.Storages[Index].IsWritten)
        continue;
      if (Rules.Arrays)
        expandArray(Index);
      if (Rules.Snapshots)
        takeSnapshots(Index);
    }
    if ((Rules.Arrays || Rules.Snapshots) &&
        Result.Temporaries.size() == Scalars)
      return std::nullopt;
    return std::move(Result);
  }

private:
  struct Use {
    unsigned Leaf, Reference;
  };
  Reference &at(Use U) { return Model.Leaves[U.Leaf].References[U.Reference]; }

  std::vector<Use> usesOf(unsigned Storage) const {
    std::vector<Use> Uses;
    for (const auto [Index, Own] : enumerate(Model.Leaves))
      for (const auto [Position, R] : enumerate(Own.References))
        if (R.Storage == Storage)
          Uses.push_back(
              {static_cast<unsigned>(Index), static_cast<unsigned>(Position)});
    return Uses;
  }

  isl::union_map cellsOf(ArrayRef<Use> Uses, bool Writes) {
    isl::union_map All = isl::union_map::empty(Model.Inputs.ctx());
    for (const Use U : Uses)
      if (at(U).Writes == Writes)
        All = All.unite(at(U).Cells.intersect_params(Model.Inputs));
    return All;
  }

  isl::union_map timesOf(ArrayRef<Use> Uses) {
    isl::union_map All = isl::union_map::empty(Model.Inputs.ctx());
    for (const Use U : Uses)
      All = All.unite(Model.Leaves[U.Leaf].Time.as_map());
    return All;
  }

  isl::union_flow flowOf(ArrayRef<Use> Uses) {
    return isl::union_access_info(cellsOf(Uses, false))
        .set_must_source(cellsOf(Uses, true))
        .set_schedule_map(timesOf(Uses))
        .compute_flow();
  }

  /// The instances that leave the final values.
  isl::union_set lastWrites(ArrayRef<Use> Uses) {
    const isl::union_map Times = timesOf(Uses), Writes = cellsOf(Uses, true);
    return Writes.reverse()
        .apply_range(Times)
        .lexmax()
        .apply_range(Times.reverse())
        .intersect(Writes.reverse())
        .range();
  }

  /// How many of the loops around all of \p Uses no value of \p Flow leaves.
  unsigned privateDepth(ArrayRef<Use> Uses, const isl::union_map &Flow) {
    const auto &Loops = Model.Leaves[Uses.front().Leaf].Text.Loops;
    unsigned Depth = 0;
    const auto Holds = [&](Use U) {
      const auto &Own = Model.Leaves[U.Leaf].Text.Loops;
      return Depth < Own.size() && Own[Depth].Loop == Loops[Depth].Loop;
    };
    const auto Stays = [&](const isl::map &Part) {
      const int At = static_cast<int>(Depth);
      return Part.is_subset(isl::manage(
          isl_map_equate(Part.copy(), isl_dim_in, At, isl_dim_out, At)));
    };
    while (Depth < Loops.size() && all_of(Uses, Holds) && Flow.every_map(Stays))
      ++Depth;
    return Depth;
  }

  unsigned addTemporary(std::string Name, clang::QualType Element,
                        const isl::union_map &Flow, bool IsScalar) {
    const auto Index = static_cast<unsigned>(Model.Storages.size());
    Model.Storages.push_back({.IsWritten = true,
                              .IsLive = false,
                              .IsOutside = false,
                              .IsTemporary = true,
                              .Element = Element.getUnqualifiedType()});
    Result.Temporaries.push_back({Index, std::move(Name), Flow, {}, IsScalar});
    return Index;
  }

  /// Moves \p U to the newest temporary, with counters \p First to \p Depth as
  /// its first subscripts.
  void redirect(Use U, unsigned First, unsigned Depth,
                const clang::VarDecl *Scalar) {
    Expansion::Own &Into = Result.Temporaries.back();
    Reference &R = at(U);
    const isl::set Instances = R.Cells.domain();
    for (unsigned Level = Depth; Level-- > First;) {
      R.Strides[Level] = R.Subscripts.size() ? Stride::Far : Stride::Adjacent;
      R.Subscripts = isl::multi_aff(dimensionOf(Instances, Level))
                         .flat_range_product(R.Subscripts);
    }
    R.Storage = Into.Storage;
    R.Subscripts = R.Subscripts.set_range_tuple("A" + utostr(R.Storage));
    R.Cells = R.Subscripts.as_map().intersect_domain(Instances);
    Into.Cells = Into.Cells.is_null()
                     ? R.Cells.range()
                     : Into.Cells.unite(R.Cells.range()).coalesce();
    // The index is the reference's position until addTemporaries runs.
    Result.Actions[U.Leaf].Redirects.push_back(
        {R.Spellings, static_cast<unsigned>(Result.Temporaries.size() - 1),
         utostr(U.Reference), Scalar});
  }

  /// Adds a leaf that copies, at \p Instances of the leaf of \p U, between the
  /// temporary of \p U and \p Original.
  void addCopy(Phase When, Use U, const isl::set &Instances,
               Reference Original) {
    const auto Index = static_cast<unsigned>(Model.Leaves.size());
    const std::string Name = "S" + utostr(Index);
    const Leaf &From = Model.Leaves[U.Leaf];
    const isl::set Domain =
        isl::manage(isl_set_set_tuple_name(Instances.copy(), Name.c_str()))
            .gist_params(Model.Inputs)
            .coalesce();
    const auto Moved = [&](const isl::multi_aff &Function) {
      return isl::manage(isl_multi_aff_set_tuple_name(
          Function.copy(), isl_dim_in, Name.c_str()));
    };
    Leaf New{From.Text,
             Domain,
             Moved(From.Time).set_at(
                 0, Domain.space().zero_aff_on_domain().add_constant(When)),
             {at(U), std::move(Original)},
             std::nullopt,
             1};
    for (auto [Position, R] : enumerate(New.References)) {
      R.Writes = (Position == 0) == (When == Before);
      R.Subscripts = Moved(R.Subscripts);
      R.Cells = R.Subscripts.as_map().intersect_domain(Domain);
    }
    Redirect Place =
        *find_if(Result.Actions[U.Leaf].Redirects, [&](const Redirect &Own) {
          return Own.Index == utostr(U.Reference);
        });
    Place.Index = "0";
    Result.Actions.push_back(
        {New.Text, {Place}, When == Before ? Action::Saves : Action::Restores});
    // A copy has a part in the flow, which keeps the temporary in memory.
    isl::union_map &Flow = Result.Temporaries.back().Flow;
    const isl::map Shared =
        New.References[0].Cells.apply_range(at(U).Cells.reverse());
    Flow = Flow.unite(When == Before ? Shared : Shared.reverse());
    Model.Leaves.push_back(std::move(New));
  }

  /// Moves \p Uses to the newest temporary, and restores the final values.
  void moveAll(ArrayRef<Use> Uses, unsigned First, unsigned Depth,
               const isl::union_set &Last, const clang::VarDecl *Scalar) {
    for (const Use U : Uses) {
      const Reference Original = at(U);
      redirect(U, First, Depth, Scalar);
      if (const isl::set Own =
              Last.extract_set(Original.Cells.domain().space());
          Original.Writes && !Own.is_empty())
        addCopy(After, U, Own, Original);
    }
  }

  void expandScalar(unsigned Index, unsigned SharedDepth) {
    const Storage Own = Model.Storages[Index];
    const std::vector<Use> Uses = usesOf(Index);
    if (Uses.empty())
      return;
    const isl::union_flow Flow = flowOf(Uses);
    const isl::union_set Unset = Flow.may_no_source().domain();
    const isl::union_set Last =
        Own.IsLive ? lastWrites(Uses) : isl::union_set::empty(Unset.ctx());
    // Leaves that pass each other values share a temporary.
    IntEqClasses Webs(Model.Leaves.size());
    Flow.may_dependence().foreach_map([&](const isl::map &Part) {
      Webs.join(leafNamed(Part.domain_tuple_id().name()),
                leafNamed(Part.range_tuple_id().name()));
    });
    MapVector<unsigned, std::vector<Use>> ByWeb;
    for (const Use U : Uses)
      ByWeb[Webs.findLeader(U.Leaf)].push_back(U);
    for (const std::vector<Use> &Web : make_second_range(ByWeb)) {
      const isl::union_map Inner =
          Flow.may_dependence().intersect_range(cellsOf(Web, false).domain());
      const auto First = find_if(Web, [&](Use U) {
        return !at(U).Writes && !Unset.is_disjoint(at(U).Cells.domain());
      });
      const bool IsLoaded = First != Web.end() && Own.IsOutside;
      const unsigned Depth = IsLoaded ? 0 : privateDepth(Web, Inner);
      addTemporary(plainName(*Own.Variable), Own.Element, Inner, true);
      const Reference Original = at(IsLoaded ? *First : Web.front());
      moveAll(Web, SharedDepth, Depth, Last, Own.Variable);
      if (!IsLoaded)
        continue;
      addCopy(Before, *First,
              Original.Cells.domain().intersect_params(Model.Inputs).lexmin(),
              Original);
      isl::union_map &Values = Result.Temporaries.back().Flow;
      Values = Values.unite(isl::union_map::from_domain_and_range(
          Model.Leaves.back().Domain, Unset));
    }
  }

  static bool isReplaceable(const Reference &R) {
    return !R.Spellings.empty() && !R.Subscripts.is_null() && R.Always &&
           R.StandsAlone;
  }

  static std::string titleOf(const Reference &R) {
    std::string Name = "elements";
    contains(R.Spellings.front(), [&](const clang::Stmt *S) {
      const clang::VarDecl *Named = variableNamedBy(S);
      const bool IsArray = Named && !Named->getType()->isArithmeticType();
      if (IsArray)
        Name = plainName(*Named);
      return IsArray;
    });
    return Name;
  }

  void expandArray(unsigned Index) {
    const std::vector<Use> Uses = usesOf(Index);
    const Reference Sample = at(Uses.front());
    if (!all_of(Uses, [&](Use U) {
          return isReplaceable(at(U)) &&
                 clang::ASTContext::hasSameUnqualifiedType(
                     at(U).Spellings.front()->getType(),
                     Sample.Spellings.front()->getType());
        }))
      return;
    const isl::union_flow Flow = flowOf(Uses);
    if (!Flow.may_no_source().is_empty() || Flow.may_dependence().is_empty())
      return;
    // It may grow to the rank of the other arrays, but not with time.
    unsigned Rank = 0;
    for (const Leaf &Own : Model.Leaves)
      for (const Reference &R : Own.References)
        if (!R.Subscripts.is_null() && !Model.Storages[R.Storage].IsTemporary)
          Rank = std::max(Rank, R.Subscripts.size());
    const unsigned Depth = privateDepth(Uses, Flow.may_dependence());
    const unsigned First =
        Depth - std::min(Depth, std::max(Rank, 2U) - Sample.Subscripts.size());
    const isl::union_map Writes = cellsOf(Uses, true);
    if (First == Depth ||
        privateDepth(Uses, Writes.apply_range(Writes.reverse())) >= Depth)
      return;
    const isl::union_set Last = lastWrites(Uses);
    addTemporary(titleOf(Sample), Sample.Spellings.front()->getType(),
                 Flow.may_dependence(), false);
    moveAll(Uses, First, Depth, Last, nullptr);
  }

  void takeSnapshots(unsigned Index) {
    const std::vector<Use> Uses = usesOf(Index);
    const isl::union_map Times = timesOf(Uses), Writes = cellsOf(Uses, true);
    const isl::union_map Earlier =
        isl::manage(isl_union_map_lex_lt_union_map(Times.copy(), Times.copy()));
    for (const Use U : Uses) {
      const Reference Original = at(U);
      const Leaf &Own = Model.Leaves[U.Leaf];
      if (Original.Writes || !isReplaceable(Original) ||
          Original.Cells.is_injective() ||
          (Own.Updates && is_contained(Own.Updates->References, U.Reference)))
        continue;
      const isl::map Cells = Original.Cells.intersect_params(Model.Inputs);
      const isl::union_map Meetings = Writes.apply_range(Cells.reverse());
      // A write of the same instance may come first too.
      if (Meetings.is_empty() || !Meetings.reverse().is_subset(Earlier))
        continue;
      addTemporary(titleOf(Original), Original.Spellings.front()->getType(),
                   isl::union_map::empty(Times.ctx()), false);
      redirect(U, 0, 0, nullptr);
      addCopy(Before, U, Cells.reverse().lexmin().range(), Original);
    }
  }

  Expansion Result;
  Scop &Model;
};

} // namespace

std::optional<Expansion> expand(const Scop &Model,
                                const ExpansionRules &Rules) {
  return Expander(Model).run(Rules);
}

void addTemporaries(const Expansion &Storage, Formulas &Text, Schedule &Into) {
  const Scop &Model = Storage.Model;
  const auto Length = [](const Axis &A) {
    return A.First == "0" ? "(" + A.Last + " + 1L)"
                          : "(" + A.Last + " - (" + A.First + ") + 1L)";
  };
  std::vector<Axes> Layouts;
  for (const Expansion::Own &Own : Storage.Temporaries) {
    isl::set Cells = Own.Cells, Context = Model.Inputs;
    SmallVector<unsigned> Subscripts;
    for (unsigned Index = 0; Index < Own.Cells.tuple_dim(); ++Index)
      Cells = bound(Cells, Index, Subscripts.emplace_back(Text.add(nullptr)));
    Layouts.push_back(Text.box(Subscripts, Cells.params(), Context));
    SmallVector<Formula> Lengths = {};
    for (const Axis &A : Layouts.back())
      Lengths.push_back(Length(A));
    Into.Temporaries.push_back(
        {Own.Name, Model.Storages[Own.Storage].Element,
         Lengths.empty() ? "1" : "pemap::volume(" + join(Lengths, ", ") + ")"});
  }
  Into.Actions = Storage.Actions;
  for (auto [Does, Own] : zip(Into.Actions, Model.Leaves)) {
    isl::id_list Counters(Model.Inputs.ctx(), 0);
    for (size_t Index = 0; Index < Own.Text.Loops.size(); ++Index)
      Counters = Counters.add(isl::manage(isl_id_alloc(
          Model.Inputs.ctx().get(), ("#" + utostr(Index)).c_str(), nullptr)));
    for (Redirect &Place : Does.Redirects) {
      const isl::multi_aff Cell =
          Own.References[std::stoul(Place.Index)].Subscripts.bind_domain(
              isl::multi_id(Own.Domain.space(), Counters));
      Place.Index = "0";
      for (const auto [Index, A] : enumerate(Layouts[Place.Temporary])) {
        Formula Offset =
            Text.of(Cell.at(static_cast<int>(Index)), Model.Inputs);
        if (A.First != "0")
          Offset += " - (" + A.First + ")";
        if (StringRef(Offset).contains(' '))
          Offset = "(" + Offset + ")";
        Place.Index =
            Index == 0 ? Offset
            : Index == 1
                ? Place.Index + " * " + Length(A) + " + " + Offset
                : "(" + Place.Index + ") * " + Length(A) + " + " + Offset;
      }
    }
  }
}

} // namespace pemap
