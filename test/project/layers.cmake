# Fails if a library file under `root` includes one from a later folder, or from outside these folders.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/../../tools/cmake/includes.cmake)

set(layers autodiff/tensor autodiff/cpu autodiff/graph autodiff/loops autodiff/compiler autodiff/executor
           autodiff/runtime autodiff/io autodiff/debug ops gradients optimizers layers interop)

function(layer_of file result)
  string(REGEX MATCH "^(autodiff/)?[^/]+" folder ${file})
  list(FIND layers ${folder} ${result})
  return(PROPAGATE ${result})
endfunction()

set(patterns autodiff ops gradients optimizers layers interop)
list(TRANSFORM patterns REPLACE ".+" "${root}/\\0/*.?pp")
file(GLOB_RECURSE files RELATIVE ${root} ${patterns})
if(NOT files)
  message(FATAL_ERROR "no sources under ${root}")
endif()

foreach(file IN LISTS files)
  layer_of(${file} own)
  if(own EQUAL -1)
    message(SEND_ERROR " ${file} is in no known folder")
  endif()
  symgrad_direct_includes(${root} ${file} headers)
  foreach(header IN LISTS headers)
    layer_of(${header} other)
    if(other EQUAL -1 OR other GREATER own)
      message(SEND_ERROR " ${file} includes ${header}")
    endif()
  endforeach()
endforeach()
