pemap_add_library(PemapVariables
  SOURCES Accesses.cpp DeviceEdits.cpp HostChecks.cpp Jumps.cpp
          KernelEffects.cpp Launches.cpp LoopChecks.cpp Program.cpp Symbols.cpp
          Variables.cpp
  DEPENDS PemapPlan
  PRECOMPILE <clang/AST/ASTContext.h> <clang/AST/Attr.h> <clang/AST/ExprCXX.h>
             <clang/AST/StmtCXX.h> <llvm/Support/FormatVariadic.h>)
