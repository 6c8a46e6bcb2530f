// Turns the accesses of the IR into references of leaves, with subscripts in
// the values of the user's counters.
#include "LeafCutter.h"
#include "ScopDraft.h"
#include "Shapes.h"
#include "pemap/Frontend/Survey.h"

using namespace llvm;

namespace pemap {
namespace {

/// An access that moves no further than this shares cache lines.
constexpr int64_t AdjacentBytes = 32;
/// The most that the steps keep in a register.
constexpr int64_t WidestElement = 8;

class ReferenceBuilder {
public:
  explicit ReferenceBuilder(ScopDraft &Draft)
      : Draft(Draft), M(Draft.M), Table(Draft.Table), Result(Draft.Result) {}

  bool build(AccessSet &Overwritten) {
    MapVector<InputId, std::vector<Use>> ByBase;
    for (const Access &A : Draft.Accesses)
      if (A.Origin == Access::InLoop && !addUses(A, ByBase[A.Base]))
        return false;
    for (auto &[Base, Uses] : ByBase)
      if (!addArray(Base, Uses, ByBase))
        return false;
    for (const clang::VarDecl *Variable : Draft.Shared)
      addScalar(*Variable);
    for (Leaf &Own : Result.Leaves)
      findCellUpdate(Own, Result.Context);
    for (const auto [Index, Entry] : enumerate(ByBase))
      if (isOverwritten(Index))
        for (const Use &Own : Entry.second)
          if (!Own.Made->Writes)
            Overwritten.insert(Own.Made);
    return true;
  }

private:
  /// An access in one leaf.
  struct Use {
    const Access *Made;
    unsigned Leaf;
    bool InDefinition;
  };

  bool addUses(const Access &A, std::vector<Use> &Into) const {
    const size_t Before = Into.size();
    for (const auto [Index, Own] : enumerate(Result.Leaves)) {
      bool InDefinition = false, InText = false;
      for (const Item &Part : Own.Text.Items) {
        InText = InText || Draft.makes(Part, A);
        walkThrough(Part.code(), Result.Definitions, [&](const clang::Stmt *S) {
          const auto *Used = Result.Definitions.find(variableNamedBy(S));
          InDefinition = InDefinition || (Used != Result.Definitions.end() &&
                                          Draft.makes(Used->second.Text, A));
          return true;
        });
      }
      if (InText || InDefinition)
        Into.push_back({&A, static_cast<unsigned>(Index), !InText});
    }
    return !Draft.Written.contains(A.Base) || Into.size() == Before + 1 ||
           (!A.Writes && Into.size() > Before);
  }

  /// \p Offset in the values of the counters, where one case of each applies.
  Polynomial inValues(Polynomial Offset, const Use &U) {
    const LeafText &Text = Result.Leaves[U.Leaf].Text;
    for (size_t Depth = Text.Loops.size(); Depth-- > 0;) {
      const ScopDraft::ModelledLoop &L = Draft.Loops.at(Text.Loops[Depth].Loop);
      if (Offset.coefficient(L.Counter).isZero())
        continue;
      const auto Case = find_if(L.Value, [&](const Piece &Own) {
        return L.Value.size() == 1 || U.Made->Points.is_subset(Own.When);
      });
      if (Case != L.Value.end())
        Offset = Offset.substitute(L.Counter,
                                   (Polynomial::symbol(Draft.Values[Depth]) -
                                    Case->Value.substitute(L.Counter, 0)) *
                                       (Text.Loops[Depth].Descends ? -1 : 1));
    }
    return Offset;
  }

  bool namesChangingVariable(const clang::Expr *E, const LeafText &Text) const {
    return contains(E, [&](const clang::Stmt *S) {
      const clang::VarDecl *Named = variableNamedBy(S);
      return Named && (Draft.Shared.contains(Named) ||
                       is_contained(Text.Locals, Named) ||
                       any_of(Text.Items, [&](const Item &Own) {
                         return Own.Declared == Named ||
                                is_contained(declaredIn(Own.code()), Named);
                       }));
    });
  }

