pemap_add_library(PemapPlan
  SOURCES Callers.cpp Effects.cpp Frames.cpp HostPlanner.cpp Instances.cpp
          NestFinder.cpp Plan.cpp Replay.cpp Report.cpp Splitting.cpp
          StandardCalls.cpp
  DEPENDS PemapAnalysis PemapRewrite)
target_precompile_headers(PemapPlan REUSE_FROM PemapFrontend)
