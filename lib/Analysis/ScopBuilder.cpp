// Joins the leaves of the text to the loops and accesses of the IR, and
// restates those in the values of the user's counters.
#include "ScopBuilder.h"

#include "Cost.h"
#include "LeafCutter.h"
#include "Shapes.h"
#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Survey.h"

#include <numeric>

using namespace llvm;

namespace pemap {
namespace {

constexpr size_t MaxLeaves = 40, MaxDepth = 6, MaxAccesses = 400;
/// An innermost loop this short stays in its leaf.
constexpr int64_t ShortLoop = 8;
/// An access that moves no further than this shares cache lines.
constexpr int64_t AdjacentBytes = 32;
/// The most that the steps keep in a register.
constexpr int64_t WidestElement = 8;

/// Those for which the outermost loop around \p Domain has at least \p Count.
isl::set inputsWithSteps(const isl::set &Domain, unsigned Count) {
  const isl::multi_aff Own = Domain.space().identity_multi_aff_on_domain();
  return Domain
      .intersect(
          Domain.preimage(Own.set_at(0, Own.at(0).add_constant(Count - 1))))
      .params();
}

class ScopBuilder {
public:
  ScopBuilder(Model &M, ArrayRef<Access> Accesses)
      : M(M), Table(M.Table), Accesses(Accesses), Result{M.Nest.Context} {
    for (size_t Depth = 0; Depth < MaxDepth; ++Depth)
      Values.push_back(Table.add({Symbol::Derived}));
    for (const Access &A : Accesses)
      if (A.Writes)
        Written.insert(A.Base);
  }

  bool rotate(const Rotation &Rotates) {
    const auto Bases = Rotates.basesIn(Table.inputs());
    if (!Bases)
      return false;
    Result.Rotates = &Rotates;
    for (const std::vector<InputId> &Chain : *Bases)
      Written.insert(Result.Rotating.emplace_back(Chain.back()));
    return none_of(Accesses, [&](const Access &A) {
      return A.Origin != Access::InLoop &&
             is_contained(Result.Rotating, A.Base);
    });
  }

  std::optional<Scop> build(AccessSet &Overwritten) {
    const auto IsModelled = [&](const CountingLoop &L) { return model(L); };
    const auto TouchesChanging = [&](const Item &Own) {
      return any_of(Accesses, [&](const Access &A) {
        return Written.contains(A.Base) && makes(Own, A);
      });
    };
    std::optional<CutStatement> Cut =
        cutIntoLeaves(M.Nest, {IsModelled, TouchesChanging});
    if (!Cut || Cut->Leaves.empty() || Cut->Leaves.size() > MaxLeaves ||
        Accesses.size() > MaxAccesses)
      return std::nullopt;
    Result.Definitions = Cut->Definitions;
    Shared = Cut->Shared;
    Result.Inputs = Table.everything();
    for (const LeafText &Text : Cut->Leaves)
      addLeaf(Text, Cut->Leaves);
    if (Result.Rotates)
      Result.Inputs = Result.Inputs.intersect(inputsWithSteps(
          Result.Leaves.front().Domain, Result.Rotates->period()));
    Result.Inputs = Result.Inputs.coalesce();
    if (Result.Inputs.is_empty())
      return std::nullopt;
    for (Leaf &Own : Result.Leaves)
      Own.Domain = Own.Domain.gist_params(Result.Inputs).coalesce();

    Result.Outermost = keepOnly(Loops.front().second.Iterations, Values.front())
                           .unbind_params(Table.tupleOf(Values.front(), "L"));

    MapVector<InputId, std::vector<Use>> ByBase;
    for (const Access &A : Accesses)
      if (A.Origin == Access::InLoop && !addUses(A, ByBase[A.Base]))
        return std::nullopt;
    for (auto &[Base, Uses] : ByBase)
      if (!addArray(Base, Uses, ByBase))
        return std::nullopt;
    for (const clang::VarDecl *Variable : Shared)
      addScalar(*Variable);
    for (Leaf &Own : Result.Leaves)
      findCellUpdate(Own, Result.Context);
    for (const auto [Index, Entry] : enumerate(ByBase))
      if (isOverwritten(Index))
        for (const Use &Own : Entry.second)
          if (!Own.Made->Writes)
            Overwritten.insert(Own.Made);

    if (!Table.withLimits(Result.Inputs.complement()).is_empty())
      Needs.push_back(Table.excludes(Result.Inputs.complement()));
    M.Values.require(Needs);
    return std::move(Result);
  }

private:
  struct ModelledLoop {
    const Loop *Own;
    SymbolId Counter;
    /// The cases of the user's counter.
    Pieces Value;
    /// Its iterations, with the value of its counter and those around it.
    Set Iterations;
  };
  /// An access in one leaf.
  struct Use {
    const Access *Made;
    unsigned Leaf;
    bool InDefinition;
  };

