// Products that read 16-bit floats. A matrix that multiplies only a few vectors is widened in registers as it is
// loaded. Any other is widened a block at a time, as it is packed for the loops of gemm_strip.hpp.
#include <array>

#include "gemm.hpp"
#include "gemm_strip.hpp"
#include "prefetcher.hpp"
#include "widen.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;
using Floats = Batch<float>;

constexpr int64_t width = lanes<float>;

/// An operand, with an axis of the result first and k second.
struct Operand {
  const void* first;
  DType dtype;
  int64_t count, outer_stride, inner_stride;

  const void* at(int64_t outer, int64_t inner) const {
    return static_cast<const std::byte*>(first) + (outer * outer_stride + inner * inner_stride) * size_of(dtype);
  }
  void widen(float* to, int64_t outer, int64_t inner, const Block& block) const {
    with_stored_float(dtype, [&]<class T>(T) { widen_block(to, static_cast<const T*>(at(outer, inner)), block); });
  }
  Prefetcher prefetcher(int64_t outer, int64_t inner, const Block& block, int64_t steps) const {
    return with_stored_float(
        dtype, [&]<class T>(T) { return Prefetcher(static_cast<const T*>(at(outer, inner)), block, steps); });
  }
};

Operand left_of(const Gemm& g, const void* a) { return {a, g.a_dtype, g.m, g.a_row, g.a_column}; }
Operand right_of(const Gemm& g, const void* b) { return {b, g.b_dtype, g.n, g.b_column, g.b_row}; }

// A few vectors times a matrix.

constexpr int64_t most_vectors = 8;
constexpr int64_t most_lines = 2048;  // The rows of a, or columns of b, in one block of the matrix.
constexpr int64_t dot_depth = 4096;
constexpr int64_t chained_depth = gemm_depth_bytes / sizeof(float);
constexpr int joined_lines = 4;
static_assert(most_vectors * (most_lines + dot_depth) * sizeof(float) <= gemm_scratch_bytes);

/// One block of such a product. The vectors are widened, padded with zeros, and `dot_depth` apart. The sums for each
/// are `most_lines` apart.
struct Streamed {
  const float* vectors;
  int64_t vector_count;
  const void* matrix;
  int64_t lines, depth;
  int64_t stride;  // The matrix's stride that is not 1.
  float* sums;
};

// The distance counts elements. It stops at the block's end: each prefetch from a page that is not mapped costs a walk
// of the page table.
int64_t prefetch_distance(const Streamed& p, int64_t runs_left) {
  return std::clamp<int64_t>(runs_left, 0, 2 * joined_lines) * p.stride;
}

// Leaves each dot product as a vector of partial sums.
template <class T, int Vectors>
SYMGRAD_INLINE void dot_lines(const Streamed& p, const float* vectors, int64_t line, Floats (*partials)[width]) {
  const T* from[joined_lines];
  for (int i = 0; i < joined_lines; ++i) {
    from[i] = static_cast<const T*>(p.matrix) + std::min(line + i, p.lines - 1) * p.stride;
  }
  const int64_t ahead = prefetch_distance(p, p.lines - line - joined_lines);
  Floats sums[Vectors][joined_lines];
  for (auto& each : sums) std::fill_n(each, joined_lines, Floats(0));
  const auto add = [&](int64_t inner, int64_t count) __attribute__((always_inline)) {
    SYMGRAD_UNROLL
    for (int i = 0; i < joined_lines; ++i) {
      __builtin_prefetch(from[i] + inner + ahead);
      const Floats weights = load_widened(from[i] + inner, count);
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[v][i] = multiply_add(weights, load(vectors + v * dot_depth + inner), sums[v][i]);
    }
  };
  int64_t inner = 0;
  for (; inner + width <= p.depth; inner += width) add(inner, width);
  if (inner < p.depth) add(inner, p.depth - inner);
  for (int v = 0; v < Vectors; ++v) std::copy_n(sums[v], joined_lines, partials[v] + line % width);
}

// Dot products, for a matrix that is contiguous along k.
template <class T>
void stream_by_dots(const Streamed& p) {
  for (int64_t first = 0; first < p.lines; first += width) {
    Floats partials[most_vectors][width];
    for (int64_t line = first; line < first + width; line += joined_lines) {
      int64_t v = 0;
      for (; v + 2 <= p.vector_count; v += 2) dot_lines<T, 2>(p, p.vectors + v * dot_depth, line, partials + v);
      if (v < p.vector_count) dot_lines<T, 1>(p, p.vectors + v * dot_depth, line, partials + v);
    }
    for (int64_t v = 0; v < p.vector_count; ++v) {
      store(p.sums + v * most_lines + first, fold_each<float>(partials[v], std::plus<>()));
    }
  }
}

