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
  T sign = 1;                // The factor of the product, if it is accumulated.
  bool is_lone_row = false;  // The whole product has one row, so no other strip needs to sum in the same order.
  /// This many of the first rows of B may be read up to a vector past their end. Those lanes are never stored.
  std::int64_t padded_rows = 0;
};

/// The vectors of one row of a panel. The last of a ragged one has `count` lanes.
template <class T, int Vectors, bool Ragged>
class PanelRow {
 public:
  explicit PanelRow(std::int64_t count) : tail_(Ragged ? count : 0), overlap_(overlaps ? lanes<T> - count : 0) {}

  SYMGRAD_INLINE Batch<T> load(const T* row, int v) const {
    return is_masked(v) ? tail_.load(row + v * lanes<T>) : simd::load(row + offset(v));
  }
  SYMGRAD_INLINE void store(T* row, int v, Batch<T> x) const {
    is_masked(v) ? tail_.store(row + v * lanes<T>, x) : simd::store(row + offset(v), x);
  }

 private:
  // Without mask registers, it is quicker to let the last vector overlap the one before.
  static constexpr bool overlaps = Ragged && Vectors > 1 && isa != Isa::avx512;

  static constexpr bool is_masked(int v) { return Ragged && !overlaps && v == Vectors - 1; }
  std::int64_t offset(int v) const { return v * lanes<T> - (v == Vectors - 1 ? overlap_ : 0); }

  Tail<T> tail_;
  std::int64_t overlap_;
};

template <class T, int Rows, int Vectors, bool Ragged>
SYMGRAD_INLINE void store_strip(const Strip<T>& p, T* c, const PanelRow<T, Vectors, Ragged>& panel_row,
                                Batch<T> (&sums)[Rows][Vectors]) {
  const std::int64_t c_row = p.c_row;
  if (p.accumulate) {
    const Batch<T> sign(p.sign);
    SYMGRAD_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      Batch<T>& sum = sums[i / Vectors][i % Vectors];
      sum = multiply_add(sum, sign, panel_row.load(c + i / Vectors * c_row, i % Vectors));
    }
  }
  SYMGRAD_UNROLL
  for (int r = 0; r < Rows; ++r, c += c_row) {
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) panel_row.store(c, v, sums[r][v]);
  }
}

/// `count` is the number of panels or, for a ragged strip, which has one, the lanes of its last vector.
template <class T, int Rows, int Vectors, bool Ragged>
void multiply_strip(const Strip<T>& p, std::int64_t count) {
  const PanelRow<T, Vectors, Ragged> panel_row(count);
  const std::int64_t a_row = p.a_row;
  const std::int64_t a_column = p.a_column;
  const std::int64_t b_row = p.b_row;
  for (std::int64_t panel = 0; panel < (Ragged ? 1 : count); ++panel) {
    Batch<T> sums[Rows][Vectors];
    SYMGRAD_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Batch<T>(0);
    const T* a = p.a;
    const T* b = p.b + panel * p.panel_step;
    const auto add_terms = [&](std::int64_t terms, const auto& source) __attribute__((always_inline)) {
      for (; terms > 0; --terms, a += a_column, b += b_row) {
        Batch<T> row[Vectors];
        SYMGRAD_UNROLL
        for (int v = 0; v < Vectors; ++v) row[v] = source.load(b, v);
        SYMGRAD_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const Batch<T> factor(a[r * a_row]);
          SYMGRAD_UNROLL
          for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(factor, row[v], sums[r][v]);
        }
      }
    };
    // A masked load is slow without mask registers.
    constexpr bool may_read_past_row = Ragged && Vectors == 1 && isa != Isa::avx512;
    const std::int64_t unmasked = may_read_past_row ? p.padded_rows : 0;
    if constexpr (may_read_past_row) add_terms(unmasked, PanelRow<T, Vectors, false>(0));
    add_terms(p.k - unmasked, panel_row);
    store_strip(p, p.c + panel * panel_width<T>, panel_row, sums);
  }
}

/// Like `multiply_strip`, for one row. That has too few accumulators to hide their latency, so each column gets
/// several.
template <class T, int Vectors, bool Ragged>
void multiply_lone_row(const Strip<T>& p, std::int64_t count) {
  constexpr int chains = 4;
  const PanelRow<T, Vectors, Ragged> panel_row(count);
  const std::int64_t a_column = p.a_column;
  const std::int64_t b_row = p.b_row;
  for (std::int64_t panel = 0; panel < (Ragged ? 1 : count); ++panel) {
    Batch<T> sums[chains][Vectors];
    SYMGRAD_UNROLL
    for (int i = 0; i < chains * Vectors; ++i) sums[i / Vectors][i % Vectors] = Batch<T>(0);
    const T* a = p.a;
    const T* b = p.b + panel * p.panel_step;
    const auto add_term = [&](Batch<T>(&chain)[Vectors]) __attribute__((always_inline)) {
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) chain[v] = multiply_add(Batch<T>(*a), panel_row.load(b, v), chain[v]);
      a += a_column;
      b += b_row;
    };
    for (std::int64_t left = p.k / chains; left > 0; --left) {
      SYMGRAD_UNROLL
      for (int i = 0; i < chains; ++i) add_term(sums[i]);
    }
    SYMGRAD_ROLLED
    for (std::int64_t left = p.k % chains; left > 0; --left) add_term(sums[0]);
    Batch<T> totals[1][Vectors];
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) totals[0][v] = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
    store_strip(p, p.c + panel * panel_width<T>, panel_row, totals);
  }
}

template <class T>
using StripKernel = void (*)(const Strip<T>&, std::int64_t count);

/// Entry i is for i rows, and entry 0 for a lone row.
template <class T, int Vectors, bool Ragged>
inline constexpr auto strip_kernels = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<StripKernel<T>, 1 + most_strip_rows>{multiply_lone_row<T, Vectors, Ragged>,
                                                         multiply_strip<T, I + 1, Vectors, Ragged>...};
}(std::make_integer_sequence<int, strip_rows(Vectors)>());

/// The kernels for a last panel of `width` columns, which is narrower than the others.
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
    const std::int64_t kernel = block.is_lone_row ? 0 : rows;
    strip.a = block.a + row * block.a_row;
    for (std::int64_t panel = 0; panel < panels; panel += panels_at_once) {
      move_to(panel);
      wide[kernel](strip, std::min(panels_at_once, panels - panel));
    }
    if (rest > 0) {
      move_to(panels);
      narrow[kernel](strip, rest % lanes<T> != 0 ? rest % lanes<T> : 1);
    }
    row += rows;
  }
}

}  // namespace symgrad::detail::simd
