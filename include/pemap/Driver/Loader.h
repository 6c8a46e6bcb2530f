// Makes output that links without pemap-cc, for -S and for compiler launchers.
//
// The generated half is linked as a shared library, which names the runtime and
// all else that it needs. The host half carries that library as data, loads it
// before main, and calls it and the runtime through a table.

#ifndef PEMAP_DRIVER_LOADER_H
#define PEMAP_DRIVER_LOADER_H

#include "pemap/Driver/System.h"

namespace pemap::driver {

/// A symbol of every object that loads its kernels.
inline constexpr std::string_view LoaderTag = "pemap_loads_kernels";

/// The launchers and runtime functions that the host half's assembly uses.
Words importsOf(std::string_view HostAssembly);

/// Assembly that gives the library its table of \p Imports.
std::string tableAssembly(const Words &Imports);

/// Assembly that follows the host half's, and defines \p Imports for it alone.
std::string loaderAssembly(const Words &Imports, std::string_view Library,
                           const std::string &DeviceTag);

} // namespace pemap::driver

#endif // PEMAP_DRIVER_LOADER_H
