// One iteration of a nest becomes a function, which the kernel and the CPU
// threads both call:
//
//   for (int i = 1; i < n; i += 2)       void body(long i_index, ...) {
//     sum += a[i];                  ->     double &sum = results.sum.value;
//                                          int i = 1;
//                                          i += (int)i_index * 2;
//                                          sum += a[i];
//                                        }
#include "NestNames.h"
#include "Printer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {
namespace {

/// Ties between real numbers are settled by iteration, because -0 equals +0.
bool isOrdered(const Scalar &S) {
  return S.Reduces && S.Member.Type->isRealFloatingType() &&
         (S.Reduces->Operator == Reduction::Least ||
          S.Reduces->Operator == Reduction::Greatest);
}

/// The class of <pemap/reductions.h> that collects \p S.
std::string collectorOf(const Scalar &S, Definitions &Defs) {
  const std::string Type = Defs.declareMutable(S.Member.Type);
  if (!S.Reduces)
    return "pemap::Last<" + Type + ">";
  constexpr StringRef Operators[] = {
      "Sum",      "Product",     "And",           "Or", "Xor", "Least",
      "Greatest", "LeastNumber", "GreatestNumber"};
  const StringRef Operator = Operators[S.Reduces->Operator];
  if (!isOrdered(S))
    return formatv("pemap::Reduce<{0}, pemap::{1}>", Type, Operator);
  return formatv("pemap::Extreme<{0}, pemap::{1}, pemap::{2}>", Type, Operator,
                 S.Reduces->LaterWins ? "LaterWins" : "EarlierWins");
}

class KernelEmitter {
public:
  KernelEmitter(const PlannedNest &Planned, NestNames &Names, Definitions &Defs,
                Surveyor &Surveys)
      : Facts(Planned.Facts), Names(Names), Defs(Defs), Surveys(Surveys),
        Code(Defs, Surveys) {}

  std::string emit() {
    nameEverything();
    const std::string Results = results();
    declareLocals();
    iteration();
    return Results + body() + (Facts.HostOnly ? "" : kernel());
  }

private:
  void nameEverything() {
    for (const Capture &C : Facts.Captures)
      Code.addCaptured(*C.Variable, *Facts.Statement);
    Code.defineConstants(Surveys.of(*Facts.Statement));
    for (const ParallelLoop &Loop : Facts.Loops) {
      Code.addOutermost(Loop.Syntax.Init);
      Code.addOutermost(Loop.Prologue);
    }
    for (const ParallelLoop &Loop : Facts.Loops) {
      // The counter is the induction that the condition tests.
      const auto Counter =
          llvm::find_if(Loop.Inductions, [&](const ParallelLoop::Induction &I) {
            return contains(Loop.Syntax.Condition, [&](const Stmt *S) {
              return Facts.Scalars[I.Scalar].isUsedBy(dyn_cast<Expr>(S));
            });
          });
      Names.Loops.push_back(Counter == Loop.Inductions.end()
                                ? "loop"
                                : baseName(Facts.Scalars[Counter->Scalar]));
      Indices.push_back(
          Code.Outermost.addHelper(Names.Loops.back() + "_index"));
    }
    ResultsName = Code.Outermost.addHelper("results");
  }

  std::string baseName(const Scalar &S) const {
    if (S.Variable)
      return pathName(Code.nameOf(*S.Variable), S.Member);
    std::string Words = S.describe(Defs.Context);
    std::ranges::replace_if(
        Words, [](char C) { return !llvm::isAlnum(C); }, ' ');
    SmallVector<StringRef> Parts;
    llvm::SplitString(Words, Parts);
    Parts.push_back("value");
    return (llvm::isDigit(Parts.front().front()) ? "at_" : "") +
           llvm::join(Parts, "_");
  }

  std::string lvalueOf(const Scalar &S) const {
    return S.Variable
               ? Code.nameOf(*S.Variable) + pathText(S.Member, Defs.Identifiers)
               : Code.Replaced.at(S.Uses.front());
  }

  std::string memberOf(const Scalar &S) const {
    return ResultsName + "." + Names.Members[&S - Facts.Scalars.data()];
  }

