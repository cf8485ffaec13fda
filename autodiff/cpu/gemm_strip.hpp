// The innermost loops of a matrix product: a strip of a few rows of A times panels of B, each a few vectors wide.
#pragma once

#include <algorithm>
#include <array>

#include "../tensor/memory.hpp"
#include "simd.hpp"

namespace symgrad::detail::simd {

inline constexpr int panel_vectors = registers == 32 ? 4 : 2;
inline constexpr int most_strip_rows = 8;

template <class T>
inline constexpr std::int64_t panel_width = std::int64_t{panel_vectors} * lanes<T>;

/// As many rows as leave registers for a row of the panel and one element of A.
constexpr int strip_rows(int vectors) { return std::min(most_strip_rows, (registers - vectors - 1) / vectors); }

/// Strides count elements.
template <class T>
struct Strip {
  const T* a;
  const T* b;
  T* c;
  std::int64_t k, a_row, a_column, b_row, c_row;
  std::int64_t panel_step;  // From one panel of B to the next.
  bool accumulate;
  T sign = 1;  // Of the product, if it is accumulated.
};

/// `count` is the number of panels or, for a ragged strip, which has one, the lanes of its last vector.
template <class T, int Rows, int Vectors, bool Ragged>
void multiply_strip(const Strip<T>& p, std::int64_t count) {
  const Tail<T> tail(Ragged ? count : 0);
  const auto load_vector = [&](const T* row, int v) {
    return Ragged && v == Vectors - 1 ? tail.load(row + v * lanes<T>) : load(row + v * lanes<T>);
  };
  const std::int64_t a_row = p.a_row;
  const std::int64_t a_column = p.a_column;
  const std::int64_t b_row = p.b_row;
  for (std::int64_t panel = 0; panel < (Ragged ? 1 : count); ++panel) {
    Batch<T> sums[Rows][Vectors];
    SYMGRAD_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Batch<T>(0);
    const T* a = p.a;
    const T* b = p.b + panel * p.panel_step;
    for (std::int64_t left = p.k; left > 0; --left, a += a_column, b += b_row) {
      Batch<T> row[Vectors];
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) row[v] = load_vector(b, v);
      SYMGRAD_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Batch<T> factor(a[r * a_row]);
        SYMGRAD_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(factor, row[v], sums[r][v]);
      }
    }
    T* c = p.c + panel * panel_width<T>;
    const std::int64_t c_row = p.c_row;
    if (p.accumulate) {
      const Batch<T> sign(p.sign);
      SYMGRAD_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        Batch<T>& sum = sums[i / Vectors][i % Vectors];
        sum = multiply_add(sum, sign, load_vector(c + i / Vectors * c_row, i % Vectors));
      }
    }
    SYMGRAD_UNROLL
    for (int r = 0; r < Rows; ++r, c += c_row) {
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors - Ragged; ++v) store(c + v * lanes<T>, sums[r][v]);
      if (Ragged) tail.store(c + (Vectors - 1) * lanes<T>, sums[r][Vectors - 1]);
    }
  }
}

template <class T>
using StripKernel = void (*)(const Strip<T>&, std::int64_t count);

/// Entry i is for i + 1 rows.
template <class T, int Vectors, bool Ragged>
inline constexpr auto strip_kernels = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<StripKernel<T>, most_strip_rows>{multiply_strip<T, I + 1, Vectors, Ragged>...};
}(std::make_integer_sequence<int, strip_rows(Vectors)>());

/// For a last panel of `width` columns, which is narrower than the others.
template <class T>
const StripKernel<T>* narrow_strip_kernels(std::int64_t width) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    static constexpr std::array ragged = {strip_kernels<T, I + 1, true>.data()...};
    static constexpr std::array whole = {strip_kernels<T, I + 1, false>.data()...};
    return (width % lanes<T> != 0 ? ragged : whole)[(width - 1) / lanes<T>];
  }(std::make_integer_sequence<int, panel_vectors>());
}

/// Multiplies `m` rows of A by `n` columns of B. `before(strip, rows)` is called for each `panels_at_once` panels.
template <class T, class Before>
SYMGRAD_INLINE void multiply_strips(const Strip<T>& block, std::int64_t m, std::int64_t n, std::int64_t panels_at_once,
                                    const Before& before) {
  const std::int64_t panels = n / panel_width<T>;
  const std::int64_t rest = n % panel_width<T>;
  const auto& wide = strip_kernels<T, panel_vectors, false>;
  const StripKernel<T>* narrow = rest > 0 ? narrow_strip_kernels<T>(rest) : nullptr;
  // Strips of nearly equal height, since a last strip of one or two rows would run far below the peak.
  const int most_rows = strip_rows(panels > 0 ? panel_vectors : static_cast<int>(ceil_div(n, lanes<T>)));
  std::int64_t strips = m <= most_rows ? 1 : ceil_div(m, most_rows);
  const std::int64_t low = strips == 1 ? m : m / strips;
  Strip<T> strip = block;
  for (std::int64_t row = 0; row < m; --strips) {
    const std::int64_t rows = m - row > low * strips ? low + 1 : low;
    const auto move_to = [&](std::int64_t panel) {
      strip.b = block.b + panel * block.panel_step;
      strip.c = block.c + row * block.c_row + panel * panel_width<T>;
      before(strip, rows);
    };
    strip.a = block.a + row * block.a_row;
    for (std::int64_t panel = 0; panel < panels; panel += panels_at_once) {
      move_to(panel);
      wide[rows - 1](strip, std::min(panels_at_once, panels - panel));
    }
    if (rest > 0) {
      move_to(panels);
      narrow[rows - 1](strip, rest % lanes<T> != 0 ? rest % lanes<T> : 1);
    }
    row += rows;
  }
}

}  // namespace symgrad::detail::simd
