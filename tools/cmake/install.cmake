# What `cmake --install` writes, for `find_package(symgrad)` and pkg-config, and how `cpack` makes a .deb of it.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/symgrad)

install(TARGETS ${library_targets} EXPORT symgrad_targets)
install(EXPORT symgrad_targets NAMESPACE symgrad:: FILE symgrad-targets.cmake DESTINATION ${package_folder})

# The includes are followed while installing, so the list cannot be older than the headers.
install(CODE "
  cmake_policy(VERSION 3.25)
  include(\"${CMAKE_CURRENT_LIST_DIR}/includes.cmake\")
  set(headers \"${CMAKE_INSTALL_INCLUDEDIR}/symgrad\")
  cmake_path(ABSOLUTE_PATH headers BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  symgrad_install_headers(\"${PROJECT_SOURCE_DIR}\" \"\${headers}\" ${public_headers})")

write_basic_package_version_file(${PROJECT_BINARY_DIR}/symgrad-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${CMAKE_CURRENT_LIST_DIR}/symgrad-config.cmake
  ${CMAKE_CURRENT_LIST_DIR}/link_dependencies.cmake
  ${PROJECT_BINARY_DIR}/symgrad-config-version.cmake
  DESTINATION ${package_folder})

if(TARGET symgrad_mpi)
  install(TARGETS symgrad_mpi EXPORT symgrad_mpi_targets)
  install(EXPORT symgrad_mpi_targets NAMESPACE symgrad:: FILE symgrad-mpi-targets.cmake DESTINATION ${package_folder})
endif()

# Paths in the pkg-config file are relative to its own place, so that the prefix can be moved.
file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT BUILD_SHARED_LIBS)
  set(pc_static_requires "protobuf re2 zlib")
  set(pc_static_libs -lonnx_proto)  # ONNX has no pkg-config file.
endif()
configure_file(${CMAKE_CURRENT_LIST_DIR}/symgrad.pc.in ${PROJECT_BINARY_DIR}/symgrad.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/symgrad.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(BUILD_SHARED_LIBS AND TARGET symgrad_cli)
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET symgrad_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${libraries})
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_NAME libsymgrad-dev)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The symgrad project")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Headers, libraries, CMake and pkg-config files, and the symgrad command.")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, libonnx-dev, libprotobuf-dev, libre2-dev, zlib1g-dev, pkgconf")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libxtensor-dev, libeigen3-dev, libopenmpi-dev, graphviz")
  include(CPack)
endif()
