# Takes back every vector extension beyond SSE2 that a user's flags, such as -march=native, have turned on.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(symgrad_baseline_flags -mno-sse3)
endif()

# Compiles the *.simd.cpp sources once per instruction set, and adds the results to `target`.
#
# An inline function compiled for AVX-512 must never be picked by the linker for a caller that runs without it. So the
# objects of each instruction set are joined into one, in which only the `kernel_table` entry points stay global.
# That needs machine code: link-time optimization would merge the equal names all the same.
function(symgrad_add_kernels target)
  # With Clang, CMAKE_LINKER may be an lld that is too old to dissolve section groups.
  find_program(SYMGRAD_GNU_LD NAMES ld.bfd ld REQUIRED)
  set(sets baseline)
  set(flags_baseline "")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND sets avx2 avx512)
    # All processors with AVX2 have F16C. Some do not list PREFETCHW, but they take it as a no-op.
    set(flags_avx2 "-mavx2 -mfma -mf16c -mprfchw")
    set(flags_avx512 "-mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c -mprfchw")
    string(APPEND flags_avx512 " -mprefer-vector-width=512")
  endif()
  foreach(set IN LISTS sets)
    set(objects ${target}_${set})
    add_library(${objects} OBJECT ${ARGN})
    set_target_properties(${objects} PROPERTIES UNITY_BUILD OFF)
    # These must win over a parent project's flags. Those of the last library linked come last, and CMake keeps a
    # SHELL group whole, where it would drop a single flag that it has seen before.
    add_library(${objects}_flags INTERFACE)
    target_compile_options(${objects}_flags INTERFACE "SHELL:-fno-lto ${symgrad_baseline_flags} ${flags_${set}}"
      "SHELL:-fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv")
    target_link_libraries(${objects} PRIVATE xsimd ${objects}_flags)
    target_compile_definitions(${objects} PRIVATE SYMGRAD_INTERNAL SYMGRAD_KERNEL_ISA=${set})
    # g++ reports the deliberately undefined vectors in its own AVX-512 headers as uninitialized, and Clang each loop
    # that it may vectorize but does not.
    target_compile_options(${objects} PRIVATE ${SYMGRAD_KERNEL_FLAGS}
      $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique -fno-version-loops-for-strides>
      $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>
      $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
    target_precompile_headers(${objects} PRIVATE <algorithm> <array> <functional> <span> <xsimd/xsimd.hpp>)
    set(joined ${CMAKE_CURRENT_BINARY_DIR}/${objects}.o)
    add_custom_command(OUTPUT ${joined}
      COMMAND ${SYMGRAD_GNU_LD} -r --force-group-allocation -o ${joined}
        "$<FILTER:$<TARGET_OBJECTS:${objects}>,INCLUDE,[.]o$>"
      # Clang's ASan shares one flag among all objects. With a second, it registers every global twice and stops.
      COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=_ZN7symgrad6detail12kernel_table*
        --keep-global-symbol=___asan_globals_registered ${joined}
      DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE ${joined})
  endforeach()
endfunction()
