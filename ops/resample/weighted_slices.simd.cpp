#include "weighted_slices.hpp"

#include <algorithm>

#include "../../autodiff/cpu/simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;

constexpr int64_t least_copied_elements = 256;  // A shorter single slice is not worth a call to memcpy.

template <int Vectors, class T, class Term, class Part>
SYMGRAD_INLINE void sum_slice_strip(const T* in, T* out, const Term* term, const Term* end, const Part& part) {
  Batch<T> sums[Vectors];
  // Starts from -0, the identity of addition, so that a single term of -0 keeps its sign.
  std::fill_n(sums, Vectors, Batch<T>(term == end ? T{0} : -T{0}));
  for (; term != end; ++term) {
    const Batch<T> weight(term->weight);
    SYMGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v] = multiply_add(part.load(in + term->offset + v * lanes<T>), weight, sums[v]);
  }
  SYMGRAD_UNROLL
  for (int v = 0; v < Vectors; ++v) part.store(out + v * lanes<T>, sums[v]);
}

template <class T, class Term>
SYMGRAD_INLINE T sum_of_elements(const T* in, const Term* term, const Term* end) {
  T sum = term == end ? T{0} : -T{0};
  for (; term != end; ++term) sum += in[term->offset] * term->weight;
  return sum;
}

template <class T, class Term>
SYMGRAD_INLINE void sum_slice(const T* in, T* out, int64_t width, const Term* begin, const Term* end) {
  constexpr int wide = 4;
  int64_t i = 0;
  if (width == 1) out[i++] = sum_of_elements(in, begin, end);
  for (; i + wide * lanes<T> <= width; i += wide * lanes<T>)
    sum_slice_strip<wide>(in + i, out + i, begin, end, Whole<T>());
  const int64_t vectors = (width - i) / lanes<T>;
  if (vectors == 3) sum_slice_strip<3>(in + i, out + i, begin, end, Whole<T>());
  if (vectors == 2) sum_slice_strip<2>(in + i, out + i, begin, end, Whole<T>());
  if (vectors == 1) sum_slice_strip<1>(in + i, out + i, begin, end, Whole<T>());
  i += vectors * lanes<T>;
  if (i < width) sum_slice_strip<1>(in + i, out + i, begin, end, Tail<T>(width - i));
}

template <class T>
void sum_weighted_slices(const WeightedSlices<T>& given, int64_t first, int64_t last) {
  const WeightedSlices<T> s = given;
  const T* block = s.in + first / s.results * s.sources * s.width;
  for (int64_t result = first % s.results; first < last;) {
    const auto* terms = s.terms + s.starts[result];
    int64_t count = 1;
    if (s.runs[result] > 1 || s.runs[result] * s.width >= least_copied_elements) {
      count = std::min(s.runs[result], last - first);
      std::copy_n(block + terms->offset, count * s.width, s.out + first * s.width);
    } else {
      sum_slice(block, s.out + first * s.width, s.width, terms, s.terms + s.starts[result + 1]);
    }
    first += count;
    result += count;
    if (result < s.results) continue;
    result = 0;
    block += s.sources * s.width;
  }
}

}  // namespace

template <>
const WeightedSliceKernels<float>& kernel_table<WeightedSliceKernels<float>, simd::isa>() {
  static constexpr WeightedSliceKernels<float> table = {sum_weighted_slices<float>};
  return table;
}

template <>
const WeightedSliceKernels<double>& kernel_table<WeightedSliceKernels<double>, simd::isa>() {
  static constexpr WeightedSliceKernels<double> table = {sum_weighted_slices<double>};
  return table;
}

}  // namespace symgrad::detail
