#pragma once

#include "../../../../autodiff/cpu/dispatch.hpp"

namespace symgrad::detail {

/// Tells how a kernel was compiled. It has no vector code, so any processor can call that of any instruction set.
struct ProbeKernels {
  int (*vector_bits)();
  bool has_fma;
  bool assumes_finite;
};

}  // namespace symgrad::detail