  Reference referenceFor(const Use &U) {
    const Access &A = *U.Made;
    Reference New{static_cast<unsigned>(Result.Storages.size() - 1),
                  A.Writes,
                  false,
                  {},
                  {},
                  {},
                  {},
                  A.Bytes};
    const clang::ASTContext &AST = Result.Context.AST;
    if (ScopDraft::isSpelled(A) && !U.InDefinition &&
        A.Source->getType()->isRealType() &&
        AST.getTypeSize(A.Source->getType()) == 8 * uint64_t(A.Bytes) &&
        A.Bytes <= WidestElement &&
        !contains(A.Source, [&](const clang::Stmt *S) {
          return Result.Context.Surveys.mayAssign(*S);
        }))
      New.Spellings = {A.Source};
    New.StandsAlone =
        !namesChangingVariable(A.Source, Result.Leaves[U.Leaf].Text);
    const Polynomial Offset = inValues(A.Offset, U);
    for (const SymbolId Value : Draft.valuesOf(Result.Leaves[U.Leaf].Text)) {
      const std::optional<Integer> Step = Offset.coefficient(Value).constant();
      const bool ChangesRow = any_of(A.Rows, [&](const Access::Entry &Row) {
        return !inValues(Row.Offset, U).coefficient(Value).isZero();
      });
      New.Strides.push_back(
          ChangesRow || !Step || abs(*Step) > std::max(AdjacentBytes, A.Bytes)
              ? Stride::Far
          : *Step == 0 ? Stride::None
                       : Stride::Adjacent);
    }
    return New;
  }

  /// The subscripts of each use, through all tables; none where they are
  /// unknown.
  using Shape = std::vector<std::vector<Position>>;
  std::optional<Shape> shapeOf(ArrayRef<Use> Uses,
                               std::vector<unsigned> &Ranks) {
    Shape Levels(Uses.front().Made->subscripts().size());
    for (auto [Level, All] : enumerate(Levels)) {
      // A table's entries do not overlap, however far apart they are.
      const auto BytesOf = [&, IsRow = Level + 1 ==
                                       Levels.size()](const Use &U) -> int64_t {
        return IsRow ? U.Made->Bytes : 0;
      };
      Integer Unit(0);
      for (const Use &U : Uses) {
        const Access::Entry Own = U.Made->subscripts()[Level];
        All.push_back(
            {inValues(Own.Offset, U), Own.Strides,
             U.Made->Points.intersect(
                 Draft.Loops.at(Result.Leaves[U.Leaf].Text.Loops.back().Loop)
                     .Iterations),
             0});
        Unit = gcd(gcd(Unit, Integer(BytesOf(U))), All.back().Offset.content());
      }
      Unit = std::max(Unit, Integer(1));
      for (auto [U, Own] : zip(Uses, All)) {
        Own.Offset = Own.Offset.dividedBy(Unit);
        Own.Length =
            std::max<int64_t>(1, static_cast<int64_t>(BytesOf(U) / Unit));
        Own.Points = Own.Points.intersect(Result.Inputs);
      }
      const std::optional<unsigned> Rank = findShape(All, Table, Draft.Needs);
      if (!Rank)
        return std::nullopt;
      Ranks.push_back(*Rank);
    }
    return Levels;
  }

