# Read by find_package(symgrad). Defines symgrad::symgrad.
include(${CMAKE_CURRENT_LIST_DIR}/link_dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/symgrad-targets.cmake)
