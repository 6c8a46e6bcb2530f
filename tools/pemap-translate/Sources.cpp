#include "Sources.h"

#include "pemap/Driver/CommandLine.h"

#include "clang/Driver/CreateInvocationFromArgs.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Tooling/JSONCompilationDatabase.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace clang;

namespace pemap {
namespace {

namespace cl = llvm::cl;
cl::list<std::string>
    Siblings("other-source",
             cl::desc("A source with the same flags that may define callees"));
cl::opt<std::string>
    DatabaseFolder("database",
                   cl::desc("The folder of a compilation database of more"));
cl::list<std::string> EntryFlags("entry-flag",
                                 cl::desc("A flag for each of its entries"));

std::shared_ptr<CompilerInvocation>
configureEntry(const std::string &Path, const tooling::CompileCommand &Entry) {
  driver::CommandLine Recorded, Line;
  try {
    Recorded = driver::parseCommandLine(
        {Entry.CommandLine.begin() + 1, Entry.CommandLine.end()},
        Entry.CommandLine.front().ends_with("++"));
  } catch (const driver::Failure &) {
    return nullptr;
  }
  const auto Input = llvm::find_if(Recorded.Arguments, [](const auto &Own) {
    return Own.Kind == driver::InputKind::C ||
           Own.Kind == driver::InputKind::Cxx;
  });
  if (Input == Recorded.Arguments.end())
    return nullptr;
  driver::adoptFlags(Line, Recorded, Entry.Directory);
  driver::Words Flags = {"-x",
                         Input->Kind == driver::InputKind::C ? "c" : "c++"};
  driver::append(Flags, Line.flags(driver::ForParse));
  driver::append(Flags, EntryFlags);
  return configureParse(Path, Flags, /*IsQuiet=*/true);
}

} // namespace

std::shared_ptr<CompilerInvocation> configureParse(const std::string &File,
                                                   ArrayRef<std::string> Flags,
                                                   bool IsQuiet) {
  std::vector<const char *> Command = {
      PEMAP_CLANG, "-fsyntax-only", "-fparse-all-comments",
      "-Wno-unknown-warning-option", "-Qunused-arguments"};
  for (const std::string &Flag : Flags)
    Command.push_back(Flag.c_str());
  Command.insert(Command.end(), {"--", File.c_str()});
  // Clang's driver warns of a new toolkit before it has read the -W flags.
  DiagnosticOptions DriverOptions;
  DriverOptions.Warnings = {"no-unknown-cuda-version"};
  CreateInvocationOptions Options;
  Options.Diags = CompilerInstance::createDiagnostics(
      *llvm::vfs::getRealFileSystem(), DriverOptions,
      IsQuiet ? new IgnoringDiagConsumer : nullptr);
  return createInvocation(Command, Options);
}

std::vector<OtherSource> otherSources(const std::string &Input,
                                      ArrayRef<std::string> Flags) {
  std::vector<OtherSource> Sources;
  for (const std::string &Path : Siblings)
    Sources.push_back(
        {Path, [=] { return configureParse(Path, Flags, /*IsQuiet=*/true); }});
  if (DatabaseFolder.empty())
    return Sources;
  // The driver has reported a database that cannot be read.
  std::string Error;
  std::unique_ptr<tooling::CompilationDatabase> Database =
      tooling::JSONCompilationDatabase::loadFromFile(
          DatabaseFolder + "/compile_commands.json", Error,
          tooling::JSONCommandLineSyntax::Gnu);
  if (!Database)
    return Sources;
  Database = tooling::expandResponseFiles(std::move(Database),
                                          llvm::vfs::getRealFileSystem());
  for (const tooling::CompileCommand &Entry :
       Database->getAllCompileCommands()) {
    SmallString<256> Absolute(Entry.Filename);
    llvm::sys::path::make_absolute(Entry.Directory, Absolute);
    const std::string Path(Absolute);
    if (!Entry.CommandLine.empty() && !llvm::sys::fs::equivalent(Path, Input))
      Sources.push_back({Path, [=] { return configureEntry(Path, Entry); }});
  }
  return Sources;
}

} // namespace pemap
