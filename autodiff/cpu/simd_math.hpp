// Elementary functions on vectors, right over the whole range, given that subnormals are flushed. They take traced
// values too, except where they call `each_lane`. Call them as simd::exp, or xsimd's own functions would be chosen.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "simd.hpp"

namespace symgrad::detail::simd {

/// The bits of an element.
template <class T>
using Unsigned = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
SYMGRAD_INLINE xsimd::batch<Unsigned<T>, Arch> to_bits(Batch<T> x) {
  return std::bit_cast<xsimd::batch<Unsigned<T>, Arch>>(x);
}

template <std::unsigned_integral U>
SYMGRAD_INLINE auto from_bits(xsimd::batch<U, Arch> bits) {
  return std::bit_cast<Batch<std::conditional_t<sizeof(U) == 4, float, double>>>(bits);
}

template <class B>
using Bits = decltype(to_bits(std::declval<B>()));

/// `function(x, y)` of each pair of lanes. A pair that repeats the one before, as those of a scalar do, costs no call.
template <class T>
__attribute__((noinline)) Batch<T> each_lane(T (*function)(T, T), Batch<T> x, Batch<T> y = Batch<T>(0)) {
  T xs[lanes<T>];
  T ys[lanes<T>];
  T results[lanes<T>];
  store(xs, x);
  store(ys, y);
  const auto repeats = [](const T* lane) {
    return std::bit_cast<Unsigned<T>>(lane[0]) == std::bit_cast<Unsigned<T>>(lane[-1]);
  };
  SYMGRAD_ROLLED
  for (int i = 0; i < lanes<T>; ++i) {
    results[i] = i > 0 && repeats(xs + i) && repeats(ys + i) ? results[i - 1] : function(xs[i], ys[i]);
  }
  return load(results);
}

/// `usual`, but `function` of `x` in the lanes where `is_rare` holds.
template <class T>
SYMGRAD_INLINE Batch<T> with_rare_lanes(xsimd::batch_bool<T, Arch> is_rare, Batch<T> usual, T (*function)(T, T),
                                        Batch<T> x) {
  return xsimd::any(is_rare) ? xsimd::select(is_rare, each_lane(function, x), usual) : usual;
}

template <auto Function, class B>
__attribute__((noinline)) B out_of_line(B x) {
  return Function(x);
}

/// `Function(x)`. The code that records a trace is long and seldom runs, so all traces call one copy of it.
template <auto Function, OfFloats B>
SYMGRAD_INLINE B shared_if_traced(B x) {
  if constexpr (std::same_as<B, Batch<typename B::value_type>>) return Function(x);
  if constexpr (!std::same_as<B, Batch<typename B::value_type>>) return out_of_line<Function>(x);
}

#ifdef __AVX512F__
/// x 2^n, for a whole n.
template <class T>
SYMGRAD_INLINE Batch<T> scale(Batch<T> x, Batch<T> n) {
  if constexpr (sizeof(T) == 4) return _mm512_scalef_ps(x, n);
  if constexpr (sizeof(T) == 8) return _mm512_scalef_pd(x, n);
}
#endif

template <class T>
inline constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;

template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

/// `x`, negated where the sign bit of `sign` is set.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B flip_sign(B x, B sign) {
  return x ^ (sign & B(T(-0.0)));
}

/// c0 + x (c1 + x (c2 + ...)).
template <OfFloats B, class... Rest>
SYMGRAD_INLINE B polynomial(B x, double c0, Rest... rest) {
  using T = typename B::value_type;
  if constexpr (sizeof...(rest) == 0) {
    return B(static_cast<T>(c0));
  } else {
    return multiply_add(polynomial(x, rest...), x, B(static_cast<T>(c0)));
  }
}

/// Adding this to a small number rounds it to an integer, which is left in the low bits.
template <class T>
inline constexpr T rounding_shift = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;

/// The nearest whole number; at a tie, the even one.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B round_to_even(B x) {
  const B all_whole(1 / std::numeric_limits<T>::epsilon());
  const B size = abs(x);
  return select(size < all_whole, flip_sign(size + all_whole - all_whole, x), x);
}

