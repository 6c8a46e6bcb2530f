// Maps whose points each run a recurrence become line sweeps. The scheduler has
// split the user's loops by then, and may have joined parts of different ones.
// A line takes as long as all its sweeps, and what one loop computes together
// overlaps, so the leaves first go back to the loops that they came from.
#include "LineStreams.h"
#include "Scheduler.h"

#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace pemap {
namespace {

/// As <pemap/lines.h> has.
constexpr size_t MaxLineAxes = 3;

class LineFinder {
public:
  /// The first \p Depth loops of each leaf are those of enclosing steps.
  LineFinder(Problem &P, SliceList Slices, const isl::set &Context,
             unsigned Depth)
      : P(P), Slices(std::move(Slices)), Context(Context), Depth(Depth),
        Inside(Context) {}

  std::optional<Node> find() {
    for (Slice &Own : Slices) {
      if (P.Storage.Actions[Own.Leaf].Kind != Action::Runs ||
          P.leafOf(Own).HasLongLoop || P.leafOf(Own).Text.Loops.size() <= Depth)
        return std::nullopt;
      Own.Axes.clear();
    }
    sort(Slices, [&](const Slice &A, const Slice &B) {
      return P.leafOf(A).Text.Position < P.leafOf(B).Text.Position;
    });
    findAxes(P, Slices);
    const Slice &First = Slices.front();
    if (First.Axes.size() > MaxLineAxes || !findSteps() ||
        none_of(First.Axes, [&](unsigned Dimension) {
          return extentOf(First, Dimension) >= Extent::Block;
        }))
      return std::nullopt;
    putNeighboursLast();
    for (const unsigned Dimension : First.Axes)
      Coordinates.push_back(P.Text.add(P.counterOf(First, Dimension)));
    LinesStep Lines{
        P.Text.box(Coordinates, First.at(Coordinates).params(), Inside)};
    const std::vector<unsigned> Registers = findRegisters();
    for (size_t Begin = 0, End = 0; Begin < Slices.size(); Begin = End) {
      while (End < Slices.size() && sweepOf(End) == sweepOf(Begin))
        ++End;
      if (!addPhase(Begin, End, Lines.Phases.emplace_back()))
        return std::nullopt;
    }
    if (none_of(Lines.Phases,
                [](const LinesStep::Phase &Own) { return Own.Sweeps; }))
      return std::nullopt;
    return Node{.Kind = Node::Ready,
                .Slices = Slices,
                .Span = 1,
                .Made = Step{std::move(Lines), {}, Registers},
                .Remark = "its lines are swept side by side"};
  }

private:
  /// Gives each slice its sequential loop, if it has one. Every loop must have
  /// the same role in all its leaves: a line's order is then that of the text.
  bool findSteps() {
    constexpr int Enclosing = -1, Sequential = -2;
    DenseMap<const clang::Stmt *, int> Roles;
    for (const Slice &Own : Slices) {
      std::optional<unsigned> &Step = Steps.emplace_back();
      for (const auto [Dimension, Loop] : enumerate(P.leafOf(Own).Text.Loops)) {
        const auto Axis = llvm::find(Own.Axes, Dimension);
        int Role = static_cast<int>(Axis - Own.Axes.begin());
        if (Dimension < Depth) {
          Role = Enclosing;
        } else if (Axis == Own.Axes.end()) {
          if (Step || extentOf(Own, Dimension, Own.Axes) < Extent::Block)
            return false;
          Role = Sequential;
          Step = Dimension;
        }
        if (Roles.try_emplace(Loop.Loop, Role).first->second != Role)
          return false;
      }
    }
    return true;
  }

  const CountingLoop *loopOf(size_t Index) const {
    const std::optional<unsigned> &Step = Steps[Index];
    return Step ? &P.leafOf(Slices[Index]).Text.Loops[*Step] : nullptr;
  }
  const clang::Stmt *sweepOf(size_t Index) const {
    return loopOf(Index) ? loopOf(Index)->Loop : nullptr;
  }

