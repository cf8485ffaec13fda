#include "row_sums.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "../../autodiff/cpu/widen.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

constexpr int64_t prefetch_distance = 16;
constexpr int64_t chain_length = 128;  // Longer lists are summed in halves, for accuracy.

// Sums `Vectors` vectors of columns over a segment's rows. `Stored` is the type of the rows: T, or a 16-bit float.
template <class T, class Stored, int Vectors, class Part>
struct Strip {
  using Sum = std::array<Batch<T>, Vectors>;

  const RowSums& sums;
  int64_t column;  // The strip's first column.
  Part last;
  int64_t end_of_entries;

  SYMGRAD_INLINE Batch<T> load_vector(const Stored* row, int v) const {
    if constexpr (std::same_as<Stored, T>) {
      return v == Vectors - 1 ? last.load(row + v * lanes<T>) : load(row + v * lanes<T>);
    } else {
      return load_widened(row + v * lanes<T>, Vectors > 1 ? lanes<T> : sums.width - column);
    }
  }

  SYMGRAD_INLINE Sum add_chain(int64_t first, int64_t end) const {
    const Stored* data = static_cast<const Stored*>(sums.data) + column;
    Sum total;
    total.fill(Batch<T>(0));
    for (int64_t entry = first; entry < end; ++entry) {
      const Stored* ahead = data + sums.sources[std::min(entry + prefetch_distance, end_of_entries - 1)] * sums.width;
      const Stored* row = data + sums.sources[entry] * sums.width;
      const Batch<T> weight(sums.weights != nullptr ? static_cast<const T*>(sums.weights)[sums.sources[entry]] : 1);
      SYMGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if (v * lanes<T> * sizeof(Stored) % 64 == 0) __builtin_prefetch(ahead + v * lanes<T>);
        total[v] = multiply_add(load_vector(row, v), weight, total[v]);
      }
    }
    return total;
  }

  // Inlining the recursion would make this file six times as large, for the sake of the rare long segment.
  [[gnu::noinline]] Sum add_halves(int64_t first, int64_t end) const {
    if (end - first <= chain_length) return add_chain(first, end);
    Sum total = add_halves(first, (first + end) / 2);
    const Sum rest = add_halves((first + end) / 2, end);
    for (int v = 0; v < Vectors; ++v) total[v] += rest[v];
    return total;
  }

  SYMGRAD_INLINE void write(T* out, int64_t result) const {
    const int64_t first = sums.starts[result];
    const int64_t count = sums.starts[result + 1] - first;
    Sum total = count <= chain_length ? add_chain(first, first + count) : add_halves(first, first + count);
    if (sums.scale != SegmentScale::sum && count > 1) {
      const Batch<T> divisor(sums.scale == SegmentScale::mean ? static_cast<T>(count)
                                                              : std::sqrt(static_cast<T>(count)));
      for (Batch<T>& part : total) part /= divisor;
    }
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors - 1; ++v) store(out + v * lanes<T>, total[v]);
    last.store(out + (Vectors - 1) * lanes<T>, total[Vectors - 1]);
  }
};

template <class T, class Stored = T>
void sum_float_rows(const RowSums& given, void* results, int64_t first, int64_t last) {
  constexpr int wide = registers == 32 ? 4 : 8;
  const RowSums sums = given;
  const int64_t end = sums.starts[last];
  T* out = static_cast<T*>(results);
  for (int64_t result = first; result < last; ++result, out += sums.width) {
    int64_t column = 0;
    for (; column + wide * lanes<T> <= sums.width; column += wide * lanes<T>) {
      Strip<T, Stored, wide, Whole<T>>{sums, column, {}, end}.write(out + column, result);
    }
    for (; column < sums.width; column += lanes<T>) {
      const Tail<T> tail(std::min<int64_t>(lanes<T>, sums.width - column));
      Strip<T, Stored, 1, Tail<T>>{sums, column, tail, end}.write(out + column, result);
    }
  }
}

template <class T>
void sum_integer_rows(const RowSums& sums, void* results, int64_t first, int64_t last) {
  const int64_t width = sums.width;
  T* out = static_cast<T*>(results);
  for (int64_t result = first; result < last; ++result, out += width) {
    std::fill_n(out, width, 0);
    for (int64_t entry = sums.starts[result]; entry < sums.starts[result + 1]; ++entry) {
      const T* row = static_cast<const T*>(sums.data) + sums.sources[entry] * width;
      for (int64_t column = 0; column < width; ++column) out[column] += row[column];
    }
  }
}

RowSumLoop for_dtype(DType dtype) {
  if (dtype == DType::float16) return sum_float_rows<float, Float16>;
  if (dtype == DType::bfloat16) return sum_float_rows<float, BFloat16>;
  return with_arithmetic(dtype, []<class T>(T) -> RowSumLoop {
    if constexpr (std::floating_point<T>) return sum_float_rows<T>;
    if constexpr (std::integral<T>) return sum_integer_rows<std::conditional_t<sizeof(T) == 1, std::uint8_t, T>>;
  });
}

}  // namespace

template <>
const RowSumKernels& kernel_table<RowSumKernels, simd::isa>() {
  static constexpr RowSumKernels table = {for_dtype};
  return table;
}

}  // namespace symgrad::detail
