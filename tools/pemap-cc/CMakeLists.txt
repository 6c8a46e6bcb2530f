add_executable(pemap-cc pemap-cc.cpp)
target_link_libraries(pemap-cc PRIVATE PemapDriver)
add_custom_command(TARGET pemap-cc POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink pemap-cc
          $<TARGET_FILE_DIR:pemap-cc>/pemap-c++)

# Loading shared libraries would take a tenth of a small file's compilation.
include(CheckLinkerFlag)
check_linker_flag(CXX -static PEMAP_CAN_LINK_STATICALLY)
if(PEMAP_CAN_LINK_STATICALLY)
  target_link_options(pemap-cc PRIVATE -static)
endif()

add_executable(pemap-find-command pemap-find-command.cpp)
target_link_libraries(pemap-find-command PRIVATE PemapClang)
set_target_properties(pemap-find-command PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/pemap)
add_dependencies(pemap-cc pemap-find-command)
