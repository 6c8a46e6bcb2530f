#include "pemap/Driver/Toolchain.h"

#include "Config.h"
#include "pemap/Driver/SourceText.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sys/auxv.h>
#include <unistd.h>

namespace pemap::driver {
namespace {

bool isExecutable(const std::string &Path) {
  return access(Path.c_str(), X_OK) == 0;
}

/// Unlike /proc/self/exe, this works in a bare chroot.
std::string findPrefix() {
  const char *Program = reinterpret_cast<const char *>(getauxval(AT_EXECFN));
  std::array<char, PATH_MAX> Path;
  if (!realpath(Program, Path.data()))
    throw Failure("cannot find the folder of '" + std::string(Program) + "'");
  return folderOf(folderOf(Path.data()));
}

std::string runtimeArchive(Device Target) {
  return installedPath("lib/libpemap-" + nameOf(Target) + ".a");
}

struct CudaToolkit {
  std::string Nvcc;
  std::string RuntimeArchive;
};

std::optional<CudaToolkit> findToolkit() {
  if (!exists(runtimeArchive(Device::Cuda)))
    return std::nullopt;
  std::vector<CudaToolkit> Candidates = {
      {ConfiguredNvcc, ConfiguredCudaRuntime}};
  const char *Home = std::getenv("CUDA_HOME");
  std::string Root = Home ? Home : "/usr/local/cuda";
  for (const char *Folder : {"/lib64", "/lib"})
    Candidates.push_back(
        {Root + "/bin/nvcc", Root + Folder + "/libcudart_static.a"});
  for (const CudaToolkit &Candidate : Candidates)
    if (isExecutable(Candidate.Nvcc) && exists(Candidate.RuntimeArchive))
      return Candidate;
  return std::nullopt;
}

CudaToolkit requireToolkit() {
  if (std::optional<CudaToolkit> Toolkit = findToolkit())
    return *Toolkit;
  throw Failure(exists(runtimeArchive(Device::Cuda))
                    ? "no CUDA Toolkit found; set CUDA_HOME to its folder"
                    : "this pemap-cc was built without a CUDA Toolkit; install "
                      "one and build pemap-cc again");
}

/// \p Date is a standard's year and month, as in 201710L. A draft has an
/// earlier one than the standard that it became.
std::string standardFlag(bool IsCxx, std::string_view Date) {
  Words Years = IsCxx ? Words{"1998", "2011", "2014", "2017", "2020", "2023"}
                      : Words{"1999", "2011", "2017", "2023"};
  auto Year =
      std::lower_bound(Years.begin(), Years.end() - 1, Date.substr(0, 4));
  return (IsCxx ? "-std=gnu++" : "-std=gnu") + Year->substr(2);
}

/// The predefined macros that sources test and that Clang would not define as
/// the user's compiler does, and the standard that it takes by default.
Words imitateUsersCompiler(const CommandLine &Line, const Argument &Source,
                           Workspace &Scratch) {
  Words Query = {"-dM", "-E", "-w", "-x", languageOf(Source), "/dev/null"};
  for (const Argument &Option : Line.Arguments)
    if (Option.Name == "-fopenmp" || Option.Name == "-fopenacc" ||
        Option.Name == "-fsanitize" || Option.Name == "-fno-sanitize")
      append(Query, Option.Spelling);

  Words Flags;
  std::string Macros = Scratch.capture(usersCompiler(Line.IsCxx, Query));
  for (const std::string &Definition : splitAt(Macros, '\n')) {
    Words Parts = splitAt(Definition, ' ');
    if (Parts.size() != 3)
      continue;
    const std::string &Name = Parts[1], &Value = Parts[2];
    if (Name == "_OPENMP" || Name == "_OPENACC" ||
        Name.starts_with("__SANITIZE_"))
      Flags.push_back(("-D" + Name).append("=").append(Value));
    else if (Name == "__STDC_VERSION__" || Name == "__cplusplus")
      Flags.push_back(standardFlag(Name == "__cplusplus", Value));
  }
  return Flags;
}

/// Shows the parse the headers that only GCC has, such as <omp.h>. Its whole
/// folder would also reach Clang's own headers, through #include_next.
Words borrowCompilerHeaders(const CommandLine &Line, Workspace &Scratch) {
  std::string Folder = splitAt(
      Scratch.capture(usersCompiler(Line.IsCxx, {"-print-file-name=include"})),
      '\n')[0];
  std::string Borrowed = folderOf(Scratch.newPath("include/"));
  for (const char *Name : {"/omp.h", "/openacc.h", "/quadmath.h"})
    if (exists(Folder + Name))
      writeFile(Borrowed + Name, "#include " + quoteForC(Folder + Name) + "\n");
  return {"-idirafter", Borrowed};
}

std::string optimizationLevel(const CommandLine &Line) {
  const Argument *Option = Line.last({"-O"});
  return Option ? Option->Value : "";
}

bool forbidsFusing(const CommandLine &Line) {
  const Argument *Option = Line.last({"-ffp-contract="});
  return Line.StrictFloatingPoint || (Option && Option->Value == "off");
}

/// The year of the C++ standard for device code: the user's, if newer than 17.
int deviceStandard(const CommandLine &Line) {
  const Argument *Option = Line.last({"-std=", "--std="});
  size_t Pluses = Option ? Option->Value.find("++2") : std::string::npos;
  return Pluses == std::string::npos ? 17 : 20;
}

/// For the compiler that sees the device file's host half.
Words deviceHostFlags(const CommandLine &Line, const DeviceCompilation &Unit) {
  std::string Level = optimizationLevel(Line);
  // The loops for CPU threads are here, and -O2 would not vectorise them.
  Words Flags = {Level == "0" || Level == "g" || Level == "fast" ? "-O" + Level
                                                                 : "-O3"};
  append(Flags, Unit.HostFlags);
  append(Flags, Line.flags(ForDevice | (Unit.Original ? ForCudaSource : 0U)));
  append(Flags, ourIncludeFlags());
  if (!Unit.Original)
    Flags.emplace_back("-w");
  if (Line.StrictFloatingPoint)
    Flags.emplace_back("-ffp-contract=off");
  return Flags;
}

/// nvcc applies the host compiler's flags to host code only, so those that
/// change meaning need a counterpart for kernels.
Words nvccMeaningFlags(const CommandLine &Line) {
  Words Flags;
  if (forbidsFusing(Line))
    Flags.emplace_back("--fmad=false");
  const Argument *Char = Line.last({"-funsigned-char", "-fno-signed-char",
                                    "-fsigned-char", "-fno-unsigned-char"});
  if (Char &&
      (Char->Name == "-funsigned-char" || Char->Name == "-fno-signed-char"))
    append(Flags,
           {"-Xcicc", "--unsigned_chars", "-Xcudafe", "--unsigned_chars"});
  // Only this stage assumes that signed arithmetic does not wrap; ptxas, which
  // still optimises, does not.
  if (Line.enabled("-fwrapv", "-fno-wrapv") ||
      Line.enabled("-fno-strict-overflow", "-fstrict-overflow"))
    append(Flags, {"-Xcicc", "-O0"});

  for (std::string Name : {"short-enums", "short-wchar", "pack-struct",
                           "single-precision-constant"})
    if (Line.enabled("-f" + Name, "-fno-" + Name))
      throw Failure("nvcc cannot apply '-f" + Name +
                    "' to kernels; drop it, or use -fpemap-device=none");
  return Flags;
}

/// Machine code for the listed GPUs, and PTX that the driver compiles for any
/// other. One virtual architecture serves all, so the source is compiled once.
Words nvccArchitectureFlags(const CommandLine &Line) {
  Words Real = Line.Architectures;
  std::string Virtual = OldestArchitecture;
  if (Real.empty())
    Real = {"90"};
  else
    Virtual = std::ranges::min(Real, {}, [](const std::string &Number) {
      return std::pair(Number.size(), Number);
    });
  std::string Code = "-code=compute_" + Virtual;
  for (const std::string &Number : Real)
    Code += ",sm_" + Number;
  return {"-arch=compute_" + Virtual, Code, "-Wno-deprecated-gpu-targets"};
}

Words nvccCommand(const CommandLine &Line, const DeviceCompilation &Unit,
                  Workspace &Scratch) {
  // nvcc splits its arguments at commas and hands them to a shell. In a
  // response file of the host compiler, the user's text reaches neither.
  std::string HostFlags = Scratch.newPath("flags");
  writeFile(HostFlags, joinResponseFile(deviceHostFlags(Line, Unit)));
  Words Command = {requireToolkit().Nvcc, "-Xcompiler",
                   "\"@" + HostFlags + '"'};
  if (!Unit.Original || deviceStandard(Line) > 17)
    Command.push_back("-std=c++" + std::to_string(deviceStandard(Line)));
  if (!Unit.Original || Line.has("-w"))
    Command.emplace_back("-w");
  if (Unit.Original)
    Command.emplace_back("--extended-lambda");
  append(Command, nvccArchitectureFlags(Line));
  append(Command, nvccMeaningFlags(Line));
  return Command;
}

Words hostAsDeviceCommand(const CommandLine &Line, Device Target,
                          const DeviceCompilation &Unit) {
  Words Flags = {(Unit.Original ? "-std=gnu++" : "-std=c++") +
                     std::to_string(deviceStandard(Line)),
                 Target == Device::Emulator ? "-DPEMAP_EMULATOR"
                                            : "-DPEMAP_NO_DEVICE",
                 "-isystem", installedPath("include/pemap/emulator")};
  if (Unit.Original)
    append(Flags, {"-include",
                   installedPath("include/pemap/emulator/cuda_runtime.h")});
  append(Flags, deviceHostFlags(Line, Unit));
  append(Flags, {"-x", "c++"});
  return usersCompiler(/*IsCxx=*/true, Flags);
}

/// The toolkit's folder, if the parse of a CUDA source is to see its headers.
std::optional<std::string> toolkitForParse(const CommandLine &Line) {
  const std::optional<CudaToolkit> Toolkit = findToolkit();
  if (!Toolkit || Line.ChosenDevice.value_or(Device::Cuda) != Device::Cuda)
    return std::nullopt;
  return folderOf(folderOf(std::filesystem::canonical(Toolkit->Nvcc).string()));
}

/// Lets the runtime see the launches that it does not make itself.
Words launchWatchFlags() {
  Words Flags;
  for (const std::string Name :
       {"__cudaLaunchKernel", "cudaLaunchKernel", "cudaLaunchKernelExC",
        "cudaLaunchCooperativeKernel"})
    append(Flags, {"-Xlinker", "--wrap=" + Name, "-Xlinker",
                   "--wrap=" + Name + "_ptsz"});
  return Flags;
}

Words cudaParseFlags(const CommandLine &Line) {
  Words Flags = {"-x", "cuda", "--cuda-host-only", "-nocudalib",

                 "-std=gnu++" + std::to_string(deviceStandard(Line))};
  const std::string Headers = cudaIncludeFolder(Line);
  if (const std::optional<std::string> Root = toolkitForParse(Line))
    append(Flags, {"--cuda-path=" + *Root, "-idirafter", Headers + "/cccl"});
  else
    append(Flags,
           {"-nocudainc", "-isystem", Headers, "-include", "cuda_for_clang.h"});
  return Flags;
}

} // namespace

std::string cudaIncludeFolder(const CommandLine &Line) {
  const std::optional<std::string> Root = toolkitForParse(Line);
  return Root ? *Root + "/include" : installedPath("include/pemap/emulator");
}

std::string installedPath(std::string_view Relative) {
  static const std::string Prefix = findPrefix();
  return Prefix + "/" + std::string(Relative);
}

Words usersCompiler(bool IsCxx, const Words &Arguments) {
  const char *Setting = std::getenv(IsCxx ? "PEMAP_CXX" : "PEMAP_CC");
  Words Command;
  // Either a path, blanks and all, or several words such as "ccache gcc".
  if (Setting)
    Command =
        isExecutable(Setting) ? Words{Setting} : splitResponseFile(Setting);
  if (Command.empty())
    Command = {IsCxx ? "c++" : "cc"};

  // What came in a response file may not fit a command line.
  constexpr size_t SafeLength = 100000;
  std::string AsFile = joinResponseFile(Arguments);
  if (AsFile.size() > SafeLength)
    Command.push_back("@" + makeMemoryFile(AsFile));
  else
    append(Command, Arguments);
  return Command;
}

Words ourIncludeFlags() {
  return {"-isystem", installedPath("include"),
          "-D__download__=", "-D__readback__=", "-D__share__="};
}

std::string languageOf(const Argument &Source) {
  return Source.Kind == InputKind::C ? "c" : "c++";
}

/// Where the translator may find the callees that \p Source does not define.
static Words otherSourceOptions(const CommandLine &Line,
                                const Argument &Source) {
  Words Options;
  for (const Argument &Other : Line.Sources)
    if (Other.Kind == Source.Kind && Other.path() != Source.path() &&
        MappedFile(Other.path()).identity())
      Options.push_back("--other-source=" + Other.path());
  if (Line.DatabaseFolder) {
    Options.push_back("--database=" + *Line.DatabaseFolder);
    for (const std::string &Flag : ourIncludeFlags())
      Options.push_back("--entry-flag=" + Flag);
  }
  return Options;
}

Words translatorCommand(const CommandLine &Line, const Argument &Source,
                        const Words &Outputs, Workspace &Scratch) {
  Words Command = {installedPath("libexec/pemap/pemap-translate"),
                   Source.Value};
  append(Command, Outputs);
  append(Command, otherSourceOptions(Line, Source));
  if (Line.StrictFloatingPoint)
    Command.emplace_back("--fp-strict");
  append(Command, {"--", "-x", languageOf(Source)});
  append(Command, imitateUsersCompiler(Line, Source, Scratch));
  if (Source.Kind == InputKind::Cuda)
    append(Command, cudaParseFlags(Line));
  if (Source.Value != Source.path())
    append(Command, {"-iquote", Source.folder()});
  if (optimizationLevel(Line) == "fast")
    Command.emplace_back("-ffast-math");

  // Where the user's compiler follows, it gives the ordinary warnings.
  bool IsAlone = Line.LastStage == Stage::Translate;
  Command.emplace_back(IsAlone ? "-Wno-unknown-warning-option"
                               : "-Wno-everything");
  for (const Argument &Option : Line.Arguments) {
    // GCC only warns of a standard that is for the other language.
    bool IsOtherStandard = Option.Name.ends_with("std=") &&
                           (Option.Value.find("++") == std::string::npos) !=
                               (Source.Kind == InputKind::C);
    if ((Option.Traits & (ForParse | (IsAlone ? ForLoneParse : 0U))) &&
        !IsOtherStandard)
      append(Command, Option.Spelling);
  }
  append(Command, ourIncludeFlags());
  append(Command, borrowCompilerHeaders(Line, Scratch));
  return Command;
}

Device defaultDevice() {
  if (findToolkit())
    return Device::Cuda;
  std::fputs("pemap-cc: warning: no CUDA Toolkit found, so regions will run on "
             "the CPU only; -fpemap-device=none silences this\n",
             stderr);
  return Device::None;
}

Words deviceCommand(const CommandLine &Line, Device Target,
                    const DeviceCompilation &Unit, Workspace &Scratch) {
  Words Command = Target == Device::Cuda
                      ? nvccCommand(Line, Unit, Scratch)
                      : hostAsDeviceCommand(Line, Target, Unit);
  append(Command, Unit.DependencyFlags);
  append(Command, {"-c", Unit.Source, "-o", Unit.Object});
  return Command;
}

Words runtimeLinkFlags(const CommandLine &Line, Device Target) {
  Words Flags = {"-Xlinker", runtimeArchive(Target)};
  if (Target == Device::Cuda) {
    append(Flags, {"-Xlinker", requireToolkit().RuntimeArchive});
    append(Flags, launchWatchFlags());
  }
  Flags.emplace_back("-Wl,--push-state,--as-needed");
  // c++ adds its library itself, and knows of -static-libstdc++.
  if (!Line.IsCxx)
    Flags.emplace_back("-lstdc++");
  append(Flags, {"-lm", "-ldl", "-lrt", "-lpthread", "-Wl,--pop-state"});
  return Flags;
}

Words standaloneNvccFlags(const CommandLine &Line) {
  requireToolkit();
  if (installedPath("").find_first_of(" \t\n") != std::string::npos)
    throw Failure("the flags would fall apart at the blank in '" +
                  installedPath("") +
                  "'; build with 'pemap-cc FILE.cu -o PROGRAM' instead");
  Words Flags = {"-O3", "-I" + installedPath("include")};
  append(Flags, nvccArchitectureFlags(Line));
  append(Flags, nvccMeaningFlags(Line));
  if (forbidsFusing(Line))
    Flags.emplace_back("-Xcompiler=-ffp-contract=off");
  append(Flags, {"-L" + installedPath("lib"), "-lpemap-cuda"});
  append(Flags, launchWatchFlags());
  return Flags;
}

} // namespace pemap::driver
