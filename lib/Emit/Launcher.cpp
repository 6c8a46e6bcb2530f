// A launcher evaluates a nest's sizes, guards and footprint, and hands its body
// to the runtime. It returns 0 if the user's own loop must run instead.
#include "NestNames.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {
namespace {

class LauncherEmitter {
public:
  LauncherEmitter(const PlannedNest &Planned, const NestNames &Names,
                  Definitions &Defs)
      : Planned(Planned), Facts(Planned.Facts), Names(Names), Defs(Defs),
        Locals(Defs.Identifiers), Runtime(Locals.addHelper("nest")),
        Region(Locals.addHelper("region")),
        Results(Locals.addHelper("results")) {}

  std::string emit(unsigned SkipSlot) {
    const std::string Repeats = Locals.addHelper("repeats");
    const std::string Parameters = parameters();
    const PresumedLoc Where = Defs.Context.getSourceManager().getPresumedLoc(
        Facts.Statement->getBeginLoc());
    line(formatv("pemap::Nest {0}({1}, {{{2}, {3}, {4}, {5}});", Runtime,
                 Region, quoted(Where.getFilename()), Where.getLine(), SkipSlot,
                 flags({{Planned.LastInRegion, "LastInRegion"},
                        {Planned.InHostLoop, "InHostLoop"},
                        {Facts.KeepsErrno, "KeepsErrno"}},
                       "pemap::NoFlags")));
    iterations(Repeats);
    guards();
    for (const Array &A : Facts.Arrays)
      footprint(A);
    pointersInMemory();
    findTargets();
    run();
    keepResults();
    return formatv(
        "int {0}(pemap_region *{1}, double {2}{3}) {{\n{4}return 1;\n}\n\n",
        Names.Launcher, Region, Repeats, Parameters, Text);
  }

private:
  void line(const Twine &Own) { Text += Own.str() + "\n"; }

  static std::string
  flags(std::initializer_list<std::pair<bool, StringRef>> All, StringRef None) {
    SmallVector<std::string> Set;
    for (const auto &[IsSet, Name] : All)
      if (IsSet)
        Set.push_back("pemap::" + Name.str());
    return Set.empty() ? None.str() : llvm::join(Set, " | ");
  }

