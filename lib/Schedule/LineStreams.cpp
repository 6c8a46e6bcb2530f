// Sorts the references of a sweep by how they meet its writes:
//
//   x[j] =          a stream, stored after its step
//     x[j - 1] +    written by an earlier step: kept in a register
//     x[j + 1] +    written later, if at all: a stream, loaded ahead
//     x[0] * w[j];  the same at every step: left alone; and a stream
#include "LineStreams.h"

#include "pemap/Frontend/Survey.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <set>

using namespace clang;

namespace pemap {
namespace {

/// How far back a line remembers what it wrote.
constexpr long MaxDistance = 4;
/// Of all streams in one step. With more, the tiles would not fit.
constexpr int64_t MaxStepBytes = 104;
/// A longer step hides the wait for memory by itself.
constexpr double MaxStepCycles = 32;

/// Whether \p Part is evaluated whenever \p S is, if nothing jumps.
bool isSurelyEvaluated(const Stmt *S, const Expr *Part) {
  bool Found = false;
  walk(S, [&](const Stmt *Inner) {
    const auto *Op = dyn_cast<BinaryOperator>(Inner);
    const Stmt *Only = nullptr;
    if (Op && Op->isLogicalOp())
      Only = Op->getLHS();
    else if (const auto *Choice = dyn_cast<AbstractConditionalOperator>(Inner))
      Only = Choice->getCond();
    else if (const auto *If = dyn_cast<IfStmt>(Inner))
      Only = If->getCond();
    Found = Found || Inner == Part || (Only && isSurelyEvaluated(Only, Part));
    return !Only && !asLoop(Inner) && !isa<SwitchStmt>(Inner);
  });
  return Found;
}

class StreamFinder {
public:
  StreamFinder(const Problem &P, ArrayRef<SweptLeaf> Leaves,
               LinesStep::Sweep &Into)
      : P(P), AST(P.Model.Context.AST), Leaves(Leaves), Into(Into) {}

  bool find(ArrayRef<unsigned> Carried) {
    llvm::MapVector<unsigned, Uses> ByStorage;
    double Cycles = 0;
    for (const SweptLeaf &Own : Leaves) {
      Cycles += Own.Does->Cycles;
      for (const Reference &R : Own.Does->References)
        if (!llvm::is_contained(Carried, R.Storage))
          ByStorage[R.Storage].push_back({&Own, &R});
    }
    for (const Uses &All : llvm::make_second_range(ByStorage))
      if (!(llvm::any_of(All, [](const Use &U) { return U.Made->Writes; })
                ? addWritten(All)
                : addUnchanged(All)))
        return false;
    int64_t Traffic = 0;
    for (const auto &[Storage, IsStore, Bytes] : Moved)
      Traffic += Bytes;
    Into.Cost = {llvm::itostr(std::max(1L, std::lround(Cycles))),
                 llvm::itostr(Traffic)};
    return Gains && StepBytes <= MaxStepBytes && Cycles <= MaxStepCycles;
  }

private:
  struct Use {
    const SweptLeaf *In;
    const Reference *Made;

    const Expr *lvalue() const { return Made->Spellings.front(); }
    bool moves(unsigned Dimension) const {
      return Made->Strides[Dimension] != Stride::None;
    }
  };
  using Uses = std::vector<Use>;

  /// Whether a pointer to its type can be made of each spelling.
  bool isPlain(const Use &U) const {
    const auto IsPacked = [&](const Stmt *S) {
      const auto *Member = dyn_cast<MemberExpr>(S);
      return Member && isa<FieldDecl>(Member->getMemberDecl()) &&
             AST.getDeclAlign(Member->getMemberDecl()) <
                 AST.getTypeAlignInChars(Member->getType());
    };
    // The declaration of a shared scalar is no spelling.
    const auto Declares = [&](const Redirect &Place) {
      return Place.Scalar && Place.Lvalues == U.Made->Spellings &&
             llvm::any_of(U.In->Does->Text.Items, [&](const Item &Part) {
               return Part.Declared == Place.Scalar;
             });
    };
    return !U.Made->Spellings.empty() && !U.lvalue()->refersToBitField() &&
           !U.lvalue()->getType().isVolatileQualified() &&
           !contains(U.lvalue(), IsPacked) &&
           llvm::none_of(P.Storage.Actions[U.In->At.Action].Redirects,
                         Declares);
  }

