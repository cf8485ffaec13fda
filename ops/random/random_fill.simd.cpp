#include "random_fill.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "../../autodiff/cpu/simd_math.hpp"
#include "../../autodiff/tensor/hash.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;
using std::int64_t;
using std::uint64_t;

constexpr int64_t block = 64;

// Each of these fills at least the first `count` elements of a block, with values that do not depend on `count`.

// Uniform in [0, 1): SplitMix64 of the index gives the mantissa of a number in [1, 2), from which 1 is subtracted.
template <class T>
void uniform_block(T* out, uint64_t key, int64_t start, int64_t count) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, uint64_t>;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits = mix(key + static_cast<uint64_t>(start + i) * 0x9E3779B97F4A7C15);
    out[i] =
        std::bit_cast<T>(static_cast<Bits>(bits >> (65 - std::numeric_limits<T>::digits)) | std::bit_cast<Bits>(T(1))) -
        1;
  }
}

// Box and Muller's transform: each pair of uniform values gives two normal ones.
template <class T>
void normal_block(T* out, uint64_t key, int64_t start, int64_t count) {
  const int64_t pairs = std::min((count + lanes<T> - 1) / lanes<T> * lanes<T>, block / 2);
  uniform_block(out, key, start, pairs);
  uniform_block(out + block / 2, key, start + block / 2, pairs);
  for (int64_t i = 0; i < pairs; i += lanes<T>) {
    const Batch<T> radius = xsimd::sqrt(Batch<T>(-2) * xsimd::log(Batch<T>(1) - load(out + i)));
    const auto [sine, cosine] =
        xsimd::sincos((load(out + block / 2 + i) - Batch<T>(0.5)) * Batch<T>(2 * std::numbers::pi_v<T>));
    store(out + i, radius * sine);
    store(out + block / 2 + i, radius * cosine);
  }
}

// A value beyond two standard deviations is drawn again, under another key.
template <class T>
void truncated_normal_block(T* out, uint64_t key, int64_t start, int64_t count) {
  const auto is_outside = [](T x) { return std::abs(x) >= 2; };
  normal_block(out, key, start, count);
  while (std::any_of(out, out + count, is_outside)) {
    T again[block];
    key = mix(key);
    normal_block(again, key, start, count);
    for (int64_t i = 0; i < count; ++i) out[i] = is_outside(out[i]) ? again[i] : out[i];
  }
}

template <class T, void (*Fill)(T*, uint64_t, int64_t, int64_t)>
void fill_range(void* out, uint64_t key, int64_t first, int64_t last) {
  for (int64_t start = first / block * block; start < last; start += block) {
    T values[block];
    const int64_t count = std::min(block, last - start);
    Fill(values, key, start, count);
    const int64_t from = std::max(start, first);
    std::copy(values + (from - start), values + count, static_cast<T*>(out) + from);
  }
}

RandomLoop loop(Distribution distribution, DType dtype) {
  return with_float(dtype, [&]<class T>(T) -> RandomLoop {
    if (distribution == Distribution::uniform) return fill_range<T, uniform_block<T>>;
    if (distribution == Distribution::normal) return fill_range<T, normal_block<T>>;
    return fill_range<T, truncated_normal_block<T>>;
  });
}

}  // namespace

template <>
const RandomKernels& kernel_table<RandomKernels, simd::isa>() {
  static constexpr RandomKernels table = {loop};
  return table;
}

}  // namespace symgrad::detail
