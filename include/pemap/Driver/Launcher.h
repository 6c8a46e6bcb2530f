// The other ways in which build systems call pemap-cc.

#ifndef PEMAP_DRIVER_LAUNCHER_H
#define PEMAP_DRIVER_LAUNCHER_H

#include "pemap/Driver/System.h"

namespace pemap::driver {

/// Whether a compiler of this name takes .c files as C++.
bool isCxxName(std::string_view Program);

/// Recognises `pemap-cc [OUR_OPTION...] [WRAPPER...] COMPILER ARGUMENT...`,
/// takes the programs out of \p Arguments and makes them the user's compiler.
bool takeLaunchedCompiler(Words &Arguments, bool &IsCxx);

/// What to run for a name such as pemap-gcc-ar; nothing for other names.
Words archiverCommand(std::string_view Program);

} // namespace pemap::driver

#endif // PEMAP_DRIVER_LAUNCHER_H
