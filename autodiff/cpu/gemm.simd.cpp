// A strip of a few rows of A stays in the first cache and is broadcast from there, while panels of B, a few vectors
// wide, stream from the second. Operands are used where they lie unless their strides would defeat the caches.
#include "gemm.hpp"

#include <algorithm>
#include <array>

#include "../tensor/memory.hpp"
#include "block_copy.hpp"
#include "simd.hpp"

namespace symgrad::detail {

template <>
const CopyKernels& kernel_table<CopyKernels, simd::isa>();

namespace {

using namespace simd;

constexpr int panel_vectors = registers == 32 ? 4 : 2;
constexpr int most_rows = 8;
constexpr std::int64_t depth_bytes = 2048;  // Of a row of A in one block of k.
constexpr std::int64_t b_block_bytes = isa == Isa::avx512 ? 512 << 10 : 256 << 10;
constexpr std::int64_t a_block_rows = 48;
static_assert(b_block_bytes + a_block_rows * depth_bytes <= gemm_scratch_bytes);

// As many rows as leave registers for a row of the panel and one element of A.
constexpr int rows_for(int vectors) { return std::min(most_rows, (registers - vectors - 1) / vectors); }

template <class T>
struct Micro {
  const T* a;
  const T* b;
  T* c;
  std::int64_t k, a_row, a_column, b_row, c_row;
  std::int64_t last_lanes;
  bool accumulate;
};

template <class T, int Rows, int Vectors, bool Ragged>
void multiply_tile(const Micro<T>& micro) {
  const Micro<T> p = micro;
  const Tail<T> tail(p.last_lanes);
  const auto load_vector = [&](const T* row, int v) {
    return Ragged && v == Vectors - 1 ? tail.load(row + v * lanes<T>) : load(row + v * lanes<T>);
  };
  Batch<T> sums[Rows][Vectors];
  SYMGRAD_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = Batch<T>(0);
    __builtin_prefetch(p.c + i / Vectors * p.c_row + i % Vectors * lanes<T>, 1);
  }
  const T* a = p.a;
  const T* b = p.b;
  for (std::int64_t left = p.k; left > 0; --left, a += p.a_column, b += p.b_row) {
    Batch<T> row[Vectors];
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) row[v] = load_vector(b, v);
    SYMGRAD_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Batch<T> factor(a[r * p.a_row]);
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = xsimd::fma(factor, row[v], sums[r][v]);
    }
  }
  SYMGRAD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    T* c = p.c + r * p.c_row;
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Batch<T> result = p.accumulate ? sums[r][v] + load_vector(c, v) : sums[r][v];
      if (Ragged && v == Vectors - 1) {
        tail.store(c + v * lanes<T>, result);
      } else {
        store(c + v * lanes<T>, result);
      }
    }
  }
}

template <class T>
using MicroKernel = void (*)(const Micro<T>&);

template <class T, int Index>
constexpr MicroKernel<T> micro_kernel_at() {
  constexpr int rows = Index / 2 % most_rows + 1;
  constexpr int vectors = Index / 2 / most_rows + 1;
  if constexpr (rows <= rows_for(vectors)) return multiply_tile < T, rows, vectors, Index % 2 == 1 > ;
  return nullptr;
}

template <class T>
constexpr auto micro_kernels = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array{micro_kernel_at<T, I>()...};
}(std::make_integer_sequence<int, 2 * most_rows * panel_vectors>());

// Multiplies `m` rows of A by `n` columns of B, whose panels start `panel_step` apart.
template <class T>
void multiply_block(const Micro<T>& block, std::int64_t m, std::int64_t n, std::int64_t panel_step) {
  constexpr std::int64_t panel = panel_vectors * lanes<T>;
  const auto widest = static_cast<int>(ceil_div(std::min(n, panel), lanes<T>));
  Micro<T> tile = block;
  // Strips of nearly equal height, since a last strip of one or two rows would run far below the peak.
  std::int64_t strips = ceil_div(m, rows_for(widest));
  const std::int64_t low = m / strips;
  for (std::int64_t row = 0; row < m; --strips) {
    const std::int64_t rows = m - row > low * strips ? low + 1 : low;
    tile.a = block.a + row * block.a_row;
    tile.b = block.b;
    for (std::int64_t column = 0; column < n; column += panel, tile.b += panel_step) {
      const std::int64_t width = std::min(panel, n - column);
      const std::int64_t vectors = ceil_div(width, lanes<T>);
      tile.c = block.c + row * block.c_row + column;
      tile.last_lanes = width - (vectors - 1) * lanes<T>;
      micro_kernels<T>[((vectors - 1) * most_rows + rows - 1) * 2 + (tile.last_lanes < lanes<T>)](tile);
    }
    row += rows;
  }
}

template <class T>
void copy_block(T* to, const T* from, const Block& block) {
  kernel_table<CopyKernels, isa>().for_size(sizeof(T))(to, from, block);
}

template <class T>
void pack_panels(T* to, const T* b, const Gemm& g, std::int64_t k, std::int64_t n) {
  constexpr std::int64_t panel = panel_vectors * lanes<T>;
  // Rows of B are read a few at a time from end to end, which the hardware prefetches well.
  const std::int64_t rows_at_once = g.b_column == 1 ? 8 : k;
  for (std::int64_t row = 0; row < k; row += rows_at_once) {
    for (std::int64_t column = 0; column < n; column += panel) {
      copy_block(to + column * k + row * panel, b + row * g.b_row + column * g.b_column,
                 {std::min(rows_at_once, k - row), std::min(panel, n - column), g.b_row, g.b_column, panel});
    }
  }
}