// Adds the terms from `inner` to `inner + Terms`.
template <class T, int Terms>
SYMGRAD_INLINE void add_multiples(const Streamed& p, int64_t inner) {
  const T* from = static_cast<const T*>(p.matrix) + inner * p.stride;
  const int64_t stride = p.stride;
  const int64_t lines = p.lines;
  const int64_t ahead = prefetch_distance(p, p.depth - inner - Terms);
  for (int64_t v = 0; v < p.vector_count; ++v) {
    Floats factors[Terms];
    for (int i = 0; i < Terms; ++i) factors[i] = Floats(p.vectors[v * dot_depth + inner + i]);
    float* sums = p.sums + v * most_lines;
    const auto add = [&](int64_t line, int64_t count) __attribute__((always_inline)) {
      Floats sum = load(sums + line);
      SYMGRAD_UNROLL
      for (int i = 0; i < Terms; ++i) {
        __builtin_prefetch(from + i * stride + ahead + line);
        sum = multiply_add(load_widened(from + i * stride + line, count), factors[i], sum);
      }
      store(sums + line, sum);
    };
    int64_t line = 0;
    for (; line + width <= lines; line += width) add(line, width);
    if (line < lines) add(line, lines - line);
  }
}

// Sums of scaled rows (axpy), for a matrix that is contiguous along the result's axis.
template <class T>
void stream_by_multiples(const Streamed& p) {
  for (int64_t v = 0; v < p.vector_count; ++v) std::fill_n(p.sums + v * most_lines, round_up(p.lines, width), 0.F);
  int64_t inner = 0;
  for (; inner + joined_lines <= p.depth; inner += joined_lines) add_multiples<T, joined_lines>(p, inner);
  for (; inner < p.depth; ++inner) add_multiples<T, 1>(p, inner);
}

// `c_strides` are those of the result, from one vector to the next and from one line to the next.
void multiply_streamed(const Operand& vectors, const Operand& matrix, int64_t k, float* c,
                       std::array<int64_t, 2> c_strides, float* scratch) {
  const bool by_dots = matrix.inner_stride == 1;
  const auto stream = matrix.dtype == DType::float16
                          ? (by_dots ? stream_by_dots<Float16> : stream_by_multiples<Float16>)
                          : (by_dots ? stream_by_dots<BFloat16> : stream_by_multiples<BFloat16>);
  const int64_t most_depth = by_dots ? dot_depth : chained_depth;
  float* sums = scratch + most_vectors * dot_depth;
  for (int64_t inner = 0; inner < k; inner += most_depth) {
    const int64_t depth = std::min(most_depth, k - inner);
    for (int64_t v = 0; v < vectors.count; ++v) store(scratch + v * dot_depth + (depth - 1) / width * width, Floats(0));
    vectors.widen(scratch, 0, inner, {vectors.count, depth, vectors.outer_stride, vectors.inner_stride, dot_depth});
    for (int64_t first = 0; first < matrix.count; first += most_lines) {
      const int64_t lines = std::min(most_lines, matrix.count - first);
      const int64_t stride = by_dots ? matrix.outer_stride : matrix.inner_stride;
      stream({scratch, vectors.count, matrix.at(first, inner), lines, depth, stride, sums});
      for (int64_t v = 0; v < vectors.count; ++v) {
        float* to = c + v * c_strides[0] + first * c_strides[1];
        const float* from = sums + v * most_lines;
        for (int64_t i = 0; i < lines; ++i) to[i * c_strides[1]] = inner > 0 ? to[i * c_strides[1]] + from[i] : from[i];
      }
    }
  }
}

void stream_b(const Gemm& g, const void* a, const void* b, void* c, std::byte* scratch) {
  multiply_streamed(left_of(g, a), right_of(g, b), g.k, static_cast<float*>(c), {g.c_row, 1},
                    reinterpret_cast<float*>(scratch));
}

void stream_a(const Gemm& g, const void* a, const void* b, void* c, std::byte* scratch) {
  multiply_streamed(right_of(g, b), left_of(g, a), g.k, static_cast<float*>(c), {1, g.c_row},
                    reinterpret_cast<float*>(scratch));
}

