#include "softmax_rows.hpp"

#include <algorithm>

#include "../../autodiff/cpu/simd_math.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

// The sum of a row's exponentials minus 1. If the sum is below 2, only the maximum's term is 1, and `small_sum` holds
// the others without the rounding of that 1.
template <class T>
Batch<T> excess_of(Batch<T> sum, Batch<T> small_sum) {
  return xsimd::select(sum < Batch<T>(2), small_sum, sum - Batch<T>(1));
}

constexpr int64_t most_narrow_length = 12;

// The softmax of rows too short to fill a vector: each lane takes a row.
template <class T, SoftmaxResult Result>
void softmax_across(T* out, const T* in, int64_t rows, int64_t length, SoftmaxNorm<T>* norms, Batch<T> scale) {
  T columns[most_narrow_length][lanes<T>];
  for (int64_t row = 0; row < lanes<T>; ++row) {
    const T* from = in + std::min(row, rows - 1) * length;
    SYMGRAD_ROLLED
    for (int64_t i = 0; i < length; ++i) columns[i][row] = from[i];
  }
  Batch<T> top(-std::numeric_limits<T>::infinity());
  for (int64_t i = 0; i < length; ++i) top = at_least(top, load(columns[i]));  // A NaN shows in the sum.
  Batch<T> sum(0);
  Batch<T> small_sum(0);
  for (int64_t i = 0; i < length; ++i) {
    const Batch<T> exponent = (load(columns[i]) - top) * scale;
    const Batch<T> power = simd::exp(exponent);
    store(columns[i], Result == SoftmaxResult::logarithms ? exponent : power);
    small_sum += only_where(power < Batch<T>(1), power);
    sum += power;
  }
  const Batch<T> excess = excess_of(sum, small_sum);
  const Batch<T> log_sum = Result != SoftmaxResult::probabilities ? simd::log1p(excess) : Batch<T>(0);
  const Batch<T> factor = Batch<T>(1) / sum;
  for (int64_t i = 0; i < length; ++i)
    store(columns[i], Result == SoftmaxResult::logarithms ? load(columns[i]) - log_sum : load(columns[i]) * factor);
  T parts[3][lanes<T>];
  store(parts[0], top);
  store(parts[1], excess);
  store(parts[2], log_sum);
  for (int64_t row = 0; row < rows; ++row, out += length) {
    SYMGRAD_ROLLED
    for (int64_t i = 0; i < length; ++i) out[i] = columns[i][row];
    if constexpr (Result == SoftmaxResult::probabilities_and_norms)
      norms[row] = {parts[0][row], parts[1][row], parts[2][row]};
  }
}

// Takes as many rows as there are lanes through each pass together, so that their latencies overlap and their
// horizontal reductions share shuffles.
template <class T, SoftmaxResult Result>
void softmax_block(T* out, const T* in, int64_t rows, int64_t length, SoftmaxNorm<T>* norms, Batch<T> scale) {
  constexpr bool gives_logarithms = Result == SoftmaxResult::logarithms;
  constexpr bool needs_log_sum = Result != SoftmaxResult::probabilities;
  constexpr int64_t chain_length = 128 * lanes<T>;
  const Batch<T> lowest(-std::numeric_limits<T>::infinity());
  const auto larger = [](Batch<T> a, Batch<T> b) { return at_least(b, a); };  // A NaN shows in the sum.
  Batch<T> totals[lanes<T>];
  Batch<T> small_totals[lanes<T>];  // The sums of the terms below 1, which adding to the maximum's 1 would round away.
  T tops[lanes<T>];
  std::fill_n(totals, lanes<T>, Batch<T>(1));
  if (needs_log_sum) std::fill_n(small_totals, lanes<T>, Batch<T>(0));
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
      Batch<T> small_sum(0);
      for_each_vector<T>(std::min(chain_length, (row + 1) * length - start), [&](int64_t i, auto part) {
        const Batch<T> power = simd::exp((part.load(in + start + i, lowest) - top) * scale);
        if (!gives_logarithms) part.store(out + start + i, power);
        if (needs_log_sum) small_sum += only_where(power < Batch<T>(1), power);
        sum += power;
      });
      totals[row] += sum;
      if (needs_log_sum) small_totals[row] += small_sum;
    }
  }
  const Batch<T> sum = fold_each<T>(totals, std::plus<>());
  T excesses[lanes<T>];
  T factors[lanes<T>];
  T log_sums[lanes<T>];
  if constexpr (needs_log_sum) {
    const Batch<T> excess = excess_of(sum, fold_each<T>(small_totals, std::plus<>()));
    store(excesses, excess);
    store(log_sums, simd::log1p(excess));
  }
  if (!gives_logarithms) store(factors, Batch<T>(1) / sum);
  for (int64_t row = 0; row < rows; ++row, in += length, out += length) {
    const Batch<T> top(tops[row]);
    const Batch<T> factor(gives_logarithms ? log_sums[row] : factors[row]);
    for_each_vector<T>(length, [&](int64_t i, auto part) {
      part.store(out + i, gives_logarithms ? (part.load(in + i) - top) * scale - factor : part.load(out + i) * factor);
    });
    if constexpr (Result == SoftmaxResult::probabilities_and_norms)
      norms[row] = {tops[row], excesses[row], log_sums[row]};
  }
}

template <class T, SoftmaxResult Result>
void softmax_rows(void* out, const void* in, int64_t rows, int64_t length, void* norms, double scale) {
  // A block of long rows would not fit in the L1 cache.
  const int64_t block = length * size_of(dtype_of<T>) > 4096 ? 1 : lanes<T>;
  const auto run = length <= most_narrow_length ? softmax_across<T, Result> : softmax_block<T, Result>;
  for (int64_t row = 0; row < rows; row += block) {
    run(static_cast<T*>(out) + row * length, static_cast<const T*>(in) + row * length, std::min(block, rows - row),
        length, norms != nullptr ? static_cast<SoftmaxNorm<T>*>(norms) + row : nullptr,
        Batch<T>(static_cast<T>(scale)));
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

SoftmaxLoop loop(DType dtype, SoftmaxResult result) {
  return with_float(dtype, [&]<class T>(T) {
    if (result == SoftmaxResult::probabilities) return &softmax_rows<T, SoftmaxResult::probabilities>;
    if (result == SoftmaxResult::logarithms) return &softmax_rows<T, SoftmaxResult::logarithms>;
    return &softmax_rows<T, SoftmaxResult::probabilities_and_norms>;
  });
}

}  // namespace

template <>
const SoftmaxKernels& kernel_table<SoftmaxKernels, simd::isa>() {
  static constexpr SoftmaxKernels table = {loop, backward};
  return table;
}

}  // namespace symgrad::detail
