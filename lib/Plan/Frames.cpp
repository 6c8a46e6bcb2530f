// The code between regions is planned like that between nests, but none of it
// leaves the host:
//
//   for (t...) {          for (t...) {
//     step(u);       ->     (pemap_pass_on(frame, trips), step(u));
//     sum += u[t];          sum += PEMAP_READ(run, u[t]);
//   }                     } pemap_yield(run);
//
// A function that is handed a run is planned whole. Any other is planned from
// its first region to where the data has to come back.
#include "Frames.h"

#include "Callers.h"
#include "Instances.h"
#include "pemap/Rewrite/SourceEdits.h"

#include "llvm/ADT/MapVector.h"

using namespace clang;

namespace pemap {
namespace {

struct Frame {
  HostCode Code;
  /// The plans that replace those of the regions that join it.
  std::map<const Region *, HostCode> Joined;
};

struct Program {
  const PlanningContext &Context;
  NestFinder &Finder;
  CalleePlans &Callees;
  const Callers &Graph;
  /// What each region does by itself.
  std::map<const Region *, const HostCode *> Alone;
};

class FramePlanner : public HostPlanner {
public:
  FramePlanner(const Program &Whole, const FunctionDecl &Owner)
      : HostPlanner(Whole.Context, Whole.Finder, Whole.Callees, Owner),
        Whole(Whole), Graph(Whole.Graph) {}

  bool canHaveFrame() const {
    const Stmt &Body = *Owner.getBody();
    // A region that calls it has made it a plan of another kind.
    return !Callees.contains(&Owner) && !sharesText(Owner) &&
           Context.Edits.canWrap(Body.getBeginLoc()) &&
           !contains(&Body, [&](const Stmt *S) {
             return Context.UsesOpenMp && Finder.isUnderOpenMp(*S) &&
                    Graph.leadsToRegion(*S);
           });
  }

  /// Never fails, so that a recursive call can count on it.
  Frame planCallee() {
    if (attempt([&] { return body(); }))
      return take();
    Code = {};
    addNotice(Notice::SyncAfter, Owner.getBody()->getBeginLoc());
    return take();
  }

  /// Empty if no two regions can share their data.
  Frame planRoot() {
    search(*Owner.getBody());
    Code.Watched.clear();
    return take();
  }

private:
  Frame take() {
    // Attempts that failed have left theirs behind.
    std::erase_if(Joined, [&](const auto &Entry) {
      return llvm::none_of(Code.Notices, [&](const Notice &N) {
        return N.What == Notice::Join &&
               N.Text.Range == Entry.first->Start.Range;
      });
    });
    return {std::move(Code), std::move(Joined)};
  }

  bool canTakeRun() const {
    return canHaveFrame() && !hasOtherCopies(Owner) &&
           !hasHiddenLifetime(*Owner.getBody());
  }

  void search(const Stmt &S) {
    const auto *Block = dyn_cast<CompoundStmt>(&S);
    if (Block && Graph.repeats(statementsOf(Block)) &&
        attempt([&] { return span(*Block); }))
      return;
    for (const Stmt *Inner : subStatements(&S))
      if (Graph.leadsToRegion(*Inner) && !isMarked(*Inner))
        search(*Inner);
  }

  bool isMarked(const Stmt &S) const {
    return llvm::any_of(
        llvm::make_first_range(Whole.Alone),
        [&](const Region *R) { return llvm::is_contained(R->Statements, &S); });
  }

