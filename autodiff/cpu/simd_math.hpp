// The functions that dominate training time, faster than xsimd's and right over the whole range.
#pragma once

#include <bit>
#include <numbers>

#include "simd.hpp"

namespace symgrad::detail::simd {

/// c0 + x (c1 + x (c2 + ...)).
template <class T, class... Rest>
SYMGRAD_INLINE Batch<T> polynomial(Batch<T> x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Batch<T>(static_cast<T>(c0));
  } else {
    return xsimd::fma(polynomial(x, rest...), x, Batch<T>(static_cast<T>(c0)));
  }
}

/// Adding this to a small number leaves it, rounded to a whole one, in the low bits.
template <class T>
inline constexpr T rounding_shift = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;

/// x 2^n, for a whole n that may lie somewhat outside the range of exponents.
template <class T>
SYMGRAD_INLINE Batch<T> scale_by_power_of_two(Batch<T> x, Batch<T> n) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) return _mm512_scalef_ps(x, n);
  if constexpr (sizeof(T) == 8) return _mm512_scalef_pd(x, n);
#else
  using Bits = xsimd::batch<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>, Arch>;
  const Batch<T> shift(rounding_shift<T> + (std::numeric_limits<T>::max_exponent - 1));
  const auto power = [](Batch<T> shifted) {
    return std::bit_cast<Batch<T> >(std::bit_cast<Bits>(shifted) << (std::numeric_limits<T>::digits - 1));
  };
  const Batch<T> half = xsimd::fma(n, Batch<T>(0.5), shift);
  return x * power(half) * power(n - (half - shift) + shift);
#endif
}

/// e^x = 2^n e^r, with |r| <= log(2) / 2 and the Taylor series of e^r. Within about one ulp.
template <class T>
SYMGRAD_INLINE Batch<T> exp(Batch<T> x) {
  using B = Batch<T>;
  constexpr T limit = sizeof(T) == 4 ? 120 : 800;  // Past both ends of the finite, nonzero results.
  constexpr T ln2_high = sizeof(T) == 4 ? 0x1.63p-1 : 0x1.62e42fee00000p-1;
  constexpr T ln2_low = static_cast<T>(std::numbers::ln2_v<long double> - ln2_high);
  x = clamp(x, -limit, limit);
  const B n = xsimd::fma(x, B(std::numbers::log2e_v<T>), B(rounding_shift<T>)) - B(rounding_shift<T>);
  const B r = xsimd::fma(n, B(sizeof(T) == 4 ? -ln2_low : T(-0x1.a39ef35793c76p-33)), xsimd::fma(n, B(-ln2_high), x));
  if constexpr (sizeof(T) == 4) {
    return scale_by_power_of_two(polynomial(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040), n);
  } else {
    const B r2 = r * r;  // Two chains of half the length keep more multipliers busy.
    const B even = polynomial(r2, 1. / 2, 1. / 24, 1. / 720, 1. / 40320, 1. / 3628800, 1. / 479001600);
    const B odd = polynomial(r2, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800, 1. / 6227020800);
    return scale_by_power_of_two(xsimd::fma(xsimd::fma(odd, r, even), r2, r) + B(1), n);
  }
}

/// For float32, x times a ratio of quartics in x², fitted on [0, 9] for least relative error. Within six ulp.
template <class T>
SYMGRAD_INLINE Batch<T> tanh(Batch<T> x) {
  if constexpr (sizeof(T) == 8) {
    return xsimd::tanh(x);
  } else {
    x = clamp(x, -10, 10);
    const Batch<T> x2 = x * x;
    const Batch<T> top = polynomial(x2, 1, 0.133839787, 0.00349899415, 2.06612307e-05, 1.34197772e-08);
    const Batch<T> bottom = polynomial(x2, 1, 0.467173001, 0.0258901991, 0.000329103522, 7.80471121e-07);
    return clamp(x * top / bottom, -1, 1);
  }
}

/// 1 / (1 + e^-x).
template <class T>
SYMGRAD_INLINE Batch<T> sigmoid(Batch<T> x) {
  return Batch<T>(1) / (Batch<T>(1) + exp(Batch<T>(0) - x));
}

}  // namespace symgrad::detail::simd
