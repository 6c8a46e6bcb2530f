pemap_add_library(PemapPlan
  SOURCES Callers.cpp Effects.cpp Frames.cpp HostPlanner.cpp NestFinder.cpp
    Plan.cpp Replay.cpp Report.cpp Splitting.cpp
  DEPENDS PemapAnalysis PemapRewrite)
target_precompile_headers(PemapPlan REUSE_FROM PemapFrontend)
