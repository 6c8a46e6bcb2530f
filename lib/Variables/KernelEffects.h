// What a hand-written kernel does, through its callees, with the memory that
// its parameters and the annotated variables lead to.
#ifndef PEMAP_LIB_VARIABLES_KERNELEFFECTS_H
#define PEMAP_LIB_VARIABLES_KERNELEFFECTS_H

#include "Program.h"

#include "llvm/ADT/MapVector.h"

namespace pemap::variables {

/// As pemap::device::Use in <pemap/variables.h>.
enum Use : unsigned {
  Reads = 1,
  Writes = 2,
  Keeps = 4,
  StoresPointers = 8,
  IsAnnotated = 16,
  Awaited = 32,
  Member = 64,
};

struct Usage {
  /// Of the object itself, or of what a pointer or a struct's pointers lead to.
  unsigned Direct = 0;
  /// Of whatever pointers in that memory lead to.
  unsigned Deep = 0;
  /// A write that can be to nothing else.
  clang::SourceLocation CertainWrite = {};
};

struct KernelEffects {
  std::vector<Usage> Parameters;
  /// By canonical declaration.
  llvm::MapVector<const clang::VarDecl *, Usage> Named;
  bool UsesOtherMemory = false;
  bool Prints = false;
  /// Whether a pointer to const may be written through.
  bool DropsConst = false;
};

/// Follows pointers without regard to order or fields, and each call on its
/// own.
KernelEffects findEffects(const clang::FunctionDecl &Kernel,
                          const Program &Whole);

} // namespace pemap::variables

#endif // PEMAP_LIB_VARIABLES_KERNELEFFECTS_H
