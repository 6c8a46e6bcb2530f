add_executable(pemap-cc pemap-cc.cpp)
target_link_libraries(pemap-cc PRIVATE PemapDriver)

# CMake takes "pemap-" for a toolchain's prefix, and expects it on the archivers
# for link-time optimisation.
set(other_names pemap-c++ pemap-gcc-ar pemap-gcc-ranlib pemap-llvm-ar pemap-llvm-ranlib)
set_target_properties(pemap-cc PROPERTIES OTHER_NAMES "${other_names}")
foreach(name IN LISTS other_names)
  add_custom_command(TARGET pemap-cc POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink pemap-cc
            $<TARGET_FILE_DIR:pemap-cc>/${name}
    VERBATIM)
endforeach()

# Loading shared libraries would take a tenth of a small file's compilation.
include(CheckLinkerFlag)
check_linker_flag(CXX -static PEMAP_CAN_LINK_STATICALLY)
if(PEMAP_CAN_LINK_STATICALLY)
  target_link_options(pemap-cc PRIVATE -static)
endif()

add_executable(pemap-find-command pemap-find-command.cpp)
target_link_libraries(pemap-find-command PRIVATE PemapClang)
set_target_properties(pemap-find-command PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/libexec/pemap>)
add_dependencies(pemap-cc pemap-find-command)