  /// Plans \p Block from its first region on. Its variables outlive the run.
  bool span(const CompoundStmt &Block) {
    const auto All = statementsOf(&Block);
    ArrayRef<const Stmt *> Rest =
        ArrayRef(All).drop_while([&](const Stmt *S) { return !hasWork(*S); });
    const Stmt *Previous =
        Rest.size() == All.size() ? nullptr : All[All.size() - Rest.size() - 1];
    const std::optional<StatementText> Before =
        Previous ? Finder.textOf(*Previous)
                 : StatementText{Block.getLBracLoc(), {}};
    if (!Before || entryByJump(Rest, Owner))
      return false;
    TopLevel = Rest;
    Exits = jumpsOut(Rest);
    Declared.clear();
    bool HasLabels = false;
    for (const Stmt *S : Rest) {
      llvm::append_range(Declared, declaredIn(S));
      HasLabels = HasLabels || contains(S, llvm::IsaPred<LabelStmt>);
    }
    Code.Watched.clear();

    const size_t FirstNotice = Code.Notices.size();
    bool IsOver = false;
    while (!Rest.empty() && !IsOver) {
      const Stmt &First = *Rest.front();
      const size_t Length = lengthAt(First);
      NestFollows =
          HasLabels || llvm::any_of(Rest.drop_front(Length),
                                    [&](const Stmt *S) { return hasWork(*S); });
      IsInTail = !NestFollows && !hasWork(First);
      if (!block(Rest.take_front(Length)))
        return false;
      IsOver = IsInTail && startsWithSync(First);
      Rest = Rest.drop_front(Length);
    }
    if (!IsOver &&
        !addNotice(Notice::SyncBeforeDeclaration, Block.getRBracLoc()))
      return false;
    const Notice::Kind Watch = !Previous || isa<Expr, DeclStmt>(Previous)
                                   ? Notice::WatchAfter
                                   : Notice::WatchAfterControl;
    for (const std::string &Lvalue : std::exchange(Code.Watched, {}))
      if (!addNotice(Watch, Before->Range, Lvalue))
        return false;
    return sharesData(FirstNotice);
  }

  size_t lengthAt(const Stmt &S) const {
    const Region *Marked = Graph.regionAt(S);
    return Marked ? Marked->Statements.size() : 1;
  }

  bool startsWithSync(const Stmt &S) const {
    return llvm::any_of(Code.Notices, [&](const Notice &N) {
      return N.Text.Range.getBegin() == S.getBeginLoc() &&
             (N.What == Notice::SyncBeforeStatement ||
              N.What == Notice::SyncBeforeDeclaration);
    });
  }

  /// Whether a region can find another's data.
  bool sharesData(size_t FirstNotice) const {
    unsigned Steps = 0;
    for (const Notice &N : llvm::drop_begin(Code.Notices, FirstNotice))
      if (N.What == Notice::Join || N.What == Notice::PassToFrame)
        Steps += InLoops.contains(N.Text.Range.getBegin()) ? 2 : 1;
    return Steps >= 2;
  }

  bool addStep(Notice::Kind What, SourceRange Range) {
    if (LoopDepth > 0)
      InLoops[Range.getBegin()] = LoopDepth;
    return addNotice(What, Range);
  }

  static size_t countParallel(const HostCode &Own) {
    return Own.Callees.size() +
           llvm::count_if(Own.Nests, [](const PlannedNest &Planned) {
             return !Planned.Facts.Loops.empty();
           });
  }

  bool join(const Region &R) {
    std::optional<HostCode> Own = HostPlanner(Context, Finder, Callees, Owner)
                                      .planRegion(R.Statements, /*Stays=*/true);
    if (!Own || countParallel(*Own) != countParallel(*Whole.Alone.at(&R)))
      return false;
    for (const Stmt *S : R.Statements)
      noteDeclarations(*S);
    Joined.insert_or_assign(&R, std::move(*Own));
    addStep(Notice::Join, R.Start.Range);
    Code.Notices.back().IsFollowed =
        LoopDepth > 0 || (!TopLevel.empty() && NestFollows) ||
        (TopLevel.empty() && Graph.repeats(Owner.getBody()));
    return true;
  }

  void addAlone(const Stmt &) override {}

  bool hasWork(const Stmt &S) override { return Graph.leadsToRegion(S); }

  bool block(ArrayRef<const Stmt *> Statements) override {
    while (!Statements.empty()) {
      const Stmt &First = *Statements.front();
      const Region *Marked = Graph.regionAt(First);
      if (!(Marked ? join(*Marked) : statement(First)))
        return false;
      Statements = Statements.drop_front(lengthAt(First));
    }
    return true;
  }

  bool loop(const LoopSyntax &Loop) override {
    const size_t FirstNotice = Code.Notices.size();
    if (!HostPlanner::loop(Loop))
      return false;
    const auto Own = llvm::drop_begin(Code.Notices, FirstNotice);
    // One trip then leaves nothing for the next.
    if (syncsAlways(*Loop.Body, FirstNotice))
      for (const Notice &N : Own)
        if (const auto Step = InLoops.find(N.Text.Range.getBegin());
            Step != InLoops.end() && Step->second == LoopDepth + 1)
          InLoops.erase(Step);
    // A loop that seldom reaches a region may be hot itself.
    return Graph.alwaysLeadsToRegion(*Loop.Loop) ||
           llvm::none_of(Own, [](const Notice &N) {
             return N.What == Notice::Read || N.What == Notice::Write ||
                    N.What == Notice::StandIn;
           });
  }

