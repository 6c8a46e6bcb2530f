#ifndef PEMAP_DRIVER_DRIVER_H
#define PEMAP_DRIVER_DRIVER_H

namespace pemap::driver {

/// Runs pemap-cc, or pemap-c++ when called by that name, and returns its exit
/// status. Becomes the user's compiler when nothing else is needed.
int run(int Argc, char **Argv);

} // namespace pemap::driver

#endif // PEMAP_DRIVER_DRIVER_H
