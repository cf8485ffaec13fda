# A user's project that can do without symgrad, on a machine that lacks the package `hidden`, if one is named.
cmake_minimum_required(VERSION 3.25)
project(optional_package CXX)

if(hidden STREQUAL RE2)
  # Some builds of pkg-config always search their own prefix, so an unusable description goes in front of the real one.
  file(WRITE ${PROJECT_BINARY_DIR}/re2.pc "Name: re2\nDescription: hidden\nVersion: 0\nRequires: no-such-package\n")
  set(ENV{PKG_CONFIG_PATH} ${PROJECT_BINARY_DIR})
elseif(hidden)
  set(CMAKE_DISABLE_FIND_PACKAGE_${hidden} ON)
endif()
find_package(symgrad QUIET OPTIONAL_COMPONENTS mpi)

if(NOT hidden)
  if(NOT symgrad_FOUND OR NOT TARGET symgrad::symgrad)
    message(FATAL_ERROR "symgrad was not found, although nothing is hidden")
  endif()
elseif(symgrad_FOUND OR TARGET symgrad::symgrad)
  message(FATAL_ERROR "symgrad was found without ${hidden}")
elseif(NOT symgrad_NOT_FOUND_MESSAGE MATCHES "needs .*${hidden}")
  message(FATAL_ERROR "'${symgrad_NOT_FOUND_MESSAGE}' does not name ${hidden}")
endif()
