#include "StepPrinter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {

std::string StepPrinter::call(StringRef Header, const Twine &Name,
                              ArrayRef<std::string> Arguments) {
  Names.Headers.insert(Header.str());
  std::string Call = "pemap::" + Name.str() + "(" + Team;
  for (const std::string &Own : Arguments)
    Call += ", " + Own;
  return Call + ");\n";
}

std::string StepPrinter::cost(const Work &Own) {
  const std::string Cycles = Text.formula(Own.Cycles);
  return "pemap::Cost{" + Cycles + ", " + Text.formula(Own.Bytes) + "}";
}

std::string StepPrinter::store(const Target &Cell, const std::string &Value) {
  return Text.expressions(
      Cell.Of, Cell.Lvalues.front(), [&](ArrayRef<std::string> Own) {
        return Cell.MayStay ? "pemap::replace(" + Own[0] + ", " + Value + ");\n"
                            : Own[0] + " = " + Value + ";\n";
      });
}

std::string StepPrinter::print(const BarrierStep &, const Step &) {
  return call("schedule", "barrier", {});
}

std::string StepPrinter::print(const RepeatStep &Own, const Step &) {
  const std::string Span = Text.span(Own.Along),
                    Name = Text.enter(Own.Along.Coordinate);
  return call("schedule", "repeat",
              {Span, "[&]([[maybe_unused]] int " + Name + ") {\n" +
                         steps(Own.Body) + "}"});
}

std::string StepPrinter::print(const TilesStep &Own, const Step &) {
  const std::string Block = Text.helper("block");
  std::string Box = "pemap::box()", Width = "1", Parameters = "auto &" + Block;
  if (Own.Along) {
    Box = Text.box({*Own.Along});
    Width = "pemap::tileWidth(" + Text.span(*Own.Along) + ")";
    const std::string Tile = Text.enter(Own.Along->Coordinate);
    Parameters += ", pemap::Span " + Tile;
    Text.define(Own.Along->Coordinate, Tile + ".first");
    Text.define(Own.Last, Tile + ".last");
  }
  const std::string Outer = std::exchange(Team, Block), Body = steps(Own.Body);
  Team = Outer;
  return call("schedule", "forEachTile",
              {Box, Width, "[&](" + Parameters + ") {\n" + Body + "}"});
}

std::string StepPrinter::print(const MapStep &Own, const Step &Whole) {
  SmallVector<std::string> Arguments = {Text.box(Own.Box), cost(Own.Cost)};
  SmallVector<std::string> Parameters = Text.enter(Own.Box);
  const std::string Registers = Text.useRegisters(Whole.Registers);
  const auto Add = [&](const std::string &Lambda) {
    Arguments.push_back(Facts.HasScratch ? "pemap::withScratch(" + Lambda + ")"
                                         : Lambda);
  };
  if (!Own.Stores) {
    Add(Text.lambda(Parameters, Registers + Text.code(Own.Body)));
    return call("schedule", "map", Arguments);
  }
  const Spellings &Lvalues = Own.Stores->Lvalues;
  const std::string Type = Text.typeOf(*Lvalues.front()),
                    Value = Text.helper("value");
  std::string Load = Text.code(Own.Body, [&](const Instance &At) {
    if (Own.Value)
      return Text.expressions(At, Own.Value, [&](ArrayRef<std::string> Result) {
        return "return " + Result[0] + ";\n";
      });
    Substitutes InRegister;
    substitute(InRegister, Lvalues, Value);
    const std::string Start =
        Text.expressions(At, Lvalues.front(), [&](ArrayRef<std::string> Cell) {
          return Type + " " + Value + " = " + Cell[0] + ";\n";
        });
    return Start + Text.statements(At, InRegister) + "return " + Value + ";\n";
  });
  if (Own.Body.Kind != Code::Run)
    Load += "return {};\n";
  Add(Text.lambda(Parameters, Load, Type));
  Parameters.push_back(Type + " " + Value);
  Arguments.push_back(
      Text.lambda(Parameters, Text.code(Own.Body, [&](const Instance &At) {
        return store({At, Lvalues, Own.Stores->MayStay}, Value);
      })));
  return call("schedule", "map", Arguments);
}

