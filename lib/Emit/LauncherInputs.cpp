#include "Launcher.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {

std::string LauncherEmitter::parameters() {
  std::vector<std::string> All;
  for (const Capture &C : Facts.Captures)
    if (const Passing How = passingOf(Facts, C); How != Passing::Nothing)
      All.push_back(Passed[&C] = Locals.addHelper(
                        C.Variable->getNameAsString() +
                        (How == Passing::Value ? "_value" : "_address")));
  for (const auto &[Variable, Extent] : extentsOf(Facts))
    All.push_back(Extents.emplace_back(
        Locals.addHelper(Variable->getNameAsString() + "_extent")));
  std::string List;
  for (const auto [Type, Name] :
       llvm::zip(launcherTypes(Facts, Defs.Context), All))
    List += ", " + Type + " " + Name;
  return List;
}

const Capture *LauncherEmitter::captureAt(InputId Address) const {
  const auto Found = llvm::find_if(
      Facts.Captures, [&](const Capture &C) { return C.Address == Address; });
  return Found == Facts.Captures.end() ? nullptr : &*Found;
}

/// Integers become pemap::Index, so that formulas cannot overflow.
std::string LauncherEmitter::define(QualType Type, const std::string &Name,
                                    const std::string &Value) {
  const bool IsIndex = Type.isNull() || (Type->isIntegralOrEnumerationType() &&
                                         Defs.Context.getTypeSize(Type) <= 64);
  line((IsIndex ? "const pemap::Index " + Name
                : Defs.declare(Type.withConst(), Name)) +
       " = " + Value + ";");
  return Name;
}

std::string LauncherEmitter::addressOf(const Capture &C) {
  const QualType Type = C.Variable->getMostRecentDecl()->getType();
  return formatv("({0}){1}",
                 Defs.declareMutable(Type->isArrayType()
                                         ? Defs.decayed(Type)
                                         : Defs.Context.getPointerType(Type)),
                 Passed.at(&C));
}

/// The local that holds the value of a variable; of an array, its address.
std::string LauncherEmitter::valueOf(const Capture &C) {
  if (const auto Known = Values.find(&C); Known != Values.end())
    return Known->second;
  const QualType Type = C.Variable->getMostRecentDecl()->getType();
  const std::string Name = Locals.add(*C.Variable);
  if (Type->isArrayType())
    return Values[&C] = define(Defs.decayed(Type), Name, addressOf(C));
  if (passingOf(Facts, C) != Passing::Value)
    return Values[&C] =
               define(Type, Name, Runtime + ".value(" + addressOf(C) + ")");
  return Values[&C] = define(Type, Name,
                             (Type->isPointerType()
                                  ? "(" + Defs.declareMutable(Type) + ")"
                                  : "") +
                                 Passed.at(&C));
}

/// A typed pointer to the start of what \p Base addresses.
std::string LauncherEmitter::pointerTo(InputId Base) {
  const Capture *C = captureAt(Base);
  if (!C)
    return local(Base);
  if (C->Variable->getType()->isArrayType())
    return valueOf(*C);
  return passingOf(Facts, *C) == Passing::Value ? "&" + Passed.at(C)
                                                : addressOf(*C);
}

std::string LauncherEmitter::pointerTo(const Place &At) {
  std::string Base = pointerTo(At.Base);
  const Capture *C = captureAt(At.Base);
  if (!At.Member || (C && passingOf(Facts, *C) == Passing::Value))
    return formatv("pemap::at<{0}>({1}, {2})", Defs.declareMutable(At.Type),
                   Base, formula(At.Offset));
  const std::string Path = pathText(*At.Member, Defs.Identifiers);
  const std::string Operand =
      C && !C->Variable->getType()->isArrayType() ? "(" + Base + ")" : Base;
  if (Path.empty())
    return Base;
  if (C && C->Variable->getType()->isArrayType())
    return "&" + Operand + Path;
  return Path.front() == '.' ? "&" + Operand + "->" + Path.substr(1)
                             : "&(*" + Operand + ")" + Path;
}

std::string LauncherEmitter::load(InputId Id, const Place &From) {
  const Capture *C = captureAt(From.Base);
  if (C && (C->Mode == Capture::Value || C->Mode == Capture::Fields) &&
      From.Member) {
    if (From.Member->Path.empty())
      return valueOf(*C);
    const std::string Member =
        valueOf(*C) + pathText(*From.Member, Defs.Identifiers);
    return define(From.Type, Locals.addHelper(titleOf(Id, Facts)), Member);
  }
  const std::string Value = Runtime +
                            (From.Mapped ? ".value(" : ".valueIfMapped(") +
                            pointerTo(From) + ")";
  return define(From.Type, Locals.addHelper(titleOf(Id, Facts)), Value);
}

