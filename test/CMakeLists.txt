# test/FOLDER/**/*_test.cpp make the program test_FOLDER, and test/alone/NAME_test.cpp makes test_alone_NAME.
find_package(Catch2 REQUIRED)
include(CheckCXXSourceRuns)

# Tests spend their time in the library, so optimizing them would only lengthen the build.
add_compile_options(-O0)
# Programs can share a library's precompiled header only if neither gets a flag of its own for this.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(test_support SYSTEM PUBLIC ${generated})
target_link_libraries(test_support PUBLIC symgrad::symgrad Catch2::Catch2WithMain xtensor Eigen3::Eigen
  nlohmann_json::nlohmann_json protobuf::libprotobuf Threads::Threads ZLIB::ZLIB)
target_precompile_headers(test_support PRIVATE ${symgrad_common_headers} <support/catch.hpp>)
# One file alone holds a path of this checkout, so that ccache can share the others between checkouts.
set_source_files_properties(support/files.cpp PROPERTIES
  COMPILE_DEFINITIONS SYMGRAD_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

set(instruction_sets "")
foreach(entry sse2:sse2 avx2:avx2,fma avx512:avx512f,avx512cd,avx512dq,avx512bw,avx512vl)
  string(REGEX MATCHALL "[^:,]+" features ${entry})
  list(POP_FRONT features set)
  list(TRANSFORM features REPLACE ".+" "__builtin_cpu_supports(\"\\0\")")
  list(JOIN features " && " condition)
  check_cxx_source_runs("int main() { return ${condition} ? 0 : 1; }" SYMGRAD_RUNS_${set})
  if(SYMGRAD_RUNS_${set})
    list(APPEND instruction_sets ${set})
  endif()
endforeach()

set(folders_with_kernels conformance cpu engine factorize gradients imaging loops ops order short_floats special
  spectral windows)
add_custom_target(tests)

set(mpirun ${PROJECT_SOURCE_DIR}/tools/mpirun.sh)

function(symgrad_add_test_program name library)
  add_executable(test_${name})
  target_link_libraries(test_${name} PRIVATE ${library} test_support)
  target_precompile_headers(test_${name} REUSE_FROM test_support)
  add_dependencies(tests test_${name})
  if(name IN_LIST folders_with_kernels AND instruction_sets)
    foreach(set IN LISTS instruction_sets)
      add_test(NAME ${name}.${set} COMMAND test_${name})
      set_tests_properties(${name}.${set} PROPERTIES ENVIRONMENT SYMGRAD_ISA=${set})
    endforeach()
  elseif(library STREQUAL symgrad_mpi)
    foreach(ranks 1 2 3)
      add_test(NAME ${name}.${ranks} COMMAND ${mpirun} ${ranks} $<TARGET_FILE:test_${name}>)
    endforeach()
  else()
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
foreach(source IN LISTS test_sources)
  # As in the library, Eigen cannot follow a precompiled fmt.
  if(source MATCHES "eigen[^/]*$")
    set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  if(source MATCHES "^alone/([^/]+)_test[.]cpp$")
    set(name alone_${CMAKE_MATCH_1})
  else()
    string(REGEX REPLACE "(/.*|_test[.]cpp)$" "" name ${source})
  endif()
  symgrad_library_for(${name} library)
  if(NOT TARGET ${library} OR (name STREQUAL cli AND NOT TARGET symgrad_cli))
    continue()
  endif()
  if(NOT TARGET test_${name})
    symgrad_add_test_program(${name} ${library})
  endif()
  target_sources(test_${name} PRIVATE ${source})
  symgrad_unite_folders(test_${name})
endforeach()

# Only Clang can link it; see tools/fuzz.sh.
add_executable(symgrad_fuzz EXCLUDE_FROM_ALL fuzz/main.cpp support/files.cpp)
target_include_directories(symgrad_fuzz PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(symgrad_fuzz PRIVATE symgrad::symgrad ONNX::onnx_proto ZLIB::ZLIB -fsanitize=fuzzer)

foreach(name onnx_import onnx_export)
  if(TARGET test_${name})
    target_link_libraries(test_${name} PRIVATE ONNX::onnx_proto)
  endif()
endforeach()

# Its parser lets a test write a model as text.
target_link_libraries(test_onnx_import PRIVATE $<IF:$<TARGET_EXISTS:ONNX::onnx>,ONNX::onnx,onnx>)

if(TARGET test_cli)
  add_dependencies(test_cli symgrad_cli)
  target_compile_definitions(test_cli PRIVATE SYMGRAD_COMMAND="$<TARGET_FILE:symgrad_cli>")
endif()

if(TARGET test_mpi)
  target_link_libraries(test_alone_mpi_thread_level PRIVATE MPI::MPI_CXX)
  add_test(NAME mpi.resume
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/mpi_resume.sh ${mpirun} 3 $<TARGET_FILE:test_mpi> job)
endif()

set(check_layers -P ${CMAKE_CURRENT_SOURCE_DIR}/project/layers.cmake)
add_test(NAME layers COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR} ${check_layers})
add_test(NAME layers.catches_a_breach
  COMMAND ${CMAKE_COMMAND} -Droot=${CMAKE_CURRENT_SOURCE_DIR}/data/wrong_layers ${check_layers})
set_tests_properties(layers.catches_a_breach PROPERTIES
  PASS_REGULAR_EXPRESSION "autodiff/tensor/low.hpp includes autodiff/graph/high.hpp")

# tools/matrix.sh tries the other ways.
foreach(way prefix pkg-config missing)
  add_test(NAME package.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/package.sh ${way} ${PROJECT_BINARY_DIR}
    -G ${CMAKE_GENERATOR} "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}")
  set_tests_properties(package.${way} PROPERTIES
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS} ${symgrad_xtensor_flags}"
    RESOURCE_LOCK install_manifest)
endforeach()

# A parent project's flags, with this build's compiler and with the other one, if it is installed.
if(NOT CMAKE_CROSSCOMPILING)
  find_program(SYMGRAD_COMPILER_GNU g++)
  find_program(SYMGRAD_COMPILER_Clang NAMES clang++-19)
  set(SYMGRAD_COMPILER_${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER})
  foreach(family GNU Clang)
    if(SYMGRAD_COMPILER_${family})
      add_test(NAME package.parent_flags.${family} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/in_temporary_folder.sh
        ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/project/parent_flags build
        --build-generator ${CMAKE_GENERATOR} --build-noclean
        --build-options -DCMAKE_CXX_COMPILER=${SYMGRAD_COMPILER_${family}} -Dxsimd_DIR=${xsimd_DIR}
        --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
    endif()
  endforeach()
endif()

set(expect_output ${CMAKE_CURRENT_SOURCE_DIR}/project/expect_output.sh)
add_test(NAME expect_output.catches_a_status COMMAND ${expect_output} "right" sh -c "echo right && exit 1")
add_test(NAME expect_output.catches_a_result COMMAND ${expect_output} "right\nabsent" echo right)
set_tests_properties(expect_output.catches_a_status expect_output.catches_a_result PROPERTIES WILL_FAIL ON)

include(project/released.cmake)
include(project/manual.cmake)
include(project/examples.cmake)
