#ifndef PEMAP_LIB_ANALYSIS_VECTORROWS_H
#define PEMAP_LIB_ANALYSIS_VECTORROWS_H

#include "Accesses.h"

namespace pemap {

/// Marks the rows that are a std::vector's, if the nest reads the length
/// of any row. Such a row ends where its vector says, whatever the subscript,
/// and its end moves to the device with its start.
void markVectorRows(const Model &M, std::vector<Access> &Accesses);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_VECTORROWS_H
