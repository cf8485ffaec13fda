#include "standardize_rows.hpp"

#include <algorithm>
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

// Lane `row` is the mean of `term(row, offset, lanes)` along that row. A term must be zero in the unused lanes.
template <class T, class Term>
SYMGRAD_INLINE Batch<T> row_means(int64_t rows, int64_t length, const Term& term) {
  constexpr int64_t chain_length = 256 * lanes<T>;
  Batch<T> totals[lanes<T>];
  std::fill_n(totals, lanes<T>, Batch<T>(0));
  SYMGRAD_ROLLED
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t start = 0; start < length; start += chain_length) {
      Batch<T> sum(0);
      for_each_vector<T>(std::min(chain_length, length - start),
                         [&](int64_t i, auto some) { sum += term(row, row * length + start + i, some); });
      totals[row] += sum;
    }
  }
  return fold_each<T>(totals, std::plus<>()) / Batch<T>(static_cast<T>(length));
}

template <class T>
void forward(void* results, void* all_scales, const void* inputs, int64_t rows, int64_t length, double epsilon) {
  using B = Batch<T>;
  for_each_block<T>(rows, length, [&](int64_t first, int64_t count) {
    const T* x = static_cast<const T*>(inputs) + first * length;
    T* y = static_cast<T*>(results) + first * length;
    T means[lanes<T>];
    T scales[lanes<T>];
    store(means, row_means<T>(count, length, [&](int64_t, int64_t i, auto some) { return some.load(x + i); }));
    const B variances = row_means<T>(count, length, [&](int64_t row, int64_t i, auto some) {
      const B distance = some.load(x + i, B(means[row])) - B(means[row]);
      return distance * distance;
    });
    store(scales, B(1) / xsimd::sqrt(variances + B(static_cast<T>(epsilon))));
    SYMGRAD_ROLLED
    for (int64_t row = 0; row < count; ++row, x += length, y += length) {
      const B mean(means[row]);
      const B scale(scales[row]);
      static_cast<T*>(all_scales)[first + row] = scales[row];
      for_each_vector<T>(length, [&](int64_t i, auto some) { some.store(y + i, (some.load(x + i) - mean) * scale); });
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
    store(means, row_means<T>(count, length, [&](int64_t, int64_t i, auto some) { return some.load(dy + i); }));
    store(slopes, row_means<T>(count, length,
                               [&](int64_t, int64_t i, auto some) { return some.load(dy + i) * some.load(y + i); }));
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
