// Recognises a time loop around sweeps:
//
//   for (t ...) {
//     for (j ...) ey[0][j] = source[t];                     an edge
//     for (i ...) for (j ...) ey[i][j] -= hz[i][j] - hz[i - 1][j];
//     ...
//   }
//
// The arrays that it writes are its *fields*. Each leaf is one sweep, whose
// *point* is the cell that it writes. The points must fill a box, and all other
// cells of fields must be at small constant offsets from them, which are
// *taps*.
#include "Scheduler.h"
#include "StencilText.h"

#include "pemap/Frontend/Survey.h"

#include <cmath>

using namespace llvm;

namespace pemap {
namespace {

/// More would take too long to compile, and never fit in registers.
constexpr size_t MaxSweeps = 16, MaxFields = 10, MaxTaps = 96;
constexpr int MaxOffset = 8, MaxOffsetInPlace = 2;
/// How many offsets one lvalue may have, as it does at a clamped border.
constexpr size_t MaxCases = 4;

using Tap = StencilStep::Tap;
using Offsets = std::vector<int>;

/// So that cells of different fields compare.
isl::map unnamed(const isl::map &Cells) {
  return isl::manage(isl_map_reset_tuple_id(Cells.copy(), isl_dim_out));
}

isl::multi_aff unnamed(const isl::multi_aff &Cell) {
  return isl::manage(isl_multi_aff_reset_tuple_id(Cell.copy(), isl_dim_out));
}

isl::multi_aff shifted(isl::multi_aff Cell, const Offsets &By) {
  for (const auto [Axis, Offset] : enumerate(By))
    Cell = Cell.set_at(static_cast<int>(Axis),
                       Cell.at(static_cast<int>(Axis)).add_constant(Offset));
  return Cell;
}

/// The distances from the first cell of each of \p Pairs to the second. Nothing
/// if they are many or far.
std::optional<std::vector<Offsets>> offsetsOf(const isl::map &Pairs) {
  const isl::set Distances = Pairs.deltas().project_out_all_params();
  const isl::multi_val Limit =
      isl::multi_val::zero(Distances.space()).add(MaxOffset);
  if (!Distances.is_subset(isl::set::universe(Distances.space())
                               .lower_bound(Limit.neg())
                               .upper_bound(Limit)))
    return std::nullopt;
  std::vector<Offsets> All;
  for (isl::set Left = Distances; !Left.is_empty();) {
    if (All.size() == MaxCases)
      return std::nullopt;
    const isl::set Least = Left.lexmin();
    const isl::multi_val Values = Least.sample_point().multi_val();
    All.emplace_back();
    for (unsigned Axis = 0; Axis < Values.size(); ++Axis)
      All.back().push_back(
          static_cast<int>(Values.at(static_cast<int>(Axis)).num_si()));
    Left = Left.subtract(Least);
  }
  return All;
}

class Recogniser {
public:
  explicit Recogniser(const Problem &P) : P(P), Model(P.Model), Text(P.Text) {}

  std::optional<StencilStep> recognise() {
    if (Model.Leaves.size() > MaxSweeps || !findFields() ||
        (Model.Rotates && !rotate(*Model.Rotates)))
      return std::nullopt;
    const Leaf &First = Model.Leaves.front();
    const CountingLoop &Loop = First.Text.Loops.front();
    const unsigned Time =
        Text.add(Loop.Counter, Loop.Descends ? "_negated" : "");
    During = Model.Inputs;
    Result.Times = Text.axis(
        Time, at(domainOf(First), First.Time.at(1), Time).params(), During);
    nameAxes();
    if (!findOrder())
      return std::nullopt;
    for (unsigned Index = 0; Index < Model.Leaves.size(); ++Index)
      if (!addSweep(Index))
        return std::nullopt;
    for (const unsigned Storage : Fields)
      if (!addField(Storage))
        return std::nullopt;
    return fits() ? std::optional(Result) : std::nullopt;
  }

