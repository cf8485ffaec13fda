#pragma once

#include <cstdint>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// Writes the softmax of each row, or its logarithm. Unless `norms` is null, it gets two numbers for each row: the
/// row's maximum, and the sum of the exponentials of the row less that maximum.
using SoftmaxLoop = void (*)(void* out, const void* in, std::int64_t rows, std::int64_t length, void* norms);

struct SoftmaxKernels {
  SoftmaxLoop (*loop)(DType dtype, bool logarithm);
};

/// Roughly, in nanoseconds.
inline double softmax_row_cost(std::int64_t row_bytes) { return 15 + 0.08 * static_cast<double>(row_bytes); }

}  // namespace symgrad::detail
