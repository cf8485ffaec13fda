#include "softmax_rows.hpp"

#include <algorithm>

#include "../../autodiff/cpu/simd_math.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

// Rows go through each step a vector's worth at a time, so that their latencies overlap and they share the folds.
template <class T, bool Logarithm>
void softmax_block(T* out, const T* in, int64_t rows, int64_t length, T* norms, Batch<T> scale) {
  constexpr int64_t chain_length = 128 * lanes<T>;
  const Batch<T> lowest(-std::numeric_limits<T>::infinity());
  const auto larger = [](Batch<T> a, Batch<T> b) { return at_least(b, a); };  // A NaN shows in the sum.
  Batch<T> totals[lanes<T>];
  T tops[lanes<T>];
  T sums[lanes<T>];
  std::fill_n(totals, lanes<T>, Batch<T>(1));
  for (int64_t row = 0; row < rows; ++row) {
    Batch<T> top = lowest;
    for_each_vector<T>(length,
                       [&](int64_t i, auto part) { top = larger(part.load(in + row * length + i, lowest), top); });
    totals[row] = top;
  }
  store(tops, fold_each<T>(totals, larger));
  for (int64_t row = 0; row < rows; ++row) {
    totals[row] = Batch<T>(0);
    const Batch<T> top(tops[row]);
    for (int64_t start = row * length; start < (row + 1) * length; start += chain_length) {
      Batch<T> sum(0);
      for_each_vector<T>(std::min(chain_length, (row + 1) * length - start), [&](int64_t i, auto part) {
        const Batch<T> power = simd::exp((part.load(in + start + i, lowest) - top) * scale);
        if (!Logarithm) part.store(out + start + i, power);
        sum += power;
      });
      totals[row] += sum;
    }
  }
  const Batch<T> sum = fold_each<T>(totals, std::plus<>());
  store(sums, sum);
  T factors[lanes<T>];
  store(factors, Logarithm ? xsimd::log(sum) : Batch<T>(1) / sum);
  for (int64_t row = 0; row < rows; ++row, in += length, out += length) {
    const Batch<T> top(tops[row]);
    const Batch<T> factor(factors[row]);
    for_each_vector<T>(length, [&](int64_t i, auto part) {
      part.store(out + i, Logarithm ? (part.load(in + i) - top) * scale - factor : part.load(out + i) * factor);
    });
    if (norms == nullptr) continue;
    norms[2 * row] = tops[row];
    norms[2 * row + 1] = sums[row];
  }
}

template <class T, bool Logarithm>
void softmax_rows(void* out, const void* in, int64_t rows, int64_t length, void* norms, double scale) {
  const int64_t block = length * size_of(dtype_of<T>) > 4096 ? 1 : lanes<T>;  // Long rows would leave the first cache.
  for (int64_t row = 0; row < rows; row += block) {
    softmax_block<T, Logarithm>(
        static_cast<T*>(out) + row * length, static_cast<const T*>(in) + row * length, std::min(block, rows - row),
        length, norms != nullptr ? static_cast<T*>(norms) + 2 * row : nullptr, Batch<T>(static_cast<T>(scale)));
  }
}

template <class T>
void softmax_backward(void* grads, const void* softmax, int64_t rows, int64_t length, double scale) {
  T* grad = static_cast<T*>(grads);
  const T* p = static_cast<const T*>(softmax);
  const Batch<T> factor(static_cast<T>(scale));
  for (int64_t row = 0; row < rows; ++row, grad += length, p += length) {
    Batch<T> mean(0);
    for_each_vector<T>(length,
                       [&](int64_t i, auto part) { mean = multiply_add(part.load(p + i), part.load(grad + i), mean); });
    mean = fold<T>(mean, std::plus<>());
    for_each_vector<T>(length, [&](int64_t i, auto part) {
      part.store(grad + i, (part.load(grad + i) - mean) * (part.load(p + i) * factor));
    });
  }
}

SoftmaxBackwardLoop backward(DType dtype) {
  return with_float(dtype, []<class T>(T) { return &softmax_backward<T>; });
}

SoftmaxLoop loop(DType dtype, bool logarithm) {
  return with_float(dtype, [&]<class T>(T) { return logarithm ? &softmax_rows<T, true> : &softmax_rows<T, false>; });
}

}  // namespace

template <>
const SoftmaxKernels& kernel_table<SoftmaxKernels, simd::isa>() {
  static constexpr SoftmaxKernels table = {loop, backward};
  return table;
}

}  // namespace symgrad::detail
