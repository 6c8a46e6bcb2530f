#ifndef PEMAP_LIB_ANALYSIS_MIRRORS_H
#define PEMAP_LIB_ANALYSIS_MIRRORS_H

#include "Outline.h"

namespace pemap {

/// Gives a slot to each value that the outermost loop carries through memory,
/// so that it can be recognised as a reduction or a running sum:
///
///   if (a[i] < a[best]) best = i;  ->  if (a[i] < low) { best = i; low = a[i];
///   } a[i] = a[i - 1] + x[i];        ->  a[i] = previous = previous + x[i];
void addMirrors(Outline &Nest);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_MIRRORS_H