/// log(2) in two parts. The first has few significant bits, so its products with exponents are exact.
template <class T>
inline constexpr T ln2_high = sizeof(T) == 4 ? 0x1.63p-1 : 0x1.62e42fee00000p-1;
template <class T>
inline constexpr T ln2_low = sizeof(T) == 4 ? std::numbers::ln2 - 0x1.63p-1 : 0x1.a39ef35793c76p-33;

/// A whole n and an r, with x = n log(2) + r and |r| <= log(2) / 2.
template <class B>
struct SplitByLn2 {
  B n, r;
  B biased;  // For `power_of_two`.
};

/// Adding this to a small n leaves the exponent of 2^n in the low bits.
template <class T>
inline constexpr T exponent_shift = rounding_shift<T> + (std::numeric_limits<T>::max_exponent - 1);

/// 2^n, from n + `exponent_shift`. One step past the normal numbers, it is zero or infinity.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B power_of_two(B biased) {
  return from_bits(to_bits(biased) << fraction_bits<T>);
}

template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE SplitByLn2<B> split_by_ln2(B x) {
  const B biased = multiply_add(x, B(std::numbers::log2e_v<T>), B(exponent_shift<T>));
  const B n = biased - B(exponent_shift<T>);
  return {n, multiply_add(n, B(-ln2_low<T>), multiply_add(n, B(-ln2_high<T>), x)), biased};
}

/// e^r - 1 for such an r. The polynomial interpolates (e^r - 1 - r) / r² at Chebyshev's points.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B expm1_series(B r) {
  const B r2 = r * r;
  if constexpr (sizeof(T) == 4) {
    return multiply_add(polynomial(r, 0.5, 0.16666577, 0.0416665546, 0.00836317905, 0.00139261836), r2, r);
  } else {
    // Two dependency chains of half the length have less latency.
    const B even = polynomial(r2, 0.5000000000000001, 0.04166666666662413, 0.0013888888917213717,
                              2.4801521295954376e-05, 2.7620088445409746e-07);
    const B odd = polynomial(r2, 0.16666666666666669, 0.008333333333330062, 0.00019841269863053618,
                             2.7557268459997064e-06, 2.510038549551032e-08);
    return multiply_add(multiply_add(odd, r, even), r2, r);
  }
}

/// e^x = 2^n e^r. Within about one ulp.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B inlined_exp(B x) {
  // Just past both ends of the finite, nonzero results.
  const auto [n, r, biased] = split_by_ln2(sizeof(T) == 4 ? clamp(x, -88, 89) : clamp(x, -709, 710));
#ifdef __AVX512F__
  return scale(expm1_series(r) + B(1), n);
#else
  // The largest 2^n would overflow where the result may not, so that one is applied as a half and a doubling.
  const B capped = at_most(biased, B(exponent_shift<T> + (std::numeric_limits<T>::max_exponent - 1)));
  const B power = power_of_two(capped);
  // Without a fused instruction, the product in a sum could be flushed.
  const B most = isa == Isa::avx2 ? multiply_add(expm1_series(r), power, power) : (expm1_series(r) + B(1)) * power;
  return multiply_add(most, biased - capped, most);
#endif
}

template <OfFloats B>
SYMGRAD_INLINE B exp(B x) {
  return shared_if_traced<inlined_exp<B>>(x);
}

/// e^x - 1 = 2^n (e^r - 1) + (2^n - 1). It works with halves, since 2^n may overflow where the result does not.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B expm1(B x) {
  const auto [n, r, biased] = split_by_ln2(clamp(x, -40, sizeof(T) == 4 ? 89 : 710));
  const B half_power = power_of_two(biased - B(1));
  const B half = multiply_add(half_power, expm1_series(r), half_power - B(0.5));
  return select(abs(x) < B(T(1e-20)), x, half + half);
}

/// log(x) = n log(2) + f + s tail, for a positive, finite x. The last term is the smallest.
template <class B>
struct SplitLog {
  B n, f, s, tail;
};

