# Sources are found by their place in the tree, so adding a file needs no change here. See docs/building.md.
cmake_minimum_required(VERSION 3.25)
project(symgrad VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Reverse-mode automatic differentiation on graphs")

option(SYMGRAD_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SYMGRAD_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SYMGRAD_BUILD_COMMAND "Build the symgrad command" ${PROJECT_IS_TOP_LEVEL})
option(SYMGRAD_UNITY "Compile the sources of each folder as one unit, which makes a whole build faster" ON)
option(SYMGRAD_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(tools/cmake/settings.cmake)
include(tools/cmake/kernels.cmake)
include(tools/cmake/library.cmake)
include(tools/cmake/programs.cmake)
include(tools/cmake/install.cmake)

if(SYMGRAD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