std::string StepPrinter::steps(const Steps &All) {
  std::string Result;
  for (const Step &Own : All) {
    const size_t Outside = Text.depth();
    Text.useRegisters({});
    const std::string Condition = Text.formula(Own.Condition);
    const std::string Call = std::visit(
        [&](const auto &Kind) { return print(Kind, Own); }, Own.What);
    Text.leave(Outside);
    Result += Condition.empty() ? Call
                                : call("schedule", "when",
                                       {Condition, "[&] {\n" + Call + "}"});
  }
  return Result;
}

std::string StepPrinter::results() {
  std::string Members;
  Names.Members.resize(Facts.Scalars.size());
  for (auto [S, Member] : llvm::zip(Facts.Scalars, Names.Members))
    if (S.Result != Scalar::Dead) {
      Member = Text.helper(Defs.Identifiers.local(*S.Variable) + "_final");
      Members += "pemap::Last<" + Defs.declareMutable(S.Member.Type) + "> " +
                 Member + ";\n";
    }
  if (Members.empty())
    Names.Results.clear();
  return Members.empty()
             ? ""
             : "struct " + Names.Results + " {\n" + Members + "};\n\n";
}

std::string StepPrinter::emit() {
  Names.Headers.insert({"bounds", "schedule"});
  const std::string Results = results();
  std::string Body = Text.start();
  for (const auto [Own, Name] :
       llvm::zip(Text.Plan.Temporaries, Text.TemporaryNames))
    if (Own.InMemory)
      Body += formatv("{0} *const {1} = pemap::temporary<{0}>({2}, {3});\n",
                      Defs.declareMutable(Own.Element), Name, Team,
                      Text.formula(Own.Count));
  std::string Parameters, Arguments;
  if (const auto &Part = Text.Plan.Part) {
    const std::string Name = Text.enter(Part->Whole.Coordinate),
                      Start = Text.formula(Part->Whole.First);
    Parameters = ", pemap::Span " + Name;
    Arguments = ", " + Name;
    if (Start != "0")
      Body += formatv("{0} = {{{0}.first + ({1}), {0}.last + ({1})};\n", Name,
                      Start);
    Text.define(Part->Whole.Coordinate, Name + ".first");
    Text.define(Part->Last, Name + ".last");
  }
  Body += steps(Text.Plan.Body);

  for (const Parameter &P : Names.Parameters) {
    Parameters += ", " + Defs.declare(P.Type, P.Name);
    Arguments += ", " + P.Name;
  }
  if (!Results.empty()) {
    Parameters += ", " + Names.Results + " *" + Text.ResultsName;
    Arguments += ", " + Text.ResultsName;
  }
  // A stencil needs the registers of a whole multiprocessor, and a relaxation
  // as many blocks as fit.
  const char *Bounds =
      Names.Headers.contains("stencil") || Names.Headers.contains("relaxation")
          ? "PEMAP_TEAM_BOUNDS"
          : "PEMAP_TEAM_BOUNDS_FOR(2)";
  return formatv(
      "{0}PEMAP_SCHEDULE\ntemplate <class {1}>\n__host__ __device__ void "
      "{2}({1} &{3}{4}) {{\n{5}}\n{6}\n\n__global__ void "
      "{9} {7}(pemap::GpuTeam {3}{4}) {{\n{2}({3}{8});\n}\n\n",
      Results, Text.helper("Team"), Names.Body, Team, Parameters, Body,
      OwnLines, Names.Kernel, Arguments, Bounds);
}

std::string emitSchedule(const Nest &Facts, NestNames &Names, Definitions &Defs,
                         Surveyor &Surveys) {
  return StepPrinter(Facts, Names, Defs, Surveys).emit();
}

} // namespace pemap
