# A project that has symgrad as a subdirectory, so that its settings reach the library. It has symgrad's tests too.
cmake_minimum_required(VERSION 3.25)
project(parent CXX)
enable_testing()

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
set(SYMGRAD_BUILD_TESTS ON)
add_subdirectory(${root} symgrad)

add_executable(parent_program ${root}/test/package/graph_file.cpp)
target_link_libraries(parent_program PRIVATE symgrad::symgrad)
add_test(NAME parent_program COMMAND parent_program)
