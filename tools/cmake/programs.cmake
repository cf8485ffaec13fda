# The examples, the benchmarks and the symgrad command.

# Adds the program `name`, made of the sources in `folder`, if there are any.
function(symgrad_add_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  symgrad_library_for(${name} library)
  if(sources AND TARGET ${library})
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE ${library} ${ARGN})
    symgrad_unite_folders(${name})
  endif()
endfunction()

if(SYMGRAD_BUILD_EXAMPLES)
  file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
  foreach(source IN LISTS examples)
    cmake_path(GET source STEM name)
    symgrad_library_for(${name} library)
    if(NOT TARGET ${library})
      continue()
    endif()
    add_executable(example_${name} ${source})
    # A new user's first run is wordnet, which should not wait for file formats that it does not use.
    target_link_libraries(example_${name} PRIVATE $<IF:$<STREQUAL:${name},wordnet>,symgrad_core,${library}>
      xtensor Eigen3::Eigen)
  endforeach()

  target_compile_definitions(example_fine_tune PRIVATE FROZEN_MODEL="${PROJECT_SOURCE_DIR}/examples/fashion_cnn.pb")
  target_compile_definitions(example_fine_tune_onnx PRIVATE ONNX_MODEL="${PROJECT_SOURCE_DIR}/examples/fashion_net.onnx")

  symgrad_add_program(symgrad_bench bench)
  file(GLOB benchmarks CONFIGURE_DEPENDS bench/*/main.cpp)
  foreach(source IN LISTS benchmarks)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    symgrad_add_program(symgrad_bench_${name} ${folder})
  endforeach()
  target_link_libraries(symgrad_bench_llama PRIVATE nlohmann_json::nlohmann_json)
endif()

if(SYMGRAD_BUILD_COMMAND)
  find_package(CLI11 REQUIRED)
  symgrad_add_program(symgrad_cli tools/cli CLI11::CLI11 nlohmann_json::nlohmann_json)
  if(TARGET symgrad_cli)
    set_target_properties(symgrad_cli PROPERTIES OUTPUT_NAME symgrad)
    target_compile_definitions(symgrad_cli PRIVATE SYMGRAD_INTERNAL SYMGRAD_VERSION="${PROJECT_VERSION}")
    install(TARGETS symgrad_cli)
  endif()
endif()