  bool isShort(const Loop &L) {
    const LoopShape Shape = M.Values.shapeOf(&L);
    return Shape.Header.Points
               .intersect(Table.nonNegative(Polynomial::symbol(Shape.Counter) -
                                            ShortLoop - 1))
               .is_empty() &&
           all_of(L, [&](const Loop *Inner) { return isShort(*Inner); });
  }

  bool model(const CountingLoop &Counting) {
    const auto [L, Counter] = M.Nest.counterOf(*Counting.Loop);
    if (!L || L->getLoopDepth() > MaxDepth || isShort(*L))
      return false;
    const auto Outer = find_if(Loops, [&, Own = L](const auto &Entry) {
      return Entry.second.Own == Own->getParentLoop();
    });
    const LoopShape Shape = M.Values.shapeOf(L);
    const Pieces Value = M.Values.exact(
        Counter, Counting.Counter->getType()->isSignedIntegerType(),
        L->getHeader());
    if ((Outer == Loops.end()) != L->isOutermost() || !Shape.Header.Exact ||
        !all_of(Value, [&](const Piece &Case) {
          return Case.Exact && Table.isAffine(Case.Value);
        }))
      return false;
    Set Named = Table.nothing();
    for (const Piece &Case : Value)
      Named = Named.unite(Case.When.intersect(Table.zero(
          Case.Value - Polynomial::symbol(Values[L->getLoopDepth() - 1]))));
    Named = Named.intersect(Shape.Header.Points).intersect(Shape.Passing);
    if (Outer != Loops.end())
      Named = Named.intersect(Outer->second.Iterations);
    if (any_of(Table.symbolsOf(Named),
               [&](SymbolId Id) { return Table[Id].Kind == Symbol::Unknown; }))
      return false;
    for (const Piece &Case : Value)
      unite(Needs, Case.Needs);
    Loops[Counting.Loop] = {L, Shape.Counter, Value, Named.coalesce()};
    return true;
  }

  bool isModelled(const Loop &L) const {
    return any_of(Loops,
                  [&](const auto &Entry) { return Entry.second.Own == &L; });
  }

  /// Whether \p Own may be what makes \p A.
  bool makes(const Item &Own, const Access &A) const {
    const auto Holds = [&](const clang::Stmt *Wanted) {
      return contains(Own.code(),
                      [&](const clang::Stmt *S) { return S == Wanted; });
    };
    if (A.Origin != Access::InLoop)
      return false;
    const clang::Stmt *Anchor = M.Nest.anchorOf(*A.Instruction);
    if (Holds(Anchor) || (isSpelled(A) && Holds(A.Source)))
      return true;
    // Declarations have no anchors, so their calls cannot be told apart.
    const auto *Around = dyn_cast_if_present<clang::ForStmt>(Anchor);
    return Own.Declared && Around && !isSpelled(A) &&
           any_of(flatBody(*Around),
                  [&](const clang::Stmt *S) {
                    return isa<clang::DeclStmt>(S) &&
                           is_contained(declaredIn(S), Own.Declared);
                  }) &&
           contains(Own.code(), [&](const clang::Stmt *S) {
             return asCall(S) ||
                    (Written.contains(A.Base) && accessedBy(S) &&
                     !variableNamedBy(accessedBy(S)->IgnoreParens()));
           });
  }

