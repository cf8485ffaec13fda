# The libraries that a program needs at link time. Both the build and the installed package include this file.
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# Only protobuf's own package knows which parts of Abseil a new release needs, but Debian 12 does not ship it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

# Debian 12 describes RE2 to pkg-config alone.
find_package(PkgConfig REQUIRED)
pkg_check_modules(symgrad_re2 REQUIRED QUIET IMPORTED_TARGET re2)
