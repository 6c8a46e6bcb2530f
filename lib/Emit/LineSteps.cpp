// Prints the phases of a line. What the line carries from phase to phase is a
// parameter of every one of them: the user's scalars, the latest elements of
// its streams, and elements that a sweep updates in place.
#include "StepPrinter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {
namespace {

class LinePrinter {
public:
  LinePrinter(LeafPrinter &Text, bool HasScratch, const Axes &Box)
      : Text(Text), HasScratch(HasScratch), Line(Text.enter(Box)) {}

  /// A name for \p Wanted that is new to this step.
  std::string name(const std::string &Wanted) {
    const unsigned Count = ++Seen[Wanted];
    return Text.helper(Wanted + (Count > 1 ? llvm::utostr(Count) : ""));
  }

  std::string carry(const std::string &Type, const std::string &Wanted) {
    const std::string Name = name(Wanted);
    Types.push_back(Type);
    Carried.push_back(Type + " &" + Name);
    return Name;
  }

  void add(const LinesStep::Phase &Own) {
    if (Own.Sweeps)
      return addSweep(*Own.Sweeps, Own.Body);
    for (const Instance &At : Own.Body)
      Pending += Text.statements(At);
  }

  /// The phases, once all that they carry is known.
  SmallVector<std::string> finish() {
    endOnce();
    SmallVector<std::string> Calls;
    for (const Call &Own : Phases) {
      SmallVector<std::string> Parameters = Line;
      if (!Own.Step.empty())
        Parameters.push_back(Own.Step);
      llvm::append_range(Parameters, Carried);
      llvm::append_range(Parameters, Own.Elements);
      const std::string Body = Text.lambda(Parameters, Own.Body);
      Calls.push_back(Own.Before +
                      (HasScratch ? "pemap::withScratch(" + Body + ")" : Body) +
                      Own.After + ")");
    }
    return Calls;
  }

  SmallVector<std::string> Types;

private:
  struct Call {
    std::string Before, Body, After = {}, Step = {};
    SmallVector<std::string> Elements = {};
  };

  void endOnce() {
    if (!Pending.empty())
      Phases.push_back({"pemap::once(", std::exchange(Pending, "")});
  }

  /// What the user calls the array.
  static std::string titleOf(const Expr *Lvalue) {
    std::string Title = "element";
    contains(Lvalue, [&](const Stmt *S) {
      const auto *Member = dyn_cast<MemberExpr>(S);
      const NamedDecl *Named = variableNamedBy(S);
      if (Member && isa<FieldDecl>(Member->getMemberDecl()))
        Named = Member->getMemberDecl();
      if (!Named || !Named->getIdentifier())
        return false;
      Title = Named->getName().trim('_').str();
      return true;
    });
    return Title.empty() || llvm::isDigit(Title.front()) ? "element" : Title;
  }

  /// A statement with the lvalue of \p At in it, for the step after \p Before
  /// others, if the sweep has one.
  std::string atStart(const LinesStep::Sweep &Own, long Before,
                      const LinesStep::Element &At, const std::string &Left,
                      const std::string &Right) {
    const auto Operand = [&](const Formula &End) {
      return Text.formula(StringRef(End).contains('?') ? "(" + End + ")" : End);
    };
    const std::string First = Operand(Own.Along.First),
                      Last = Operand(Own.Along.Last),
                      Steps = llvm::itostr(Before);
    const std::string Later = Before ? First + " + " + Steps : First,
                      Earlier = Before ? Last + " - " + Steps : Last;
    Text.define(Own.Along.Coordinate, Own.Descends ? Earlier : Later);
    const std::string Statement =
        Text.expressions(At.Of, At.Lvalue, [&](ArrayRef<std::string> Lvalue) {
          return Left + Lvalue[0] + Right + ";\n";
        });
    if (Before || Own.MayBeEmpty)
      return formatv("if ({0} <= {1}) {{\n{2}}\n", Later, Last, Statement);
    return StringRef(Statement).count(';') > 1 ? "{\n" + Statement + "}\n"
                                               : Statement;
  }

