#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace symgrad::detail {

/// A matrix to be copied. Strides count elements; those of the source may be zero or negative.
struct Block {
  std::int64_t rows, columns;
  std::int64_t from_row, from_column;
  std::int64_t to_row;  // The destination's columns are adjacent.
};

/// A row-major matrix of up to this many columns is transposed, or made by transposing, nearly as fast as it is copied.
inline constexpr int most_narrow_columns = 4;

using BlockCopy = void (*)(void* to, const void* from, const Block& block);

struct CopyKernels {
  BlockCopy by_log_size[4];

  /// Copies, repeats or transposes elements of that size, as the strides say.
  BlockCopy for_size(std::int64_t size) const { return by_log_size[std::countr_zero(static_cast<unsigned>(size))]; }
};

}  // namespace symgrad::detail
