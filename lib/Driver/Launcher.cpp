#include "pemap/Driver/Launcher.h"

#include "pemap/Driver/OptionTable.h"
#include "pemap/Driver/Toolchain.h"

#include <algorithm>
#include <cstdlib>

namespace pemap::driver {
namespace {

std::string_view fileNameOf(std::string_view Path) {
  return Path.substr(Path.rfind('/') + 1);
}

/// Inputs may be executable too: shared libraries are, and on some file systems
/// every file.
bool namesProgram(const std::string &Word) {
  const std::string_view Name = fileNameOf(Word);
  if (Word.starts_with('-') || Name.ends_with(".so") ||
      Name.find(".so.") != std::string_view::npos ||
      (Name == Word && MappedFile(Word).identity()))
    return false;
  const MappedFile File(findProgram(Word));
  return File.text().starts_with("#!") || isLinkedElf(File.text());
}

bool isOurOption(const std::string &Word) {
  const std::optional<OptionInfo> Info = findOption(Word);
  return Info && (Info->Traits & OursAlone);
}

} // namespace

bool isCxxName(std::string_view Program) {
  const std::string_view Name = fileNameOf(Program);
  return Name.find("++") != std::string_view::npos || Name.ends_with("CC") ||
         Name.find("cxx") != std::string_view::npos || Name == "icpx";
}

bool takeLaunchedCompiler(Words &Arguments, bool &IsCxx) {
  Words Compiler;
  bool IsLaunched = false, LaunchesItself = false;
  auto Next = Arguments.begin();
  while (Next != Arguments.end()) {
    if (isOurOption(*Next)) {
      ++Next;
      continue;
    }
    if (!namesProgram(*Next))
      break;
    IsLaunched = true;
    IsCxx = isCxxName(*Next);
    // As with pemap_enable in a project that is built with CC=pemap-cc.
    LaunchesItself = fileNameOf(*Next).starts_with("pemap-c");
    if (!LaunchesItself)
      Compiler.push_back(*Next);
    Next = Arguments.erase(Next);
  }
  if (LaunchesItself)
    append(Compiler, usersCompiler(IsCxx, {}));
  if (IsLaunched)
    setenv(IsCxx ? "PEMAP_CXX" : "PEMAP_CC", joinResponseFile(Compiler).c_str(),
           /*overwrite=*/1);
  return IsLaunched && !LaunchesItself;
}

Words archiverCommand(std::string_view Program) {
  const std::string Name(fileNameOf(Program));
  if (!Name.ends_with("-ar") && !Name.ends_with("-ranlib"))
    return {};
  const std::string Tool = Name.substr(Name.rfind('-') + 1);
  if (Name.starts_with("pemap-llvm-"))
    return {askForPath(/*IsCxx=*/false, "-print-prog-name=llvm-" + Tool)};
  return {askForPath(/*IsCxx=*/false, "-print-prog-name=" + Tool), "--plugin",
          askForPath(/*IsCxx=*/false, "-print-file-name=liblto_plugin.so")};
}

} // namespace pemap::driver