  std::string results() {
    std::string Members, Merges;
    llvm::StringSet<> Taken = {"merge", "other"};
    for (const Scalar &S : Facts.Scalars) {
      std::string &Name = Names.Members.emplace_back(
          S.Result == Scalar::Dead ? "" : baseName(S));
      if (Name.empty())
        continue;
      while (!Taken.insert(Name).second)
        Name += "_";
      Members += collectorOf(S, Defs) + " " + Name + ";\n";
      Merges += formatv("{0}.merge(other.{0});\n", Name);
    }
    if (Members.empty()) {
      Names.Results.clear();
      return "";
    }
    return formatv(
        "struct {0} {{\n{1}\n{2}void merge(const {0} &other) {{\n{3}}\n};\n\n",
        Names.Results, Members, qualifiers(), Merges);
  }

  StringRef qualifiers() const {
    return Facts.HostOnly ? "" : "__host__ __device__ ";
  }

  /// A parameter for a value that the launcher computes.
  std::string valueOf(const Formula &Value, const std::string &Wanted) {
    if (!StringRef(Value).contains('$'))
      return Value;
    for (const Parameter &Known : Names.Parameters)
      if (Known.Value == Value)
        return Known.Name;
    Names.Parameters.push_back({.Name = Code.Outermost.addHelper(Wanted),
                                .Type = Defs.Context.LongTy,
                                .Value = Value});
    return Names.Parameters.back().Name;
  }

  std::string countOf(size_t Level) {
    return valueOf(Facts.Loops[Level].Count, Names.Loops[Level] + "_count");
  }

  std::string isLast() {
    SmallVector<std::string> Tests;
    for (const auto [Level, Index] : llvm::enumerate(Indices))
      Tests.push_back(Index + " == " + countOf(Level) + " - 1");
    return llvm::join(Tests, " && ");
  }

  /// The iteration's place in the user's order.
  std::string position() {
    std::string Text = Indices.front();
    for (size_t Level = 1; Level < Indices.size(); ++Level)
      Text = (Level > 1 ? "(" + Text + ")" : Text) + " * " + countOf(Level) +
             " + " + Indices[Level];
    return Text;
  }

  bool isForwarded(const Capture &C) const {
    return llvm::any_of(
        Surveys.of(*Facts.Statement).Callees, [&](const FunctionDecl *Callee) {
          return Surveys.of(*Callee).Captured.contains(C.Variable);
        });
  }

  /// False if it only leads to places, which the body has variables for.
  bool isNamed(const Capture &C) const {
    bool Found = false;
    walk(Facts.Statement, [&](const Stmt *S) {
      const auto *E = dyn_cast<Expr>(S);
      Found = Found || (isa<DeclRefExpr>(S) && namedVariable(E) == C.Variable);
      return llvm::none_of(Facts.Scalars, [&](const Scalar &Own) {
        return Own.At && Own.isUsedBy(E);
      });
    });
    return Found || llvm::none_of(Facts.Scalars, [](const Scalar &S) {
             return S.At.has_value();
           });
  }

  /// The overlap guard keeps an array apart from all but those it may equal.
  bool isRestricted(const Capture &C) const {
    const auto IsOwn = [&](InputId Base) {
      const Input &In = Facts.Inputs.at(Base);
      return Base == C.Address || (C.Mode == Capture::Value && In.From &&
                                   In.From->Base == C.Address);
    };
    // A pointer variable's address has no place for the qualifier.
    return !isForwarded(C) &&
           (C.Variable->getType()->isArrayType() ||
            !takesAddress(Facts.Statement, *C.Variable)) &&
           llvm::none_of(Facts.Arrays, [&](const Array &A) {
             return !A.MayCoincide.empty() &&
                    (IsOwn(A.Base) || llvm::any_of(A.MayCoincide, IsOwn));
           });
  }

  /// Whether the user's statements can work directly on the thread's total.
  static bool isBound(const Scalar &S) {
    return S.Reduces && !isOrdered(S) && !S.Start &&
           (!S.Variable || S.Member.Path.empty());
  }