// Any other product.

constexpr int64_t panel = panel_width<float>;
constexpr int64_t block_rows = 48;
constexpr int64_t block_elements = (isa == Isa::avx512 ? 512 << 10 : 256 << 10) / sizeof(float);
static_assert(block_elements * sizeof(float) + block_rows * gemm_depth_bytes <= gemm_scratch_bytes);

// Points the strip to `rows` rows of a, which are copied to `buffer` unless they are contiguous float32.
void take_rows(Strip<float>& strip, const Operand& a, int64_t row, int64_t rows, int64_t inner, float* buffer) {
  const bool is_transposed = a.inner_stride != 1;
  const bool is_in_place = a.dtype == DType::float32 && !is_transposed;
  strip.a = is_in_place ? static_cast<const float*>(a.at(row, inner)) : buffer;
  strip.a_row = is_in_place ? a.outer_stride : is_transposed ? 1 : strip.k;
  strip.a_column = is_transposed ? block_rows : 1;
  if (is_transposed) return a.widen(buffer, row, inner, {strip.k, rows, a.inner_stride, a.outer_stride, block_rows});
  if (!is_in_place) a.widen(buffer, row, inner, {rows, strip.k, a.outer_stride, 1, strip.k});
}

void multiply_blocks(const Gemm& g, const void* left, const void* right, void* result, std::byte* scratch) {
  auto* c = static_cast<float*>(result);
  auto* panels = reinterpret_cast<float*>(scratch);
  for (int64_t row = 0; row < g.m && g.k == 0; ++row) std::fill_n(c + row * g.c_row, g.n, 0.F);
  if (g.m == 0 || g.n == 0 || g.k == 0) return;
  const Operand a = left_of(g, left);
  const Operand b = right_of(g, right);
  const int64_t depth = g.depth_for(sizeof(float));
  // If a has few rows, a block of b is one panel, so that it is still in the L1 cache when it is multiplied.
  const int64_t most_columns = g.m <= block_rows / 2 ? panel : block_elements / depth / panel * panel;
  const int64_t columns = round_up(ceil_div(g.n, ceil_div(g.n, most_columns)), panel);
  for (int64_t column = 0; column < g.n; column += columns) {
    const int64_t n = std::min(columns, g.n - column);
    for (int64_t inner = 0; inner < g.k; inner += depth) {
      const int64_t k = std::min(depth, g.k - inner);
      for (int64_t first = 0; first < n; first += panel) {
        b.widen(panels + first * k, column + first, inner, {k, std::min(panel, n - first), g.b_row, g.b_column, panel});
      }
      const int64_t next_inner = inner + depth < g.k ? inner + depth : 0;
      const int64_t next_column = next_inner > 0 ? column : column + n;
      const Block next = {std::min(depth, g.k - next_inner), std::min(columns, g.n - next_column), g.b_row, g.b_column};
      const int64_t strips = ceil_div(g.m, strip_rows(panel_vectors)) * ceil_div(n, panel);
      Prefetcher next_b = b.prefetcher(next_column, next_inner, next, strips);
      Strip<float> strip = {.b = panels,
                            .k = k,
                            .b_row = panel,
                            .c_row = g.c_row,
                            .panel_step = k * panel,
                            .accumulate = inner > 0,
                            .padded_rows = k};
      for (int64_t row = 0; row < g.m; row += block_rows) {
        const int64_t m = std::min(block_rows, g.m - row);
        take_rows(strip, a, row, m, inner, panels + block_elements);
        strip.c = c + row * g.c_row + column;
        multiply_strips(strip, m, n, 1, [&](const Strip<float>&, int64_t) { next_b.step(); });
      }
    }
  }
}

GemmFunction function_for(const Gemm& whole) {
  const auto can_stream = [&](const Operand& matrix, int64_t vectors) {
    return vectors <= most_vectors && whole.k > 0 && is_short_float(matrix.dtype) &&
           (matrix.inner_stride == 1 || matrix.outer_stride == 1);
  };
  if (can_stream(right_of(whole, nullptr), whole.m) && whole.m <= whole.n) return stream_b;
  return can_stream(left_of(whole, nullptr), whole.n) ? stream_a : multiply_blocks;
}

}  // namespace

template <>
const WideningGemm& kernel_table<WideningGemm, simd::isa>() {
  static constexpr WideningGemm table = {function_for};
  return table;
}

}  // namespace symgrad::detail
