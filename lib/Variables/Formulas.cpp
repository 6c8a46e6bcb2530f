#include "Formulas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace pemap::variables {

Formulas::Id Formulas::fresh(std::string Format, llvm::ArrayRef<Id> Operands) {
  Nodes.push_back(
      {{std::move(Format), {Operands.begin(), Operands.end()}}, true});
  return Nodes.size() - 1;
}

Formulas::Id Formulas::apply(std::string Format, llvm::ArrayRef<Id> Operands) {
  const auto [Entry, IsNew] = ByText.try_emplace({Format, Operands.vec()});
  if (IsNew) {
    Entry->second = fresh(std::move(Format), Operands);
    Nodes.back().Varies = llvm::any_of(
        Operands, [&](Id Operand) { return Nodes[Operand].Varies; });
  }
  return Entry->second;
}

Formulas::Id Formulas::given(std::string Text, bool Varies) {
  const Id Made = apply(std::move(Text), {});
  Nodes[Made].Varies = Varies;
  return Made;
}

Formulas::Id Formulas::constant(const llvm::APSInt &Value) {
  const bool IsHuge = !Value.isRepresentableByInt64();
  if (!IsHuge && Value.getExtValue() == INT64_MIN)
    return given("Values(any<long>().low)", false);
  return given("Values(" + llvm::toString(Value, 10) + (IsHuge ? "UL)" : ")"),
               false);
}

Formulas::Id Formulas::argument(unsigned Index) {
  const Id Made =
      given("launch.argument(" + std::to_string(Index) + ")", false);
  Nodes[Made].Argument = Index;
  return Made;
}

Formulas::Id Formulas::convert(Id Source, const std::string &Type) {
  const Id Made = apply("as<" + Type + ">($)", {Source});
  Nodes[Made].Type = Type;
  return Made;
}

Formulas::Id Formulas::refined(Id Formula, const Facts &Known) {
  const auto Found = Known.find(Formula);
  return Found == Known.end() ? Formula : refined(Found->second, Known);
}

/// Also narrows what the formula converts, or adds a fixed amount to.
void Formulas::narrow(Id Formula, Id Narrower, Facts &Known) {
  Known[refined(Formula, Known)] = Narrower;
  const Node Own = Nodes[Formula];
  const llvm::ArrayRef<Id> Operands = Own.Text.Operands;
  if (!Own.Type.empty())
    return narrow(Operands[0],
                  apply("unconverted<" + Own.Type + ">($, $)",
                        {refined(Operands[0], Known), Narrower}),
                  Known);
  const bool Adds = Own.Text.Format == "($ + $)";
  if (!Adds && Own.Text.Format != "($ - $)")
    return;
  const unsigned Moving = Adds && Nodes[Operands[1]].Varies ? 1 : 0;
  const Id Fixed = Operands[1 - Moving];
  if (Nodes[Fixed].Varies)
    return;
  const Id Rest = apply(Adds ? "($ - $)" : "($ + $)", {Narrower, Fixed});
  const Id Both = apply("both($, $)", {refined(Operands[Moving], Known), Rest});
  Nodes[Both].HasBound = true;
  narrow(Operands[Moving], Both, Known);
}

void Formulas::bound(Id Formula, const char *Relation, Id Bound, Facts &Known) {
  if (!Nodes[Formula].Varies)
    return;
  const Id Narrower =
      apply(std::string(Relation) + "($, $)", {refined(Formula, Known), Bound});
  Nodes[Narrower].HasBound = true;
  narrow(Formula, Narrower, Known);
}

void Formulas::findArguments(Id Formula, std::set<unsigned> &Into) const {
  // Operands come before what uses them.
  std::vector<bool> Moves(Formula + 1);
  Moves.back() = true;
  for (Id Next = Formula + 1; Next-- > 0;) {
    const Node &Own = Nodes[Next];
    if (!Moves[Next])
      continue;
    if (Own.Argument)
      Into.insert(*Own.Argument);
    for (const Id Operand :
         llvm::ArrayRef(Own.Text.Operands).drop_back(Own.HasBound ? 1 : 0))
      Moves[Operand] = true;
  }
}

std::string Formulas::print(std::vector<Line> Uses) const {
  std::vector<unsigned> Users(Nodes.size());
  std::vector<Id> Pending;
  for (const Line &Use : Uses)
    llvm::append_range(Pending, Use.Operands);
  while (!Pending.empty()) {
    const Id Next = Pending.back();
    Pending.pop_back();
    if (Users[Next]++ > 0)
      continue;
    llvm::append_range(Pending, Nodes[Next].Text.Operands);
    if (const auto Found = Assumptions.find(Next); Found != Assumptions.end()) {
      Uses.push_back({"launch.assume($, $)", {Next, Found->second}});
      llvm::append_range(Pending, Uses.back().Operands);
    }
  }

  std::vector<std::string> Names(Nodes.size());
  const auto Spell = [&](const Line &Text) {
    std::string Result;
    const Id *Operand = Text.Operands.begin();
    for (const char Next : Text.Format)
      Result += Next == '$' ? Names[*Operand++] : std::string(1, Next);
    return Result;
  };
  constexpr size_t MaxInlined = 60;
  std::string Text;
  unsigned Variables = 0;
  for (const auto [Index, Own] : llvm::enumerate(Nodes)) {
    if (Users[Index] == 0)
      continue;
    Names[Index] = Spell(Own.Text);
    if (Own.Text.Operands.empty() ||
        (Users[Index] == 1 && Names[Index].size() <= MaxInlined))
      continue;
    std::string Name = "v" + std::to_string(++Variables);
    Text += "const Values " + Name + " = " + Names[Index] + ";\n";
    Names[Index] = std::move(Name);
  }
  std::set<std::string> Printed;
  for (const Line &Use : Uses)
    if (Printed.insert(Spell(Use)).second)
      Text += Spell(Use) + ";\n";
  return Text;
}

} // namespace pemap::variables
