#ifndef PEMAP_LIB_PLAN_STANDARDCALLS_H
#define PEMAP_LIB_PLAN_STANDARDCALLS_H

#include "pemap/Frontend/Cxx.h"

namespace pemap {

/// What a call does with the bytes of an operand that it takes by reference.
enum class OperandUse { Address, Read, Write };
using Operands =
    llvm::SmallVector<std::pair<const clang::Expr *, OperandUse>, 2>;

/// The operands of \p Call, if their own bytes are all that it touches: a
/// trivial copy, or an accessor, a swap or arithmetic of the C++ library.
std::optional<Operands> operandsOfSimpleCall(const clang::Expr &Call,
                                             const CallSite &Site);

/// The numbers that \p S prints, if it sends only those, literals and std::endl
/// or std::flush to std::cout, std::cerr or std::clog.
std::optional<llvm::SmallVector<const clang::Expr *>>
streamedNumbers(const clang::Stmt &S);

/// The same for a named std::ofstream too, and with std::setw and the like.
std::optional<llvm::SmallVector<const clang::Expr *>>
loggedNumbers(const clang::Stmt &S);

/// Null unless \p Type is a std::vector with the standard allocator.
clang::QualType elementOfVector(clang::QualType Type);

/// Whether \p Type is an array, a std::array, a std::span or a std::vector.
bool isContiguous(clang::QualType Type);

/// A built-in number or a std::complex.
bool isNumber(clang::QualType Type);

/// The container that \p S subscripts or asks for its size, or null.
const clang::Expr *containerOf(const clang::Stmt &S);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_STANDARDCALLS_H
