#include "finite.hpp"

#include <span>

#include "simd.hpp"

namespace symgrad::detail {
namespace {

// Only inf and NaN have all the bits of the exponent set.
template <class T>
bool are_finite_bits(const void* elements, std::int64_t count) {
  constexpr std::uint16_t exponent = T(std::numeric_limits<float>::infinity()).bits;
  std::uint16_t largest = 0;
  for (const T x : std::span(static_cast<const T*>(elements), count)) {
    largest = std::max<std::uint16_t>(largest, x.bits & exponent);
  }
  return largest != exponent;
}

bool check_finite(DType dtype, const void* elements, std::int64_t count) {
  if (dtype == DType::float16) return are_finite_bits<Float16>(elements, count);
  if (dtype == DType::bfloat16) return are_finite_bits<BFloat16>(elements, count);
  // x - x is zero, unless x is inf or NaN.
  return with_float(dtype, [=]<class T>(T) {
    simd::Batch<T> seen(T{});
    simd::for_each_vector<T>(count, [&](std::int64_t i, auto part) {
      const simd::Batch<T> x = part.load(static_cast<const T*>(elements) + i);
      seen = seen | (x - x);  // NOLINT(misc-redundant-expression): it is NaN unless x is finite.
    });
    return xsimd::all(seen == simd::Batch<T>(T{}));
  });
}

}  // namespace

template <>
const FiniteKernels& kernel_table<FiniteKernels, simd::isa>() {
  static constexpr FiniteKernels table = {check_finite};
  return table;
}

}  // namespace symgrad::detail
