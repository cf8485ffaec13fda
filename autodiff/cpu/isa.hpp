#pragma once

#include <string_view>

namespace symgrad {

/// The instruction set that kernels use: "avx512", "avx2" or "sse2" on x86-64, and "baseline" elsewhere.
///
/// It is the widest that the processor has, unless the environment variable SYMGRAD_ISA names another. A name that is
/// unknown, or that this processor cannot run, is an InvalidArgument.
std::string_view instruction_set();

/// The cores that this process may use, by its affinity mask and its cgroup's quota.
int available_cores();

}  // namespace symgrad
