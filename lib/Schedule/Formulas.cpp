#include "Formulas.h"

#include "llvm/ADT/StringExtras.h"

#include <isl/constraint.h>

using namespace llvm;

namespace pemap {
namespace {

constexpr FormulaWords InInt = {"pemap::lower", "pemap::higher",
                                "pemap::floorOf"};

std::string nameOf(unsigned Coordinate) { return "@" + utostr(Coordinate); }

using Constraint =
    std::unique_ptr<isl_constraint, isl_constraint *(*)(isl_constraint *)>;

std::vector<Constraint> constraintsOf(const isl::basic_set &Convex) {
  std::vector<Constraint> All;
  isl_basic_set_foreach_constraint(
      Convex.get(),
      [](isl_constraint *Own, void *Into) {
        static_cast<std::vector<Constraint> *>(Into)->emplace_back(
            Own, isl_constraint_free);
        return isl_stat_ok;
      },
      &All);
  return All;
}

/// The greatest lower or the least upper bound of a line; null if it has none.
Nullable<isl::pw_aff> endOf(const isl::basic_set &Line, bool IsLower) {
  Nullable<isl::pw_aff> End;
  for (const Constraint &Own : constraintsOf(Line)) {
    const bool Applies =
        isl_constraint_is_equality(Own.get())
            ? isl_constraint_involves_dims(Own.get(), isl_dim_set, 0, 1)
        : IsLower ? isl_constraint_is_lower_bound(Own.get(), isl_dim_set, 0)
                  : isl_constraint_is_upper_bound(Own.get(), isl_dim_set, 0);
    if (!Applies)
      continue;
    const isl::aff Exact = isl::manage(isl_aff_project_domain_on_params(
        isl_constraint_get_bound(Own.get(), isl_dim_set, 0)));
    const isl::pw_aff Whole = IsLower ? Exact.ceil() : Exact.floor();
    End = End.is_null() ? Whole : IsLower ? End.max(Whole) : End.min(Whole);
  }
  return End;
}

isl::pw_aff endOf(const isl::set &Line, bool IsLower) {
  auto End = endOf(hullOf(Line), IsLower);
  if (!End.is_null())
    return End;
  Line.foreach_basic_set([&](const isl::basic_set &Part) {
    const isl::pw_aff Own = endOf(hullOf(Part), IsLower);
    End = End.is_null() ? Own : IsLower ? End.min(Own) : End.max(Own);
  });
  return End;
}

isl::ast_build builderFor(const isl::set &Context, const isl::space &Space) {
  return isl::ast_build::from_context(
      Context.intersect(isl::set::universe(Space.params())));
}

} // namespace

isl::id idOf(isl::ctx Context, unsigned Coordinate) {
  return isl::manage(
      isl_id_alloc(Context.get(), nameOf(Coordinate).c_str(), nullptr));
}

isl::aff coordinateOn(const isl::set &Domain, unsigned Coordinate) {
  const isl::id Id = idOf(Domain.ctx(), Coordinate);
  return Domain.space().add_param(Id).param_aff_on_domain(Id);
}

isl::aff dimensionOf(const isl::set &Domain, unsigned Dimension) {
  return Domain.space().identity_multi_aff_on_domain().at(
      static_cast<int>(Dimension));
}

isl::set bound(const isl::set &Domain, unsigned Dimension,
               unsigned Coordinate) {
  return Domain.intersect(
      dimensionOf(Domain, Dimension).bind(idOf(Domain.ctx(), Coordinate)));
}

isl::set within(const isl::set &Domain, unsigned Dimension, unsigned First,
                unsigned Last) {
  const isl::pw_aff Value = dimensionOf(Domain, Dimension);
  return Domain.intersect(Value.ge_set(coordinateOn(Domain, First)))
      .intersect(Value.le_set(coordinateOn(Domain, Last)));
}

isl::set withoutCoordinates(isl::set Values, ArrayRef<unsigned> Coordinates) {
  for (const unsigned Coordinate : Coordinates)
    Values = Values.project_out_param(idOf(Values.ctx(), Coordinate));
  return Values;
}

isl::basic_set hullOf(const isl::set &Values) {
  return isl::manage(isl_basic_set_remove_redundancies(
      isl_set_simple_hull(isl_set_remove_divs(Values.copy()))));
}

unsigned leafNamed(StringRef Name) {
  unsigned Index = 0;
  Name.drop_front().getAsInteger(10, Index);
  return Index;
}

unsigned Formulas::add(const clang::VarDecl *Counter, const char *Suffix) {
  Coordinates.push_back({Counter, Suffix});
  return Coordinates.size() - 1;
}

Formulas::Magnitude Formulas::measure(const isl::ast_expr &E) {
  if (E.isa<isl::ast_expr_id>()) {
    if (std::string Name = E.as<isl::ast_expr_id>().id().name(); Name[0] == '$')
      UsedInputs.insert(std::move(Name));
    return {1, 0};
  }
  if (E.isa<isl::ast_expr_int>())
    return {0, std::abs(isl_val_get_d(E.as<isl::ast_expr_int>().val().get()))};
  const auto Op = E.as<isl::ast_expr_op>();
  Magnitude Own = measure(Op.arg(0));
  for (int Index = 1; Index < static_cast<int>(Op.n_arg()); ++Index) {
    const Magnitude Next = measure(Op.arg(Index));
    if (Op.isa<isl::ast_expr_op_mul>())
      Own = {Own.Factor * Next.Constant + Own.Constant * Next.Factor,
             Own.Constant * Next.Constant};
    else if (Op.isa<isl::ast_expr_op_add>() || Op.isa<isl::ast_expr_op_sub>())
      Own = {Own.Factor + Next.Factor, Own.Constant + Next.Constant};
    else
      Own = {std::max(Own.Factor, Next.Factor),
             std::max(Own.Constant, Next.Constant)};
  }
  return Own;
}

Formula Formulas::text(const isl::ast_expr &E) {
  const Magnitude Own = measure(E);
  Greatest = {std::max(Greatest.Factor, Own.Factor),
              std::max(Greatest.Constant, Own.Constant)};
  return formulaOf(E, InInt);
}

int64_t Formulas::limit() const {
  // The skeletons want coordinates within half of int's range.
  constexpr double Room = 1 << 30;
  return static_cast<int64_t>(
      std::max(0.0, (Room - Greatest.Constant) / Greatest.Factor));
}

Formula Formulas::of(const isl::pw_aff &Value, const isl::set &Context) {
  const isl::pw_aff Simple = Value.gist_params(Context).coalesce();
  // An end of an empty range may be defined nowhere.
  return text(builderFor(Context, Value.space())
                  .expr_from(Simple.n_piece() == 0 ? Value : Simple));
}

Formula Formulas::test(const isl::set &Values, const isl::set &Context) {
  if (Context.is_subset(Values))
    return "";
  const isl::set Simple = Values.gist(Context).coalesce();
  const isl::ast_build Builder = builderFor(Context, Simple.space());
  return text(isl::manage(isl_ast_build_expr_from_set(
      Builder.get(),
      isl_set_align_params(Simple.copy(), Context.space().release()))));
}

std::vector<Formula> Formulas::violations(const isl::basic_set &Values,
                                          const isl::set &Context) {
  std::vector<Formula> Tests;
  const isl::set Anywhere = isl::set::universe(Values.space());
  const auto Add = [&](const isl::aff &NonNegative) {
    const isl::set Fails =
        NonNegative.lt_set(NonNegative.domain().space().zero_aff_on_domain());
    if (!Fails.is_disjoint(Context))
      Tests.push_back(test(Fails, Anywhere));
  };
  for (const Constraint &Own : constraintsOf(Values)) {
    const isl::aff Value = isl::manage(isl_constraint_get_aff(Own.get()));
    Add(Value);
    if (isl_constraint_is_equality(Own.get()))
      Add(Value.neg());
  }
  return Tests;
}

Axis Formulas::axis(unsigned Coordinate, const isl::set &Values,
                    isl::set &Context) {
  const isl::id Id = idOf(Values.ctx(), Coordinate);
  const isl::set Line =
      Values.intersect(hullOf(Context))
          .coalesce()
          .unbind_params(
              isl::multi_id(isl::space::unit(Values.ctx()).add_unnamed_tuple(1),
                            isl::id_list(Id)));
  const isl::pw_aff First = endOf(Line, true), Last = endOf(Line, false);
  Axis Found{Coordinate, of(First, Context), of(Last, Context)};
  const isl::pw_aff Own = coordinateOn(Context, Coordinate);
  Context = Context.intersect(First.le_set(Own))
                .intersect(Own.le_set(Last))
                .coalesce();
  return Found;
}

Axes Formulas::box(ArrayRef<unsigned> Coordinates, const isl::set &Values,
                   isl::set &Context) {
  Axes Box;
  isl::set Inside = Context;
  for (const unsigned Coordinate : Coordinates) {
    SmallVector<unsigned> Others(Coordinates);
    erase(Others, Coordinate);
    isl::set Own = Context;
    Box.push_back(axis(Coordinate, withoutCoordinates(Values, Others), Own));
    Inside = Inside.intersect(Own);
  }
  Context = Inside.coalesce();
  return Box;
}

Axis Formulas::stretch(unsigned First, unsigned Last, const isl::set &Values,
                       isl::set &Context) {
  Axis Whole = axis(First, Values, Context);
  const isl::pw_aff From = coordinateOn(Context, First),
                    To = coordinateOn(Context, Last);
  Context = Context.intersect(From.le_set(To))
                .intersect(withoutCoordinates(
                    Context.intersect(From.eq_set(To)), First));
  return Whole;
}

std::vector<Formula> Formulas::counters(const isl::set &Domain) {
  const isl::set Flat = Domain.affine_hull();
  std::vector<Formula> All;
  for (unsigned Dimension = 0; Dimension < Domain.tuple_dim(); ++Dimension) {
    const isl::map Value = dimensionOf(Domain, Dimension).as_map();
    // The hull's function also holds just outside, but it has lost any floor.
    isl::set Line = Flat.apply(Value);
    if (!Line.is_singleton())
      Line = Domain.apply(Value);
    All.push_back(Line.is_singleton()
                      ? of(Line.lexmin_pw_multi_aff().at(0), Line.params())
                      : "0");
  }
  return All;
}

Code Formulas::codeOf(const isl::ast_node &Node, const Scop &Model) {
  Code Own;
  if (Node.isa<isl::ast_node_block>()) {
    Node.as<isl::ast_node_block>().children().foreach (
        [&](const isl::ast_node &Inner) {
          Own.Inner.push_back(codeOf(Inner, Model));
        });
  } else if (Node.isa<isl::ast_node_if>()) {
    const auto If = Node.as<isl::ast_node_if>();
    Own = {Code::If, {codeOf(If.then_node(), Model)}, text(If.cond())};
    if (If.has_else_node())
      Own.Inner.push_back(codeOf(If.else_node(), Model));
  } else if (Node.isa<isl::ast_node_for>()) {
    const auto For = Node.as<isl::ast_node_for>();
    Own = {Code::For,        {codeOf(For.body(), Model)},
           text(For.cond()), leafNamed(text(For.iterator())),
           text(For.init()), text(For.inc())};
  } else {
    const auto Call =
        Node.as<isl::ast_node_user>().expr().as<isl::ast_expr_op>();
    Own.Kind = Code::Run;
    Own.Runs.Action = leafNamed(text(Call.arg(0)));
    for (const auto [Index, Loop] :
         enumerate(Model.Leaves[Own.Runs.Action].Text.Loops)) {
      StringRef Value = Own.Runs.Counters.emplace_back(
          text(Call.arg(static_cast<int>(Index) + 1)));
      const bool IsNegated = Value.consume_front("-");
      if (unsigned Id = 0; Value.consume_front("@") &&
                           !Value.getAsInteger(10, Id) &&
                           !Coordinates[Id].Counter)
        Coordinates[Id] = {Loop.Counter, IsNegated ? "_negated" : ""};
    }
  }
  return Own;
}

Code Formulas::inOrder(const isl::union_set &Instances, const Scop &Model,
                       const isl::set &Context) {
  if (Instances.is_empty())
    return {};
  isl::union_map Order = isl::union_map::empty(Context.ctx());
  Instances.foreach_set([&](const isl::set &Own) {
    Order =
        Order.unite(Model.Leaves[leafNamed(isl_set_get_tuple_name(Own.get()))]
                        .Time.as_map()
                        .intersect_domain(Own));
  });
  isl::id_list Iterators(Context.ctx(), 0);
  for (unsigned Level = 0; Level < Model.Leaves.front().Time.size(); ++Level)
    Iterators = Iterators.add(idOf(Context.ctx(), add(nullptr, "step")));
  const isl::ast_build Builder = isl::manage(isl_ast_build_set_iterators(
      builderFor(Context, Order.space()).release(), Iterators.release()));
  return codeOf(Builder.node_from_schedule_map(Order), Model);
}

} // namespace pemap
