// What the special functions on vectors share. Like those of simd_math.hpp, they all take traced values too. They are
// not forced inline, since each trace would then hold a long copy of them. The vector loops flatten their calls anyway.
#pragma once

#include <span>

#include "../../autodiff/cpu/simd_math.hpp"
#include "coefficients.hpp"

namespace symgrad::detail::simd {

/// `narrow` in all lanes of float32, or `wide` in those of float64.
template <OfFloats B, class T = typename B::value_type>
B by_width(double narrow, double wide) {
  return B(static_cast<T>(sizeof(T) == 4 ? narrow : wide));
}

template <OfFloats B>
B spread(double number) {
  return by_width<B>(number, number);
}

template <OfFloats B>
B horner(std::span<const double> coefficients, B x) {
  B sum = spread<B>(coefficients.back());
  if constexpr (std::same_as<B, Batch<typename B::value_type>>) {
    SYMGRAD_UNROLL
    for (int k = std::ssize(coefficients) - 2; k >= 0; --k) sum = multiply_add(sum, x, spread<B>(coefficients[k]));
  } else {
    SYMGRAD_ROLLED
    for (int k = std::ssize(coefficients) - 2; k >= 0; --k) sum = multiply_add(sum, x, spread<B>(coefficients[k]));
  }
  return sum;
}

/// A quotient that is not yet divided, so that the branches of a piecewise function can share one division.
template <class B>
struct Fraction {
  B top, bottom;

  B value() const { return top / bottom; }
};

template <class B>
B quotient_of_either(auto takes_first, const Fraction<B>& first, const Fraction<B>& second) {
  return select(takes_first, first.top, second.top) / select(takes_first, first.bottom, second.bottom);
}

template <OfFloats B>
Fraction<B> fraction_at(const auto& fit, B x) {
  if constexpr (sizeof(typename B::value_type) == 4) return {horner(fit.narrow.top, x), horner(fit.narrow.bottom, x)};
  if constexpr (sizeof(typename B::value_type) == 8) return {horner(fit.wide.top, x), horner(fit.wide.bottom, x)};
}

/// Evaluates a fit that has no denominator.
template <OfFloats B, int Narrow, int Wide>
B polynomial_at(const fits::Fit<Narrow, 1, Wide, 1>& fit, B x) {
  return sizeof(typename B::value_type) == 4 ? horner(fit.narrow.top, x) : horner(fit.wide.top, x);
}

/// x - root, with all its digits near the root.
template <OfFloats B, class T = typename B::value_type>
B distance_from(const fits::TwoParts& root, B x) {
  const auto high = static_cast<T>(root.high);
  return x - B(high) - spread<B>(root.high - high + root.low);
}

}  // namespace symgrad::detail::simd
