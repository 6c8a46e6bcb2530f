pemap_add_library(PemapEmit
  SOURCES Definitions.cpp Emit.cpp Expressions.cpp HostEdits.cpp Kernel.cpp
          Launcher.cpp NameTable.cpp NestNames.cpp Statements.cpp
  DEPENDS PemapPlan)
target_precompile_headers(PemapEmit REUSE_FROM PemapFrontend)
