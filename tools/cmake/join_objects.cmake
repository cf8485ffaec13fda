# Joins the objects of the static library `name` into one for each of the patterns after it, which match their paths in
# the target's folder. That leaves one copy of a template's code instead of one for each unit, and saves a quarter of the
# size. A program takes a joined object whole.
function(symgrad_join_objects name)
  # Only a library that may be installed gains, and link-time optimization needs the objects as they are.
  if(NOT PROJECT_IS_TOP_LEVEL OR BUILD_SHARED_LIBS OR NOT CMAKE_BUILD_TYPE STREQUAL Release
     OR CMAKE_INTERPROCEDURAL_OPTIMIZATION OR CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE
     OR "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES "-flto|-fsanitize")
    return()
  endif()
  # Outside its section group, a unique symbol would collide with a program's own copy.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  set(archive $<TARGET_FILE:${name}>)
  # The kernels are objects among the target's sources.
  set(objects "$<FILTER:$<TARGET_OBJECTS:${name}>$<SEMICOLON>$<TARGET_PROPERTY:${name},SOURCES>,INCLUDE,[.]o$>")
  set(members "")
  foreach(pattern IN LISTS ARGN)
    list(LENGTH members number)
    list(APPEND members ${name}_${number}.o)
    set(in_target "${name}([.]dir/|_).*(${pattern})")
    add_custom_command(TARGET ${name} POST_BUILD COMMAND_EXPAND_LISTS VERBATIM
      COMMAND ${SYMGRAD_GNU_LD} -r --force-group-allocation -T ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/joined_sections.ld
        -o ${name}_${number}.o "$<FILTER:${objects},INCLUDE,${in_target}>")
    set(objects "$<FILTER:${objects},EXCLUDE,${in_target}>")
  endforeach()
  add_custom_command(TARGET ${name} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm ${archive}
    COMMAND ${CMAKE_AR} qcs ${archive} ${members}
    COMMAND ${CMAKE_COMMAND} -E rm ${members})
endfunction()
