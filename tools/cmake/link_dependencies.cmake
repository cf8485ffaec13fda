# The libraries that a program needs at link time. Both the build and the installed package include this file.
# Nothing here stops CMake, since symgrad may be optional: `symgrad_missing_dependencies` names what was not found.
find_package(fmt QUIET)
find_package(Threads QUIET)
find_package(ZLIB QUIET)

# Only protobuf's own package knows which parts of Abseil a new release needs, but Debian 12 does not ship it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE QUIET)
endif()

# ONNX's targets name those of protobuf.
if(Protobuf_FOUND)
  find_package(ONNX CONFIG QUIET)
endif()
# Debian 12's release has no namespace.
if(TARGET onnx_proto AND NOT TARGET ONNX::onnx_proto)
  add_library(ONNX::onnx_proto INTERFACE IMPORTED)
  target_link_libraries(ONNX::onnx_proto INTERFACE onnx_proto)
endif()

set(symgrad_missing_dependencies "")
find_package(PkgConfig QUIET)
foreach(symgrad_dependency fmt Threads ZLIB Protobuf ONNX PkgConfig)
  if(NOT ${symgrad_dependency}_FOUND)
    list(APPEND symgrad_missing_dependencies ${symgrad_dependency})
  endif()
endforeach()

# Debian 12 describes RE2 to pkg-config alone.
if(PkgConfig_FOUND)
  pkg_check_modules(symgrad_re2 QUIET IMPORTED_TARGET re2)
  if(NOT symgrad_re2_FOUND)
    list(APPEND symgrad_missing_dependencies RE2)
  endif()
endif()
string(REPLACE ";" ", " symgrad_missing_dependencies "${symgrad_missing_dependencies}")
