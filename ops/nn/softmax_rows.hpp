#pragma once

#include <cstdint>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// Writes the softmax of each row times a positive `scale`, or its logarithm, in place or not. Unless `norms` is null,
/// it gets two numbers for each row: the row's maximum, and the sum of the exponentials of the row less that maximum.
using SoftmaxLoop = void (*)(void* out, const void* in, std::int64_t rows, std::int64_t length, void* norms,
                             double scale);

/// Turns the gradient of such a softmax into that of its input, in place.
using SoftmaxBackwardLoop = void (*)(void* grad, const void* softmax, std::int64_t rows, std::int64_t length,
                                     double scale);

struct SoftmaxKernels {
  SoftmaxLoop (*loop)(DType dtype, bool logarithm);
  SoftmaxBackwardLoop (*backward)(DType dtype);
};

/// Roughly, in nanoseconds.
inline double softmax_row_cost(std::int64_t row_bytes) { return 15 + 0.08 * static_cast<double>(row_bytes); }

}  // namespace symgrad::detail
