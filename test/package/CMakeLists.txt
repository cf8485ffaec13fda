# A user's project. test/project/package.sh builds it against the installed package.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

find_package(symgrad REQUIRED)
find_package(xtensor REQUIRED)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE symgrad::symgrad xtensor)

add_executable(graph_file graph_file.cpp)
target_link_libraries(graph_file PRIVATE symgrad::symgrad)