  static bool isSpelled(const Access &A) {
    return A.Source && !A.Instruction->getDebugLoc().getInlinedAt();
  }

  ArrayRef<SymbolId> valuesOf(const LeafText &Text) const {
    return ArrayRef(Values).take_front(Text.Loops.size());
  }

  Set keepOnly(const Set &Points, ArrayRef<SymbolId> Kept) const {
    return Table.forget(Points, [&](SymbolId Id) {
      return Table.varies(Id) && !is_contained(Kept, Id);
    });
  }

  void addLeaf(const LeafText &Text, ArrayRef<LeafText> All) {
    const ModelledLoop &Innermost = Loops.at(Text.Loops.back().Loop);
    Leaf New{Text,
             keepOnly(Innermost.Iterations, valuesOf(Text))
                 .unbind_params(Table.tupleOf(
                     valuesOf(Text), "S" + utostr(Result.Leaves.size()))),
             {},
             {}};
    const isl::multi_aff Own =
        New.Domain.space().identity_multi_aff_on_domain();
    const isl::aff Zero = New.Domain.space().zero_aff_on_domain();
    New.Time = Zero;
    for (const auto [Depth, Loop] : enumerate(Text.Loops)) {
      const isl::aff Counter = Own.at(static_cast<int>(Depth));
      New.Time =
          New.Time.flat_range_product(Loop.Descends ? Counter.neg() : Counter)
              .flat_range_product(Zero.add_constant(Text.Position[Depth]));
    }
    for (const LeafText &Other : All)
      while (New.Time.size() < 2 * Other.Loops.size() + 1)
        New.Time = New.Time.flat_range_product(Zero);
    New.Cycles = ownCycles(*Innermost.Own,
                           [&](const Loop &L) { return isModelled(L); }) /
                 static_cast<double>(count_if(All, [&](const LeafText &Other) {
                   return Other.Loops.back().Loop == Text.Loops.back().Loop;
                 }));
    New.HasLongLoop = any_of(*Innermost.Own, [&](const Loop *Inner) {
      return !isModelled(*Inner) && !isShort(*Inner);
    });
    Result.Inputs = Result.Inputs.intersect(New.Domain.params());
    // A size_t that would be negative as a long gives loops of their own.
    for (const SymbolId Counter : valuesOf(Text))
      if (const Set Huge =
              Table.inputsOf(Innermost.Iterations.intersect(Table.nonNegative(
                  Polynomial::symbol(Counter) - (INT64_MAX / 2))));
          New.Domain.n_basic_set() > 1 && !Result.Inputs.is_subset(Huge))
        Result.Inputs = Result.Inputs.subtract(Huge);

    Result.Leaves.push_back(std::move(New));
  }

  bool addUses(const Access &A, std::vector<Use> &Into) const {
    const size_t Before = Into.size();
    for (const auto [Index, Own] : enumerate(Result.Leaves)) {
      bool InDefinition = false, InText = false;
      for (const Item &Part : Own.Text.Items) {
        InText = InText || makes(Part, A);
        walkThrough(Part.code(), Result.Definitions, [&](const clang::Stmt *S) {
          const auto *Used = Result.Definitions.find(variableNamedBy(S));
          InDefinition = InDefinition || (Used != Result.Definitions.end() &&
                                          makes(Used->second.Text, A));
          return true;
        });
      }
      if (InText || InDefinition)
        Into.push_back({&A, static_cast<unsigned>(Index), !InText});
    }
    return !Written.contains(A.Base) || Into.size() == Before + 1 ||
           (!A.Writes && Into.size() > Before);
  }

