#include "finite.hpp"
#include "simd.hpp"

namespace symgrad::detail {
namespace {

// x - x is zero, unless x is inf or NaN.
bool check_finite(DType dtype, const void* elements, std::int64_t count) {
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
