#ifndef PEMAP_LIB_SCHEDULE_LINESTREAMS_H
#define PEMAP_LIB_SCHEDULE_LINESTREAMS_H

#include "Slices.h"

namespace pemap {

/// A leaf in the sequential loop of one line.
struct SweptLeaf {
  const Leaf *Does;
  Instance At;
  /// Its instances in the line, and the dimension that counts the steps.
  isl::set Points;
  unsigned Step;
  /// The dimensions that tell lines apart; neighbours differ in the last.
  std::vector<unsigned> Axes;
};

/// Gives \p Into a stream or a register for each element that \p Leaves would
/// otherwise wait for, apart from the storages in \p Carried. False if some
/// element can have neither, or if a thread for each line would do as well.
bool findStreams(const Problem &P, llvm::ArrayRef<SweptLeaf> Leaves,
                 llvm::ArrayRef<unsigned> Carried, LinesStep::Sweep &Into);

} // namespace pemap

#endif // PEMAP_LIB_SCHEDULE_LINESTREAMS_H