/// The local that holds input \p Id, defined on first use.
std::string LauncherEmitter::local(InputId Id) {
  if (const auto Known = Inputs.find(Id); Known != Inputs.end())
    return Known->second;
  const Input &In = Facts.Inputs.at(Id);
  switch (In.Kind) {
  case Input::Address:
    return Inputs[Id] = pointerTo(Id);
  case Input::Extent: {
    const auto All = extentsOf(Facts);
    const auto Own = llvm::find_if(All, [&](const auto &Entry) {
      return Entry.second.Array->getSizeExpr() ==
             In.Dimension.Array->getSizeExpr();
    });
    return Inputs[Id] = "pemap::Index(" + Extents[Own - All.begin()] + ")";
  }
  case Input::Load:
    return Inputs[Id] = load(Id, *In.From);
  case Input::Rows:
    return arrayAt(Id);
  case Input::Values: {
    const Box Positions = In.Positions.value_or(Box());
    const std::string Source = selection(In.Source, Positions.Rows),
                      First = formula(Positions.Offsets.front());
    const std::string Sides = extents(Positions),
                      Name = Locals.addHelper(titleOf(Id, Facts));
    const std::string Flags =
        flags({{Positions.Maybe, "Maybe"}, {In.Rising, "Rising"}}, "");
    line(formatv(
        "const pemap::Values {0} = {1}.valuesOf<{2}>({3}, {4}, {5}{6});", Name,
        Runtime, Defs.declareMutable(In.Type), Source, First, Sides,
        Flags.empty() ? "" : ", " + Flags));
    return Inputs[Id] = Name;
  }
  case Input::Computed: {
    if (StringRef(In.Value).starts_with("$") &&
        !StringRef(In.Value).contains(' '))
      return Inputs[Id] = formula(In.Value);
    const std::string Value = formula(In.Value);
    return Inputs[Id] =
               define(In.Type, Locals.addHelper(titleOf(Id, Facts)), Value);
  }
  }
  llvm_unreachable("every kind of input is handled");
}

std::string LauncherEmitter::formula(StringRef Rest) {
  if (const auto Count = Counts.find(Rest); Count != Counts.end())
    return Count->second;
  std::string Result;
  for (size_t At = 0; (At = Rest.find('$')) != StringRef::npos;) {
    Result += Rest.take_front(At);
    Rest = Rest.drop_front(At + 1);
    const bool IsExtent = Rest.consume_front("extent");
    InputId Id = 0;
    Rest.consumeInteger(10, Id);
    if (IsExtent) {
      Result += Extents[Id];
      continue;
    }
    const QualType Type = Facts.Inputs.at(Id).Type;
    Result += !Type.isNull() && Type->isPointerType()
                  ? "pemap::address(" + local(Id) + ")"
                  : local(Id);
  }
  return Result + Rest.str();
}

std::string LauncherEmitter::arrayAt(InputId Base) {
  if (const auto Known = Arrays.find(Base); Known != Arrays.end())
    return Known->second;
  const Array &Own = *llvm::find_if(
      Facts.Arrays, [&](const Array &A) { return A.Base == Base; });
  const std::string Title = titleOf(Base, Facts),
                    Name = Locals.addHelper(Title + "_array");
  const std::string Source =
      Facts.Inputs.at(Base).Kind == Input::Rows
          ? "family(" + pemap::quoted(Title)
          : "array(" + pemap::quoted(Title) + ", " + pointerTo(Base);
  line(formatv("const pemap::Array {0} = {1}.{2}, {3});", Name, Runtime, Source,
               Own.Unit));
  return Arrays[Base] = Name;
}

/// The array at \p Base, or those of its rows that \p Rows lead to.
std::string LauncherEmitter::selection(InputId Base, ArrayRef<Box> Rows) {
  if (Rows.empty())
    return arrayAt(Base);
  const Box &Entries = Rows.back();
  const std::string Table = selection(Facts.Inputs.at(Base).Source,
                                      Rows.drop_back()),
                    Family = arrayAt(Base);
  const std::string First = formula(Entries.Offsets.front()),
                    Sides = extents(Entries);
  std::string Call =
      formatv("{0}.rows({1}, {2}, {3}, {4}, {5}", Runtime, Family, Table, First,
              Sides, flags({{Entries.Maybe, "Maybe"}}, "pemap::NoFlags"));
  if (const std::optional<RowLengths> &Lengths = Entries.Lengths) {
    const std::string Source = arrayAt(Lengths->Base),
                      Offset = formula(Lengths->Offset);
    Call += formatv(", pemap::lengthsIn<{0}>({1}, {2}, {3}, {4})",
                    Defs.declareMutable(Lengths->Type), Source, Offset,
                    formula(Lengths->Stride), Lengths->ElementBytes);
  } else if (Entries.EndDistance) {
    Call += ", " + std::to_string(Entries.EndDistance);
  }
  Call += ")";
  std::string &Name = Selections[Call];
  if (Name.empty()) {
    Name = Locals.addHelper(titleOf(Base, Facts));
    line("const pemap::Array " + Name + " = " + Call + ";");
  }
  return Name;
}

std::string LauncherEmitter::extents(const Box &B) {
  SmallVector<std::string> Sides;
  for (const Box::Extent &Side : B.Extents) {
    std::string Both = formula(Side.Count);
    Both += ", " + formula(Side.Stride);
    if (Side.FirstIteration.value_or("0") != "0")
      Both += ", " + formula(Side.FirstIteration.value_or("0"));
    Sides.push_back(Side.FirstIteration ? "pemap::along(" + Both + ")"
                                        : "{" + Both + "}");
  }
  return "{" + llvm::join(Sides, ", ") + "}";
}

} // namespace pemap