  /// Sets the cells of \p Into, which is use \p Index of \p Levels.
  void locate(Reference &Into, const Use &U, const Shape &Levels, size_t Index,
              ArrayRef<unsigned> Ranks) {
    const Leaf &Own = Result.Leaves[U.Leaf];
    const ArrayRef<SymbolId> Counters = Draft.valuesOf(Own.Text);
    Set Function = Table.everything();
    SmallVector<SymbolId> Cell;
    bool IsFunction = true, IsKnown = true;
    for (const auto [All, Rank] : zip(Levels, Ranks)) {
      const Position &At = All[Index];
      for (unsigned Axis = 0; Axis < Rank; ++Axis) {
        if (Cell.size() == Subscripts.size())
          Subscripts.push_back(Table.add({Symbol::Derived}));
        Cell.push_back(Subscripts[Cell.size()]);
        IsKnown = IsKnown && !At.Subscripts.empty();
        if (At.Subscripts.empty())
          continue;
        const Polynomial &Low = At.Subscripts[Axis];
        const int64_t Length = Axis + 1 == Rank ? At.Length : 1;
        Function = Function.intersect(Table.between(
            Low, Polynomial::symbol(Cell.back()), Low + (Length - 1)));
        IsFunction =
            IsFunction && Length == 1 && !Low.mentions([&](SymbolId Id) {
              return Table.varies(Id) && !is_contained(Counters, Id);
            });
      }
    }
    const auto AsMap = [&](const Set &Points) {
      return Draft
          .keepOnly(Points, to_vector(concat<const SymbolId>(Counters, Cell)))
          .unbind_params(Table.tupleOf(Cell, "A" + utostr(Into.Storage)))
          .unbind_params_insert_domain(
              Table.tupleOf(Counters, "S" + utostr(U.Leaf)));
    };
    Into.Cells = AsMap(Function.intersect(Levels.back()[Index].Points))
                     .gist_params(Result.Inputs)
                     .coalesce();
    Into.Always = U.Made->Exact && IsKnown;
    if (IsFunction && IsKnown)
      Into.Subscripts = AsMap(Function).as_pw_multi_aff().as_multi_aff();
  }

  bool addArray(InputId Base, ArrayRef<Use> Uses,
                const MapVector<InputId, std::vector<Use>> &ByBase) {
    std::vector<Use> SameShape = Uses;
    for (const InputId Other : Result.Rotating)
      if (Other != Base && is_contained(Result.Rotating, Base))
        append_range(SameShape, ByBase.lookup(Other));
    Result.Storages.push_back(
        {.Base = Base, .IsWritten = Draft.Written.contains(Base)});
    std::vector<unsigned> Ranks;
    const std::optional<Shape> Levels =
        Draft.Written.contains(Base) ? shapeOf(SameShape, Ranks) : Shape();
    if (!Levels)
      return false;
    for (size_t Index = 0; Index < Uses.size();) {
      const Use &U = Uses[Index];
      Reference New = referenceFor(U);
      // The cases of one instruction are one reference.
      for (bool IsFirst = true;
           Index < Uses.size() && Uses[Index].Leaf == U.Leaf &&
           Uses[Index].Made->Instruction == U.Made->Instruction &&
           Uses[Index].Made->Writes == U.Made->Writes;
           ++Index, IsFirst = false) {
        if (Levels->empty())
          continue;
        Reference Case = New;
        locate(Case, Uses[Index], *Levels, Index, Ranks);
        if (!IsFirst) {
          Case.Cells = Case.Cells.unite(New.Cells).coalesce();
          Case.Always = Case.Always && New.Always;
          if (New.Subscripts.is_null() || Case.Subscripts.is_null() ||
              !Case.Subscripts.plain_is_equal(New.Subscripts))
            Case.Subscripts = {};
        }
        New = Case;
      }
      Leaf &Own = Result.Leaves[U.Leaf];
      // An lvalue that is in different arrays by turns cannot be replaced.
      if (any_of(Draft.Accesses, [&](const Access &Other) {
            return Other.Instruction == U.Made->Instruction &&
                   Other.Base != Base;
          }))
        New.Spellings.clear();
      New.Exact = New.Always && isMadeBy(Own, U);
      New.Always = New.Exact && Own.Domain.intersect_params(Result.Inputs)
                                    .is_subset(New.Cells.domain());
      Own.References.push_back(std::move(New));
    }
    return true;
  }

