#ifndef PEMAP_LIB_PLAN_INSTANCES_H
#define PEMAP_LIB_PLAN_INSTANCES_H

#include "pemap/Plan/Plan.h"

namespace pemap {
class Callers;

/// Whether other instantiations share the text of \p Function.
bool sharesText(const clang::FunctionDecl &Function);

/// Whether one text stands for several expressions or parameters in \p
/// Function.
bool expandsPack(const clang::FunctionDecl &Function);

/// The functions that are made from the text of \p Function, itself included.
llvm::SmallVector<const clang::FunctionDecl *>
withInstances(const clang::FunctionDecl &Function);

/// The edits that make this file's calls of \p Function run this file's text.
/// Any other file's copy of an inline function may be the one that is linked.
std::optional<std::vector<Notice>>
keepOwnCopy(const PlanningContext &Context, const Callers &Graph,
            const clang::FunctionDecl &Function);

/// Whether the edits for \p Code are right in any instantiation.
bool fitsAnyInstance(const HostCode &Code);

/// Whether the edits for each of \p Plans are right in the others' functions
/// too, which are made from the same text.
bool agree(
    llvm::ArrayRef<std::pair<const clang::FunctionDecl *, const HostCode *>>
        Plans);

/// Leaves one entry in \p Planned for each region, callee or frame in the text,
/// with the nests of all its instantiations.
void mergeInstances(Plan &Planned);

} // namespace pemap

#endif // PEMAP_LIB_PLAN_INSTANCES_H