  /// Lines that share cache lines should advance together.
  void putNeighboursLast() {
    std::vector<int> Scores(Slices.front().Axes.size());
    for (const Slice &Own : Slices)
      for (const Reference &R : P.leafOf(Own).References)
        for (auto [Score, Dimension] : zip(Scores, Own.Axes))
          Score += R.Strides[Dimension] == Stride::Adjacent &&
                           !P.Model.Storages[R.Storage].IsTemporary
                       ? 1
                       : 0;
    const auto Best = Scores.rend() - max_element(reverse(Scores)) - 1;
    for (Slice &Own : Slices)
      std::rotate(Own.Axes.begin() + Best, Own.Axes.begin() + Best + 1,
                  Own.Axes.end());
  }

  /// The scalars whose values stay within a line.
  std::vector<unsigned> findRegisters() {
    isl::union_set Line = isl::union_set::empty(Context.ctx());
    for (const Slice &Own : Slices)
      Line = Line.unite(Own.at(Coordinates));
    std::vector<unsigned> Registers;
    for (const auto [Index, Own] : enumerate(P.Storage.Temporaries)) {
      const auto Uses = [&, Storage = Own.Storage](const Slice &Part) {
        return any_of(P.leafOf(Part).References,
                      [&](const Reference &R) { return R.Storage == Storage; });
      };
      if (Own.IsScalar && any_of(Slices, Uses) && Own.staysIn(Line)) {
        Registers.push_back(Index);
        Carried.push_back(Own.Storage);
      }
    }
    return Registers;
  }

  /// False unless every line has the same instances of slices \p Begin to \p
  /// End.
  bool addPhase(size_t Begin, size_t End, LinesStep::Phase &Into) {
    const auto Add = [&](size_t Index, const isl::set &Point,
                         const isl::set &Everywhere) {
      Into.Body.push_back({Slices[Index].Leaf, P.Text.counters(Point)});
      return Point.params().intersect(Context).is_equal(Everywhere);
    };
    const CountingLoop *Loop = loopOf(Begin);
    if (!Loop)
      return all_of(seq(Begin, End), [&](size_t Index) {
        return Add(Index, Slices[Index].at(Coordinates), Inside);
      });

    const unsigned Coordinate = P.Text.add(Loop->Counter);
    std::vector<SweptLeaf> Leaves;
    isl::set Span = Context;
    LinesStep::Sweep Sweep = {};
    for (const size_t Index : seq(Begin, End)) {
      const Slice &Own = Slices[Index];
      const unsigned Step = Steps[Index].value_or(0);
      const isl::set Line = Own.at(Coordinates),
                     Point = bound(Line, Step, Coordinate);
      if (Index == Begin)
        Sweep.Along = P.Text.axis(
            Coordinate, withoutCoordinates(Point.params(), Coordinates), Span);
      if (!Add(Index, Point, Inside.intersect(Span)))
        return false;
      Leaves.push_back(
          {&P.leafOf(Own), Into.Body.back(), Line, Step, Own.Axes});
    }
    Sweep.Descends = Loop->Descends;
    Sweep.MayBeEmpty = !Inside.is_subset(Leaves.front().Points.params());
    return findStreams(P, Leaves, Carried, Into.Sweeps.emplace(Sweep));
  }