  const Formulas &formulas() const { return Text; }

private:
  /// What a leaf does at one offset of one field.
  struct Touches {
    /// The instances that may touch it, that surely do, and that surely write.
    isl::set May, Must, MustWrite;
    bool Reads = false, Writes = false;
  };

  isl::set domainOf(const Leaf &Own) const {
    return Own.Domain.intersect_params(Model.Inputs);
  }

  bool isField(const Reference &R) const {
    return Model.Storages[R.Storage].IsWritten;
  }

  unsigned fieldOf(const Reference &R) const {
    return find(Fields, R.Storage) - Fields.begin();
  }

  static isl::set at(const isl::set &Points, const isl::aff &Value,
                     unsigned Coordinate) {
    return Points.intersect(Value.bind(idOf(Points.ctx(), Coordinate)));
  }

  /// Those of \p All whose \p Cell is at the coordinates.
  isl::set at(const isl::set &All, const isl::multi_aff &Cell) const {
    isl::set Some = All;
    for (const auto [Axis, Coordinate] : enumerate(Result.Coordinates))
      Some = at(Some, Cell.at(static_cast<int>(Axis)), Coordinate);
    return Some;
  }

  bool isElement(clang::QualType Type) const {
    const auto *Number = Type->getAs<clang::BuiltinType>();
    return Number && !Type.isVolatileQualified() &&
           (Number->isInteger() || is_contained({clang::BuiltinType::Float,
                                                 clang::BuiltinType::Double},
                                                Number->getKind())) &&
           Model.Context.AST.getTypeSize(Type) <= 64 &&
           clang::ASTContext::hasSameUnqualifiedType(Type, Result.Element);
  }

  /// Also finds each leaf's point, and the cells that are sure to exist.
  bool findFields() {
    for (const InputId Base : Model.Rotating)
      Fields.insert(
          find_if(Model.Storages,
                  [&](const Storage &Own) { return Own.Base == Base; }) -
          Model.Storages.begin());
    for (const Leaf &Own : Model.Leaves) {
      const auto Write =
          find_if(Own.References, [](const Reference &R) { return R.Writes; });
      if (Write == Own.References.end() || Write->Subscripts.is_null() ||
          Write->Spellings.empty() || Own.HasLongLoop)
        return false;
      Points.push_back(unnamed(Write->Subscripts));
      if (Points.size() == 1)
        Result.Element =
            Write->Spellings.front()->getType().getUnqualifiedType();
      for (const Reference &R :
           make_filter_range(Own.References,
                             [&](const Reference &R) { return isField(R); })) {
        if (Model.Storages[R.Storage].Variable || R.Spellings.empty() ||
            !isElement(R.Spellings.front()->getType()) ||
            R.Spellings.front()->refersToBitField() ||
            R.Cells.range_tuple_dim() != rank() ||
            (R.Writes &&
             (R.Subscripts.is_null() ||
              !unnamed(R.Subscripts).plain_is_equal(Points.back()))))
          return false;
        const isl::set Cells = domainOf(Own).apply(unnamed(R.Cells));
        Fields.insert(R.Storage);
        Existing.resize(Fields.size(), isl::set::empty(Cells.space()));
        if (R.Exact)
          Existing[fieldOf(R)] = Existing[fieldOf(R)].unite(Cells).coalesce();
      }
    }
    return rank() >= 1 && rank() <= 3 && Fields.size() <= MaxFields &&
           all_of(Fields,
                  [&](unsigned Own) { return Own < Model.Storages.size(); });
  }

  /// What a step touches through one handle, later ones touch in the arrays of
  /// the others. The footprint counts on every step touching the same.
  bool rotate(const Rotation &Rotates) {
    for (const Leaf &Own : Model.Leaves)
      if (seesHandles(Own, Model) ||
          any_of(Own.References, [&](const Reference &R) {
            return isField(R) && isl_map_involves_dims(
                                     R.Cells.gist_domain(domainOf(Own)).get(),
                                     isl_dim_in, 0, 1);
          }))
        return false;
    for (const unsigned Index : Rotates.Next)
      for (const unsigned Other : Rotates.cycleOf(Index))
        Existing[Index] = Existing[Index].unite(Existing[Other]).coalesce();
    Result.Next = Rotates.Next;
    return true;
  }

