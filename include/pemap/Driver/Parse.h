// The translator's command line, which makes its parse see what the user's
// compiler sees.

#ifndef PEMAP_DRIVER_PARSE_H
#define PEMAP_DRIVER_PARSE_H

#include "pemap/Driver/CommandLine.h"

namespace pemap::driver {

/// What the user's compiler assumes for a source, under the user's flags.
struct HostView {
  /// Its predefined macros, as `-dM -E` prints them.
  std::string Macros;
  /// Clang's flags for its standard and its system headers.
  Words Flags;
};

HostView askUsersCompiler(const CommandLine &Line, const Argument &Source,
                          Workspace &Scratch);

/// Where the parse of a CUDA source finds <cuda_runtime.h>: in the toolkit if
/// the program is for it, or else among the emulator's headers.
std::string cudaIncludeFolder(const CommandLine &Line);

/// \p Options are the translator's own, which name the files to write.
Words translatorCommand(const CommandLine &Line, const Argument &Source,
                        const HostView &Host, const Words &Options);

} // namespace pemap::driver

#endif // PEMAP_DRIVER_PARSE_H
