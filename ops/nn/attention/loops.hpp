// The inner loops of attention, other than its matrix products and its softmax.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// Keys or values as they are stored, which may be as 16-bit floats. Strides count elements.
struct StoredRows {
  const std::byte* data;
  DType dtype;
  std::int64_t count, width;
  std::int64_t row, column;

  StoredRows part(std::int64_t first, std::int64_t rows) const {
    return {data + first * row * size_of(dtype), dtype, rows, width, row, column};
  }
};

/// How many keys or values `score` and `mix` take at a time. Their `buffer` must have room for that many.
inline constexpr std::int64_t attention_block_keys = 32;

template <class T>
struct AttentionLoops {
  /// Copies the rows to `to`, row-major.
  void (*copy)(T* to, const StoredRows& from);
  /// `scores = queries keysᵀ`, for `rows` queries. Both are row-major. It reads each key from memory once.
  void (*score)(T* scores, const T* queries, std::int64_t rows, const StoredRows& keys, T* buffer);
  /// `result = weights values`, which reads each value from memory once. If it `is_guarded`, a weight of 0 gives 0 with
  /// an inf or a NaN too.
  void (*mix)(T* result, const T* weights, std::int64_t rows, const StoredRows& values, T* buffer, bool is_guarded);

  // These change one row of scores or weights. `step` is the stride of the bias, the mask or the draws.

  /// `scores * scale + bias`, or -inf wherever the bias is -inf.
  void (*add_bias)(T* scores, std::int64_t count, T scale, const T* bias, std::int64_t step);
  /// Writes `hidden` where the mask is false. Returns whether it is true anywhere.
  bool (*apply_mask)(T* scores, std::int64_t count, T hidden, const bool* mask, std::int64_t step);
  /// Zeroes the weights that dropout drops. See `dropout_modulus`.
  void (*drop)(T* weights, std::int64_t count, std::int32_t query_draw, std::int32_t threshold,
               const std::int32_t* key_draws, std::int64_t step);
};

struct AttentionKernels {
  AttentionLoops<float> float32;
  AttentionLoops<double> float64;

  template <class T>
  const AttentionLoops<T>* of() const {
    if constexpr (sizeof(T) == 4) return &float32;
    if constexpr (sizeof(T) == 8) return &float64;
  }
};

}  // namespace symgrad::detail
