// Elementwise ops. Operands broadcast by NumPy's rule, and must have one dtype.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

/// Arithmetic. Integers wrap around when they overflow, and their quotient is rounded towards zero, as in C++.
/// A run that divides an integer by zero is an error.
Output operator+(Input x, Input y);
Output operator-(Input x, Input y);
Output operator*(Input x, Input y);
Output operator/(Input x, Input y);
Output operator-(Input x);

/// `x = x + y` and so on. They make `x` name a new value and change no variable; `assign_add` does that.
Output& operator+=(Output& x, Input y);
Output& operator-=(Output& x, Input y);
Output& operator*=(Output& x, Input y);
Output& operator/=(Output& x, Input y);

/// The quotient rounded down, and the remainder that goes with it, which has the sign of `y`.
Output floor_div(Input x, Input y);
Output floor_mod(Input x, Input y);
/// `pow(0, 0)` is 1. No gradient goes to the exponent where the base is 0 or less.
/// A run that raises an integer to a negative power is an error.
Output pow(Input x, Input y);
/// `square(x - y)`.
Output squared_difference(Input x, Input y);
/// The angle of the point (x, y), from -π to π.
Output atan2(Input y, Input x);
/// The sum of one or more values of one shape.
Output add_n(const Inputs& terms);

/// The larger or smaller operand, or NaN if either is. At a tie, the gradient goes to `x`.
Output maximum(Input x, Input y);
Output minimum(Input x, Input y);
/// `x` limited to [low, high]. On a bound, the gradient goes to `x`.
Output clip_by_value(Input x, Input low, Input high);

/// `x * y`, but 0 where `y` is 0, even if `x` is inf or NaN. Gradient rules multiply by the incoming gradient with it.
Output multiply_no_nan(Input x, Input y);
/// `x * y`, but 0 where either is 0.
Output zero_product(Input x, Input y);
/// `x / y`, but 0 where `x` is 0.
Output xdivy(Input x, Input y);
/// `x / y`, but 0 where `y` is 0.
Output divide_no_nan(Input x, Input y);
/// `x * log(y)` and `x * log1p(y)`, but 0 where `x` is 0.
Output xlogy(Input x, Input y);
Output xlog1py(Input x, Input y);

/// Comparisons and logic give bools.
Output operator<(Input x, Input y);
Output operator<=(Input x, Input y);
Output operator>(Input x, Input y);
Output operator>=(Input x, Input y);
Output equal(Input x, Input y);
Output not_equal(Input x, Input y);
Output logical_and(Input x, Input y);
Output logical_or(Input x, Input y);
Output logical_not(Input x);
Output is_nan(Input x);
Output is_inf(Input x);
Output is_finite(Input x);

/// `then` where `condition` holds, and `otherwise` elsewhere. The side not taken cannot spoil a gradient.
Output where(Input condition, Input then, Input otherwise);

/// Functions of one operand. None is overloaded, so each can be passed as an activation.
Output exp(Input x);
Output log(Input x);
Output sqrt(Input x);
Output square(Input x);
Output tanh(Input x);
Output sigmoid(Input x);
/// The derivative of these two at 0 is 0.
Output relu(Input x);
Output abs(Input x);
/// `1 / x` and `1 / sqrt(x)`.
Output reciprocal(Input x);
Output rsqrt(Input x);
/// `exp(x) - 1` and `log(1 + x)`, accurate near 0.
Output expm1(Input x);
Output log1p(Input x);
/// Angles are in radians, and may have any size.
Output sin(Input x);
Output cos(Input x);
Output tan(Input x);
Output asin(Input x);
Output acos(Input x);
Output atan(Input x);
Output sinh(Input x);
Output cosh(Input x);
Output asinh(Input x);
Output acosh(Input x);
Output atanh(Input x);
Output erf(Input x);
Output erfc(Input x);
/// `log |Γ(x)|`, and its derivative.
Output lgamma(Input x);
Output digamma(Input x);
/// Derivative `order` of `digamma`. NaN unless the order, a float that gets no gradient, is a whole number up to 170.
Output polygamma(Input order, Input x);

/// Steps, through which no gradient flows. `round` takes a half to the even neighbour.
Output sign(Input x);
Output floor(Input x);
Output ceil(Input x);
Output round(Input x);

/// Floats round towards zero when they become integers, and anything but 0 becomes true.
Output cast(Input x, DType dtype);
template <Element T>
Output cast(Input x) {
  return cast(x, dtype_of<T>);
}

namespace detail {
/// Applies the elementwise op of that name.
Output apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs = {});
}  // namespace detail

}  // namespace symgrad
