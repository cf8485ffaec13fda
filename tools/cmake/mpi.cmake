# symgrad::mpi, from the sources in `mpi_folders`, if MPI is installed.
if(SYMGRAD_BUILD_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(SYMGRAD_BUILD_MPI AND MPI_CXX_FOUND)
  symgrad_add_part(symgrad_mpi ${mpi_sources})
  add_library(symgrad::mpi ALIAS symgrad_mpi)
  set_target_properties(symgrad_mpi PROPERTIES EXPORT_NAME mpi)
  target_link_libraries(symgrad_mpi PUBLIC symgrad PRIVATE MPI::MPI_CXX)
  list(APPEND public_headers mpi.hpp)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/mpi.hpp ${PROJECT_BINARY_DIR}/include/symgrad/mpi.hpp SYMBOLIC)
endif()

# Sets `result` to the library that the example, benchmark or test `name` links. One with "mpi" in its name needs
# symgrad_mpi, and is left out if there is no such target.
function(symgrad_library_for name result)
  if(name MATCHES "(^|_)mpi($|_)")
    set(${result} symgrad_mpi PARENT_SCOPE)
  else()
    set(${result} symgrad PARENT_SCOPE)
  endif()
endfunction()
