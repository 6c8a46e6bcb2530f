// What a stencil must know of the user's text, beyond its access relations.
#ifndef PEMAP_LIB_SCHEDULE_STENCILTEXT_H
#define PEMAP_LIB_SCHEDULE_STENCILTEXT_H

#include "pemap/Analysis/Scop.h"

namespace pemap {

/// Whether \p Lvalue, in \p Own, has the address that its affine subscripts say
/// even at values of the counters that the loops do not take.
bool isAffineEverywhere(const clang::Expr &Lvalue, const Leaf &Own,
                        const Scop &Model);

/// Whether \p Own can neither fault nor loop, whatever the arrays that the
/// statement writes may hold.
bool toleratesAnyValues(const Leaf &Own, const Scop &Model);

/// Whether \p Own or its loops use a handle of Scop::Rotates for anything but
/// to reach a cell.
bool seesHandles(const Leaf &Own, const Scop &Model);

/// Roughly how many instructions a GPU spends on \p Own, apart from addressing
/// the arrays that the statement writes.
unsigned operationsOf(const Leaf &Own, const Scop &Model);

} // namespace pemap

#endif // PEMAP_LIB_SCHEDULE_STENCILTEXT_H
