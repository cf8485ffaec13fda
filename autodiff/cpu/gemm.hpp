#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "../tensor/dtype.hpp"
#include "../tensor/memory.hpp"

namespace symgrad::detail {

/// The bytes that a row of a may have in one block of k.
inline constexpr std::int64_t gemm_depth_bytes = 2048;
/// The scratch memory that one call may use.
inline constexpr std::int64_t gemm_scratch_bytes = 640 << 10;

/// Takes a product a few rows at a time, while they are in the cache, so that it is never stored whole.
class GemmEpilogue {
 public:
  /// With an epilogue, `c` is only a buffer, of this size.
  static constexpr std::int64_t buffer_bytes = 96 << 10;

  /// Gets `rows` by `columns` elements, with `columns` of them from one row to the next.
  virtual void take(std::int64_t row, std::int64_t column, std::int64_t rows, std::int64_t columns, const void* c) = 0;

  /// Matrices with the layout of the whole result, which `take` will read. They are prefetched.
  std::span<std::byte* const> companions;

 protected:
  ~GemmEpilogue() = default;
};

/// c[m, n] = a[m, k] b[k, n]. Strides count elements, so a transposed operand is a swap of its two.
struct Gemm {
  static constexpr std::int64_t most_streaming_rows = 4;
  static constexpr std::int64_t least_streamed_elements = 64 << 10;

  std::int64_t m, n, k;
  std::int64_t a_row, a_column;
  std::int64_t b_row, b_column;
  std::int64_t c_row;       // The columns of c are adjacent.
  bool accumulate = false;  // Add to c instead of replacing it.
  /// If it is not 0, b is packed: it is cut into row-major panels of `b_row` columns, with this stride between them.
  std::int64_t b_panel = 0;
  /// If it is not 0, the length of the blocks of k. A part of a product takes it from the whole, and so gets the same
  /// bits.
  std::int64_t depth = 0;
  /// If there is one, k must be positive and fit in `gemm_depth_bytes`.
  GemmEpilogue* epilogue = nullptr;
  bool subtracts = false;  // With `accumulate`: subtract from c instead.
  /// For the functions of `WideningGemm`, the dtypes in which the operands are stored.
  DType a_dtype = DType::float32, b_dtype = DType::float32;

  std::int64_t a_offset(std::int64_t row, std::int64_t inner) const { return row * a_row + inner * a_column; }
  /// In a packed b, `column` must be the first of a panel.
  std::int64_t b_offset(std::int64_t inner, std::int64_t column) const {
    return inner * b_row + (b_panel != 0 ? column / b_row * b_panel : column * b_column);
  }

  /// True if a is transposed, with so large a stride between its columns that it pays to pack it.
  bool has_scattered_a(std::int64_t size) const {
    constexpr std::int64_t least_stride_bytes = 512;
    constexpr std::int64_t least_depth = 64;
    return a_row == 1 && a_column * size >= least_stride_bytes && n * size > alignment && k >= least_depth;
  }

  /// The length of the blocks in which k is summed, for elements of that size.
  std::int64_t depth_for(std::int64_t size) const {
    if (epilogue != nullptr || k == 0) return k;
    if (depth > 0) return depth;
    // The first block of a is never prefetched, so it should be short. Short blocks cost little while c stays in the
    // cache.
    constexpr std::int64_t most_cached_c_bytes = 256 << 10;
    const bool is_short = has_scattered_a(size) && m * n * size <= most_cached_c_bytes;
    const std::int64_t longest = gemm_depth_bytes / (is_short ? 4 : 1) / size;
    return ceil_div(k, ceil_div(k, longest));
  }

  /// True if the product is bound by memory: b is large, and a has few rows.
  bool streams_b() const { return m <= most_streaming_rows && k * n >= least_streamed_elements; }

  /// Roughly, in nanoseconds.
  double cost(DType dtype) const {
    constexpr double call_cost = 15;
    constexpr double multiplied_bytes_per_nanosecond = 300;
    constexpr std::int64_t store_terms = 4;  // Storing a row of c costs as much as this many more terms.
    const auto row_bytes = static_cast<double>(round_up(n * size_of(dtype), alignment));
    const auto rows = static_cast<double>(streams_b() ? most_streaming_rows : m);
    return call_cost + rows * static_cast<double>(k + store_terms) * row_bytes / multiplied_bytes_per_nanosecond;
  }
};

/// Runs on the calling thread alone.
using GemmFunction = void (*)(const Gemm& gemm, const void* a, const void* b, void* c, std::byte* scratch);

struct GemmKernels {
  GemmFunction float32, float64;
  std::int64_t panel_bytes;  // Of one row of a packed operand's panel.

  GemmFunction for_dtype(DType dtype) const { return by_float(dtype, float32, float64); }
};

/// Products in float32 of which one operand, or each, is stored as 16-bit floats. They have no epilogue or packed b.
struct WideningGemm {
  /// The function for a product and all its parts, which sums in the same order for each.
  GemmFunction (*function_for)(const Gemm& whole);
};

}  // namespace symgrad::detail
