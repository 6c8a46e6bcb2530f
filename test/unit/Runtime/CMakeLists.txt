pemap_add_unit_test(RuntimeTests
  SOURCES CoherenceTest.cpp ExecutionTest.cpp MemoryTest.cpp PlanningTest.cpp
  DEPENDS pemap-emulator)
target_include_directories(RuntimeTests PRIVATE
  ${CMAKE_CURRENT_SOURCE_DIR}/../../../runtime/src)

# ExecutionTest.cpp makes these fail.
foreach(call cudaMalloc cudaMemcpyAsync cudaEventSynchronize cudaStreamSynchronize)
  target_link_options(RuntimeTests PRIVATE LINKER:--wrap=${call})
endforeach()

# Several threads, whatever the machine and the user's environment.
set_tests_properties(unit/RuntimeTests PROPERTIES ENVIRONMENT OMP_NUM_THREADS=3)

pemap_add_unit_test(SkeletonTests
  SOURCES SkeletonTest.cpp
  DEPENDS pemap-emulator)
target_include_directories(SkeletonTests PRIVATE
  ${CMAKE_CURRENT_SOURCE_DIR}/../../../runtime/src)
set_tests_properties(unit/SkeletonTests PROPERTIES ENVIRONMENT OMP_NUM_THREADS=3)
add_test(NAME unit/SkeletonTests-reordered COMMAND SkeletonTests)
set_tests_properties(unit/SkeletonTests-reordered PROPERTIES
  ENVIRONMENT "OMP_NUM_THREADS=3;PEMAP_EMULATOR_SEED=2")