  Problem &P;
  SliceList Slices;
  const isl::set &Context;
  unsigned Depth;
  /// The coordinates of a line, and what is known there.
  std::vector<unsigned> Coordinates;
  isl::set Inside;
  std::vector<std::optional<unsigned>> Steps;
  /// The storages that are registers.
  std::vector<unsigned> Carried;
};

bool hasRecurrence(const Node &Own) {
  return Own.Kind == Node::Map && Own.Span == 1 &&
         !Own.Slices.front().Axes.empty();
}

/// The slices of \p All by the user's statement at \p Depth, in order. Copies
/// into temporaries come first, and those out of them last.
std::vector<SliceList> byStatement(const Problem &P, ArrayRef<Node> All,
                                   unsigned Depth) {
  std::map<std::pair<int, std::vector<int>>, SliceList> Groups;
  for (const Node &Own : All)
    for (const Slice &Part : Own.Slices) {
      const auto Kind = P.Storage.Actions[Part.Leaf].Kind;
      const int Phase = Kind == Action::Runs    ? 0
                        : Kind == Action::Saves ? -1
                                                : 1;
      Groups[{Phase, ArrayRef(P.leafOf(Part).Text.Position)
                         .take_front(Phase ? 0 : Depth)}]
          .push_back({Part.Leaf, Part.Domain});
    }
  std::vector<SliceList> Result;
  append_range(Result, make_second_range(Groups));
  return Result;
}

/// \p All again, statement by statement, if one of those is made of lines.
std::optional<Nodes> regroup(Problem &P, ArrayRef<Node> All,
                             const isl::set &Context, unsigned Depth) {
  const std::vector<SliceList> Groups = byStatement(P, All, Depth);
  std::vector<std::optional<Node>> Lines;
  for (const SliceList &Group : Groups) {
    const auto HasPart = [&](const Node &Own) {
      return hasRecurrence(Own) && any_of(Own.Slices, [&](const Slice &Part) {
               return any_of(Group, [&](const Slice &Member) {
                 return Member.Leaf == Part.Leaf;
               });
             });
    };
    Lines.push_back(any_of(All, HasPart)
                        ? LineFinder(P, Group, Context, Depth).find()
                        : std::nullopt);
  }
  if (none_of(Lines, [](const auto &Own) { return Own.has_value(); }))
    return std::nullopt;
  Nodes Result;
  for (const auto [Group, Own] : zip(Groups, Lines)) {
    const unsigned Level = Result.empty() ? 0 : Result.back().Level + 1;
    for (Node &Part : Own ? Nodes{*Own} : schedule(P, Group, {Context})) {
      Part.Level += Level;
      Result.push_back(std::move(Part));
    }
  }
  return Result;
}

SliceList withoutAxes(SliceList Slices) {
  for (Slice &Own : Slices)
    Own.Axes.clear();
  return Slices;
}

bool isLines(const Node &Own) {
  return Own.Made && std::holds_alternative<LinesStep>(Own.Made->What);
}

void findLines(Problem &P, Nodes &All, const isl::set &Context,
               unsigned Depth) {
  if (any_of(All, hasRecurrence))
    if (std::optional<Nodes> Again = regroup(P, All, Context, Depth))
      All = std::move(*Again);
  for (Node &Own : All) {
    std::optional<Node> Found;
    if (hasRecurrence(Own))
      Found = LineFinder(P, Own.Slices, Context, Depth).find();
    else if (Own.Kind == Node::Map && Own.Span == 2)
      // Lines that stay apart through a time loop.
      Found = findSequence(P, withoutAxes(Own.Slices), {Context});
    Node &Inner = Found ? *Found : Own;
    if (Inner.Kind == Node::Repeat && Inner.Order == Node::AsWritten &&
        all_of(Inner.Slices, [&](const Slice &Part) {
          const auto &Loops = P.leafOf(Part).Text.Loops;
          const std::vector<unsigned> Free = freeDimensions(Part, {});
          return !Free.empty() && Free.front() == Depth &&
                 Loops[Depth].Loop ==
                     P.leafOf(Inner.Slices.front()).Text.Loops[Depth].Loop;
        }))
      findLines(P, Inner.Children, Inner.Inside, Depth + 1);
    if (Found && anyNode(*Found, isLines)) {
      Found->Level = Own.Level;
      Own = std::move(*Found);
    }
  }
}

} // namespace

void findLines(Problem &P, Nodes &All) { findLines(P, All, P.Model.Inputs, 0); }

} // namespace pemap