  bool passTo(ArrayRef<const CallExpr *> Calls) override {
    return llvm::all_of(Calls, [&](const CallExpr *Call) {
      const FunctionDecl *Callee = userCallee(*Call);
      return Graph.functions().contains(Callee) &&
             FramePlanner(Whole, *Callee).canTakeRun() &&
             addStep(Notice::PassToFrame, Call->getSourceRange());
    });
  }

  bool asWhole(const Stmt &S, const Effects &Touches) override {
    if (IsInTail ||
        (!asLoop(&S) && (Touches.Calls.empty() || !subStatements(&S).empty() ||
                         isa<ReturnStmt>(S))))
      return false;
    if (const Nest *Facts = Finder.asSerial(S, Owner))
      if (attempt([&] { return addFootprint(*Facts); }))
        return true;
    const Effects Changes = writesOf(S, Owner);
    return Changes.usesOnlyNames() && watchNamed(Changes) &&
           noticeBefore(Notice::FetchBeforeStatement, S);
  }

  bool addFootprint(Nest Facts) {
    // The launcher then leaves the statement's own scalars in their registers.
    Facts.Scalars.clear();
    Facts.HostOnly = Refusal{Reason::Unsupported, {}};
    if (!addNest(Facts))
      return false;
    PlannedNest &Added = Code.Nests.back();
    Added.FootprintOnly = true;
    Added.InHostLoop = Added.LastInRegion = false;
    return true;
  }

  const Program &Whole;
  const Callers &Graph;
  std::map<const Region *, HostCode> Joined;
  /// The regions and calls that repeat, with their depth.
  llvm::DenseMap<SourceLocation, unsigned> InLoops;
  /// No region follows, so nothing is gained by keeping data.
  bool IsInTail = false;
};

/// Any directive but a plain parallel loop's may let threads see each other's
/// writes, in code that looks harmless.
bool hasOpenMpThreads(const PlanningContext &Context) {
  return Context.UsesOpenMp &&
         llvm::any_of(Context.Pragmas, [](const Pragma &Line) {
           const StringRef Text = Line.Text;
           return Text.starts_with("omp ") &&
                  !Text.starts_with("omp parallel for") &&
                  !Text.starts_with("omp simd");
         });
}

} // namespace

void planFrames(const PlanningContext &Context, NestFinder &Finder,
                CalleePlans &Callees, Plan &Planned) {
  if (hasOpenMpThreads(Context))
    return;
  std::map<const Region *, const HostCode *> Alone;
  for (const auto &[R, Code] : Planned.Regions)
    if (!Code.Nests.empty() || !Code.Callees.empty())
      Alone[&R] = &Code;
  const Callers Graph(Context.Analysis.AST,
                      llvm::to_vector(llvm::make_first_range(Alone)));
  const Program Whole{Context, Finder, Callees, Graph, Alone};

  llvm::MapVector<const FunctionDecl *, Frame> Frames;
  llvm::SetVector<const FunctionDecl *> Handed;
  const auto Add = [&](const FunctionDecl &Function, Frame New) {
    walk(Function.getBody(), [&](const Stmt *S) {
      const auto *Call = dyn_cast<CallExpr>(S);
      if (Call && llvm::any_of(New.Code.Notices, [&](const Notice &N) {
            return N.What == Notice::PassToFrame &&
                   N.Text.Range == Call->getSourceRange();
          }))
        Handed.insert(userCallee(*Call));
      return true;
    });
    Frames[&Function] = std::move(New);
  };
  for (const FunctionDecl *Function : Graph.functions())
    if (FramePlanner Root(Whole, *Function); Root.canHaveFrame())
      if (Frame New = Root.planRoot(); !New.Code.Notices.empty())
        Add(*Function, std::move(New));
  for (size_t Done = 0; Done < Handed.size();) {
    const FunctionDecl &Next = *Handed[Done++];
    Add(Next, FramePlanner(Whole, Next).planCallee());
  }

  for (auto &[Function, Own] : Frames) {
    Planned.Frames.emplace_back(Function, std::move(Own.Code));
    for (auto &[R, Code] : Planned.Regions)
      if (const auto Replaced = Own.Joined.find(&R);
          Replaced != Own.Joined.end())
        Code = std::move(Replaced->second);
  }
}

} // namespace pemap
