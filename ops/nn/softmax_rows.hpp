#pragma once

#include <cstdint>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// The denominator of a row's softmax: the sum of exp(x - top), where `top` is the row's maximum.
template <class T>
struct SoftmaxNorm {
  T top;
  T excess;  // The sum minus 1, accurate however small that is.
  T log_sum;
};

enum class SoftmaxResult { probabilities, probabilities_and_norms, logarithms };

/// Writes the softmax of each row times a positive `scale`, or its logarithm, in place or not. With
/// `probabilities_and_norms`, it also writes a SoftmaxNorm for each row to `norms`.
using SoftmaxLoop = void (*)(void* out, const void* in, std::int64_t rows, std::int64_t length, void* norms,
                             double scale);

/// Turns the gradient of such a softmax into that of its input, in place.
using SoftmaxBackwardLoop = void (*)(void* grad, const void* softmax, std::int64_t rows, std::int64_t length,
                                     double scale);

struct SoftmaxKernels {
  SoftmaxLoop (*loop)(DType dtype, SoftmaxResult result);
  SoftmaxBackwardLoop (*backward)(DType dtype);
};

/// Rough nanoseconds for one row: a fixed part, and one for each byte.
inline double softmax_row_cost(std::int64_t row_bytes) { return 15 + 0.08 * static_cast<double>(row_bytes); }

}  // namespace symgrad::detail