  std::string parameters() {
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

  const Capture *captureAt(InputId Address) const {
    const auto Found = llvm::find_if(
        Facts.Captures, [&](const Capture &C) { return C.Address == Address; });
    return Found == Facts.Captures.end() ? nullptr : &*Found;
  }

  /// Integers become pemap::Index, so that formulas cannot overflow.
  std::string define(QualType Type, const std::string &Name,
                     const std::string &Value) {
    const bool IsIndex =
        Type.isNull() || (Type->isIntegralOrEnumerationType() &&
                          Defs.Context.getTypeSize(Type) <= 64);
    line((IsIndex ? "const pemap::Index " + Name
                  : Defs.declare(Type.withConst(), Name)) +
         " = " + Value + ";");
    return Name;
  }

  std::string addressOf(const Capture &C) {
    const QualType Type = C.Variable->getMostRecentDecl()->getType();
    return formatv("({0}){1}",
                   Defs.declareMutable(Type->isArrayType()
                                           ? Defs.decayed(Type)
                                           : Defs.Context.getPointerType(Type)),
                   Passed.at(&C));
  }

  /// The local that holds the value of a variable; of an array, its address.
  std::string valueOf(const Capture &C) {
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
  std::string pointerTo(InputId Base) {
    const Capture *C = captureAt(Base);
    if (!C)
      return local(Base);
    if (C->Variable->getType()->isArrayType())
      return valueOf(*C);
    return passingOf(Facts, *C) == Passing::Value ? "&" + Passed.at(C)
                                                  : addressOf(*C);
  }

  std::string pointerTo(const Place &At) {
    const std::string Base = pointerTo(At.Base);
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

  /// What the user would call input \p Id.
  std::string titleOf(InputId Id) const {
    const Input &In = Facts.Inputs.at(Id);
    if (!In.From)
      return In.Variable ? In.Variable->getNameAsString() : "term";
    const std::string Base = titleOf(In.From->Base);
    if (!In.From->Member)
      return Base + "_element";
    return pathName(Base, *In.From->Member);
  }

  std::string load(InputId Id, const Place &From) {
    const Capture *C = captureAt(From.Base);
    if (C && (C->Mode == Capture::Value || C->Mode == Capture::Fields) &&
        From.Member) {
      if (From.Member->Path.empty())
        return valueOf(*C);
      const std::string Member =
          valueOf(*C) + pathText(*From.Member, Defs.Identifiers);
      return define(From.Type, Locals.addHelper(titleOf(Id)), Member);
    }
    const std::string Value = Runtime +
                              (From.Mapped ? ".value(" : ".valueIfMapped(") +
                              pointerTo(From) + ")";
    return define(From.Type, Locals.addHelper(titleOf(Id)), Value);
  }

  /// The local that holds input \p Id, defined on first use.
  std::string local(InputId Id) {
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
    case Input::Computed: {
      const std::string Value = formula(In.Value);
      return Inputs[Id] = define(In.Type, Locals.addHelper(titleOf(Id)), Value);
    }
    }
    llvm_unreachable("every kind of input is handled");
  }

  std::string formula(StringRef Rest) {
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

  void iterations(StringRef Repeats) {
    std::vector<std::string> ByLevel;
    for (const auto [Loop, Name] : llvm::zip(Facts.Loops, Names.Loops)) {
      std::string Count = formula(Loop.Count);
      if (StringRef(Count).contains(' '))
        Counts[Loop.Count] = Count =
            define({}, Locals.addHelper(Name + "_count"), Count);
      ByLevel.push_back(Count);
    }
    const std::string Cost = formula(Facts.Cost);
    line(formatv("if (!{0}.iterates({{{1}}, /*cycles=*/{2}, {3}))\nreturn 0;\n",
                 Runtime,
                 llvm::join(llvm::map_range(
                                Facts.Axes,
                                [&](unsigned Level) { return ByLevel[Level]; }),
                            ", "),
                 Cost, Repeats));
  }

  /// Where the scalar is kept.
  std::string pointerTo(const Scalar &S) {
    if (S.At)
      return pointerTo(*S.At);
    const Capture &C = *llvm::find_if(Facts.Captures, [&](const Capture &Own) {
      return Own.Variable == S.Variable;
    });
    return pointerTo({C.Address, "", S.Member.Type, S.Member, true});
  }

  void guards() {
    const auto Require = [&](const std::string &Guard) {
      line(Runtime + ".require(" + Guard + ");");
    };
    for (const Formula &Guard : Facts.Guards)
      Require(formula(Guard));
    for (const Scalar &S : Facts.Scalars) {
      const bool IsLogical =
          S.Reduces && S.Reduces->Logical && !S.Member.Type->isBooleanType();
      if (IsLogical || (S.Reduces && S.Reduces->RestartsAtNaN))
        Require((IsLogical ? "pemap::isTruthValue(" : "pemap::isNumber(") +
                (S.Start ? formula(*S.Start)
                         : Runtime + (S.At ? ".valueIfMapped(" : ".value(") +
                               pointerTo(S) + ")") +
                ")");
    }
  }

  void footprint(const Array &A) {
    const std::string Base = pointerTo(A.Base);
    const std::string Name = Arrays[A.Base] =
        Locals.addHelper(titleOf(A.Base) + "_array");
    line(formatv("const pemap::Array {0} = {1}.array({2}, {3}, {4});", Name,
                 Runtime, quoted(titleOf(A.Base)), Base, A.Unit));
    for (const Box &B : A.Boxes) {
      SmallVector<std::string> Offsets, Sides;
      for (const Formula &Offset : B.Offsets)
        Offsets.push_back(formula(Offset));
      for (const Box::Extent &Side : B.Extents) {
        std::string Both = formula(Side.Count);
        Both += ", " + formula(Side.Stride);
        if (Side.FirstIteration.value_or("0") != "0")
          Both += ", " + formula(*Side.FirstIteration);
        Sides.push_back(Side.FirstIteration ? "pemap::along(" + Both + ")"
                                            : "{" + Both + "}");
      }
      const std::string Flags = flags({{B.Maybe && !B.Captured, "Maybe"},
                                       {B.Captured, "Captured"},
                                       {B.Speculative, "Speculative"}},
                                      "");
      line(formatv("{0}.{1}({2}, {{{3}}, {{{4}}{5});", Runtime,
                   B.Writes ? "writes" : "reads", Name,
                   llvm::join(Offsets, ", "), llvm::join(Sides, ", "),
                   Flags.empty() ? "" : ", " + Flags));
    }
    for (const InputId Other : A.MayCoincide)
      line(formatv("{0}.mayCoincide({1}, {2});", Runtime, Arrays.at(Other),
                   Name));
  }

  /// The address of the copy that \p C is passed as, if it is one.
  std::optional<InputId> copiedObject(const Capture &C) const {
    if (C.Mode == Capture::Value)
      return C.Address;
    if (C.Mode == Capture::Fields)
      for (const auto &[Id, In] : Facts.Inputs)
        if (In.From && In.From->Base == C.Address && In.Type->isPointerType())
          return Id;
    return std::nullopt;
  }

  /// The arrays that the kernel finds through pointers in device memory.
  void pointersInMemory() {
    for (const Array &A : Facts.Arrays) {
      const std::optional<Place> &From = Facts.Inputs.at(A.Base).From;
      if (From && !Facts.HostOnly &&
          llvm::none_of(Facts.Captures, [&](const Capture &C) {
            return C.Address == From->Base ? C.Mode != Capture::Memory
                                           : copiedObject(C) == From->Base;
          })) {
        const std::string Slot = pointerTo(*From);
        line(formatv("{0}.holds({1}, {2});", Runtime, Slot, Arrays.at(A.Base)));
      }
    }
  }

  std::string onDevice(InputId Base, const std::string &Pointer) const {
    const auto Known = Arrays.find(Base);
    return Known == Arrays.end() ? Pointer
                                 : formatv("{0}.onDevice({1}, {2})", Runtime,
                                           Known->second, Pointer)
                                       .str();
  }

  /// The argument for \p P on the host and on the device. \p Patches gets the
  /// statements that make the second.
  std::pair<std::string, std::string> argument(const Parameter &P,
                                               std::string &Patches) {
    if (!P.Captured) {
      const std::string Value = formula(P.Value);
      const std::string Host = StringRef(Value).contains(' ')
                                   ? define({}, Locals.addHelper(P.Name), Value)
                                   : Value;
      return {Host, Host};
    }
    const Capture &C = *P.Captured;
    const std::optional<InputId> Object = copiedObject(C);
    if (!Object)
      return {pointerTo(C.Address), onDevice(C.Address, pointerTo(C.Address))};
    std::string Host = valueOf(C);
    if (C.Mode == Capture::Fields)
      Host = define(P.Type, Locals.addHelper(P.Name),
                    Runtime + (C.Mapped ? ".value(" : ".valueIfMapped(") +
                        Host + ")");
    std::string Device = Host;
    for (const Array &A : Facts.Arrays) {
      const std::optional<Place> &From = Facts.Inputs.at(A.Base).From;
      if (!From || From->Base != *Object)
        continue;
      const std::string Path = pathText(*From->Member, Defs.Identifiers);
      if (Path.empty())
        return {Host, onDevice(A.Base, Host)};
      if (Device == Host) {
        Device = Locals.addHelper(Host + "_on_device");
        Patches += Defs.declareMutable(P.Type, Device) + " = " + Host + ";\n";
      }
      Patches += Device + Path + " = " + onDevice(A.Base, Host + Path) + ";\n";
    }
    return {Host, Device};
  }

  void run() {
    const size_t Rank = Facts.Loops.size();
    const bool HasResults = !Names.Results.empty();
    const std::string Launch = Locals.addHelper("launch"),
                      Partials = Locals.addHelper("partials");
    std::vector<std::string> OnHost, OnDevice = {Launch + ".grid"}, Axes;
    for (const std::string &Loop : Names.Loops)
      OnHost.push_back(Locals.addHelper(Loop + "_index"));
    for (const unsigned Level : Facts.Axes)
      Axes.push_back("long " + OnHost[Level]);
    std::string Patches;
    for (const Parameter &P : Names.Parameters) {
      const auto [Host, Device] = argument(P, Patches);
      OnHost.push_back(Host);
      OnDevice.push_back(Device);
    }
    if (HasResults) {
      line(Names.Results + " " + Results + " = {};");
      Axes.push_back(Names.Results + " &" + Results);
      OnHost.push_back(Results);
      OnDevice.push_back(Partials);
    }

    std::string Gpu = "nullptr", Threads = "nullptr";
    line("");
    if (!Facts.HostOnly) {
      Gpu = Locals.addHelper("onGpu");
      line(formatv(
          "const auto {0} = [&](const pemap::Launch<{1}> &{2}{3}) {{\n{4}"
          "{5}<<<{2}.blocks, {2}.threads, 0, {2}.stream>>>({6});\n};",
          Gpu, Rank, Launch,
          HasResults ? ", pemap::Partials<" + Names.Results + "> " + Partials
                     : "",
          Patches, Names.Kernel, llvm::join(OnDevice, ", ")));
    }
    if (Rank > 0) {
      Threads = Locals.addHelper("onThreads");
      line(formatv("const auto {0} = [=]({1}) {{\n{2}({3});\n};", Threads,
                   llvm::join(Axes, ", "), Names.Body,
                   llvm::join(OnHost, ", ")));
      if (Facts.HasScratch)
        Threads = "pemap::withScratch(" + Threads + ")";
    }
    line(formatv("if (!{0}.run<{1}>({2}{3}, {4}))\nreturn 0;", Runtime, Rank,
                 HasResults ? Results + ", " : "", Gpu, Threads));
  }

  void keepResults() {
    for (const auto [S, Member] : llvm::zip(Facts.Scalars, Names.Members))
      if (S.Reduces && S.Reduces->RestartsAtNaN)
        line(formatv("if ({0}.{1}.sawNaN) {{\n// Only the user's order gives "
                     "the result, and the nest can be repeated.\n"
                     "pemap_sync({2});\nreturn 0;\n}",
                     Results, Member, Region));
    for (const auto [S, Member] : llvm::zip(Facts.Scalars, Names.Members)) {
      if (Member.empty())
        continue;
      const std::string Collector = Results + "." + Member;
      if (S.PointsInto && Arrays.contains(*S.PointsInto))
        line(formatv("{0}.value = {1}.onHost({2}, {0}.value);", Collector,
                     Runtime, Arrays.at(*S.PointsInto)));
      if (S.Start)
        line(formatv("*{0} = ({1})({2});", Targets.at(&S),
                     Defs.declareMutable(S.Member.Type), Starts.at(&S)));
      line(Collector + ".applyTo(" + Targets.at(&S) + ");");
    }
  }

  /// Evaluated before the nest changes anything.
  void findTargets() {
    for (const Scalar &S : Facts.Scalars) {
      if (S.Result != Scalar::Dead)
        Targets[&S] = pointerTo(S);
      if (S.Start)
        Starts[&S] = formula(*S.Start);
    }
  }

  const PlannedNest &Planned;
  const Nest &Facts;
  const NestNames &Names;
  Definitions &Defs;
  Scope Locals;
  const std::string Runtime, Region, Results;
  std::string Text;
  std::map<const Capture *, std::string> Passed, Values;
  std::map<InputId, std::string> Inputs, Arrays;
  std::map<const Scalar *, std::string> Targets, Starts;
  llvm::StringMap<std::string> Counts;
  std::vector<std::string> Extents;
};

} // namespace

std::string emitLauncher(const PlannedNest &Planned, const NestNames &Names,
                         unsigned SkipSlot, Definitions &Defs) {
  return LauncherEmitter(Planned, Names, Defs).emit(SkipSlot);
}

} // namespace pemap