  /// Whether \p U is known to belong to \p Own, and not just taken to.
  bool isMadeBy(const Leaf &Own, const Use &U) const {
    return ScopDraft::isSpelled(*U.Made) ||
           any_of(Own.Text.Items, [&](const Item &Part) {
             return Part.Statement && Draft.makes(Part, *U.Made);
           });
  }

  void addScalar(const clang::VarDecl &Variable) {
    const auto Outside = find_if(M.Nest.Variables, [&](const auto &Own) {
      return Own.Declaration == &Variable;
    });
    const bool IsOutside = Outside != M.Nest.Variables.end();
    const auto Index = static_cast<unsigned>(Result.Storages.size());
    Result.Storages.push_back(
        {.Variable = &Variable,
         .IsWritten = true,
         .IsLive = IsOutside && Outside->Live,
         .IsOutside = IsOutside,
         .Element = Variable.getType().getUnqualifiedType()});
    for (Leaf &Own : Result.Leaves) {
      const FirstUse Use = firstUse(Own.Text.Items, Variable);
      if (Use == FirstUse::None)
        continue;
      const isl::multi_aff Cell = Own.Domain.space()
                                      .add_named_tuple("A" + utostr(Index), 0)
                                      .zero_multi_aff();
      Reference New{Index,
                    false,
                    true,
                    Cell.as_map().intersect_domain(Own.Domain),
                    Cell,
                    {},
                    std::vector(Own.Text.Loops.size(), Stride::None),
                    Result.Context.AST.getTypeSizeInChars(Variable.getType())
                        .getQuantity()};
      bool Assigns = Use != FirstUse::MayRead;
      for (const Item &Part : Own.Text.Items) {
        Assigns = Assigns || Part.Declared == &Variable;
        walk(Part.code(), [&](const clang::Stmt *S) {
          const clang::Expr *Target = assignedBy(S);
          Assigns =
              Assigns ||
              (Target && variableNamedBy(Target->IgnoreParens()) == &Variable);
          if (variableNamedBy(S) == &Variable)
            New.Spellings.push_back(cast<clang::Expr>(S));
          return true;
        });
      }
      // An assignment that may be skipped passes the old value on.
      if (Use != FirstUse::Assigns)
        Own.References.push_back(New);
      New.Writes = true;
      if (Assigns)
        Own.References.push_back(New);
    }
  }

  /// Whether each read of an array follows a write of the same element.
  bool isOverwritten(size_t Index) const {
    SmallVector<std::pair<const Leaf *, const Reference *>> Writes;
    for (const Leaf &Own : Result.Leaves) {
      for (const Reference &Read : Own.References) {
        if (Read.Storage != Index || Read.Writes)
          continue;
        if (Read.Subscripts.is_null())
          return false;
        isl::set Left = Read.Cells.domain().intersect_params(Result.Inputs);
        for (const auto &[Writer, Write] : Writes)
          Left = Left.subtract(Read.Cells.apply_range(Write->Cells.reverse())
                                   .intersect(isl::manage(isl_map_lex_gt_map(
                                       Own.Time.as_map().release(),
                                       Writer->Time.as_map().release())))
                                   .domain());
        if (!Left.is_empty())
          return false;
      }
      for (const Reference &Write : Own.References)
        if (Write.Storage == Index && Write.Writes && Write.Always)
          Writes.emplace_back(&Own, &Write);
    }
    return true;
  }

  ScopDraft &Draft;
  Model &M;
  Symbols &Table;
  Scop &Result;
  /// The symbol for each subscript.
  SmallVector<SymbolId> Subscripts;
};

} // namespace

bool addReferences(ScopDraft &Draft, AccessSet &Overwritten) {
  return ReferenceBuilder(Draft).build(Overwritten);
}

} // namespace pemap
