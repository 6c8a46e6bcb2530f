pemap_add_library(PemapVariables
  SOURCES Accesses.cpp DeviceEdits.cpp Exposures.cpp Formulas.cpp HostChecks.cpp
          Jumps.cpp KernelEffects.cpp Launches.cpp Links.cpp LoopChecks.cpp
          Parameters.cpp Program.cpp Reach.cpp ReachValues.cpp Shifts.cpp
          Symbols.cpp UncheckedCalls.cpp Variables.cpp
  DEPENDS PemapPlan
  PRECOMPILE <clang/AST/ASTContext.h> <clang/AST/Attr.h> <clang/AST/ExprCXX.h>
             <clang/AST/StmtCXX.h> <llvm/Support/FormatVariadic.h>)
