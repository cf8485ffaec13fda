#include "loops.hpp"

#include <algorithm>
#include <functional>

#include "../../../autodiff/cpu/prefetcher.hpp"
#include "../../../autodiff/cpu/widen.hpp"
#include "inputs.hpp"

namespace symgrad::detail {

template <>
const CopyKernels& kernel_table<CopyKernels, simd::isa>();

namespace {

using namespace simd;
using std::int64_t;

// Calls `visit(i, i * step)` for each i below `count`. With a step of 1, the compiler vectorises the loop.
template <class Visit>
SYMGRAD_INLINE void for_each_strided(int64_t count, int64_t step, const Visit& visit) {
  if (step == 1) {
    SYMGRAD_INDEPENDENT
    for (int64_t i = 0; i < count; ++i) visit(i, i);
  } else {
    for (int64_t i = 0; i < count; ++i) visit(i, i * step);
  }
}

template <class T>
void copy_rows(T* to, const StoredRows& rows) {
  const Block block = {rows.count, rows.width, rows.row, rows.column, rows.width};
  if constexpr (std::same_as<T, float>) {
    if (rows.dtype == DType::bfloat16) return widen_block(to, reinterpret_cast<const BFloat16*>(rows.data), block);
    if (rows.dtype == DType::float16) return widen_block(to, reinterpret_cast<const Float16*>(rows.data), block);
  }
  kernel_table<CopyKernels, isa>().for_size(sizeof(T))(to, rows.data, block);
}

/// A block of keys or values that fits in the L1 cache, with contiguous rows.
template <class T>
struct RowBlock {
  const T* data;
  int64_t count, width, row;
};

Prefetcher prefetcher_for(const StoredRows& rows, int64_t steps) {
  if (rows.column != 1 || rows.count == 0) return {};
  const int64_t size = size_of(rows.dtype);
  if (rows.row == rows.width) return {rows.data, {1, rows.count * rows.width * size, 0, 1}, steps};
  return {rows.data, {rows.count, rows.width * size, rows.row * size, 1}, steps};
}

// Calls `visit(first row, block, prefetcher of the next block)` for each block. The visitor should step the prefetcher
// about `steps` times.
template <class T, class Visit>
SYMGRAD_INLINE void for_each_block(const StoredRows& rows, T* buffer, int64_t steps, const Visit& visit) {
  const auto block_at = [&](int64_t first) {
    return rows.part(first, std::min(attention_block_keys, rows.count - first));
  };
  const bool is_read_in_place = rows.dtype == dtype_of<T> && rows.column == 1;
  for (int64_t first = 0; first < rows.count; first += attention_block_keys) {
    const StoredRows stored = block_at(first);
    Prefetcher next = prefetcher_for(block_at(first + stored.count), steps);
    if (!is_read_in_place) copy_rows(buffer, stored);
    const T* data = is_read_in_place ? reinterpret_cast<const T*>(stored.data) : buffer;
    visit(first, RowBlock<T>{data, stored.count, rows.width, is_read_in_place ? rows.row : rows.width}, next);
  }
}

// Lane `i` is the dot product of the query with key `first + i`, or with the last key if there are fewer.
template <class T>
SYMGRAD_INLINE Batch<T> scores_from(const T* query, const RowBlock<T>& keys, int64_t first) {
  Batch<T> sums[lanes<T>];
  for (Batch<T>& sum : sums) sum = Batch<T>(0);
  for_each_vector<T>(keys.width, [&](int64_t column, auto part) {
    const Batch<T> factor = part.load(query + column);
    SYMGRAD_UNROLL
    for (int i = 0; i < lanes<T>; ++i) {
      const T* key = keys.data + std::min(first + i, keys.count - 1) * keys.row;
      sums[i] = multiply_add(part.load(key + column), factor, sums[i]);
    }
  });
  return fold_each<T>(sums, std::plus<>());
}

template <class T>
void score(T* scores, const T* queries, int64_t rows, const StoredRows& keys, T* buffer) {
  const int64_t steps = rows * attention_block_keys / lanes<T>;
  for_each_block(keys, buffer, steps, [&](int64_t first, const RowBlock<T>& block, Prefetcher& next) {
    for_each_vector<T>(block.count, [&](int64_t key, auto part) {
      for (int64_t row = 0; row < rows; ++row) {
        next.step();
        part.store(scores + row * keys.count + first + key, scores_from(queries + row * keys.width, block, key));
      }
    });
  });
}

constexpr int most_mixed_rows = 3;
constexpr int mixed_vectors = 4;
constexpr int64_t values_per_prefetch = 8;

// Adds the product for a tile of `Rows` by `Vectors` vectors to the result, whose rows are as wide as the values.
template <int Rows, int Vectors, bool IsGuarded, class T, class Part>
SYMGRAD_INLINE void mix_tile(T* result, const T* weights, int64_t weight_row, const RowBlock<T>& values, int64_t column,
                             Part part, Prefetcher& next) {
  Batch<T> sums[Rows][Vectors];
  SYMGRAD_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = Batch<T>(0);
  const T* value = values.data + column;
  for (int64_t key = 0; key < values.count; ++key, value += values.row) {
    if (key % values_per_prefetch == 0) next.step();
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Batch<T> term = part.load(value + v * lanes<T>);
      SYMGRAD_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Batch<T> weight(weights[r * weight_row + key]);
        sums[r][v] = multiply_add(weight, IsGuarded ? unless_zero(weight, term) : term, sums[r][v]);
      }
    }
  }
  SYMGRAD_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) {
    T* to = result + i / Vectors * values.width + column + i % Vectors * lanes<T>;
    part.store(to, part.load(to) + sums[i / Vectors][i % Vectors]);
  }
}

