// Loads that turn 16-bit floats into float32, for the *.simd.cpp files.
#pragma once

#include <algorithm>

#include "block_copy.hpp"
#include "simd_math.hpp"

namespace symgrad::detail::simd {

/// Calls `f(T{})` with the C++ type of float32, float16 or bfloat16.
template <class F>
SYMGRAD_INLINE decltype(auto) with_stored_float(DType dtype, F&& f) {
  return dtype == DType::bfloat16 ? f(BFloat16{}) : dtype == DType::float16 ? f(Float16{}) : f(float{});
}

/// Loads one vector. `T` may also be float.
template <class T>
SYMGRAD_INLINE Batch<float> load_widened(const T* from) {
  [[maybe_unused]] constexpr bool is_half = std::same_as<T, Float16>;
  if constexpr (std::same_as<T, float>) {
    return load(from);
  } else {
#if defined(__AVX512F__)
    const __m256i bits = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    // The forms without a mask start from an undefined register, of which g++ 12 warns.
    constexpr __mmask16 all = 0xFFFF;
    if constexpr (is_half) return _mm512_maskz_cvtph_ps(all, bits);
    return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(all, _mm512_maskz_cvtepu16_epi32(all, bits), 16));
#elif defined(__AVX2__)
    const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    if constexpr (is_half) return _mm256_cvtph_ps(bits);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
#else
#ifdef __x86_64__
    if constexpr (!is_half) return _mm_castsi128_ps(_mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadu_si64(from)));
#endif
    float widened[lanes<float>];
    std::copy_n(from, lanes<float>, widened);
    return load(widened);
#endif
  }
}

/// Loads `count` lanes, and zeros the rest. Memory past them is not touched.
template <class T>
SYMGRAD_INLINE Batch<float> load_widened(const T* from, std::int64_t count) {
  if (count >= lanes<float>) return load_widened(from);
  T padded[lanes<float>] = {};
  std::copy_n(from, count, padded);
  return load_widened(padded);
}

/// Widens and transposes a tile with `lanes<float>` columns, whose rows are adjacent in `from`.
template <class T>
struct TransposedTile {
  /// A bfloat16 is half a float, so pairs of rows are transposed as one, and unpacked afterwards.
  static constexpr bool moves_pairs = std::same_as<T, BFloat16>;
  static constexpr std::int64_t rows = (moves_pairs ? 2 : 1) * lanes<float>;

  SYMGRAD_INLINE static void copy(float* to, std::int64_t to_row, const T* from, std::int64_t from_column) {
    Batch<float> square[lanes<float>];
    SYMGRAD_UNROLL
    for (int i = 0; i < lanes<float>; ++i) {
      const T* column = from + i * from_column;
      square[i] = moves_pairs ? load(reinterpret_cast<const float*>(column)) : load_widened(column);
    }
    transpose<float>(square);
    SYMGRAD_UNROLL
    for (std::int64_t i = 0; i < lanes<float>; ++i) {
      if constexpr (moves_pairs) {
        store(to + 2 * i * to_row, from_bits(to_bits(square[i]) << 16));
        store(to + (2 * i + 1) * to_row, from_bits(to_bits(square[i]) & 0xFFFF0000U));
      } else {
        store(to + i * to_row, square[i]);
      }
    }
  }
};

/// Copies a block as float32, and transposes it if the strides say so.
template <class T>
void widen_block(float* to, const T* from, const Block& block) {
  constexpr std::int64_t width = lanes<float>;
  const auto [rows, columns, from_row, from_column, to_row] = block;
  std::int64_t whole_rows = 0;
  const std::int64_t whole_columns = columns / width * width;
  if (from_column == 1) {
    for (; whole_rows < rows; ++whole_rows) {
      for (std::int64_t column = 0; column < whole_columns; column += width) {
        store(to + whole_rows * to_row + column, load_widened(from + whole_rows * from_row + column));
      }
    }
  } else if (from_row == 1) {
    using Tile = TransposedTile<T>;
    whole_rows = rows / Tile::rows * Tile::rows;
    for (std::int64_t column = 0; column < whole_columns; column += width) {
      for (std::int64_t row = 0; row < whole_rows; row += Tile::rows) {
        Tile::copy(to + row * to_row + column, to_row, from + column * from_column + row, from_column);
      }
    }
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      to[row * to_row + column] = from[row * from_row + column * from_column];
    }
  }
}

}  // namespace symgrad::detail::simd
