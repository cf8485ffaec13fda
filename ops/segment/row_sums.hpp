// The kernel behind every segment sum and its gradient: each result row is a sum of listed rows.
#pragma once

#include <cstdint>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// What the sum of a segment of n entries is divided by: 1, n or the root of n.
enum class SegmentScale { sum, mean, sqrt_n };

struct RowSums {
  const void* data;
  std::int64_t width;
  const std::int64_t* sources;  // For each entry, its row of `data`.
  const std::int64_t* starts;   // Result r sums the entries from starts[r] up to starts[r + 1].
  const void* weights;          // Null, or a factor for each row of `data`. Only for floats.
  SegmentScale scale;           // Only for floats.
};

/// Writes results `first` up to `last`, from `out` on.
using RowSumLoop = void (*)(const RowSums& sums, void* out, std::int64_t first, std::int64_t last);

struct RowSumKernels {
  /// Rows of 16-bit floats give float32.
  RowSumLoop (*for_dtype)(DType dtype);
};

/// Rough nanoseconds for each entry: the lookup of its row, and the row's bytes.
inline double row_sum_cost(std::int64_t row_bytes) { return 4 + 0.04 * static_cast<double>(row_bytes); }

}  // namespace symgrad::detail
