# A program links exactly one of libpemap-cuda.a, libpemap-emulator.a and
# libpemap-none.a. They differ only in their implementation of Device.

add_subdirectory(emulator)

find_package(Threads REQUIRED)
# Only its header is used, so programs need no library.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
set(stand_in ${CMAKE_CURRENT_SOURCE_DIR}/emulator/include)

# The machine description, the cost model and files, which the tools link too.
add_library(PemapModel OBJECT
  src/cost_model.cpp
  src/files.cpp
  src/json.cpp
  src/launch_shape.cpp
  src/machine_description.cpp
  src/machine_file.cpp
  src/rehearsal.cpp)
target_include_directories(PemapModel PRIVATE include ${stand_in})
target_compile_definitions(PemapModel PRIVATE PEMAP_NO_DEVICE)
set_target_properties(PemapModel PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(PemapModel PRIVATE $<$<CONFIG:>:-O2>)
add_library(PemapMachine STATIC $<TARGET_OBJECTS:PemapModel>)
target_include_directories(PemapMachine INTERFACE include src)

# Task graphs and their schedules, which the translator and the tools link too.
add_library(PemapTaskModel OBJECT
  src/tasks/fusion.cpp
  src/tasks/graph.cpp
  src/tasks/graphviz.cpp
  src/tasks/scheduler.cpp)
set_target_properties(PemapTaskModel PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(PemapTaskModel PRIVATE $<$<CONFIG:>:-O2>)
add_library(PemapTaskGraph STATIC $<TARGET_OBJECTS:PemapTaskModel>)
target_link_libraries(PemapTaskGraph PUBLIC PemapMachine)

# Sees a CUDA header only through <pemap/nest.h> and uses none of it, so one
# build serves all three.
add_library(PemapRuntime OBJECT
  src/buffers.cpp
  src/byte_set.cpp
  src/coherence.cpp
  src/copies.cpp
  src/copy_plan.cpp
  src/cpu_team.cpp
  src/feedback.cpp
  src/footprint.cpp
  src/forecast.cpp
  src/gpu.cpp
  src/graph_cache.cpp
  src/host_memory.cpp
  src/index_scan.cpp
  src/inspect/device_survey.cpp
  src/inspect/digest.cpp
  src/inspect/fresh_memory.cpp
  src/inspect/inspections.cpp
  src/inspect/levels.cpp
  src/inspect/measurement.cpp
  src/inspect/numbering.cpp
  src/inspect/offer.cpp
  src/inspect/pattern.cpp
  src/inspect/pattern_file.cpp
  src/inspect/pattern_store.cpp
  src/inspect/survey.cpp
  src/layout.cpp
  src/lookups.cpp
  src/memory_pool.cpp
  src/nest.cpp
  src/placement.cpp
  src/private_copies.cpp
  src/region_run.cpp
  src/replayer.cpp
  src/row_selection.cpp
  src/scarcity.cpp
  src/scan.cpp
  src/scatter.cpp
  src/schedule.cpp
  src/session.cpp
  src/settings.cpp
  src/sharing.cpp
  src/side_streams.cpp
  src/stand_ins.cpp
  src/statistics.cpp
  src/stencil.cpp
  src/tasks/aliases.cpp
  src/tasks/controller.cpp
  src/tasks/executor.cpp
  src/tasks/interface.cpp
  src/tasks/records.cpp
  src/team.cpp
  src/this_machine.cpp
  src/threads.cpp
  src/trace.cpp
  src/variables/exchange.cpp
  src/variables/host_access.cpp
  src/variables/kernels.cpp
  src/variables/launch.cpp
  src/variables/mirror.cpp
  src/variables/queues.cpp
  src/variables/registry.cpp
  src/variables/slices.cpp
  src/variables/targets.cpp
  src/verification.cpp
  src/wavefront.cpp
  src/workspace.cpp)
target_include_directories(PemapRuntime PRIVATE include ${stand_in})
target_include_directories(PemapRuntime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(PemapRuntime PRIVATE PEMAP_NO_DEVICE)
set_target_properties(PemapRuntime PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_precompile_headers(PemapRuntime PRIVATE <algorithm> <atomic> <chrono> <cmath>
  <functional> <map> <memory> <mutex> <optional> <span> <string> <vector>)

add_custom_target(pemap-runtime ALL)
add_subdirectory(src/spread)

function(pemap_add_runtime name device_source)
  add_library(${name} STATIC ${device_source}
    $<TARGET_OBJECTS:PemapRuntime>
              $<TARGET_OBJECTS:PemapTaskModel> $<TARGET_OBJECTS:PemapModel>)
  target_include_directories(${name} PUBLIC include)
  target_link_libraries(${name} PUBLIC Threads::Threads)
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    ARCHIVE_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib>)
  add_dependencies(pemap-runtime ${name})
endfunction()

pemap_add_runtime(pemap-none src/device_none.cpp)
target_include_directories(pemap-none PUBLIC ${stand_in})
target_compile_definitions(pemap-none PUBLIC PEMAP_NO_DEVICE)

pemap_add_runtime(pemap-emulator src/device_cuda.cpp)
target_include_directories(pemap-emulator PUBLIC ${stand_in})
target_compile_definitions(pemap-emulator PUBLIC PEMAP_EMULATOR)
target_link_libraries(pemap-emulator PRIVATE PemapEmulator)

if(CUDAToolkit_FOUND)
  pemap_add_runtime(pemap-cuda src/device_cuda.cpp)
  target_sources(pemap-cuda PRIVATE src/launch_watch_cuda.cpp)
  target_link_libraries(pemap-cuda PUBLIC CUDA::cudart_static)
endif()

function(pemap_stage_headers from to)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${from} ${from}/*.h)
  foreach(header IN LISTS headers)
    add_custom_command(OUTPUT ${to}/${header}
      COMMAND ${CMAKE_COMMAND} -E copy ${from}/${header} ${to}/${header}
      DEPENDS ${from}/${header}
      VERBATIM)
    target_sources(pemap-runtime PRIVATE ${to}/${header})
  endforeach()
endfunction()

pemap_stage_headers(${CMAKE_CURRENT_SOURCE_DIR}/include
                    ${PROJECT_BINARY_DIR}/include)
pemap_stage_headers(${stand_in} ${PROJECT_BINARY_DIR}/include/pemap/emulator)
