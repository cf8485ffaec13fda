#include "direct.hpp"

#include "../../../autodiff/cpu/gemm_strip.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

// If `count` is less than `Rows`, the last row is computed twice.
template <class T, int Rows, int Vectors>
void multiply_rows(const DirectSum& s, const DirectRow* rows, int64_t count, T* out, const T* a, const T* b) {
  constexpr int line_elements = 64 / sizeof(T);
  Batch<T> sums[Rows][Vectors];
  const T* starts[Rows];
  SYMGRAD_UNROLL
  for (int r = 0; r < Rows; ++r) starts[r] = a + rows[r < Rows - 1 ? r : count - 1].a;
  SYMGRAD_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Batch<T>(0);
  const int64_t a_step = s.a_step;
  const int64_t b_step = s.b_step;
  SYMGRAD_ROLLED
  for (int64_t r = 0; r < count; ++r) {
    for (int i = 0; i < Vectors * lanes<T>; i += line_elements) __builtin_prefetch(out + rows[r].out + i, 1);
  }
  for (const DirectTerm& term : s.terms) {
    if (Vectors > 1 && s.ahead != nullptr) s.ahead->step();
    const T* line = b + term.b;
    const T* end = line + term.depth * b_step;
    int64_t at = term.a;
    SYMGRAD_ROLLED
    do {
      Batch<T> factors[Vectors];
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) factors[v] = load(line + v * lanes<T>);
      SYMGRAD_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Batch<T> element(starts[r][at]);
        SYMGRAD_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(element, factors[v], sums[r][v]);
      }
      // Prefetches for a later strip of adjacent rows. The stride is too long for the hardware prefetcher.
      if (Vectors > 1) __builtin_prefetch(starts[0] + at + 2 * line_elements, 0, 2);
      at += a_step;
      line += b_step;
    } while (line != end);
  }
  const Tail<T> tail(s.columns - (Vectors - 1) * lanes<T>);
  const bool accumulate = s.accumulate;
  SYMGRAD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    if (r == Rows - 1 && count < Rows) break;
    T* to = out + rows[r].out;
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors - 1; ++v, to += lanes<T>) store(to, accumulate ? sums[r][v] + load(to) : sums[r][v]);
    tail.store(to, accumulate ? sums[r][Vectors - 1] + tail.load(to) : sums[r][Vectors - 1]);
  }
}

// Cuts the rows into strips of even height. The last two strips are made about equal, so that neither is very short.
template <class T, int Vectors = panel_vectors>
void multiply_directly(const DirectSum& s, T* out, const T* a, const T* b) {
  if constexpr (Vectors > 1) {
    if (s.columns <= (Vectors - 1) * lanes<T>) return multiply_directly<T, Vectors - 1>(s, out, a, b);
  }
  static constexpr auto strips = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{multiply_rows<T, 2 * I + 2, Vectors>...};
  }(std::make_integer_sequence<int, strip_rows(Vectors) / 2>());
  constexpr auto most = static_cast<int64_t>(strips.size());
  for (int64_t first = 0, left = std::ssize(s.rows); left > 0;) {
    const int64_t pairs = left > 4 * most ? most : left > 2 * most ? (left + 3) / 4 : (left + 1) / 2;
    const int64_t count = std::min(2 * pairs, left);
    strips[pairs - 1](s, &s.rows[first], count, out, a, b);
    first += count;
    left -= count;
  }
}

// The sums of `Rows` rows for `Vectors` vectors of channels from `column` on.
template <class T, int Rows, int Vectors, bool ForFilter, class Some>
SYMGRAD_INLINE void depthwise_tile(std::span<const DirectTerm> terms, const DirectRow* rows, int64_t column, Some some,
                                   T* out, const T* a, const T* b) {
  const T* starts[Rows];
  Batch<T> results[Vectors][Rows];
  SYMGRAD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    starts[r] = a + rows[r].a + column;
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v)
      results[v][r] = ForFilter ? some.load(b + rows[r].out + column + v * lanes<T>) : Batch<T>(0);
  }
  SYMGRAD_ROLLED
  for (const DirectTerm term : terms) {
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const int64_t in_filter = term.b + column + v * lanes<T>;
      Batch<T> tap = ForFilter ? Batch<T>(0) : some.load(b + in_filter);
      SYMGRAD_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Batch<T> pixel = some.load(starts[r] + term.a + v * lanes<T>);
        if constexpr (ForFilter) tap = multiply_add(pixel, results[v][r], tap);
        if constexpr (!ForFilter) results[v][r] = multiply_add(pixel, tap, results[v][r]);
      }
      if constexpr (ForFilter) store(out + in_filter, load(out + in_filter) + tap);
    }
  }
  SYMGRAD_UNROLL
  for (int i = 0; i < (ForFilter ? 0 : Rows * Vectors); ++i)
    some.store(out + rows[i / Vectors].out + column + i % Vectors * lanes<T>, results[i % Vectors][i / Vectors]);
}

// A tile of few rows, as at the border of a small image, is several vectors wide, to hide the latency of the additions.
template <class T, int Rows, int Vectors, bool ForFilter>
SYMGRAD_INLINE void depthwise_rows(const DirectSum& s, const DirectRow* rows, T* out, const T* a, const T* b) {
  const std::span<const DirectTerm> terms = s.terms;
  const int64_t columns = s.columns;
  int64_t done = 0;
  for (; Vectors > 1 && done + Vectors * lanes<T> <= columns; done += Vectors * lanes<T>)
    depthwise_tile<T, Rows, Vectors, ForFilter>(terms, rows, done, Whole<T>(), out, a, b);
  for_each_vector<T>(columns - done, [&](int64_t j, auto some) __attribute__((always_inline)) {
    depthwise_tile<T, Rows, 1, ForFilter>(terms, rows, done + j, some, out, a, b);
  });
}

template <class T, bool ForFilter>
void depthwise_directly(const DirectSum& s, T* out, const T* a, const T* b) {
  const DirectRow* row = s.rows.data();
  const DirectRow* end = row + s.rows.size();
  for (; end - row >= 8; row += 8) depthwise_rows<T, 8, 1, ForFilter>(s, row, out, a, b);
  for (; end - row >= 4; row += 4) depthwise_rows<T, 4, 2, ForFilter>(s, row, out, a, b);
  for (; end - row >= 2; row += 2) depthwise_rows<T, 2, 3, ForFilter>(s, row, out, a, b);
  if (row < end) depthwise_rows<T, 1, 6, ForFilter>(s, row, out, a, b);
}

template <class T, void (*Loop)(const DirectSum&, T*, const T*, const T*)>
void direct_loop(const DirectSum& sum, void* out, const void* a, const void* b) {
  Loop(sum, static_cast<T*>(out), static_cast<const T*>(a), static_cast<const T*>(b));
}

template <class T>
constexpr DirectLoops direct_loops = {direct_loop<T, multiply_directly<T>>,
                                      direct_loop<T, depthwise_directly<T, false>>,
                                      direct_loop<T, depthwise_directly<T, true>>};

}  // namespace

template <>
const DirectKernels& kernel_table<DirectKernels, simd::isa>() {
  static constexpr DirectKernels table = {direct_loops<float>, direct_loops<double>, lanes<float> * sizeof(float),
                                          panel_width<float> * sizeof(float)};
  return table;
}

}  // namespace symgrad::detail
