// The logarithm of the gamma function and its first two derivatives, on vectors. Lanes below 0 call a scalar function.
#pragma once

#include "gamma.hpp"
#include "vector_parts.hpp"

namespace symgrad::detail::simd {

/// Where the asymptotic series take over from the ratios of polynomials.
inline constexpr int stirling_start = 8;

/// log |Γ(x)|. Below 1/2, it is computed as lgamma(x + 1) - log(x).
template <OfFloats B, class T = typename B::value_type>
B lgamma(B x) {
  const auto is_small = x < B(0.5);
  const auto is_large = x >= B(stirling_start);
  const B log_x = simd::log(x);
  const Fraction<B> fitted = fraction_at(fits::lgamma_ratio, x + select(is_small, B(0.5), B(-0.5)));
  const B quotient = quotient_of_either(is_large, {B(1), x}, fitted);
  const B zeros = (x - B(1)) * select(is_small, x, x - B(2));
  const B near = multiply_add(zeros, quotient, only_where(is_small, B(0) - log_x));
  constexpr double offset = 0.41893853320467274;  // (log(2 π) - 1) / 2.
  const B series = multiply_add(quotient, polynomial_at(fits::stirling_series, quotient * quotient), spread<B>(offset));
  const B far = multiply_add(x - B(0.5), log_x - B(1), series);
  const auto exact = [](T value, T /*unused*/) { return static_cast<T>(numeric::log_gamma(value)); };
  return with_rare_lanes(x < B(0), select(is_large, far, near), +exact, x);
}

template <OfFloats B, class T = typename B::value_type>
B digamma(B x) {
  const auto is_large = x >= B(stirling_start);
  const auto [top, bottom] = fraction_at(fits::digamma_ratio, x);
  const B quotient =
      quotient_of_either<B>(is_large, {B(1), x}, {top * distance_from(fits::digamma_root, x), bottom * x});
  const B series = multiply_add(quotient, polynomial_at(fits::digamma_series, quotient * quotient), B(0.5));
  const auto exact = [](T value, T /*unused*/) { return static_cast<T>(numeric::digamma(value)); };
  return with_rare_lanes(x < B(0), select(is_large, simd::log(x) - quotient * series, quotient), +exact, x);
}

template <OfFloats B, class T = typename B::value_type>
B trigamma(B x) {
  const B inverse = B(1) / x;
  const B near = multiply_add(inverse, inverse, fraction_at(fits::next_trigamma, x).value());
  const B far = inverse * multiply_add(inverse, B(0.5), B(1));
  const auto exact = [](T value, T /*unused*/) { return static_cast<T>(numeric::polygamma(1, value)); };
  return with_rare_lanes(x < B(0), select(x > by_width<B>(1e4, 1e9), far, near), +exact, x);
}

}  // namespace symgrad::detail::simd