  unsigned rank() const { return Points.front().size(); }

  void nameAxes() {
    for (unsigned Axis = 0; Axis < rank(); ++Axis) {
      const clang::VarDecl *Counter = nullptr;
      for (const auto [Own, Point] : zip(Model.Leaves, Points))
        for (const auto [Depth, Loop] : enumerate(Own.Text.Loops))
          if (!Counter &&
              isl_aff_involves_dims(Point.at(static_cast<int>(Axis)).get(),
                                    isl_dim_in, Depth, 1))
            Counter = Loop.Counter;
      constexpr std::array Names = {"plane", "row", "column"};
      Result.Coordinates.push_back(Text.add(
          Counter, Counter ? "" : Names[Names.size() - rank() + Axis]));
    }
  }

  /// The dependences from one leaf to another within a time step.
  std::optional<isl::map> withinStep(unsigned From, unsigned To) const {
    const Nullable<isl::map> Pairs = P.Graph.between(
        {From, domainOf(Model.Leaves[From])}, {To, domainOf(Model.Leaves[To])});
    if (Pairs.is_null())
      return std::nullopt;
    const isl::map Own = isl::manage(
        isl_map_equate(Pairs.copy(), isl_dim_in, 0, isl_dim_out, 0));
    return Own.is_empty() ? std::nullopt : std::optional(Own);
  }

  /// Either the sweeps can run one after another, each in parallel; or there is
  /// one, which can run in row-major order.
  bool findOrder() {
    for (unsigned From = 0; From < Model.Leaves.size(); ++From)
      for (unsigned To = 0; To <= From; ++To)
        if (const std::optional<isl::map> Pairs = withinStep(From, To)) {
          const isl::map Point = Points.front().as_map();
          Result.IsInPlace = true;
          return Model.Leaves.size() == 1 && Fields.size() == 1 &&
                 rank() == 2 &&
                 Pairs->is_subset(isl::manage(
                     isl_map_lex_lt_map(Point.copy(), Point.copy())));
        }
    return true;
  }

  /// Fills in the box and the counters, and gives the instance at the
  /// coordinates. Nothing unless \p Domain has one for each time and point.
  std::optional<isl::set> place(StencilStep::Sweep &Into, unsigned Index,
                                const isl::set &Domain) {
    const unsigned Time = Result.Times.Coordinate;
    isl::set Instance =
        at(at(Domain, Model.Leaves[Index].Time.at(1), Time), Points[Index]);
    if (Instance.is_empty() || !Instance.affine_hull().is_singleton())
      return std::nullopt;
    isl::set Inside = Model.Inputs;
    Into.Box = Text.box(Result.Coordinates,
                        withoutCoordinates(Instance.params(), Time), Inside);
    if (!Inside.intersect(During).is_equal(Instance.params()))
      return std::nullopt;
    Into.Runs = {Index, Text.counters(Instance)};
    Into.IsEdge =
        any_of(Into.Box, [](const Axis &Own) { return Own.First == Own.Last; });
    return Instance;
  }

