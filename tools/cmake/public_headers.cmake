# Copies the headers that would be installed: cmake -Droot=CHECKOUT -Ddestination=FOLDER -P public_headers.cmake
cmake_policy(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/includes.cmake)
file(GLOB entry_points RELATIVE ${root} ${root}/*.hpp)
file(REMOVE_RECURSE ${destination})
set(CMAKE_MESSAGE_LOG_LEVEL WARNING)
symgrad_install_headers(${root} ${destination} ${entry_points})
