# How symgrad's own code is compiled. All of it is scoped to this directory, so none of it reaches a consumer.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${SYMGRAD_WERROR}>:-Werror>)
# Clang 19 blames us for a deprecated call inside the stable_sort of libstdc++ 12. GCC still reports our own.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  # The kernels ask for -O3 themselves. Elsewhere it would only lengthen the build.
  string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

  find_program(SYMGRAD_CCACHE ccache)
  if(SYMGRAD_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Without these settings ccache passes over every file that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${SYMGRAD_CCACHE})
  endif()
  add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

if(SYMGRAD_BUILD_TESTS OR SYMGRAD_BUILD_EXAMPLES)
  find_package(Eigen3 REQUIRED NO_MODULE)
  find_package(xtensor REQUIRED)
  # An old xtensor needs the rule for template template arguments that Clang had before version 19.
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION MATCHES "^19"
     AND xtensor_VERSION VERSION_LESS 0.26)
    set(symgrad_xtensor_flags "-fno-relaxed-template-template-args -Wno-deprecated")
    target_compile_options(xtensor INTERFACE "SHELL:${symgrad_xtensor_flags}")
  endif()
endif()

# Parsing these takes most of the time of a small source file, so they are precompiled.
set(symgrad_common_headers
    <algorithm> <array> <atomic> <cmath> <cstring> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional>
    <ranges> <span> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h>)

# Most of the time of a small file goes to templates that its neighbours instantiate too.
function(symgrad_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SYMGRAD_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
    cmake_path(GET relative PARENT_PATH folder)
    string(REPLACE / _ group ${folder})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
