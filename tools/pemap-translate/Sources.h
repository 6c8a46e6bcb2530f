#ifndef PEMAP_TOOLS_TRANSLATE_SOURCES_H
#define PEMAP_TOOLS_TRANSLATE_SOURCES_H

#include "pemap/Frontend/OtherFiles.h"

namespace pemap {

/// For a parse of \p File with these flags of Clang's driver; null, after a
/// message unless \p IsQuiet, if they are not valid.
std::shared_ptr<clang::CompilerInvocation>
configureParse(const std::string &File, llvm::ArrayRef<std::string> Flags,
               bool IsQuiet = false);

/// What --other-source and --database name, besides \p Input, which is parsed
/// with \p Flags.
std::vector<OtherSource> otherSources(const std::string &Input,
                                      llvm::ArrayRef<std::string> Flags);

} // namespace pemap

#endif // PEMAP_TOOLS_TRANSLATE_SOURCES_H