  void declareCapture(const Capture &C) {
    const ASTContext &Context = Defs.Context;
    const QualType Type = C.Variable->getMostRecentDecl()->getType();
    const std::string Name = Code.nameOf(*C.Variable);
    const auto Add = [&](const std::string &Own, QualType As) {
      Names.Parameters.push_back(
          {Own, As, As->isPointerType() && Own == Name && isRestricted(C), &C});
      return Own;
    };
    const auto Bound = llvm::find_if(Facts.Scalars, [&](const Scalar &S) {
      return S.Variable == C.Variable && isBound(S);
    });
    if (Bound != Facts.Scalars.end())
      return Code.line(Defs.declareMutable(Type, "&" + Name) + " = " +
                       memberOf(*Bound) + ".value;");
    switch (C.Mode) {
    case Capture::Value:
      Add(Name, Type.getUnqualifiedType());
      return;
    case Capture::Fields:
      return Code.line(Defs.declare(Type, Name) + " = &" +
                       Add(Code.Outermost.addHelper(Name + "_fields"),
                           Type->getPointeeType().getUnqualifiedType()) +
                       ";");
    case Capture::Memory:
      if (Type->isArrayType())
        Add(Name, Defs.decayed(Type));
      else
        Code.line(Defs.declare(Type, "&" + Name) + " = *" +
                  Add(Code.Outermost.addHelper(Name + "_address"),
                      Context.getPointerType(Type)) +
                  ";");
      return;
    case Capture::Private:
      return Code.line(Defs.declareMutable(Type, Name) +
                       (Type->isArrayType() ? ";" : " = {};"));
    case Capture::PrivateUntilLast: {
      const std::string Own = Code.Outermost.addHelper(Name + "_private");
      const std::string Shared =
          Add(Code.Outermost.addHelper(Name + "_shared"), Defs.decayed(Type));
      Code.line(Defs.declareMutable(Type, Own) + ";");
      return Code.line(formatv("{0} = {1} ? {2} : {3};",
                               Defs.declare(Defs.decayed(Type), Name), isLast(),
                               Shared, Own));
    }
    }
  }

  void declareLocals() {
    for (const Capture &C : Facts.Captures)
      if (isForwarded(C) || isNamed(C))
        declareCapture(C);
    for (const auto [Position, Extent] : llvm::enumerate(extentsOf(Facts)))
      Code.setExtent(*Extent.second.Array,
                     valueOf("$extent" + std::to_string(Position),
                             Code.nameOf(*Extent.first) + "_extent"));
    for (const Scalar &S : Facts.Scalars) {
      if (!S.Variable) {
        const std::string Name = Code.Outermost.addHelper(baseName(S));
        for (const Expr *Use : S.Uses)
          Code.Replaced[Use] = Name;
        Code.line(isBound(S) ? Defs.declare(S.Member.Type, "&" + Name) + " = " +
                                   memberOf(S) + ".value;"
                             : Defs.declare(S.Member.Type, Name) + " = {};");
      }
      if (S.Result == Scalar::LastAssigned)
        Code.line(
            "bool " +
            (Flags[&S] = Code.Outermost.addHelper(baseName(S) + "_assigned")) +
            " = false;");
    }
  }

  /// " + (int)i_index * 2": how far an induction has come.
  std::string distance(const ParallelLoop::Induction &I, size_t Level) {
    const Scalar &S = Facts.Scalars[I.Scalar];
    const QualType Type = S.Member.Type;
    const uint64_t Bits = Defs.Context.getTypeSize(Type);
    std::string Narrow;
    if (Bits <= 32)
      Narrow = Bits == 32 && Type->isUnsignedIntegerOrEnumerationType()
                   ? "(unsigned)"
                   : "(int)";
    std::string Amount = valueOf(I.Step, baseName(S) + "_step");
    const bool Falls = Amount.front() == '-';
    Amount = Amount == I.Step ? Amount.substr(Falls) : Narrow + Amount;
    return (Falls ? "- " : "+ ") + Narrow + Indices[Level] +
           (Amount == "1" ? "" : " * " + Amount);
  }

  /// The value that \p Init gives \p S, if it does nothing else and the
  /// distance can be added to it.
  static const Expr *soleStart(const Stmt *Init, const Scalar &S) {
    const Expr *Start = nullptr;
    const auto *Declaration = dyn_cast_if_present<DeclStmt>(Init);
    const auto *Assignment = dyn_cast_if_present<BinaryOperator>(Init);
    if (Declaration && Declaration->isSingleDecl() &&
        Declaration->getSingleDecl() == S.Variable)
      Start = S.Variable->getInit();
    else if (Assignment && Assignment->getOpcode() == BO_Assign &&
             S.isUsedBy(Assignment->getLHS()))
      Start = Assignment->getRHS();
    if (!Start || !S.Member.Path.empty() || isa<InitListExpr>(Start))
      return nullptr;
    const Expr *Written = Start->IgnoreImpCasts();
    return isa<IntegerLiteral>(Written) ||
                   ASTContext::hasSameUnqualifiedType(Written->getType(),
                                                      Start->getType())
               ? Start
               : nullptr;
  }

