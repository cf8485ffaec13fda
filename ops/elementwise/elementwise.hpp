// Elementwise ops. Operands broadcast by NumPy's rule, and must have one dtype.
// No function of one operand is overloaded, so each can be passed as an activation.
#pragma once

#include "../../autodiff/graph/input.hpp"

namespace symgrad {

///@{
/// Arithmetic. Integers wrap around when they overflow, and their quotient is rounded towards zero, as in C++.
/// A run that divides an integer by zero is an error.
Output operator+(Input x, Input y);
Output operator-(Input x, Input y);
Output operator*(Input x, Input y);
Output operator/(Input x, Input y);
Output operator-(Input x);
///@}

///@{
/// `x = x + y` and so on. They make `x` name a new value and change no variable; `assign_add` does that.
Output& operator+=(Output& x, Input y);
Output& operator-=(Output& x, Input y);
Output& operator*=(Output& x, Input y);
Output& operator/=(Output& x, Input y);
///@}

///@{
/// The quotient rounded down, and the remainder that goes with it, which has the sign of `y`. For floats it is the
/// exact quotient, as in Python: `floor_div(2, 0.4)` is 4, because the float nearest to 0.4 is a little larger.
Output floor_div(Input x, Input y);
Output floor_mod(Input x, Input y);
///@}
/// `pow(0, 0)` is 1. No gradient goes to the exponent where the base is 0 or less.
/// A run that raises an integer to a negative power is an error.
Output pow(Input x, Input y);
/// `square(x - y)`.
Output squared_difference(Input x, Input y);
/// The angle of the point (x, y), from -π to π.
Output atan2(Input y, Input x);
/// The sum of one or more values of one shape.
Output add_n(const Inputs& terms);

///@{
/// The larger or smaller operand, or NaN if either is. At a tie, the gradient goes to `x`.
Output maximum(Input x, Input y);
Output minimum(Input x, Input y);
///@}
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
///@{
/// `x * log(y)` and `x * log1p(y)`, but 0 where `x` is 0.
Output xlogy(Input x, Input y);
Output xlog1py(Input x, Input y);
///@}

///@{
/// Comparisons, which give bools. One with NaN is false, but for `not_equal`.
Output operator<(Input x, Input y);
Output operator<=(Input x, Input y);
Output operator>(Input x, Input y);
Output operator>=(Input x, Input y);
Output equal(Input x, Input y);
Output not_equal(Input x, Input y);
///@}
///@{
/// Logic on bools. Both operands are always computed.
Output logical_and(Input x, Input y);
Output logical_or(Input x, Input y);
Output logical_not(Input x);
///@}
///@{
/// Tests of floats, which give bools.
Output is_nan(Input x);
Output is_inf(Input x);
Output is_finite(Input x);
///@}

/// `then` where `condition` holds, and `otherwise` elsewhere. The side not taken cannot spoil a gradient.
Output where(Input condition, Input then, Input otherwise);

/// e to the power `x`.
Output exp(Input x);
/// The natural logarithm: -inf at 0, and NaN below.
Output log(Input x);
/// NaN below 0. The derivative at 0 is inf.
Output sqrt(Input x);
/// `x * x`.
Output square(Input x);
/// The hyperbolic tangent.
Output tanh(Input x);
/// `1 / (1 + exp(-x))`.
Output sigmoid(Input x);
/// `maximum(x, 0)`. The derivative at 0 is 0.
Output relu(Input x);
/// The size of `x`. The derivative at 0 is 0.
Output abs(Input x);
/// `1 / x`.
Output reciprocal(Input x);
/// `1 / sqrt(x)`.
Output rsqrt(Input x);
/// `exp(x) - 1`, accurate near 0.
Output expm1(Input x);
/// `log(1 + x)`, accurate near 0.
Output log1p(Input x);
///@{
/// The circular functions and their inverses. Angles are in radians, and may have any size.
Output sin(Input x);
Output cos(Input x);
Output tan(Input x);
Output asin(Input x);
Output acos(Input x);
Output atan(Input x);
///@}
///@{
/// The other hyperbolic functions, and the inverses.
Output sinh(Input x);
Output cosh(Input x);
Output asinh(Input x);
Output acosh(Input x);
Output atanh(Input x);
///@}
/// The error function.
Output erf(Input x);
/// `1 - erf(x)`, accurate for large `x`.
Output erfc(Input x);
/// `log |Γ(x)|`.
Output lgamma(Input x);
/// The derivative of `lgamma`.
Output digamma(Input x);
/// Derivative `order` of `digamma`. NaN unless the order, a float that gets no gradient, is a whole number up to 170.
Output polygamma(Input order, Input x);

///@{
/// Steps, through which no gradient flows. `round` takes a half to the even neighbour.
Output sign(Input x);
Output floor(Input x);
Output ceil(Input x);
Output round(Input x);
///@}

/// Floats round towards zero when they become integers, and anything but 0 becomes true.
Output cast(Input x, DType dtype);
/// The same, to the dtype of `T`.
template <Element T>
Output cast(Input x) {
  return cast(x, dtype_of<T>);
}

}  // namespace symgrad
