// The scaled modified Bessel functions on vectors. Their derivatives have fits of their own, since as differences of
// the functions they would cancel for large arguments.
#pragma once

#include <functional>

#include "vector_parts.hpp"

namespace symgrad::detail::simd {

/// Evaluates a function that has two fits. For a small `size` it is `near_factor * near(size)`, and for a large one
/// `far_factor(1 / size) * far(1 / size) / sqrt(size)`.
template <OfFloats B>
B from_bessel_fits(B size, const auto& near, B near_factor, const auto& far, const auto& far_factor) {
  const auto is_far = size > by_width<B>(10, 20);
  const B quotient = quotient_of_either(is_far, {B(1), sqrt(size)}, fraction_at(near, size));
  const B inverse = quotient * quotient;
  return quotient * select(is_far, far_factor(inverse) * polynomial_at(far, inverse), near_factor);
}

template <OfFloats B>
B bessel_i0e(B x) {
  return from_bessel_fits(abs(x), fits::i0e_near, B(1), fits::i0e_far, [](B /*inverse*/) { return B(1); });
}

template <OfFloats B>
B bessel_i1e(B x) {
  const B size = abs(x);
  return flip_sign(from_bessel_fits(size, fits::i1e_near, size, fits::i1e_far, [](B /*inverse*/) { return B(1); }), x);
}

/// The derivative of `bessel_i0e`, which is taken as 0 at the kink at 0.
template <OfFloats B>
B bessel_i0e_slope(B x) {
  const B slope = from_bessel_fits(abs(x), fits::i0e_slope_near, B(1), fits::i0e_slope_far, std::identity());
  return unless_zero(x, flip_sign(slope, x));
}

template <OfFloats B>
B bessel_i1e_slope(B x) {
  const B size = abs(x);
  const auto far_factor = [](B inverse) {
    return inverse * multiply_add(inverse, spread<B>(-fits::i1e_peak.high), B(1));
  };
  return from_bessel_fits(size, fits::i1e_slope_near, distance_from(fits::i1e_peak, size), fits::i1e_slope_far,
                          far_factor);
}

}  // namespace symgrad::detail::simd