  /// Brings the loop's variables to where they are in this iteration.
  void enter(size_t Level) {
    const ParallelLoop &Loop = Facts.Loops[Level];
    const Stmt *Init = Loop.Syntax.Init;
    SmallVector<std::string> Advances;
    for (const ParallelLoop::Induction &I : Loop.Inductions) {
      const Scalar &S = Facts.Scalars[I.Scalar];
      std::string Distance = distance(I, Level);
      const Expr *Start = soleStart(Init, S);
      if (!Start) {
        Advances.push_back(lvalueOf(S) + " " + Distance.insert(1, "=") + ";");
        continue;
      }
      const auto *Sum = dyn_cast<BinaryOperator>(Start->IgnoreImpCasts());
      const std::string First = Sum && Sum->isAdditiveOp()
                                    ? Code.expression(*Start)
                                    : Code.operand(*Start);
      Code.moveTo(Init->getBeginLoc());
      Code.line((isa<DeclStmt>(Init) ? Defs.declare(S.Member.Type, lvalueOf(S))
                                     : lvalueOf(S)) +
                " = " +
                (First == "0" && Distance.front() == '+'
                     ? Distance.substr(2)
                     : First + " " + Distance) +
                ";");
      Init = nullptr;
    }
    if (Init)
      Code.statement(*Init);
    for (const std::string &Advance : Advances)
      Code.line(Advance);
  }

  /// Starts the reductions that work on a copy, and follows assignments.
  void startResults() {
    for (const Scalar &S : Facts.Scalars)
      if (S.Reduces && !isBound(S))
        Code.line(lvalueOf(S) + " = " + memberOf(S) +
                  (isOrdered(S) ? ".identity();" : ".value;"));
    Code.OnAssignment = [this](const Expr &Target, std::string Assignment) {
      for (const Scalar &S : Facts.Scalars) {
        if (S.isUsedBy(&Target) && S.Result == Scalar::LastAssigned)
          return "(" + Flags.at(&S) + " = true, " + Assignment + ")";
        if (S.isUsedBy(&Target) && S.Reduces && S.Reduces->RestartsAtNaN)
          return memberOf(S) + ".noteNaN(" + Assignment + ")";
      }
      return Assignment;
    };
  }

  std::string epilogue() {
    const std::string Before = Code.take();
    const ParallelLoop &Innermost = Facts.Loops.back();
    const auto Evaluate = [&](const Expr *E) {
      if (E)
        Code.line("(void)" + Code.operand(*E) + ";");
    };
    if (Innermost.RunsIncrement)
      Evaluate(Innermost.Syntax.Increment);
    const bool TestsLast = !Innermost.Syntax.testsFirst();
    if (TestsLast && Innermost.RunsCondition)
      Evaluate(Innermost.Syntax.Condition);
    for (const Scalar &S : Facts.Scalars) {
      if (S.Result == Scalar::LastAssigned)
        Code.line(formatv("if ({0})\n{1}.set({2}, {3});", Flags.at(&S),
                          memberOf(S), lvalueOf(S), position()));
      else if (isOrdered(S))
        Code.line(formatv("{0}.add({1}, {2});", memberOf(S), lvalueOf(S),
                          position()));
      else if (S.Reduces && !isBound(S))
        Code.line(memberOf(S) + ".value = " + lvalueOf(S) + ";");
    }
    if (llvm::any_of(Facts.Scalars, [](const Scalar &S) {
          return S.Result == Scalar::Final;
        })) {
      Code.line("if (" + isLast() +
                ") {\n// The last iteration ends the loops, and leaves the "
                "final values.");
      for (const ParallelLoop &Loop : llvm::reverse(Facts.Loops)) {
        if (&Loop != &Innermost || !Loop.RunsIncrement)
          Evaluate(Loop.Syntax.Increment);
        if (Loop.RunsCondition && (&Loop != &Innermost || !TestsLast))
          Evaluate(Loop.Syntax.Condition);
      }
      keepFinalValues();
      Code.line("}");
    }
    Statements = Before;
    return Code.take();
  }

