// Prints a stencil as a call of <pemap/stencil.h> or <pemap/relaxation.h>. In
// its sweeps, each cell of a field becomes a parameter.
#include "StepPrinter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {
namespace {

/// The array that \p Lvalue is in, as the user would call it.
std::string nameOf(const Expr &Lvalue) {
  std::string Name;
  walk(&Lvalue, [&](const Stmt *S) {
    const auto *Member = dyn_cast<MemberExpr>(S);
    const NamedDecl *Named =
        Member ? dyn_cast<FieldDecl>(Member->getMemberDecl())
               : static_cast<const NamedDecl *>(variableNamedBy(S));
    if (Name.empty() && Named && Named->getIdentifier())
      Name = Named->getName().trim('_');
    return Name.empty();
  });
  return Name.empty() ? "cell" : Name;
}

/// As "u_here", or "u_m1_0" for one row back.
std::string nameOf(const StencilStep &Own, const StencilStep::Tap &Tap) {
  std::string Name = nameOf(*Own.Fields[Tap.Field].Lvalue);
  if (llvm::count_if(Own.Fields, [&](const StencilStep::Field &Other) {
        return nameOf(*Other.Lvalue) == Name;
      }) > 1)
    Name += "_field" + std::to_string(Tap.Field);
  if (llvm::all_of(Tap.Offsets, [](int Offset) { return Offset == 0; }))
    return Name + "_here";
  for (const int Offset : Tap.Offsets)
    Name += (Offset < 0   ? "_m"
             : Offset > 0 ? "_p"
                          : "_") +
            std::to_string(std::abs(Offset));
  return Name;
}

std::string typeOf(const StencilStep::Tap &Tap) {
  constexpr std::array Kinds = {"At", "AtInside", "Sets", "Changes"};
  std::string Text = formatv("pemap::{0}<{1}", Kinds[Tap.Kind], Tap.Field);
  if (!Tap.writes())
    for (const int Offset : Tap.Offsets)
      Text += ", " + std::to_string(Offset);
  return Text + ">";
}

} // namespace

SmallVector<std::string> StepPrinter::enter(const StencilStep &Own) {
  SmallVector<std::string> Parameters;
  for (const unsigned Coordinate : Own.Coordinates)
    Parameters.push_back("int " + Text.enter(Coordinate));
  return Parameters;
}

std::string StepPrinter::field(const StencilStep &Own,
                               const StencilStep::Field &Field) {
  const size_t Outside = Text.depth();
  const SmallVector<std::string> Parameters = enter(Own);
  const std::string Address = Text.expressions(
      Field.Of, Field.Lvalue, [&](ArrayRef<std::string> Cell) -> std::string {
        if (!Field.Lvalue->getType().isConstQualified())
          return "return &" + Cell[0] + ";\n";
        return formatv("return const_cast<{0} *>(&{1});\n",
                       Defs.declareMutable(Own.Element), Cell[0]);
      });
  Text.leave(Outside);
  return Text.lambda(Parameters, Address);
}

std::string StepPrinter::sweep(const StencilStep &Own,
                               const StencilStep::Sweep &Sweep) {
  const size_t Outside = Text.depth();
  SmallVector<std::string> Parameters = {"int " +
                                         Text.enter(Own.Times.Coordinate)};
  llvm::append_range(Parameters, enter(Own));
  SmallVector<std::string> Types, Values;
  for (const StencilStep::Tap &Tap : Sweep.Taps) {
    Types.push_back(typeOf(Tap));
    Values.push_back(Text.helper(nameOf(Own, Tap)));
    Parameters.push_back(Defs.declareMutable(Own.Element) +
                         (Tap.writes() ? " &" : " ") + Values.back());
  }
  Substitutes Cells;
  for (const StencilStep::Use &Use : Sweep.Uses) {
    std::string Value;
    for (const auto &[Test, Tap] : Use.Cases)
      Value += Test.empty() ? Values[Tap]
                            : Text.formula(Test) + " ? " + Values[Tap] + " : ";
    substitute(Cells, Use.Lvalues,
               Use.Cases.size() > 1 ? "(" + Value + ")" : Value);
  }
  const std::string Body = Text.statements(Sweep.Runs, Cells);
  Text.leave(Outside);
  return formatv("pemap::{0}<{1}>({2}, {3}, {4})",
                 Sweep.IsEdge ? "edge" : "sweepOver", llvm::join(Types, ", "),
                 Text.box(Sweep.Box), cost(Sweep.Cost),
                 Text.lambda(Parameters, Body));
}

std::string StepPrinter::print(const StencilStep &Own, const Step &) {
  SmallVector<std::string> Fields;
  for (const StencilStep::Field &Field : Own.Fields)
    Fields.push_back(field(Own, Field));
  SmallVector<std::string> Arguments = {
      Text.span(Own.Times),
      Own.IsInPlace ? Fields.front()
                    : "pemap::fields(" + llvm::join(Fields, ", ") + ")"};
  for (const StencilStep::Sweep &Sweep : Own.Sweeps)
    Arguments.push_back(sweep(Own, Sweep));
  if (Own.IsInPlace)
    return call("relaxation", "relax", Arguments);
  const std::string Rotates =
      Own.Next.empty()
          ? ""
          : formatv(", pemap::Rotation<{0}>",
                    llvm::make_range(Own.Next.begin(), Own.Next.end()))
                .str();
  return call(
      "stencil",
      formatv("stencil</*operations=*/{0}{1}>", Own.Operations, Rotates),
      Arguments);
}

} // namespace pemap
