# A user's project, which test/project/package.sh builds in each way that symgrad can be had.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(SYMGRAD_URL)
  include(FetchContent)
  FetchContent_Declare(symgrad GIT_REPOSITORY ${SYMGRAD_URL} GIT_TAG ${SYMGRAD_COMMIT})
  FetchContent_MakeAvailable(symgrad)
else()
  find_package(symgrad REQUIRED OPTIONAL_COMPONENTS mpi)
endif()
find_package(xtensor REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE symgrad::symgrad xtensor)

add_executable(graph_file graph_file.cpp)
target_link_libraries(graph_file PRIVATE symgrad::symgrad)

add_executable(with_eigen with_eigen.cpp)
target_link_libraries(with_eigen PRIVATE symgrad::symgrad Eigen3::Eigen)

if(TARGET symgrad::mpi)
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE symgrad::mpi)
endif()