  bool addSweep(unsigned Index) {
    const Leaf &Own = Model.Leaves[Index];
    // A leaf may test whether it is in the interior.
    isl::set Domain = isl::set::empty(Own.Domain.space());
    for (const Reference &R : Own.References)
      if (R.Writes)
        Domain = Domain.unite(R.Cells.domain());
    Domain = Domain.intersect(domainOf(Own)).coalesce();
    StencilStep::Sweep Sweep;
    std::optional<isl::set> Instance = place(Sweep, Index, Domain);
    if (!Instance)
      Instance = place(Sweep, Index, Domain = domainOf(Own));
    if (!Instance || !(Result.IsInPlace || toleratesAnyValues(Own, Model)))
      return false;

    std::vector<Touches> All;
    for (const Reference &R : Own.References)
      if (isField(R) && !addUse(Sweep, All, R, Domain, *Instance))
        return false;
    for (auto [One, Does] : zip(Sweep.Taps, All))
      if (!classify(One, Does, Domain, Points[Index]))
        return false;

    std::set<std::pair<unsigned, bool>> Moved;
    int64_t Bytes = 0;
    for (const Reference &R : Own.References)
      if (R.Strides.back() != Stride::None &&
          Moved.emplace(R.Storage, R.Writes).second)
        Bytes += R.Bytes;
    Sweep.Cost = {std::to_string(std::max(1L, std::lround(Own.Cycles))),
                  std::to_string(Bytes)};
    Result.Operations += Sweep.IsEdge ? 1 : operationsOf(Own, Model);
    Result.Sweeps.push_back(std::move(Sweep));
    return true;
  }

  bool addUse(StencilStep::Sweep &Sweep, std::vector<Touches> &All,
              const Reference &R, const isl::set &Domain,
              const isl::set &Instance) {
    const isl::multi_aff &Point = Points[Sweep.Runs.Action];
    const isl::map Cells = unnamed(R.Cells).intersect_domain(Domain);
    const auto Cases = offsetsOf(Cells.apply_domain(Point.as_map()));
    if (!Cases || (Cases->size() > 1 && !Cells.is_single_valued()))
      return false;
    StencilStep::Use Use{R.Spellings};
    for (const Offsets &Case : *Cases) {
      const isl::set When =
          Cells.intersect(shifted(Point, Case).as_map()).domain();
      const auto Known = find_if(Sweep.Taps, [&](const Tap &Own) {
        return Own.Field == fieldOf(R) && Own.Offsets == Case;
      });
      const unsigned Position = Known - Sweep.Taps.begin();
      if (Known == Sweep.Taps.end()) {
        const isl::set None = isl::set::empty(Domain.space());
        Sweep.Taps.push_back({fieldOf(R), Tap::At, Case});
        All.push_back({None, None, None});
      }
      Touches &Does = All[Position];
      Does.May = Does.May.unite(When);
      if (R.Exact)
        Does.Must = Does.Must.unite(When);
      if (R.Exact && R.Writes)
        Does.MustWrite = Does.MustWrite.unite(When);
      (R.Writes ? Does.Writes : Does.Reads) = true;
      Use.Cases.emplace_back(
          &Case == &Cases->back()
              ? ""
              : Text.test(Instance.intersect(When).params(),
                          Instance.intersect(Cells.domain()).params()),
          Position);
    }
    if (!Use.Cases.empty())
      Sweep.Uses.push_back(std::move(Use));
    return true;
  }

  /// The skeleton loads a tap at every point, so its cells must exist even
  /// where the leaf would not touch them.
  bool classify(Tap &Own, const Touches &Does, const isl::set &Domain,
                const isl::multi_aff &Point) const {
    if (Does.Writes)
      Own.Kind = !Does.Reads && Domain.is_subset(Does.MustWrite) ? Tap::Sets
                                                                 : Tap::Changes;
    const isl::map Cells = shifted(Point, Own.Offsets).as_map();
    if (Domain.is_subset(Does.Must) ||
        Domain.apply(Cells).is_subset(Existing[Own.Field]))
      return true;
    const isl::set Box = Domain.apply(Point.as_map());
    Own.Kind = Tap::AtInside;
    return !Result.IsInPlace && Does.May.apply(Cells).is_subset(Box) &&
           Box.is_subset(Existing[Own.Field]);
  }