template <class T>
void multiply_matrices(const Gemm& g, const T* a, const T* b, T* c, T* scratch) {
  constexpr std::int64_t panel = panel_vectors * lanes<T>;
  constexpr std::int64_t size = sizeof(T);
  const bool packs_b = (g.b_column != 1 && g.n > 1) || (g.m > 12 && g.b_row * size >= 4096 && g.k > 16) ||
                       (g.m >= 96 && g.b_row * size >= 1024 && g.k >= 64);
  const bool packs_a = g.a_row == 1 && g.a_column * size >= 512 && g.n > panel && g.k >= 64;
  if (!packs_a && !packs_b && g.k * size <= depth_bytes && g.k * g.n * size <= b_block_bytes) {
    multiply_block<T>({a, b, c, g.k, g.a_row, g.a_column, g.b_row, g.c_row, 0, g.accumulate}, g.m, g.n, panel);
    return;
  }
  const std::int64_t depth = std::max<std::int64_t>(1, ceil_div(g.k, ceil_div(g.k, depth_bytes / size) + (g.k == 0)));
  const std::int64_t width = b_block_bytes / (depth * size) / panel * panel;
  T* packed_a = scratch + b_block_bytes / size;
  for (std::int64_t column = 0; column < g.n; column += width) {
    const std::int64_t n = std::min(width, g.n - column);
    for (std::int64_t inner = 0; inner == 0 || inner < g.k; inner += depth) {
      const std::int64_t k = std::min(depth, g.k - inner);
      const T* b_block = b + inner * g.b_row + column * g.b_column;
      if (packs_b) pack_panels(scratch, b_block, g, k, n);
      const std::int64_t height = packs_a ? a_block_rows : g.m;
      for (std::int64_t row = 0; row < g.m; row += height) {
        const std::int64_t m = std::min(height, g.m - row);
        const T* a_block = a + row * g.a_row + inner * g.a_column;
        if (packs_a) copy_block(packed_a, a_block, {k, m, g.a_column, 1, a_block_rows});
        multiply_block<T>({.a = packs_a ? packed_a : a_block,
                           .b = packs_b ? scratch : b_block,
                           .c = c + row * g.c_row + column,
                           .k = k,
                           .a_row = g.a_row,
                           .a_column = packs_a ? a_block_rows : g.a_column,
                           .b_row = packs_b ? panel : g.b_row,
                           .c_row = g.c_row,
                           .last_lanes = 0,
                           .accumulate = g.accumulate || inner > 0},
                          m, n, packs_b ? k * panel : panel);
      }
    }
  }
}

// c[i] = the dot product of row i of A with b. All three have adjacent elements.
template <class T>
void multiply_vector(const Gemm& g, const T* a, const T* b, T* c) {
  constexpr std::int64_t depth = 4096;
  for_each_vector<T>(g.m, [&](std::int64_t first, auto results) {
    const std::int64_t last_row = std::min<std::int64_t>(lanes<T>, g.m - first) - 1;
    Batch<T> total = g.accumulate ? results.load(c + first) : Batch<T>(0);
    for (std::int64_t inner = 0; inner < g.k; inner += depth) {
      Batch<T> sums[lanes<T>];
      for (Batch<T>& sum : sums) sum = Batch<T>(0);
      for_each_vector<T>(std::min(depth, g.k - inner), [&](std::int64_t i, auto part) {
        const Batch<T> factor = part.load(b + inner + i);
        SYMGRAD_UNROLL
        for (std::int64_t r = 0; r < lanes<T>; ++r) {
          sums[r] = xsimd::fma(part.load(a + (first + std::min(r, last_row)) * g.a_row + inner + i), factor, sums[r]);
        }
      });
      total += fold_each<T>(sums, std::plus<>());
    }
    results.store(c + first, total);
  });
}

template <class T>
void gemm(const Gemm& g, const void* a, const void* b, void* c, std::byte* scratch) {
  if (g.m == 0 || g.n == 0) return;
  // A vector result has the same layout as its transpose, so it is computed in the orientation that suits the matrix.
  const bool flips = g.n == 1 ? g.m > 1 && g.a_row == 1 && g.c_row == 1 : g.m == 1 && g.b_column != 1;
  if (flips) std::swap(a, b);
  const Gemm p = flips ? Gemm{g.n, g.m, g.k, g.b_column, g.b_row, g.a_column, g.a_row, 1, g.accumulate} : g;
  if (p.n == 1 && p.a_column == 1 && p.b_row == 1 && p.c_row == 1 && p.k >= lanes<T>) {
    multiply_vector(p, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c));
    return;
  }
  multiply_matrices(p, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c),
                    reinterpret_cast<T*>(scratch));
}

}  // namespace

template <>
const GemmKernels& kernel_table<GemmKernels, simd::isa>() {
  static constexpr GemmKernels table = {gemm<float>, gemm<double>};
  return table;
}

}  // namespace symgrad::detail
