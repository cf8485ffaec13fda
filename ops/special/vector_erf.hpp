// The error function, the normal distribution and their inverses, on vectors.
#pragma once

#include "../elementwise/activation_constants.hpp"
#include "vector_parts.hpp"

namespace symgrad::detail::simd {

inline constexpr double half_sqrt2 = std::numbers::sqrt2 / 2;

/// e^(-scale x²), for a scale of 1 or 1/2. The exponential would magnify the rounding error of x², so a first-order
/// term corrects for it.
template <OfFloats B, class T = typename B::value_type>
B gaussian(B x, double scale) {
  const B size = at_most(abs(x), B(40));
  const B square = size * size;
#ifdef __AVX2__
  const B excess = multiply_add(B(0) - size, size, square);
#else
  constexpr int low_bits = (std::numeric_limits<T>::digits + 1) / 2;
  const B high = from_bits(to_bits(size) >> low_bits << low_bits);
  const B excess = (square - high * high) - (size - high) * (size + high);
#endif
  return simd::exp(square * spread<B>(-scale)) * multiply_add(excess, spread<B>(scale), B(1));
}

/// Beyond this, e^x² erfc(x) is 1 / (x √π) to all digits.
template <OfFloats B>
B scaled_erfc_limit() {
  return by_width<B>(1e4, 1e9);
}

/// e^x² erfc(x) for x >= 0, which stays constant beyond that limit.
template <OfFloats B>
Fraction<B> scaled_erfc(B x) {
  return fraction_at(fits::scaled_erfc, at_most(x, scaled_erfc_limit<B>()));
}

template <OfFloats B>
B erfc(B x) {
  const B tail = gaussian(x, 1) * scaled_erfc(abs(x)).value();
  return select(x < B(0), B(2) - tail, tail);
}

template <OfFloats B>
B erf(B x) {
  const B size = abs(x);
  const B far = B(1) - simd::exp(B(0) - x * x) * scaled_erfc(size).value();
  return select(size < B(1), x * polynomial_at(fits::erf_ratio, x * x), flip_sign(far, x));
}

template <OfFloats B>
B normal_density(B x) {
  return spread<B>(normal_peak) * gaussian(x, 0.5);
}

/// ndtr(-|x|) e^(x² / 2).
template <OfFloats B>
B scaled_normal_tail(B x) {
  return B(0.5) * scaled_erfc(abs(x) * spread<B>(half_sqrt2)).value();
}

/// ndtr(x), given `bell` = e^(-x² / 2).
template <OfFloats B>
B ndtr_from_bell(B x, B bell) {
  const B tail = bell * scaled_normal_tail(x);
  return select(x > B(0), B(1) - tail, tail);
}

template <OfFloats B>
B ndtr(B x) {
  return ndtr_from_bell(x, gaussian(x, 0.5));
}

/// Both signs of x share one logarithm. Above 0, a first-order term corrects for the rounding of 1 - tail.
template <OfFloats B>
B log_ndtr(B x) {
  const B scaled = scaled_normal_tail(x);
  const B tail = gaussian(x, 0.5) * scaled;
  const B rounded = B(1) - tail;
  const B lost = ((B(1) - rounded) - tail) * (B(1) + tail);
  return simd::log(select(x > B(0), rounded, scaled)) + select(x > B(0), lost, B(-0.5) * x * x);
}

/// The derivative of `log_ndtr`: the density over `ndtr`.
template <OfFloats B>
B log_ndtr_slope(B x) {
  const auto [top, bottom] = scaled_erfc(abs(x) * spread<B>(half_sqrt2));
  const B bell = gaussian(x, 0.5);
  const B ratio = quotient_of_either<B>(x > B(0), {bell * bottom, bottom + bottom - bell * top}, {bottom, top});
  return select(B(0) - x > scaled_erfc_limit<B>(), B(0) - x, ratio * spread<B>(2 * normal_peak));
}

/// erfinv(x) / x, given `complement` = 1 - x².
template <OfFloats B, class T = typename B::value_type>
B erfinv_ratio(B complement) {
  const B w = B(0) - simd::log(complement);
  const B ratio = quotient_of_either(w < B(16), fraction_at(fits::erfinv_center, w),
                                     fraction_at(fits::erfinv_tail, sqrt(w) - B(4)));
  return select(complement == B(0), B(infinity<T>), ratio);
}

template <OfFloats B>
B erfinv(B x) {
  return x * erfinv_ratio((B(1) - x) * (B(1) + x));
}

/// √2 erfinv(2 p - 1), arranged so that a small p keeps its digits.
template <OfFloats B>
B ndtri(B p) {
  return (p + p - B(1)) * erfinv_ratio(B(4) * p * (B(1) - p)) * spread<B>(std::numbers::sqrt2);
}

/// The derivative of y = ndtri(p), computed as (tail / density) / tail, with the tail taken from p. Unlike 1 / density,
/// that does not magnify the error of y.
template <OfFloats B>
B ndtri_slope(B p, B y) {
  return scaled_normal_tail(y) * spread<B>(1 / normal_peak) / abs(at_most(p, B(1) - p));
}

}  // namespace symgrad::detail::simd
