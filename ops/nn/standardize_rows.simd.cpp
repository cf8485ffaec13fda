#include "standardize_rows.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "../../autodiff/cpu/simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

// Calls `visit(first, count)` for blocks of rows, which share their folds and hide each other's latency.
template <class T, class Visit>
SYMGRAD_INLINE void for_each_block(int64_t rows, int64_t length, const Visit& visit) {
  const int64_t block = length * size_of(dtype_of<T>) > 4096 ? 1 : lanes<T>;  // Long rows would leave the first cache.
  for (int64_t row = 0; row < rows; row += block) visit(row, std::min(block, rows - row));
}

// `terms(row, offset, lanes)` gives `Count` vectors, which must be zero in the unused lanes. Lane `row` of each result
// is the mean of one of them along that row.
template <class T, int Count, class Terms>
SYMGRAD_INLINE std::array<Batch<T>, Count> row_means(int64_t rows, int64_t length, const Terms& terms) {
  constexpr int64_t chain_length = 256 * lanes<T>;
  Batch<T> totals[Count][lanes<T>];
  for (auto& each : totals) std::fill_n(each, lanes<T>, Batch<T>(0));
  SYMGRAD_ROLLED
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t start = 0; start < length; start += chain_length) {
      std::array<Batch<T>, Count> sums;
      sums.fill(Batch<T>(0));
      for_each_vector<T>(std::min(chain_length, length - start), [&](int64_t i, auto some) {
        const std::array<Batch<T>, Count> next = terms(row, row * length + start + i, some);
        SYMGRAD_UNROLL
        for (int k = 0; k < Count; ++k) sums[k] += next[k];
      });
      SYMGRAD_UNROLL
      for (int k = 0; k < Count; ++k) totals[k][row] += sums[k];
    }
  }
  std::array<Batch<T>, Count> means;
  SYMGRAD_UNROLL
  for (int k = 0; k < Count; ++k) means[k] = fold_each<T>(totals[k], std::plus<>()) / Batch<T>(static_cast<T>(length));
  return means;
}

// The rounding of a mean can exceed the spread of its row. So the mean is first taken relative to the row's first
// element, which is exact for equal ones, and the distances from that rough mean then tell its error.
template <class T>
void forward(void* results, void* all_scales, const void* inputs, int64_t rows, int64_t length, double epsilon) {
  using B = Batch<T>;
  for_each_block<T>(rows, length, [&](int64_t first, int64_t count) {
    const T* x = static_cast<const T*>(inputs) + first * length;
    T* y = static_cast<T*>(results) + first * length;
    T means[lanes<T>] = {};
    T scales[lanes<T>];
    T shifts[lanes<T>];
    for (int64_t row = 0; row < count && length > 0; ++row) means[row] = x[row * length];
    const auto distance = [&](int64_t row, int64_t i, auto some) {
      return some.load(x + i, B(means[row])) - B(means[row]);
    };
    const auto [offsets] = row_means<T, 1>(
        count, length, [&](int64_t row, int64_t i, auto some) { return std::array{distance(row, i, some)}; });
    store(means, load(means) + offsets);
    const auto [errors, squares] = row_means<T, 2>(count, length, [&](int64_t row, int64_t i, auto some) {
      const B rough = distance(row, i, some);
      return std::array{rough, rough * rough};
    });
    const B variances = at_least(squares - errors * errors, B(0));
    const B factors = B(1) / xsimd::sqrt(variances + B(static_cast<T>(epsilon)));
    store(scales, factors);
    store(shifts, (B(0) - errors) * factors);
    SYMGRAD_ROLLED
    for (int64_t row = 0; row < count; ++row, x += length, y += length) {
      const B mean(means[row]);
      const B scale(scales[row]);
      const B shift(shifts[row]);
      static_cast<T*>(all_scales)[first + row] = scales[row];
      for_each_vector<T>(length, [&](int64_t i, auto some) {
        some.store(y + i, multiply_add(some.load(x + i) - mean, scale, shift));
      });
    }
  });
}

template <class T>
void backward(void* results, const void* values, const void* scales, const void* grads, int64_t rows, int64_t length) {
  using B = Batch<T>;
  for_each_block<T>(rows, length, [&](int64_t first, int64_t count) {
    const T* y = static_cast<const T*>(values) + first * length;
    const T* dy = static_cast<const T*>(grads) + first * length;
    T* dx = static_cast<T*>(results) + first * length;
    T means[lanes<T>];
    T slopes[lanes<T>];
    const auto [grad_means, product_means] = row_means<T, 2>(count, length, [&](int64_t, int64_t i, auto some) {
      return std::array{some.load(dy + i), some.load(dy + i) * some.load(y + i)};
    });
    store(means, grad_means);
    store(slopes, product_means);
    SYMGRAD_ROLLED
    for (int64_t row = 0; row < count; ++row, y += length, dy += length, dx += length) {
      const B mean(means[row]);
      const B slope(slopes[row]);
      const B scale(static_cast<const T*>(scales)[first + row]);
      for_each_vector<T>(length, [&](int64_t i, auto some) {
        some.store(dx + i, (some.load(dy + i) - mean - some.load(y + i) * slope) * scale);
      });
    }
  });
}

}  // namespace

template <>
const StandardizeKernels& kernel_table<StandardizeKernels, simd::isa>() {
  static constexpr StandardizeKernels table = {{forward<float>, backward<float>}, {forward<double>, backward<double>}};
  return table;
}

}  // namespace symgrad::detail
