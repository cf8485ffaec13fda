# Each folder of test/released/programs is a program written against one release. It is built as a user's would be,
# without the tests' helpers, and may never change.
set(released ${CMAKE_CURRENT_SOURCE_DIR}/released)
add_test(NAME released.unedited
  COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_LIST_DIR}/unedited.cmake)

file(GLOB releases CONFIGURE_DEPENDS RELATIVE ${released}/programs ${released}/programs/*)
foreach(release IN LISTS releases)
  set(program test_program_${release})
  file(GLOB sources CONFIGURE_DEPENDS ${released}/programs/${release}/*.cpp)
  add_executable(${program} ${sources})
  target_link_libraries(${program} PRIVATE symgrad::symgrad xtensor)
  # A newer compiler's warning could not be mended.
  target_compile_options(${program} PRIVATE -w)
  symgrad_unite_folders(${program})
  add_dependencies(tests ${program})
  add_test(NAME released.${release}
    COMMAND ${expect_output} "checks passed" ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${program}>)
  if(TARGET symgrad_mpi)
    target_link_libraries(${program} PRIVATE symgrad::mpi)
    target_compile_definitions(${program} PRIVATE WITH_MPI)
    add_test(NAME released.${release}.mpi
      COMMAND ${expect_output} "checks passed" ${mpirun} 2 $<TARGET_FILE:${program}> mpi)
  endif()
endforeach()
