// pemap-find-command BUILD_DIR FILE
//
// Prints the file's entry in a compilation database for `pemap-cc -p`, which
// must not load Clang itself: the folder, the compiler and its arguments, each
// ended by a null byte.

#include "clang/Tooling/JSONCompilationDatabase.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/VirtualFileSystem.h"
#include "llvm/Support/raw_ostream.h"

using namespace clang::tooling;

static int fail(const llvm::Twine &Message) {
  llvm::errs() << "pemap-cc: error: " << Message << '\n';
  return 1;
}

int main(int Argc, char **Argv) {
  if (Argc != 3)
    return fail("usage: pemap-find-command BUILD_DIR FILE");
  std::string Path = std::string(Argv[1]) + "/compile_commands.json";
  std::string Error;
  std::unique_ptr<CompilationDatabase> Database =
      JSONCompilationDatabase::loadFromFile(Path, Error,
                                            JSONCommandLineSyntax::Gnu);
  if (!Database)
    return fail("cannot use '" + Path + "': " + Error);
  Database =
      expandResponseFiles(std::move(Database), llvm::vfs::getRealFileSystem());

  llvm::SmallString<256> File(Argv[2]);
  std::vector<CompileCommand> Commands;
  if (!llvm::sys::fs::make_absolute(File))
    Commands = Database->getCompileCommands(File);
  if (Commands.empty() || Commands.front().CommandLine.empty())
    return fail("'" + Path + "' has no entry for '" + Argv[2] + "'");
  llvm::outs() << Commands.front().Directory << '\0';
  for (const std::string &Word : Commands.front().CommandLine)
    llvm::outs() << Word << '\0';
  return 0;
}