  /// \p Offset in the values of the counters, where one case of each applies.
  Polynomial inValues(Polynomial Offset, const Use &U) {
    const LeafText &Text = Result.Leaves[U.Leaf].Text;
    for (size_t Depth = Text.Loops.size(); Depth-- > 0;) {
      const ModelledLoop &L = Loops.at(Text.Loops[Depth].Loop);
      if (Offset.coefficient(L.Counter).isZero())
        continue;
      const auto Case = find_if(L.Value, [&](const Piece &Own) {
        return L.Value.size() == 1 || U.Made->Points.is_subset(Own.When);
      });
      if (Case != L.Value.end())
        Offset = Offset.substitute(L.Counter,
                                   (Polynomial::symbol(Values[Depth]) -
                                    Case->Value.substitute(L.Counter, 0)) *
                                       (Text.Loops[Depth].Descends ? -1 : 1));
    }
    return Offset;
  }

  bool namesChangingVariable(const clang::Expr *E, const LeafText &Text) const {
    return contains(E, [&](const clang::Stmt *S) {
      const clang::VarDecl *Named = variableNamedBy(S);
      return Named &&
             (Shared.contains(Named) || is_contained(Text.Locals, Named) ||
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
    if (isSpelled(A) && !U.InDefinition && A.Source->getType()->isRealType() &&
        AST.getTypeSize(A.Source->getType()) == 8 * uint64_t(A.Bytes) &&
        A.Bytes <= WidestElement &&
        !contains(A.Source, [&](const clang::Stmt *S) {
          return Result.Context.Surveys.mayAssign(*S);
        }))
      New.Spellings = {A.Source};
    New.StandsAlone =
        !namesChangingVariable(A.Source, Result.Leaves[U.Leaf].Text);
    const Polynomial Offset = inValues(A.Offset, U);
    for (const SymbolId Value : valuesOf(Result.Leaves[U.Leaf].Text)) {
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
                 Loops.at(Result.Leaves[U.Leaf].Text.Loops.back().Loop)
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
      const std::optional<unsigned> Rank = findShape(All, Table, Needs);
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
    const ArrayRef<SymbolId> Counters = valuesOf(Own.Text);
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
      return keepOnly(Points, to_vector(concat<const SymbolId>(Counters, Cell)))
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
        {.Base = Base, .IsWritten = Written.contains(Base)});
    std::vector<unsigned> Ranks;
    const std::optional<Shape> Levels =
        Written.contains(Base) ? shapeOf(SameShape, Ranks) : Shape();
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
      if (any_of(Accesses, [&](const Access &Other) {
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
    return isSpelled(*U.Made) || any_of(Own.Text.Items, [&](const Item &Part) {
             return Part.Statement && makes(Part, *U.Made);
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

  Model &M;
  Symbols &Table;
  ArrayRef<Access> Accesses;
  SmallDenseSet<InputId> Written;
  SetVector<const clang::VarDecl *> Shared;
  /// The symbols for the counter at each depth, and for each subscript.
  SmallVector<SymbolId> Values, Subscripts;
  MapVector<const clang::Stmt *, ModelledLoop> Loops;
  Guards Needs;
  Scop Result;
};

} // namespace

bool mayBeScop(const clang::Stmt &Loop, Surveyor &Surveys) {
  const std::optional<CountingLoop> Outer = asCountingLoop(Loop, Surveys);
  return Outer && any_of(flatBody(*Outer->Loop), [&](const clang::Stmt *S) {
           return asCountingLoop(*S, Surveys).has_value();
         });
}

std::optional<Scop> buildScop(Model &M, ArrayRef<Access> Accesses,
                              AccessSet &Overwritten, const Rotation *Rotates) {
  ScopBuilder Builder(M, Accesses);
  if (Rotates && !Builder.rotate(*Rotates))
    return std::nullopt;
  return Builder.build(Overwritten);
}

} // namespace pemap
