// Special functions of floats, under SciPy's meanings. They are elementwise, and operands broadcast. Each has a
// gradient for every operand. To pass one as a function, write `sg::ndtr<>`.
#pragma once

#include "../elementwise/elementwise.hpp"
#include "../nn/activations.hpp"

namespace symgrad {

// clang-format off
///@{
/// Logarithms to the bases 2 and 10, exact at the powers of each.
template <int = 0> Output log2(Input x) { return detail::map_of("Log2", x); }
template <int = 0> Output log10(Input x) { return detail::map_of("Log10", x); }
///@}
/// The cube root, which has the sign of `x`. The derivative at 0 is inf.
template <int = 0> Output cbrt(Input x) { return detail::map_of("Cbrt", x); }
/// `sqrt(x² + y²)`, even where the squares would overflow or vanish. The gradient at the origin is 0.
template <int = 0> Output hypot(Input x, Input y) { return detail::map_of("Hypot", x, y); }
/// `log(exp(a) + exp(b))`, without overflow. Two equal infinities each get half of the gradient.
template <int = 0> Output logaddexp(Input a, Input b) { return detail::map_of("LogAddExp", a, b); }
/// `log(sigmoid(x))`, accurate on both sides.
template <int = 0> Output log_sigmoid(Input x) { return -softplus(-x); }

/// The inverse of `erf`: infinite at -1 and 1, and NaN beyond.
template <int = 0> Output erfinv(Input x) { return detail::map_of("Erfinv", x); }
/// The probability that a standard normal variable is below `x`.
template <int = 0> Output ndtr(Input x) { return detail::map_of("Ndtr", x); }
/// `log(ndtr(x))`, accurate where `ndtr` would round to 0 or 1.
template <int = 0> Output log_ndtr(Input x) { return detail::map_of("LogNdtr", x); }
/// The inverse of `ndtr`: infinite at 0 and 1, and NaN beyond.
template <int = 0> Output ndtri(Input p) { return detail::map_of("Ndtri", p); }

/// `log |B(a, b)|`, SciPy's `betaln`. It keeps the digits that a sum of three `lgamma`s loses for large operands.
template <int = 0> Output lbeta(Input a, Input b) { return detail::map_of("Lbeta", a, b); }
/// The regularised lower incomplete gamma function: the probability that a gamma variable of shape `a` is below `x`.
/// NaN if either is negative.
template <int = 0> Output igamma(Input a, Input x) { return detail::map_of("Igamma", a, x); }
/// `1 - igamma(a, x)`, accurate where it is small.
template <int = 0> Output igammac(Input a, Input x) { return detail::map_of("Igammac", a, x); }
/// The regularised incomplete beta function: the probability that a beta variable of shapes `a` and `b` is below `x`.
/// NaN if a shape is negative, or if `x` is outside [0, 1].
template <int = 0> Output betainc(Input a, Input b, Input x) { return detail::map_of("Betainc", a, b, x); }

///@{
/// The modified Bessel functions of the first kind, of orders 0 and 1, times `exp(-abs(x))`.
template <int = 0> Output bessel_i0e(Input x) { return detail::map_of("BesselI0e", x); }
template <int = 0> Output bessel_i1e(Input x) { return detail::map_of("BesselI1e", x); }
///@}
// clang-format on

}  // namespace symgrad
