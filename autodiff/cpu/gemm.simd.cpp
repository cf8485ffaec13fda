// A strip of a few rows of A stays in the L1 cache and is broadcast from there, while panels of B, a few vectors wide,
// stream from L2. Operands are read in place, and packed only if their strides would cause cache misses.
#include "gemm.hpp"

#include <algorithm>
#include <array>

#include "../tensor/memory.hpp"
#include "block_copy.hpp"
#include "gemm_strip.hpp"
#include "prefetcher.hpp"

namespace symgrad::detail {

template <>
const CopyKernels& kernel_table<CopyKernels, simd::isa>();

namespace {

using namespace simd;

constexpr std::int64_t b_block_bytes = isa == Isa::avx512 ? 512 << 10 : 256 << 10;
constexpr std::int64_t a_block_rows = 48;
static_assert(b_block_bytes + a_block_rows * gemm_depth_bytes <= gemm_scratch_bytes);

bool is_lone_row(const Gemm& g) { return g.m == 1 && g.k >= 32; }

// The value of `Strip::padded_rows`. A packed panel always has its full width, and a row of a contiguous B is followed
// by the next.
template <class T>
std::int64_t padded_rows(const Gemm& g, std::int64_t k, bool packs_b) {
  if (packs_b || g.b_panel != 0) return k;
  return g.b_row == g.n && g.n > 1 ? std::max<std::int64_t>(k - (g.n < lanes<T> ? lanes<T> / 2 : 1), 0) : 0;
}

template <class T>
void copy_block(T* to, const T* from, const Block& block) {
  kernel_table<CopyKernels, isa>().for_size(sizeof(T))(to, from, block);
}

template <class T>
void pack_panels(T* to, const T* b, const Block& block) {
  constexpr std::int64_t panel = panel_width<T>;
  const std::int64_t k = block.rows;
  // Rows of B are read a few at a time from end to end. They are often too short for the hardware to prefetch.
  constexpr std::int64_t rows_ahead = 4;
  const std::int64_t whole = block.from_column == 1 ? block.columns / panel * panel : 0;
  for (std::int64_t row = 0; row < k; row += 4) {
    for (std::int64_t column = 0; column < whole; column += panel) {
      for (std::int64_t r = row; r < std::min(row + 4, k); ++r) {
        for (int v = 0; v < panel && r + rows_ahead < k; v += 64 / sizeof(T)) {
          __builtin_prefetch(b + (r + rows_ahead) * block.from_row + column + v);
        }
        SYMGRAD_UNROLL
        for (int v = 0; v < panel; v += lanes<T>) {
          store(to + column * k + r * panel + v, load(b + r * block.from_row + column + v));
        }
      }
    }
  }
  for (std::int64_t column = whole; column < block.columns; column += panel) {
    copy_block(to + column * k, b + column * block.from_column,
               {k, std::min(panel, block.columns - column), block.from_row, block.from_column, panel});
  }
}

/// A product that is too large for the caches, or whose operands must be packed.
template <class T>
struct BlockedProduct {
  static constexpr std::int64_t panel = panel_width<T>;
  static constexpr std::int64_t size = sizeof(T);
  static constexpr std::int64_t most_taken_columns = GemmEpilogue::buffer_bytes / (a_block_rows * size);
  static constexpr std::size_t most_companions = 3;

  const Gemm& g;
  const T* a;
  const T* b;
  T* c;
  T* scratch;
  bool packs_a, packs_b;
  std::int64_t depth = g.depth_for(size);
  std::int64_t height = packs_a ? a_block_rows : a_block_rows / 2;
  std::int64_t most_width =
      std::min(b_block_bytes / (depth * size), g.epilogue != nullptr ? most_taken_columns : g.n + panel);
  std::int64_t width = round_up(ceil_div(g.n, ceil_div(g.n, most_width / panel * panel)), panel);

  Block a_block(std::int64_t row, std::int64_t inner) const {
    return {std::min(depth, g.k - inner), std::min(height, g.m - row), g.a_column, g.a_row, a_block_rows};
  }
  Block b_block(std::int64_t inner, std::int64_t column) const {
    return {std::min(depth, g.k - inner), std::min(width, g.n - column), g.b_row, g.b_column, panel};
  }
  std::int64_t tiles(std::int64_t rows, std::int64_t columns) const {
    return ceil_div(rows, strip_rows(panel_vectors)) * ceil_div(columns, panel);
  }

