cmake_minimum_required(VERSION 3.25)
project(symgrad VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Reverse-mode automatic differentiation on graphs")

option(SYMGRAD_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SYMGRAD_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${SYMGRAD_WERROR}>:-Werror>)

find_package(fmt REQUIRED)
find_package(xsimd REQUIRED)
find_package(Threads REQUIRED)

include(tools/cmake/kernels.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS autodiff/*.cpp ops/*.cpp gradients/*.cpp optimizers/*.cpp)
set(kernel_sources ${sources})
list(FILTER kernel_sources INCLUDE REGEX "\\.simd\\.cpp$")
list(FILTER sources EXCLUDE REGEX "\\.simd\\.cpp$")

add_library(symgrad ${sources})
add_library(symgrad::symgrad ALIAS symgrad)
target_compile_features(symgrad PUBLIC cxx_std_20)
target_compile_definitions(symgrad PRIVATE SYMGRAD_INTERNAL)
target_compile_options(symgrad PRIVATE -ffp-contract=off -fno-semantic-interposition)
target_link_libraries(symgrad PUBLIC fmt::fmt PRIVATE Threads::Threads)
if(kernel_sources)
  symgrad_add_kernels(symgrad ${kernel_sources})
endif()

# Users of the build tree include <symgrad/...>, as they would after installing.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/symgrad)
foreach(entry symgrad.hpp xtensor.hpp autodiff ops gradients optimizers)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${PROJECT_BINARY_DIR}/include/symgrad/${entry} SYMBOLIC)
endforeach()
target_include_directories(symgrad INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