  void keepFinalValues() {
    for (const Scalar &S : Facts.Scalars)
      if (S.Result == Scalar::Final)
        Code.line(memberOf(S) + ".set(" + lvalueOf(S) + ");");
  }

  void iteration() {
    Code.startAt(Facts.Statement->getBeginLoc());
    if (Facts.Loops.empty()) {
      Code.statement(*Facts.Statement);
      keepFinalValues();
      Statements = Code.take();
      return;
    }
    Code.Continue = "return";
    for (const auto [Level, Loop] : llvm::enumerate(Facts.Loops)) {
      enter(Level);
      if (Level == 0)
        startResults();
      if (Loop.Ragged)
        Code.line("if (!" + Code.operand(*Loop.Syntax.Condition) +
                  ")\nreturn;");
      else if (Loop.RunsCondition && Loop.Syntax.testsFirst())
        Code.line("(void)" + Code.operand(*Loop.Syntax.Condition) + ";");
      Code.statements(Loop.Prologue);
    }

    const std::string Epilogue = epilogue();
    const Stmt *Body = Facts.Loops.back().Syntax.Body;
    const bool SkipsAhead = !Epilogue.empty() && !jumpsOut(Body).empty();
    if (SkipsAhead)
      Code.Continue = "continue";
    if (Epilogue.empty())
      Code.addOutermost(statementsOf(Body));
    else
      Code.line(SkipsAhead ? "do {" : "{");
    Code.statements(statementsOf(Body), Body->getEndLoc());
    if (!Epilogue.empty())
      Code.line(SkipsAhead ? "} while (false);" : "}");
    Statements += Code.take() + Epilogue;
  }

  SmallVector<std::string> declareParameters() {
    SmallVector<std::string> Declarations;
    for (const Parameter &P : Names.Parameters)
      Declarations.push_back(
          Defs.declare(P.Type, (P.Restrict ? "__restrict__ " : "") + P.Name));
    return Declarations;
  }

  std::string body() {
    SmallVector<std::string> All;
    for (const std::string &Index : Indices)
      All.push_back("long " + Index);
    llvm::append_range(All, declareParameters());
    if (!Names.Results.empty())
      All.push_back(Names.Results + " &" + ResultsName);
    return formatv("{0}inline void {1}({2}) {{\n{3}}\n{4}\n\n", qualifiers(),
                   Names.Body, llvm::join(All, ", "), Statements, OwnLines);
  }

  std::string kernel() {
    const std::string Grid = Code.Outermost.addHelper("grid");
    const std::string Partials = Code.Outermost.addHelper("partials");
    SmallVector<std::string> All = declareParameters(), Axes;
    All.insert(All.begin(),
               formatv("pemap::Grid<{0}> {1}", Indices.size(), Grid));
    for (const unsigned Level : Facts.Axes)
      Axes.push_back("long " + Indices[Level]);
    std::vector<std::string> Arguments = Indices;
    for (const Parameter &P : Names.Parameters)
      Arguments.push_back(P.Name);
    std::string Start, End;
    if (!Names.Results.empty()) {
      All.push_back(
          formatv("pemap::Partials<{0}> {1}", Names.Results, Partials));
      Arguments.push_back(ResultsName);
      Start = Names.Results + " " + ResultsName + " = {};\n";
      End = formatv("pemap::reduceGrid({0}, {1});\n", ResultsName, Partials);
    }
    return formatv(
        "__global__ void PEMAP_LAUNCH_BOUNDS {0}({1}) {{\n{2}"
        "pemap::forEachIteration({3}, [&]({4}) {{\n{5}({6});\n});\n{7}}\n\n",
        Names.Kernel, llvm::join(All, ", "), Start, Grid,
        llvm::join(Axes, ", "), Names.Body, llvm::join(Arguments, ", "), End);
  }

  const Nest &Facts;
  NestNames &Names;
  Definitions &Defs;
  Surveyor &Surveys;
  Printer Code;
  std::vector<std::string> Indices;
  std::string ResultsName, Statements;
  std::map<const Scalar *, std::string> Flags;
};

} // namespace

std::string emitKernel(const PlannedNest &Planned, NestNames &Names,
                       Definitions &Defs, Surveyor &Surveys) {
  return KernelEmitter(Planned, Names, Defs, Surveys).emit();
}

} // namespace pemap
