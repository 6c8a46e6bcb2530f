#ifndef PEMAP_LIB_ANALYSIS_NESTBUILDER_H
#define PEMAP_LIB_ANALYSIS_NESTBUILDER_H

#include "Outline.h"

namespace pemap {

Verdict buildParallel(Outline &Source);
Verdict buildSerial(Outline &Source);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_NESTBUILDER_H
