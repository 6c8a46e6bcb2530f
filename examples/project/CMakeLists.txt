# A C program with a static C library and a shared C++ library, all with regions.
cmake_minimum_required(VERSION 3.25)
project(Example C CXX)

add_library(vectors STATIC "linear algebra/vectors.c")
target_include_directories(vectors PUBLIC "linear algebra")
add_library(moments SHARED moments.cpp)
add_executable(example main.c)
target_link_libraries(example PRIVATE vectors moments)

# With CC=pemap-cc or a compiler launcher, a project needs none of the rest.
set(PEMAP_REPOSITORY "" CACHE STRING "A git URL to build pemap-cc from")
if(PEMAP_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(Pemap GIT_REPOSITORY ${PEMAP_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(Pemap)
else()
  find_package(Pemap QUIET)
endif()
if(COMMAND pemap_enable)
  pemap_enable(vectors)
  pemap_enable(moments)
  pemap_enable(example)
endif()
