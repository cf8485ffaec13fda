#pragma once

#include <cstddef>
#include <cstdint>

#include "../tensor/dtype.hpp"

namespace symgrad::detail {

/// c[m, n] = a[m, k] b[k, n]. Strides count elements, so a transposed operand is a swap of its two.
struct Gemm {
  std::int64_t m, n, k;
  std::int64_t a_row, a_column;
  std::int64_t b_row, b_column;
  std::int64_t c_row;       // The columns of c are adjacent.
  bool accumulate = false;  // Add to c instead of replacing it.
  /// If it is not 0, b is packed: it is cut into panels of `b_row` columns, each row-major, that lie this far apart.
  std::int64_t b_panel = 0;

  /// Roughly, in nanoseconds.
  double cost(DType dtype) const {
    const std::int64_t padded_bytes = (n * size_of(dtype) + 63) / 64 * 64;
    return 15 + static_cast<double>(m) * static_cast<double>(k + 4) * static_cast<double>(padded_bytes) / 300;
  }
};

/// The scratch memory that one call may use.
inline constexpr std::int64_t gemm_scratch_bytes = 640 << 10;

/// Runs on the calling thread alone.
using GemmFunction = void (*)(const Gemm& gemm, const void* a, const void* b, void* c, std::byte* scratch);

struct GemmKernels {
  GemmFunction float32, float64;
  std::int64_t panel_bytes;  // Of one row of a packed operand's panel.

  GemmFunction for_dtype(DType dtype) const { return dtype == DType::float32 ? float32 : float64; }
};

}  // namespace symgrad::detail
