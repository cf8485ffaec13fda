#pragma once

#include <cstdint>

#include "../tensor/dtype.hpp"
#include "dispatch.hpp"

namespace symgrad::detail {

struct FiniteKernels {
  bool (*are_finite)(DType dtype, const void* elements, std::int64_t count);
};

/// False if there is an inf or a NaN. True for any dtype but a float.
inline bool are_finite(DType dtype, const void* elements, std::int64_t count) {
  return !is_float(dtype) || kernels<FiniteKernels>().are_finite(dtype, elements, count);
}

}  // namespace symgrad::detail