  /// An lvalue that reaches any cell of the field, given the right counters.
  std::optional<StencilStep::Field> asField(unsigned Index,
                                            const Reference &R) {
    const Leaf &Own = Model.Leaves[Index];
    if (R.Subscripts.is_null() ||
        !isAffineEverywhere(*R.Spellings.front(), Own, Model))
      return std::nullopt;
    const isl::set Anywhere = isl::set::universe(Own.Domain.space());
    const isl::aff Zero = Anywhere.space().zero_aff_on_domain();
    const isl::set AtStart = dimensionOf(Anywhere, 0).eq_set(Zero);
    const isl::set Instance = at(AtStart, R.Subscripts);
    if (isl_multi_aff_involves_dims(R.Subscripts.get(), isl_dim_in, 0, 1) ||
        !Instance.is_singleton() ||
        !isl::set::universe(Instance.space().params())
             .is_subset(Instance.params()))
      return std::nullopt;
    // A negative counter would wrap around before it is widened.
    const isl::set Used =
        AtStart.intersect(Existing[fieldOf(R)].preimage(unnamed(R.Subscripts)));
    for (const auto [Depth, Loop] : enumerate(Own.Text.Loops))
      if (const clang::QualType Type = Loop.Counter->getType();
          Type->isUnsignedIntegerType() &&
          Model.Context.AST.getTypeSize(Type) < 64 &&
          !Used.is_subset(dimensionOf(Anywhere, Depth).ge_set(Zero)))
        return std::nullopt;
    return StencilStep::Field{{Index, Text.counters(Instance)},
                              R.Spellings.front()};
  }

  bool addField(unsigned Storage) {
    // Those with no offset make the plainest text.
    for (const bool AtPoint : {true, false})
      for (const auto [Index, Own] : enumerate(Model.Leaves))
        for (const Reference &R : Own.References)
          if (R.Storage == Storage &&
              AtPoint == (!R.Subscripts.is_null() &&
                          unnamed(R.Subscripts).plain_is_equal(Points[Index])))
            if (const auto Field = asField(Index, R)) {
              Result.Fields.push_back(*Field);
              return true;
            }
    return false;
  }

  /// Without neighbours, the time loop is better inside.
  bool fits() const {
    size_t Taps = 0;
    int Reach = 0;
    for (const StencilStep::Sweep &Sweep : Result.Sweeps) {
      Taps += Sweep.Taps.size();
      for (const Tap &Own : Sweep.Taps)
        for (const int Offset : Own.Offsets)
          Reach = std::max(Reach, Sweep.IsEdge ? 0 : std::abs(Offset));
    }
    const size_t Period = Model.Rotates ? Model.Rotates->period() : 1;
    return Taps * Period <= MaxTaps &&
           Result.Sweeps.size() * Period <= MaxSweeps && Reach > 0 &&
           (!Result.IsInPlace || Reach <= MaxOffsetInPlace);
  }

  const Problem &P;
  const Scop &Model;
  Formulas Text;
  StencilStep Result;
  /// The storage of each field, and the cells that some leaf surely touches.
  SetVector<unsigned> Fields;
  std::vector<isl::set> Existing;
  /// Of each leaf.
  std::vector<isl::multi_aff> Points;
  /// The inputs and times for which the loop runs.
  isl::set During;
};

} // namespace

std::optional<Node> findStencil(Problem &P, const SliceList &All) {
  // Which error would be the last is not known in another order.
  const clang::Stmt &Loop = *P.Model.Leaves.front().Text.Loops.front().Loop;
  if (P.Model.Context.Surveys.of(Loop).KeepsErrno)
    return std::nullopt;
  Recogniser Attempt(P);
  std::optional<StencilStep> Found = Attempt.recognise();
  if (!Found)
    return std::nullopt;
  P.Text = Attempt.formulas();
  const char *Remark =
      Found->IsInPlace ? "it runs as a wavefront of tiles that span time steps"
                       : "several sweeps share each pass over memory";
  return Node{.Kind = Node::Ready,
              .Slices = All,
              .Made = Step{std::move(*Found)},
              .Remark = Remark};
}

} // namespace pemap
