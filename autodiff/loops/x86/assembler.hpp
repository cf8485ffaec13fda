#pragma once

#include "registers.hpp"

namespace symgrad::detail::loops::x86 {

struct Assembled {
  std::int64_t bytes;
  Storage storage;
};

/// Writes a function of the type `MachineCode::Entry` to the start of `buffer`.
Assembled assemble(const Kernel& kernel, const Steps& steps, bool has_avx512, std::span<std::byte> buffer);

}  // namespace symgrad::detail::loops::x86
