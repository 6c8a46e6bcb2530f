// What the C library's functions do to memory when host code calls them.
#ifndef PEMAP_LIB_PLAN_CLIBRARY_H
#define PEMAP_LIB_PLAN_CLIBRARY_H

#include "pemap/Frontend/Cxx.h"

namespace pemap {

/// Whether it touches only what its arguments point to, and calls no user code.
bool touchesOnlyArguments(const clang::FunctionDecl &Function);

/// Whether the runtime stands in for it, among those that write or only read.
bool hasStandIn(const clang::FunctionDecl &Function, bool IfItWrites);

/// Whether its stand-in may leave the result on the device.
bool mayWriteOnDevice(const clang::FunctionDecl &Function);

/// Whether it has done with the addresses that it is given when it returns.
bool keepsNoAddress(const clang::FunctionDecl &Function);

/// Whether a char pointer at \p Position is a string that \p Call only reads.
bool readsTextAt(const clang::CallExpr &Call, unsigned Position);

bool readsClock(const CallSite &Site);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_CLIBRARY_H