  void addSweep(const LinesStep::Sweep &Own, ArrayRef<Instance> Body) {
    Substitutes Instead;
    Call Sweep;
    std::string Remembers, Restores;
    for (const LinesStep::Cell &Cell : Own.Held) {
      const std::string Name = carry(Text.typeOf(*Cell.Address.Lvalue),
                                     titleOf(Cell.Address.Lvalue) + "_held");
      substitute(Instead, Cell.Lvalues, Name);
      Pending += atStart(Own, 0, Cell.Address, Name + " = ", "");
      Restores += atStart(Own, 0, Cell.Address, "", " = " + Name);
    }
    for (const LinesStep::Stream &Stream : Own.Streams) {
      const std::string Type = Text.typeOf(*Stream.Address.Lvalue),
                        Title = titleOf(Stream.Address.Lvalue);
      std::string Latest = name(Title + "_here"), Shifts;
      substitute(Instead, Stream.Lvalues, Latest);
      Sweep.Elements.push_back(Type + (Stream.Stored ? " &" : " ") + Latest);
      for (const LinesStep::Remembered &Slot : Stream.Earlier) {
        const std::string Name = carry(Type, Title + "_before");
        substitute(Instead, Slot.Lvalues, Name);
        if (Slot.Start)
          Pending +=
              atStart(Own, Slot.StepsBefore, *Slot.Start, Name + " = ", "");
        Shifts.insert(0, Name + " = " + Latest + ";\n");
        Latest = Name;
      }
      Remembers += Shifts;
    }
    endOnce();

    Sweep.Before =
        formatv("pemap::sweep<pemap::{0}>({1}, pemap::Cost{{{2}, {3}}, ",
                Own.Descends ? "Backwards" : "Forwards", Text.span(Own.Along),
                Own.Cost.Cycles, Own.Cost.Bytes);
    const size_t Outside = Text.depth();
    SmallVector<std::string> Point = Line;
    Point.push_back(Sweep.Step = "int " + Text.enter(Own.Along.Coordinate));
    for (const Instance &At : Body)
      Sweep.Body += Text.statements(At, Instead);
    Sweep.Body += Remembers;
    for (const LinesStep::Stream &Stream : Own.Streams)
      Sweep.After += formatv(
          ", pemap::{0}<pemap::{1}>({2})",
          !Stream.Stored  ? "reads"
          : Stream.Loaded ? "updates"
                          : "writes",
          Stream.IsAlong ? "Along" : "Across",
          Text.lambda(Point,
                      Text.expressions(Stream.Address.Of, Stream.Address.Lvalue,
                                       [](ArrayRef<std::string> Lvalue) {
                                         return "return &" + Lvalue[0] + ";\n";
                                       })));
    Text.leave(Outside);
    Phases.push_back(std::move(Sweep));
    Pending = Restores;
  }

  LeafPrinter &Text;
  bool HasScratch;
  const SmallVector<std::string> Line;
  SmallVector<std::string> Carried;
  llvm::StringMap<unsigned> Seen;
  std::vector<Call> Phases;
  /// The statements since the last sweep.
  std::string Pending;
};

} // namespace

std::string StepPrinter::print(const LinesStep &Own, const Step &Whole) {
  SmallVector<std::string> Arguments = {Text.box(Own.Box)};
  LinePrinter Phases(Text, Facts.HasScratch, Own.Box);
  for (const unsigned Index : Whole.Registers) {
    const Temporary &Scalar = Text.Plan.Temporaries[Index];
    Text.useRegister(Index, Phases.carry(Defs.declareMutable(Scalar.Element),
                                         Scalar.Name + "_own"));
  }
  for (const LinesStep::Phase &Phase : Own.Phases)
    Phases.add(Phase);
  llvm::append_range(Arguments, Phases.finish());
  return call("lines", "forEachLine<" + llvm::join(Phases.Types, ", ") + ">",
              Arguments);
}

} // namespace pemap