  void run() const {
    for (std::int64_t column = 0; column < g.n; column += width) {
      for (std::int64_t inner = 0; inner < g.k; inner += depth) multiply_by_block(inner, column);
    }
  }

  void multiply_by_block(std::int64_t inner, std::int64_t column) const {
    const auto [k, n, b_row, b_column, unused] = b_block(inner, column);
    if (packs_b) pack_panels(scratch, b + g.b_offset(inner, column), b_block(inner, column));
    const std::int64_t next_inner = inner + depth < g.k ? inner + depth : 0;
    const std::int64_t next_column = next_inner > 0 ? column : std::min(column + width, g.n);
    Block next = b_block(next_inner, next_column);
    if (g.b_panel != 0) next = {ceil_div(next.columns, panel), next.rows * panel, g.b_panel, 1};
    Prefetcher next_b(b + g.b_offset(next_inner, next_column), next, tiles(g.m, n));
    T* packed_a = scratch + b_block_bytes / size;
    Strip<T> block = {.b = packs_b ? scratch : b + g.b_offset(inner, column),
                      .k = k,
                      .a_row = g.a_row,
                      .a_column = packs_a ? a_block_rows : g.a_column,
                      .b_row = packs_b ? panel : b_row,
                      .c_row = g.epilogue != nullptr ? n : g.c_row,
                      .panel_step = packs_b ? k * panel : g.b_offset(0, panel),
                      .accumulate = g.accumulate || inner > 0,
                      .sign = T(g.subtracts ? -1 : 1),
                      .is_lone_row = is_lone_row(g),
                      .padded_rows = padded_rows<T>(g, k, packs_b)};
    std::array<Prefetcher, most_companions> next_companions;
    const std::size_t companions = g.epilogue != nullptr ? std::min(g.epilogue->companions.size(), most_companions) : 0;
    for (std::int64_t row = 0; row < g.m; row += height) {
      const std::int64_t m = std::min(height, g.m - row);
      if (packs_a) copy_block(packed_a, a + g.a_offset(row, inner), a_block(row, inner));
      const auto [next_row, at] = row + m < g.m ? std::pair(row + m, inner) : std::pair(std::int64_t{0}, next_inner);
      Prefetcher next_a(a + g.a_offset(next_row, at), a_block(next_row, at), tiles(m, n));
      block.a = packs_a ? packed_a : a + g.a_offset(row, inner);
      block.c = g.epilogue != nullptr ? c : c + row * g.c_row + column;
      for (std::size_t i = 0; i < companions; ++i) {
        const T* first = reinterpret_cast<const T*>(g.epilogue->companions[i]) + row * g.c_row + column;
        next_companions[i] = Prefetcher(first, {m, n, g.c_row, 1}, tiles(m, n));
      }
      multiply_strips(block, m, n, 1, [&](const Strip<T>& strip, std::int64_t rows) {
        for (const T* line = strip.c; rows > 0; --rows, line += strip.c_row) {
          for (std::int64_t i = 0; i < panel; i += 64 / size) __builtin_prefetch(line + i, 1);
        }
        next_a.step();
        next_b.step();
        for (std::size_t i = 0; i < companions; ++i) next_companions[i].step<true>();
      });
      if (g.epilogue != nullptr) g.epilogue->take(row, column, m, n, c);
    }
  }
};

template <class T>
void multiply_matrices(const Gemm& g, const T* a, const T* b, T* c, T* scratch) {
  constexpr std::int64_t panel = panel_width<T>;
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t most_l2_bytes = 256 << 10;
  constexpr std::int64_t most_l1_bytes = 16 << 10;
  const bool is_one_block = g.k * size <= gemm_depth_bytes && (g.depth == 0 || g.depth >= g.k);
  const bool is_small = is_one_block && g.k * g.n * size <= most_l2_bytes;
  // Rows of B with a large stride fall into few cache sets. The more rows of A reuse them, the sooner packing pays.
  const std::int64_t b_step = g.b_row * size;
  const bool pays_for_few_rows = g.m > 12 && b_step >= (is_small ? 4096 : 2048) && g.k > 16;
  const bool pays_for_many_rows = g.m >= a_block_rows && b_step >= 1024 && g.k >= 64;
  const bool packs_b = (g.b_column != 1 && g.n > 1) || pays_for_few_rows || pays_for_many_rows;
  const bool packs_a = g.has_scattered_a(size);
  const bool is_tiny = g.k * round_up(g.n, panel) * size <= most_l1_bytes;  // B is too small to be worth prefetching.
  if (g.k > 0 && (!is_small || packs_a || (packs_b && !is_tiny) || g.epilogue != nullptr)) {
    return BlockedProduct<T>{g, a, b, c, scratch, packs_a, packs_b}.run();
  }
  Strip<T> whole = {a,
                    b,
                    c,
                    g.k,
                    g.a_row,
                    g.a_column,
                    g.b_row,
                    g.c_row,
                    g.b_panel != 0 ? g.b_panel : panel,
                    g.accumulate,
                    T(g.subtracts ? -1 : 1),
                    is_lone_row(g),
                    padded_rows<T>(g, g.k, packs_b)};
  if (packs_b) {
    pack_panels(scratch, b, {g.k, g.n, g.b_row, g.b_column, panel});
    whole.b = scratch;
    whole.b_row = panel;
    whole.panel_step = g.k * panel;
  }
  multiply_strips(whole, g.m, g.n, g.n, [](const Strip<T>&, std::int64_t) {});
}

// c[i] = the dot product of row i of A with b. All three are contiguous.
template <class T>
void multiply_vector(const Gemm& g, const T* a, const T* b, T* c) {
  constexpr std::int64_t depth = 4096;
  for_each_vector<T>(g.m, [&](std::int64_t first, auto results) {
    const std::int64_t last_row = std::min<std::int64_t>(lanes<T>, g.m - first) - 1;
    Batch<T> total = g.accumulate ? results.load(c + first) : Batch<T>(0);
    for (std::int64_t inner = 0; inner < g.k; inner += depth) {
      Batch<T> sums[lanes<T>];
      SYMGRAD_UNROLL
      for (Batch<T>& sum : sums) sum = Batch<T>(0);
      for_each_vector<T>(std::min(depth, g.k - inner), [&](std::int64_t i, auto part) __attribute__((always_inline)) {
        const Batch<T> factor = part.load(b + inner + i);
        SYMGRAD_UNROLL
        for (std::int64_t r = 0; r < lanes<T>; ++r) {
          sums[r] = multiply_add(part.load(a + (first + std::min(r, last_row)) * g.a_row + inner + i), factor, sums[r]);
        }
      });
      total = multiply_add(fold_each<T>(sums, std::plus<>()), Batch<T>(g.subtracts ? -1 : 1), total);
    }
    results.store(c + first, total);
  });
}

template <class T>
void gemm(const Gemm& g, const void* a, const void* b, void* c, std::byte* scratch) {
  if (g.m == 0 || g.n == 0) return;
  const auto as_matrices = [&](const Gemm& product) {
    multiply_matrices(product, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c),
                      reinterpret_cast<T*>(scratch));
  };
  if ((g.m > 1 && g.n > 1) || g.epilogue != nullptr) return as_matrices(g);
  // A vector result has the same layout as its transpose, so it is computed in the orientation that suits the matrix.
  const bool flips = g.n == 1 ? g.m > 1 && g.a_row == 1 && g.c_row == 1 && g.b_panel == 0 : g.m == 1 && g.b_column != 1;
  if (flips) std::swap(a, b);
  Gemm p = flips ? Gemm{g.n, g.m, g.k, g.b_column, g.b_row, g.a_column, g.a_row, 1, g.accumulate} : g;
  p.subtracts = g.subtracts;
  if (p.n == 1 && p.a_column == 1 && p.b_row == 1 && p.c_row == 1 && p.k >= lanes<T>) {
    multiply_vector(p, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c));
    return;
  }
  as_matrices(p);
}

}  // namespace

template <>
const GemmKernels& kernel_table<GemmKernels, simd::isa>() {
  static constexpr GemmKernels table = {gemm<float>, gemm<double>, panel_width<float> * sizeof(float)};
  return table;
}

}  // namespace symgrad::detail
