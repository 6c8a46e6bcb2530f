#include "pemap/Driver/Compile.h"

#include "pemap/Driver/Scan.h"
#include "pemap/Driver/SourceText.h"
#include "pemap/Driver/Toolchain.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

namespace pemap::driver {
namespace {

namespace fs = std::filesystem;

/// Stands for the rule's targets, which GCC and nvcc would quote differently.
constexpr std::string_view RuleTarget = "pemap-target";

std::string quoteForMake(std::string_view Path) {
  std::string Quoted;
  for (char C : Path) {
    if (C == ' ' || C == '\t' || C == '#')
      Quoted += '\\';
    if (C == '$')
      Quoted += '$';
    Quoted += C;
  }
  return Quoted;
}

void replaceFirst(std::string &Text, std::string_view Old,
                  std::string_view New) {
  if (size_t At = Text.find(Old); At != std::string::npos)
    Text.replace(At, Old.size(), New);
}

/// Adds to the first rule in \p Rules.
void addPrerequisites(std::string &Rules, const Words &Paths, bool AsTargets) {
  size_t End = Rules.find('\n');
  while (End != std::string::npos && End > 0 && Rules[End - 1] == '\\')
    End = Rules.find('\n', End + 1);
  End = std::min(End, Rules.size());
  for (const std::string &Path : Paths) {
    if (Path.empty())
      continue;
    Rules.insert(End, " \\\n " + quoteForMake(Path));
    if (AsTargets)
      Rules += quoteForMake(Path) + ":\n";
  }
}

const Argument *dependencyRequest(const CommandLine &Line) {
  return Line.last({"-MD", "-MMD", "-Wp,-MD,", "-Wp,-MMD,"});
}

/// The device file as its compiler gets it. The tag tells a later link which
/// runtime the object needs.
std::string prepareDeviceText(const std::string &Text, Device Target) {
  return (Target == Device::Cuda
              ? Text
              : rewriteDynamicSharedMemory(rewriteLaunches(Text))) +
         "\n\nextern \"C\" {\n"
         "__attribute__((__weak__, __visibility__(\"hidden\"))) char " +
         std::string(DeviceTagPrefix) + nameOf(Target) + ";\n}\n";
}

} // namespace

std::string objectPathOf(const CommandLine &Line, const Argument &Source) {
  return Line.Output.value_or(
      fs::path(Source.path()).filename().replace_extension(".o"));
}

std::optional<std::string> dependencyPathOf(const CommandLine &Line,
                                            const Argument &Source) {
  if (!dependencyRequest(Line))
    return std::nullopt;
  if (const Argument *Named = Line.last({"-MF", "-Wp,-MD,", "-Wp,-MMD,"}))
    return Named->Value;
  return fs::path(objectPathOf(Line, Source)).replace_extension(".d");
}

Compilation::Compilation(const CommandLine &Line, const Argument &Source,
                         Workspace &Scratch)
    : Line(Line), Source(Source), Scratch(Scratch), Staged(Source.Value),
      RuleFile(Scratch.newPath("rule.d")), UsedFile(Scratch.newPath("used")) {}

std::string Compilation::translate() {
  std::string Output = Source.Value;
  if (needsTranslation()) {
    Output = Scratch.newPath("out.cu");
    Words Outputs = {"--used-out=" + UsedFile, "--cuda-out=" + Output};
    if (Line.LastStage != Stage::Translate)
      Outputs.emplace_back("--cuda-name=pemap-generated.cu");
    Scratch.run({translatorCommand(Line, Source, Outputs, Scratch)});
  }
  Words Preprocess = {"-E", "-w", "-o", "/dev/null"};
  if (Source.Kind == InputKind::Cuda)
    append(Preprocess, {"-idirafter", cudaIncludeFolder(Line)});
  if (dependencyRequest(Line))
    Scratch.run({hostCommand(Source.Value, Preprocess)});
  return readFile(Output);
}

bool Compilation::needsTranslation() const {
  if (Source.Kind != InputKind::Cuda)
    return true;
  const SourceFacts Facts = scanSource(Source, Line);
  return Facts.MentionsAnnotation && !Facts.UsesRuntime;
}

bool Compilation::diagnose() { return !split().Host.empty(); }

Compilation::Halves Compilation::split() {
  std::string HostFile = Scratch.newPath("host");
  std::string DeviceFile = Scratch.newPath("device");
  Scratch.run({translatorCommand(Line, Source,
                                 {"--host-out=" + HostFile,
                                  "--device-out=" + DeviceFile,
                                  "--used-out=" + UsedFile},
                                 Scratch)});
  return {readFile(HostFile), readFile(DeviceFile)};
}

std::string Compilation::compile(Device Target) {
  return Source.Kind == InputKind::Cuda ? compileCuda(Target)
                                        : compileAnnotated(Target);
}

std::string Compilation::compileAnnotated(Device Target) {
  auto [HostText, DeviceText] = split();
  std::string HostObject = Scratch.newPath("host.o");
  if (HostText.empty()) {
    Scratch.run({hostCommand(Source.Value, {"-c", "-o", HostObject})});
    return HostObject;
  }

  Words HostFlags = stage("pemap-host", HostText);
  // The two objects are joined as machine code.
  append(HostFlags, {"-fno-lto", "-c", "-o", HostObject});
  if (Line.StrictFloatingPoint)
    HostFlags.emplace_back("-ffp-contract=off");

  std::string DeviceFile = Scratch.newPath("device/pemap-device.cu");
  writeFile(DeviceFile, prepareDeviceText(DeviceText, Target));
  DeviceCompilation Unit{DeviceFile, Scratch.newPath("device.o")};
  Unit.HostFlags = {"-ffile-prefix-map=" + folderOf(DeviceFile) + "=pemap"};
  // The tag alone needs no CUDA compiler.
  Device Compiler = DeviceText.empty() ? Device::None : Target;
  // A mistake in the user's code would be reported by both compilers.
  std::string DeviceErrors = Scratch.newPath("errors");
  std::vector<bool> Succeeded = Scratch.runAll(
      {{hostCommand(Staged, HostFlags)},
       {deviceCommand(Line, Compiler, Unit, Scratch), "", DeviceErrors}});
  if (!Succeeded[0])
    throw Failure();
  if (!Succeeded[1]) {
    std::fputs(readFile(DeviceErrors).c_str(), stderr);
    throw Failure("the code generated for '" + Source.path() +
                  "' does not compile; '-o FILE.cu' shows it");
  }

  std::string Object = Scratch.newPath("joined.o");
  Words Join = {"-r", "-nostdlib", HostObject, Unit.Object, "-o", Object};
  if (const Argument *Width = Line.last({"-m32", "-m64", "-mx32"}))
    append(Join, Width->Spelling);
  Scratch.run({usersCompiler(Line.IsCxx, Join)});
  return Object;
}

/// What the compiler is to read of a CUDA source without annotations.
std::string Compilation::plainCudaText() const {
  std::string Text;
  for (const Argument &Option : Line.Arguments) {
    if (Option.Name != "-include" && Option.Name != "-imacros")
      continue;
    std::string Header = exists(Option.Value)
                             ? fs::absolute(Option.Value).string()
                             : Option.Value;
    Text += "#include \"" + Header + "\"\n";
  }
  Text += "#line 1 " + quoteForC(Source.path()) + "\n";
  std::string Original = readFile(Source.Value);
  constexpr std::string_view ByteOrderMark = "\xEF\xBB\xBF";
  return Text.append(
      Original, Original.starts_with(ByteOrderMark) ? ByteOrderMark.size() : 0);
}

std::string Compilation::compileCuda(Device Target) {
  // A translation has the user's headers inside, and so makes the rule itself.
  const bool Translates = needsTranslation();
  const std::string Text = Translates ? translate() : plainCudaText();
  Words Flags = stage("pemap-source.cu", prepareDeviceText(Text, Target));
  append(Flags, {"-iquote", Source.folder()});
  DeviceCompilation Unit{Staged, Scratch.newPath("source.o"), &Source, Flags,
                         Translates ? Words() : dependencyFlags()};
  Scratch.run({deviceCommand(Line, Target, Unit, Scratch)});
  return Unit.Object;
}

Words Compilation::hostCommand(const std::string &File,
                               const Words &Flags) const {
  // Of several -iquote the first wins, and of other flags the last.
  Words Arguments;
  if (File != Source.path())
    Arguments = {"-iquote", Source.folder()};
  append(Arguments, Line.flags(ForHost));
  append(Arguments, ourIncludeFlags());
  append(Arguments, dependencyFlags());
  append(Arguments, Flags);
  append(Arguments, {"-x", languageOf(Source), File});
  return usersCompiler(Line.IsCxx, Arguments);
}

Words Compilation::dependencyFlags() const {
  const Argument *Request = dependencyRequest(Line);
  if (!Request)
    return {};
  bool UserHeadersOnly = Request->Name.find("MMD") != std::string_view::npos;
  Words Flags = {UserHeadersOnly ? "-MMD" : "-MD", "-MF", RuleFile, "-MT",
                 std::string(RuleTarget)};
  if (Line.has("-MP"))
    Flags.emplace_back("-MP");
  return Flags;
}

/// Writes the file that takes the source's place, and returns the flag that
/// keeps its name out of the object.
Words Compilation::stage(std::string_view Name, std::string_view Text) {
  // As deep as the source, so that `#include "../x.h"` cannot climb out of the
  // workspace and find a stranger's file.
  std::string Path = "staged/";
  std::string Folder = fs::weakly_canonical(Source.folder());
  for (auto Depth = std::ranges::count(Folder, '/'); Depth > 0; --Depth)
    Path += "_/";
  Staged = Scratch.newPath(Path.append(Name));
  writeFile(Staged, Text);
  return {"-ffile-prefix-map=" + Staged + "=" + Source.path()};
}

void Compilation::publishDependencies() const {
  std::optional<std::string> Path = dependencyPathOf(Line, Source);
  if (!Path)
    return;
  std::string Targets;
  for (const Argument &Option : Line.Arguments)
    if (Option.Name == "-MT" || Option.Name == "-MQ")
      Targets +=
          (Targets.empty() ? "" : " ") +
          (Option.Name == "-MT" ? Option.Value : quoteForMake(Option.Value));
  if (Targets.empty())
    Targets = quoteForMake(objectPathOf(Line, Source));

  std::string Rule = readFile(RuleFile);
  const std::string &Original = Source.path();
  replaceFirst(Rule, quoteForMake(Staged),
               Original == Source.Value ? quoteForMake(Original) : "");
  if (exists(UsedFile))
    addPrerequisites(Rule, splitAt(readFile(UsedFile), '\0'), Line.has("-MP"));
  replaceFirst(Rule, RuleTarget, Targets);
  publishFile(*Path, Rule);
}

} // namespace pemap::driver
