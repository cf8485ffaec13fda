# What `cmake --install` writes, for `find_package(symgrad)`.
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