  /// Whether the counters alone say where the element is, so that any thread
  /// can tell.
  bool hasFixedMeaning(const Use &U) const {
    const Leaf &Own = *U.In->Does;
    SmallVector<const VarDecl *> Changing(ArrayRef(Own.Text.Locals));
    for (const Item &Part : Own.Text.Items) {
      llvm::append_range(Changing, declaredIn(Part.code()));
      Changing.push_back(Part.Declared);
    }
    bool IsFixed = true;
    walkThrough(U.lvalue(), P.Model.Definitions, [&](const Stmt *S) {
      const VarDecl *Named = variableNamedBy(S);
      const auto Changes = [&](const Reference &R) {
        return P.Model.Storages[R.Storage].IsWritten &&
               llvm::is_contained(R.Spellings, S);
      };
      IsFixed = IsFixed &&
                (S == U.lvalue() ||
                 !((Named && llvm::is_contained(Changing, Named)) ||
                   llvm::any_of(Own.References, Changes))) &&
                !P.Model.Context.Surveys.mayAssign(*S) && !isa<StmtExpr>(S);
      return true;
    });
    return IsFixed;
  }

  static bool isSure(const Use &U) {
    const LeafText &Text = U.In->Does->Text;
    return U.Made->Always ||
           (!Text.Continues && llvm::any_of(Text.Items, [&](const Item &Part) {
             return isSurelyEvaluated(Part.code(), U.lvalue());
           }));
  }

  /// One that shows the element to exist at every step, and where it is.
  const Use *fetchable(const Uses &All) const {
    const auto Found = llvm::find_if(
        All, [&](const Use &U) { return isSure(U) && hasFixedMeaning(U); });
    return Found == All.end() ? nullptr : &*Found;
  }

  static Spellings spellingsOf(const Uses &All) {
    Spellings Lvalues;
    for (const Use &U : All)
      llvm::append_range(Lvalues, U.Made->Spellings);
    return Lvalues;
  }

  /// Makes a stream of uses of one element, in the order that they are made.
  bool addStream(const Uses &All) {
    const Use *Address = fetchable(All);
    if (!Address)
      return false;
    LinesStep::Stream New{{Address->In->At, Address->lvalue()},
                          spellingsOf(All)};
    bool IsSet = false;
    for (const Use &U : All) {
      New.Stored = New.Stored || U.Made->Writes;
      New.Loaded = New.Loaded || (!U.Made->Writes && !IsSet);
      IsSet = IsSet || (U.Made->Writes && U.Made->Always);
    }
    New.Loaded = New.Loaded || !IsSet;
    const Reference &R = *Address->Made;
    New.IsAlong = R.Strides[Address->In->Step] == Stride::Adjacent &&
                  R.Strides[Address->In->Axes.back()] == Stride::Far;
    if (llvm::all_of(Address->In->Axes,
                     [&](unsigned Axis) { return Address->moves(Axis); })) {
      Gains = Gains || New.Loaded || New.IsAlong;
      if (New.Loaded)
        Moved.emplace(R.Storage, false, R.Bytes);
      if (New.Stored)
        Moved.emplace(R.Storage, true, R.Bytes);
    }
    StepBytes += R.Bytes;
    Into.Streams.push_back(std::move(New));
    return true;
  }

  /// Reads that no earlier step's write reaches. One that differs from line to
  /// line cannot be left to the line's own thread.
  bool addUnchanged(const Uses &All) {
    std::vector<Uses> Groups;
    for (const Use &U : All) {
      if (!U.moves(U.In->Step))
        continue;
      const auto Same = llvm::find_if(Groups, [&](const Uses &Known) {
        const Use &First = Known.front();
        return isPlain(U) && isPlain(First) &&
               First.In->Does->Text.Loops.back().Loop ==
                   U.In->Does->Text.Loops.back().Loop &&
               ASTContext::hasSameUnqualifiedType(First.lvalue()->getType(),
                                                  U.lvalue()->getType()) &&
               hasFixedMeaning(U) && hasFixedMeaning(First) &&
               isSameExpression(*First.lvalue(), *U.lvalue(), AST);
      });
      (Same == Groups.end() ? Groups.emplace_back() : *Same).push_back(U);
    }
    return llvm::all_of(Groups, [&](const Uses &Group) {
      const Use &First = Group.front();
      return (isPlain(First) && addStream(Group)) ||
             (!P.Model.Storages[First.Made->Storage].IsWritten &&
              llvm::none_of(First.In->Axes,
                            [&](unsigned Axis) { return First.moves(Axis); }));
    });
  }

  /// From a step to the element.
  static isl::map cellsOf(const Use &U) {
    const isl::set &Points = U.In->Points;
    return dimensionOf(Points, U.In->Step)
        .as_map()
        .intersect_domain(Points)
        .reverse()
        .apply_range(U.Made->Subscripts.as_map());
  }

  /// From each step to the one that many before it.
  isl::map back(const isl::set &Steps, long Distance) const {
    return dimensionOf(Steps, 0)
        .add_constant(Into.Descends ? Distance : -Distance)
        .as_map()
        .intersect_domain(Steps)
        .intersect_range(Steps);
  }

  /// The uses of one element that each step writes.
  struct Written {
    isl::map Cells;
    Uses Now = {};
    /// The reads of what was written 1, 2, ... steps before.
    std::vector<Uses> Earlier = {};
  };

