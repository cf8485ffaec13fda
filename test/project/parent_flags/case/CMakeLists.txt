cmake_language(EVAL CODE "${settings}")
add_executable(${name} main.cpp)
# The program must run on this machine, whatever the case asks for.
target_compile_options(${name} PRIVATE ${symgrad_baseline_flags})
symgrad_add_kernels(${name} ${kernels})
add_test(NAME ${name} COMMAND ${name})
