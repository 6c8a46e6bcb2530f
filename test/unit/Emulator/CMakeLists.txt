pemap_add_unit_test(EmulatorTests
  SOURCES KernelTest.cpp MemoryTest.cpp StreamTest.cpp
  DEPENDS PemapEmulator)
target_compile_options(EmulatorTests PRIVATE -O0)

# A process reads its seed once. With the default, these give every order of
# streams.
foreach(seed 2 3)
  add_test(NAME unit/EmulatorTests/seed${seed} COMMAND EmulatorTests)
  set_tests_properties(unit/EmulatorTests/seed${seed} PROPERTIES
    ENVIRONMENT PEMAP_EMULATOR_SEED=${seed})
endforeach()