template <class T, int Rows, bool IsGuarded>
void mix_rows(T* result, const T* weights, int64_t weight_row, const RowBlock<T>& values, Prefetcher& next) {
  constexpr int64_t tile_width = int64_t{mixed_vectors} * lanes<T>;
  int64_t column = 0;
  for (; column + tile_width <= values.width; column += tile_width) {
    mix_tile<Rows, mixed_vectors, IsGuarded>(result, weights, weight_row, values, column, Whole<T>(), next);
  }
  for_each_vector<T>(values.width - column, [&](int64_t i, auto part) {
    mix_tile<Rows, 1, IsGuarded>(result, weights, weight_row, values, column + i, part, next);
  });
}

template <class T>
void mix(T* result, const T* weights, int64_t rows, const StoredRows& values, T* buffer, bool is_guarded) {
  static constexpr std::array by_rows = {mix_rows<T, 1, false>, mix_rows<T, 2, false>, mix_rows<T, 3, false>};
  static_assert(by_rows.size() == most_mixed_rows);
  const int64_t height = is_guarded ? 1 : most_mixed_rows;
  const int64_t tiles = ceil_div(rows, height) * std::max<int64_t>(values.width / (mixed_vectors * lanes<T>), 1);
  const int64_t steps = tiles * attention_block_keys / values_per_prefetch;
  std::fill_n(result, rows * values.width, T(0));
  for_each_block(values, buffer, steps, [&](int64_t first, const RowBlock<T>& block, Prefetcher& next) {
    for (int64_t row = 0; row < rows; row += height) {
      const auto add = is_guarded ? mix_rows<T, 1, true> : by_rows[std::min(height, rows - row) - 1];
      add(result + row * values.width, weights + row * values.count + first, values.count, block, next);
    }
  });
}

template <class T>
void add_bias(T* scores, int64_t count, T scale, const T* bias, int64_t step) {
  constexpr T hidden = -std::numeric_limits<T>::infinity();
  for_each_strided(count, step, [&](int64_t i, int64_t at) {
    const T sum = scores[i] * scale + bias[at];
    scores[i] = bias[at] == hidden ? hidden : sum;
  });
}

template <class T>
bool apply_mask(T* scores, int64_t count, T hidden, const bool* mask, int64_t step) {
  const auto* shows = reinterpret_cast<const std::uint8_t*>(mask);
  std::uint8_t shows_any = 0;
  for_each_strided(count, step, [&](int64_t i, int64_t at) {
    const T score = scores[i];
    scores[i] = shows[at] != 0 ? score : hidden;
    shows_any |= shows[at];
  });
  return shows_any != 0;
}

template <class T>
void drop(T* weights, int64_t count, std::int32_t query_draw, std::int32_t threshold, const std::int32_t* key_draws,
          int64_t step) {
  constexpr auto modulus = static_cast<std::uint32_t>(dropout_modulus);
  for_each_strided(count, step, [&](int64_t i, int64_t at) {
    const std::uint32_t product = static_cast<std::uint32_t>(query_draw) * static_cast<std::uint32_t>(key_draws[at]);
    const T weight = weights[i];
    weights[i] = static_cast<std::int32_t>(product % modulus) < threshold ? 0 : weight;
  });
}

template <class T>
constexpr AttentionLoops<T> loops_of = {copy_rows<T>, score<T>, mix<T>, add_bias<T>, apply_mask<T>, drop<T>};

}  // namespace

template <>
const AttentionKernels& kernel_table<AttentionKernels, simd::isa>() {
  static constexpr AttentionKernels table = {loops_of<float>, loops_of<double>};
  return table;
}

}  // namespace symgrad::detail
