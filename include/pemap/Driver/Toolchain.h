// Where the other programs are, and the command lines that they get.

#ifndef PEMAP_DRIVER_TOOLCHAIN_H
#define PEMAP_DRIVER_TOOLCHAIN_H

#include "pemap/Driver/CommandLine.h"

namespace pemap::driver {

/// A path in the installation, or build tree, that this program is part of.
std::string installedPath(std::string_view Relative);

/// The user's C or C++ compiler, from PEMAP_CC or PEMAP_CXX, with arguments.
Words usersCompiler(bool IsCxx, const Words &Arguments);

/// Where the parse of a CUDA source finds <cuda_runtime.h>: in the toolkit if
/// the program is for it, or else among the emulator's headers.
std::string cudaIncludeFolder(const CommandLine &Line);

/// Makes <pemap.h> visible, and the annotations of variables empty.
Words ourIncludeFlags();

/// The value of -x that compiles \p Source as the user's compiler would.
std::string languageOf(const Argument &Source);

/// \p Outputs are the options that name the files to write.
Words translatorCommand(const CommandLine &Line, const Argument &Source,
                        const Words &Outputs, Workspace &Scratch);

/// Cuda where a toolkit and the runtime for it exist. Warns otherwise.
Device defaultDevice();

struct DeviceCompilation {
  std::string Source;
  std::string Object;
  /// The user's CUDA file that Source stands for; null for generated code.
  const Argument *Original = nullptr;
  /// In GCC's spelling, for the host compiler.
  Words HostFlags = {};
  /// In the spelling that GCC and nvcc share.
  Words DependencyFlags = {};
};

Words deviceCommand(const CommandLine &Line, Device Target,
                    const DeviceCompilation &Unit, Workspace &Scratch);

/// What follows the user's inputs when a program is linked.
Words runtimeLinkFlags(const CommandLine &Line, Device Target);

/// What nvcc needs to build and link a translated file.
Words standaloneNvccFlags(const CommandLine &Line);

} // namespace pemap::driver

#endif // PEMAP_DRIVER_TOOLCHAIN_H