  /// Adds \p U to the write that it depends on, or else to \p Others.
  bool sort(const Use &U, std::vector<Written> &Writes, Uses &Others) const {
    const isl::map Cells = cellsOf(U);
    const auto Meets = [&](const Written &Own) {
      return !Cells.range().is_disjoint(Own.Cells.range());
    };
    const auto Met = llvm::find_if(Writes, Meets);
    if (Met == Writes.end()) {
      if (U.Made->Writes)
        Writes.push_back({Cells, {U}});
      else
        Others.push_back(U);
      return true;
    }
    if (std::any_of(Met + 1, Writes.end(), Meets))
      return false;
    if (Cells.is_equal(Met->Cells)) {
      Met->Now.push_back(U);
      return true;
    }
    if (U.Made->Writes)
      return false;
    const isl::map Writers = Cells.apply_range(Met->Cells.reverse());
    for (long Distance = 1; Distance <= MaxDistance; ++Distance)
      if (Writers.is_equal(back(Cells.domain(), Distance))) {
        Met->Earlier.resize(std::max<size_t>(Met->Earlier.size(), Distance));
        Met->Earlier[Distance - 1].push_back(U);
        return true;
      }
    Others.push_back(U);
    isl_space *Space = Cells.domain().space().release();
    return Writers.is_subset(isl::manage(
        Into.Descends ? isl_map_lex_gt(Space) : isl_map_lex_lt(Space)));
  }

  /// Whether \p U may be made at the step that follows \p Before others.
  bool mayHappenAfter(const Use &U, long Before) const {
    const isl::set &Points = U.In->Points;
    const isl::map Step = dimensionOf(Points, U.In->Step).as_map();
    const isl::set Steps = Points.apply(Step);
    const isl::set First = Into.Descends ? Steps.lexmax() : Steps.lexmin();
    return !First.apply(back(Steps, Before).reverse())
                .is_disjoint(
                    U.Made->Cells.domain().intersect(Points).apply(Step));
  }

  /// The first steps read what none has written. Those values are fetched by
  /// the reads that would make them, as no other element need exist.
  bool addHistory(const Written &Own, LinesStep::Stream &Stream) const {
    for (size_t Slot = 0; Slot < Own.Earlier.size(); ++Slot) {
      Stream.Earlier.push_back({spellingsOf(Own.Earlier[Slot])});
      for (size_t Reader = Slot; Reader < Own.Earlier.size(); ++Reader) {
        const auto Before = static_cast<long>(Reader - Slot);
        if (const Use *Start = fetchable(Own.Earlier[Reader])) {
          Stream.Earlier.back().Start = {Start->In->At, Start->lvalue()};
          Stream.Earlier.back().StepsBefore = Before;
          break;
        }
        if (llvm::any_of(Own.Earlier[Reader], [&](const Use &U) {
              return mayHappenAfter(U, Before);
            }))
          return false;
      }
    }
    return true;
  }

  bool addWritten(const Uses &All) {
    if (!llvm::all_of(All, [&](const Use &U) {
          return isPlain(U) && !U.Made->Subscripts.is_null() &&
                 ASTContext::hasSameUnqualifiedType(
                     U.lvalue()->getType(), All.front().lvalue()->getType());
        }))
      return false;
    std::vector<Written> Writes;
    Uses Others;
    for (const bool Wanted : {true, false})
      for (const Use &U : All)
        if (U.Made->Writes == Wanted && !sort(U, Writes, Others))
          return false;
    for (Written &Own : Writes) {
      llvm::sort(Own.Now, [](const Use &A, const Use &B) {
        return std::tie(A.In, A.Made) < std::tie(B.In, B.Made);
      });
      if (Own.Cells.is_injective()) {
        if (!addStream(Own.Now) || !addHistory(Own, Into.Streams.back()))
          return false;
        continue;
      }
      const Use *Address = fetchable(Own.Now);
      if (!Address || !Own.Cells.range().is_singleton() || !Own.Earlier.empty())
        return false;
      Into.Held.push_back(
          {{Address->In->At, Address->lvalue()}, spellingsOf(Own.Now)});
    }
    return addUnchanged(Others);
  }

  const Problem &P;
  const ASTContext &AST;
  ArrayRef<SweptLeaf> Leaves;
  LinesStep::Sweep &Into;
  int64_t StepBytes = 0;
  /// The storages that no other line shares, and whether they are stored.
  std::set<std::tuple<unsigned, bool, int64_t>> Moved;
  /// Whether a line's own thread would wait for memory, or not be coalesced.
  bool Gains = false;
};

} // namespace

bool findStreams(const Problem &P, ArrayRef<SweptLeaf> Leaves,
                 ArrayRef<unsigned> Carried, LinesStep::Sweep &Into) {
  return StreamFinder(P, Leaves, Into).find(Carried);
}

} // namespace pemap
