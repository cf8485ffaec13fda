# Builds a small kernel as the library builds its own, under the settings that a parent project may have.
cmake_minimum_required(VERSION 3.25)
project(parent_flags CXX)
enable_testing()

set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
find_package(xsimd REQUIRED)
include(${root}/tools/cmake/kernels.cmake)

# `settings` is CMake code. Each case has a folder of its own, since that is how far settings reach.
function(add_case name settings)
  set(kernels ${PROJECT_SOURCE_DIR}/case/probe.simd.cpp ${ARGN})
  add_subdirectory(case ${name})
endfunction()

add_case(ipo "set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)")
add_case(ipo_for_release "set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)")
add_case(lto_flag "set(CMAKE_CXX_FLAGS -flto)")
add_case(lto_option "add_compile_options(-fno-lto -flto) \n add_link_options(-flto)")
add_case(lto_from_library "
  add_library(options INTERFACE)
  target_compile_options(options INTERFACE -flto)
  link_libraries(options -flto)")
add_case(fast_math "set(CMAKE_CXX_FLAGS -ffast-math)")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_case(avx2 "set(CMAKE_CXX_FLAGS -mavx2)" ${root}/autodiff/cpu/finite.simd.cpp)
  add_case(fma "set(CMAKE_CXX_FLAGS -mfma)")
  add_case(options_of_our_own "add_compile_options(-mavx2 -mfma -mavx512f)")
  add_case(native "set(CMAKE_CXX_FLAGS -march=native)")
  add_case(v4 "set(CMAKE_CXX_FLAGS -march=x86-64-v4)")
endif()
