# Read by find_package(symgrad). Defines symgrad::symgrad and, for the component `mpi`, symgrad::mpi.
include(${CMAKE_CURRENT_LIST_DIR}/link_dependencies.cmake)
if(symgrad_missing_dependencies)
  set(symgrad_FOUND FALSE)
  set(symgrad_NOT_FOUND_MESSAGE "symgrad needs ${symgrad_missing_dependencies}, which CMake did not find.")
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/symgrad-targets.cmake)

if("mpi" IN_LIST symgrad_FIND_COMPONENTS AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/symgrad-mpi-targets.cmake)
  find_package(MPI QUIET COMPONENTS CXX)
  set(symgrad_mpi_FOUND ${MPI_CXX_FOUND})
  if(symgrad_mpi_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/symgrad-mpi-targets.cmake)
  endif()
endif()

foreach(symgrad_component IN LISTS symgrad_FIND_COMPONENTS)
  if(symgrad_FIND_REQUIRED_${symgrad_component} AND NOT symgrad_${symgrad_component}_FOUND)
    set(symgrad_FOUND FALSE)
    set(symgrad_NOT_FOUND_MESSAGE "symgrad has no component '${symgrad_component}' here. Its only one is 'mpi', which \
needs MPI to be installed, both now and when symgrad is built.")
  endif()
endforeach()