/// log(2^n m) = n log(2) + 2 atanh(s), with m within a factor of √2 from 1, f = m - 1, and s = f / (m + 1).
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE SplitLog<B> split_log(B x) {
  constexpr auto above_least_m =
      std::bit_cast<Unsigned<T>>(T(1)) - std::bit_cast<Unsigned<T>>(std::numbers::sqrt2_v<T> / 2);
  const Bits<B> biased = (to_bits(x) + Bits<B>(above_least_m)) >> fraction_bits<T>;
  const B f = from_bits(to_bits(x) - (biased << fraction_bits<T>)+to_bits(B(1))) - B(1);
  const B n =
      (from_bits(biased) | B(rounding_shift<T>)) - B(rounding_shift<T> + (std::numeric_limits<T>::max_exponent - 1));
  const B s = f / (f + B(2));
  const B z = s * s;
  B series;
  if constexpr (sizeof(T) == 4) {
    series = polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9);
  } else {
    series = multiply_add(polynomial(z * z, 2. / 5, 2. / 9, 2. / 13, 2. / 17, 2. / 21), z,
                          polynomial(z * z, 2. / 3, 2. / 7, 2. / 11, 2. / 15, 2. / 19));
  }
  // 2 s = f - s f, which leaves the rounding error of s in the small terms.
  return {n, f, s, series * z - f};
}

/// `logarithm` where `x` is positive and finite, and elsewhere what any logarithm of it is.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B with_limits_of_log(B x, B logarithm) {
  const B result = select(x < B(infinity<T>), logarithm, x);
  const B outside = select(x == B(0), B(-infinity<T>), B(std::numeric_limits<T>::quiet_NaN()));
  return select(x > B(0), result, outside);
}

template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B inlined_log(B x) {
  const auto [n, f, s, tail] = split_log(x);
  const B small = multiply_add(s, tail, n * B(ln2_low<T>));
  return with_limits_of_log(x, multiply_add(n, B(ln2_high<T>), f + small));
}

template <OfFloats B>
SYMGRAD_INLINE B log(B x) {
  return shared_if_traced<inlined_log<B>>(x);
}

template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B log2(B x) {
  const auto [n, f, s, tail] = split_log(x);
  return with_limits_of_log(x, multiply_add(multiply_add(s, tail, f), B(std::numbers::log2e_v<T>), n));
}

/// log10(2) is split like log(2). Its first part has few significant bits, so that its product with n is exact.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B log10(B x) {
  constexpr T high = 0x1.344p-2;
  constexpr T low = 4.605038981195214e-6;
  const auto [n, f, s, tail] = split_log(x);
  const B small = multiply_add(multiply_add(s, tail, f), B(std::numbers::log10e_v<T>), n * B(low));
  return with_limits_of_log(x, multiply_add(n, B(high), small));
}

/// log(u) for the rounded u = 1 + x, and a first-order term for what the rounding lost.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B log1p(B x) {
  const B u = x + B(1);
  const B lost = (x - (u - B(1))) / u;
  return select(u == B(1), x, simd::log(u) + select(isnan(lost), B(0), lost));
}

/// For float32, x times a ratio of quartics in x², fitted on [0, 9] for least relative error. Within six ulp.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B tanh(B x) {
  if constexpr (sizeof(T) == 8) {
    const B t = simd::expm1(B(2) * clamp(abs(x), 0, 20));
    return flip_sign(t / (t + B(2)), x);
  } else {
    x = clamp(x, -10, 10);
    const B x2 = x * x;
    const B top = polynomial(x2, 1, 0.133839787, 0.00349899415, 2.06612307e-05, 1.34197772e-08);
    const B bottom = polynomial(x2, 1, 0.467173001, 0.0258901991, 0.000329103522, 7.80471121e-07);
    return clamp(x * top / bottom, -1, 1);
  }
}

/// 1 / (1 + e^x), which is 1 - sigmoid(x) without the cancellation. Unlike `exp`, it needs no special case for large
/// arguments: 2^n overflows only where the result would be subnormal.
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B sigmoid_complement(B x) {
  const auto [n, r, biased] = split_by_ln2(clamp(x, -40, sizeof(T) == 4 ? 89 : 710));
  return B(1) / multiply_add(expm1_series(r) + B(1), power_of_two(biased), B(1));
}

