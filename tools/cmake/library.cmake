# symgrad::symgrad, which is two libraries, static unless BUILD_SHARED_LIBS is on:
#   symgrad_formats  the sources in `formats_folders`; only these may use protobuf, ONNX, JSON and RE2
#   symgrad_core     all the rest, which is enough to build a graph and train it
include(${CMAKE_CURRENT_LIST_DIR}/join_objects.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/link_dependencies.cmake)
if(symgrad_missing_dependencies)
  message(FATAL_ERROR "symgrad needs ${symgrad_missing_dependencies}. tools/packages.sh lists Debian's packages.")
endif()
find_package(xsimd REQUIRED)
find_package(nlohmann_json REQUIRED)

set(library_folders autodiff ops gradients optimizers layers interop)
# Each of these includes the folders below it.
set(formats_folders autodiff/io/checkpoint autodiff/io/messages autodiff/io/tensors autodiff/io/trace autodiff/debug
                    optimizers/report interop)
set(mpi_folders optimizers/data_parallel)

list(TRANSFORM library_folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})

# Moves the entries of `core_sources` that match `regex` to the list `destination`.
macro(symgrad_take_sources destination regex)
  set(${destination} ${core_sources})
  list(FILTER ${destination} INCLUDE REGEX "${regex}")
  list(FILTER core_sources EXCLUDE REGEX "${regex}")
endmacro()
symgrad_take_sources(kernel_sources "[.]simd[.]cpp$")
list(JOIN formats_folders | formats_pattern)
symgrad_take_sources(format_sources "^(${formats_pattern})/")
list(JOIN mpi_folders | mpi_pattern)
symgrad_take_sources(mpi_sources "^(${mpi_pattern})/")

function(symgrad_add_part name)
  add_library(${name} ${ARGN})
  # Releases keep sources working, not binaries.
  set_target_properties(${name} PROPERTIES SOVERSION ${PROJECT_VERSION})
  # Static and shared libraries then have the same objects, which ccache makes once.
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  set_property(TARGET ${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_compile_definitions(${name} PRIVATE SYMGRAD_INTERNAL)
  # A parent project's -ffast-math would delete the checks for inf and NaN.
  target_compile_options(${name} PRIVATE "SHELL:-fno-fast-math -ffp-contract=off" -fno-semantic-interposition)
  # To move the cleanups for exceptions out of each function would make the library about 4% larger.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
  target_precompile_headers(${name} PRIVATE ${symgrad_common_headers})
  symgrad_unite_folders(${name})
endfunction()

symgrad_add_part(symgrad_core ${core_sources})
target_link_libraries(symgrad_core PUBLIC fmt::fmt PRIVATE Threads::Threads ZLIB::ZLIB)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_package(xbyak REQUIRED)
  target_link_libraries(symgrad_core PRIVATE $<BUILD_INTERFACE:xbyak::xbyak>)
endif()
if(kernel_sources)
  symgrad_add_kernels(symgrad_core ${kernel_sources})
endif()
symgrad_join_objects(symgrad_core .)

# Users of the build tree include <symgrad/...>, as they would after installing.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/symgrad)
set(public_headers symgrad.hpp xtensor.hpp eigen.hpp)
foreach(entry IN LISTS public_headers library_folders)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${PROJECT_BINARY_DIR}/include/symgrad/${entry} SYMBOLIC)
endforeach()
target_include_directories(symgrad_core INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_library(symgrad INTERFACE)
add_library(symgrad::symgrad ALIAS symgrad)
target_link_libraries(symgrad INTERFACE symgrad_core)
set(library_targets symgrad symgrad_core)

if(format_sources)
  # protobuf knows a file by its path, and a bare graph.proto would collide with another library's.
  set(proto_root ${PROJECT_SOURCE_DIR}/autodiff/io/messages/proto)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${proto_root} ${proto_root}/symgrad/*.proto)
  list(TRANSFORM protos PREPEND ${proto_root}/ OUTPUT_VARIABLE proto_paths)
  list(TRANSFORM protos REPLACE "(.*)[.]proto$" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE proto_sources)
  list(TRANSFORM protos REPLACE "(.*)[.]proto$" "${generated}/\\1.pb.h" OUTPUT_VARIABLE proto_headers)
  add_custom_command(OUTPUT ${proto_sources} ${proto_headers}
    COMMAND protobuf::protoc --proto_path=${proto_root} --cpp_out=${generated} ${proto_paths}
    DEPENDS ${proto_paths} VERBATIM)
  set_source_files_properties(${proto_sources} PROPERTIES COMPILE_OPTIONS -w)

  symgrad_add_part(symgrad_formats ${format_sources} ${proto_sources} ${proto_headers})
  # A program then links ONNX's library, and protobuf, only if it uses them.
  set(without_protobuf "io[_/](checkpoint|tensors|trace)|optimizers[_/]report|interop[_/]pytorch")
  symgrad_join_objects(symgrad_formats "interop[_/]onnx" "${without_protobuf}" .)
  target_include_directories(symgrad_formats SYSTEM PRIVATE ${generated})
  target_link_libraries(symgrad_formats PUBLIC symgrad_core
    PRIVATE ONNX::onnx_proto protobuf::libprotobuf PkgConfig::symgrad_re2
            $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
  target_link_libraries(symgrad INTERFACE symgrad_formats)
  list(APPEND library_targets symgrad_formats)
endif()