/// 1 / (1 + e^-x).
template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B sigmoid(B x) {
  return sigmoid_complement(B(0) - x);
}

/// sin(x + Quarters π/2), from the series of sin or cos at r = |x| - k π/2.
template <int Quarters, OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B shifted_sine(B x) {
  // π/2 in parts whose products with k are exact, up to `limit`. Past it, the C library reduces the angle.
  constexpr T limit = sizeof(T) == 4 ? 1e5 : 1e8;
  constexpr auto parts = [] {
    if constexpr (sizeof(T) == 4) return std::array{0x1.92p0F, 0x1.fcp-12F, -0x1.58p-21F, 0x1.1p-30F, 0x1.68c234p-39F};
    if constexpr (sizeof(T) == 8)
      return std::array{0x1.921fb58p0, -0x1.dde974p-27, 0x1.1a6263p-54, 0x1.8a2e03707344ap-81};
  }();
  const B size = abs(x);
  const B shifted = multiply_add(size, B(2 * std::numbers::inv_pi_v<T>), B(rounding_shift<T>));
  const B k = shifted - B(rounding_shift<T>);
  B r = size;
  for (const T part : parts) r = multiply_add(k, B(-part), r);
  const B z = r * r;
  B odd;
  B even;
  if constexpr (sizeof(T) == 4) {
    odd = polynomial(z, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880);
    even = polynomial(z, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
  } else {
    odd = polynomial(z, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800,
                     -1. / 1307674368000, 1. / 355687428096000);
    even = polynomial(z, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800, 1. / 479001600, -1. / 87178291200,
                      1. / 20922789888000);
  }
  constexpr int sign_bit = 8 * sizeof(T) - 1;
  const Bits<B> quadrant = to_bits(shifted + B(Quarters));
  const auto takes_even = (from_bits(quadrant << sign_bit) | B(1)) < B(0);
  B result = flip_sign(select(takes_even, even, multiply_add(odd * z, r, r)), from_bits(quadrant << (sign_bit - 1)));
  if constexpr (Quarters == 0) result = flip_sign(result, x);
  const auto exact = [](T angle, T /*unused*/) -> T { return Quarters == 0 ? std::sin(angle) : std::cos(angle); };
  return with_rare_lanes(size > B(limit), result, +exact, x);
}

template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B sin(B x) {
  return shifted_sine<0>(x);
}

template <OfFloats B, class T = typename B::value_type>
SYMGRAD_INLINE B cos(B x) {
  return shifted_sine<1>(x);
}

/// The exponential magnifies the error of y log(x), so float32 works that out in float64. The C library takes float64,
/// and the special cases of bases that are not positive and of operands that are not finite.
template <class T>
SYMGRAD_INLINE Batch<T> pow(Batch<T> x, Batch<T> y) {
  using B = Batch<T>;
  const auto exact = [](T base, T exponent) { return std::pow(base, exponent); };
  if constexpr (sizeof(T) == 8) {
    return each_lane<T>(exact, x, y);
  } else {
    T narrow[2 * lanes<T>];
    double wide[2 * lanes<T>];
    store(narrow, x);
    store(narrow + lanes<T>, y);
    for (int i = 0; i < 2 * lanes<T>; ++i) wide[i] = narrow[i];
    SYMGRAD_ROLLED
    for (int i = 0; i < lanes<T>; i += lanes<double>)
      store(wide + i, simd::exp(load(wide + lanes<T> + i) * simd::log(load(wide + i))));
    for (int i = 0; i < lanes<T>; ++i) narrow[i] = static_cast<T>(wide[i]);
    const auto is_plain = (x > B(0)) & (x + xsimd::abs(y) < B(infinity<T>));
    return xsimd::all(is_plain) ? load(narrow) : xsimd::select(is_plain, load(narrow), each_lane<T>(exact, x, y));
  }
}

}  // namespace symgrad::detail::simd
