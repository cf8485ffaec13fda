// Elementwise ops. Operands broadcast by NumPy's rule, and must have one dtype.
// No function of one operand is overloaded, so each can be passed as an activation.
#pragma once

#include "../../autodiff/graph/input.hpp"
#include "apply_map.hpp"

namespace symgrad {

///@{
/// The arithmetic operators. Integers wrap around when they overflow, and their quotient is rounded towards zero, as in
/// C++. A run that divides an integer by zero is an error.
inline Output operator+(Input x, Input y) { return detail::map_of("AddV2", x, y); }
inline Output operator-(Input x, Input y) { return detail::map_of("Sub", x, y); }
inline Output operator*(Input x, Input y) { return detail::map_of("Mul", x, y); }
Output operator/(Input x, Input y);
inline Output operator-(Input x) { return detail::map_of("Neg", x); }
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
inline Output floor_mod(Input x, Input y) { return detail::map_of("FloorMod", x, y); }
///@}
/// `x` to the power `y`. `pow(0, 0)` is 1. No gradient goes to the exponent where the base is 0 or less. A run that
/// raises an integer to a negative power is an error.
inline Output pow(Input x, Input y) { return detail::map_of("Pow", x, y); }
/// `square(x - y)`.
inline Output squared_difference(Input x, Input y) { return detail::map_of("SquaredDifference", x, y); }
/// The angle of the point (x, y), from -π to π.
inline Output atan2(Input y, Input x) { return detail::map_of("Atan2", y, x); }
/// The sum of one or more values of one shape.
Output add_n(const Inputs& terms);

///@{
/// The larger or smaller operand, or NaN if either is. At a tie, the gradient goes to `x`.
inline Output maximum(Input x, Input y) { return detail::map_of("Maximum", x, y); }
inline Output minimum(Input x, Input y) { return detail::map_of("Minimum", x, y); }
///@}
/// `x` limited to [low, high]. On a bound, the gradient goes to `x`.
Output clip_by_value(Input x, Input low, Input high);

/// `x * y`, but 0 where `y` is 0, even if `x` is inf or NaN. Gradient rules multiply by the incoming gradient with it.
inline Output multiply_no_nan(Input x, Input y) { return detail::map_of("MulNoNan", x, y); }
/// `x * y`, but 0 where either is 0.
inline Output zero_product(Input x, Input y) { return detail::map_of("ZeroProduct", x, y); }
/// `x / y`, but 0 where `x` is 0.
inline Output xdivy(Input x, Input y) { return detail::map_of("Xdivy", x, y); }
/// `x / y`, but 0 where `y` is 0.
inline Output divide_no_nan(Input x, Input y) { return detail::map_of("DivNoNan", x, y); }
///@{
/// `x * log(y)` and `x * log1p(y)`, but 0 where `x` is 0.
inline Output xlogy(Input x, Input y) { return detail::map_of("Xlogy", x, y); }
inline Output xlog1py(Input x, Input y) { return detail::map_of("Xlog1py", x, y); }
///@}

///@{
/// Comparisons, which give bools. One with NaN is false, but for `not_equal`.
inline Output operator<(Input x, Input y) { return detail::map_of("Less", x, y); }
inline Output operator<=(Input x, Input y) { return detail::map_of("LessEqual", x, y); }
inline Output operator>(Input x, Input y) { return detail::map_of("Greater", x, y); }
inline Output operator>=(Input x, Input y) { return detail::map_of("GreaterEqual", x, y); }
inline Output equal(Input x, Input y) { return detail::map_of("Equal", x, y); }
inline Output not_equal(Input x, Input y) { return detail::map_of("NotEqual", x, y); }
///@}
///@{
/// Logic on bools. Both operands are always computed.
inline Output logical_and(Input x, Input y) { return detail::map_of("LogicalAnd", x, y); }
inline Output logical_or(Input x, Input y) { return detail::map_of("LogicalOr", x, y); }
inline Output logical_not(Input x) { return detail::map_of("LogicalNot", x); }
///@}
///@{
/// Test whether each float is NaN, infinite or finite, and give bools.
inline Output is_nan(Input x) { return detail::map_of("IsNan", x); }
inline Output is_inf(Input x) { return detail::map_of("IsInf", x); }
inline Output is_finite(Input x) { return detail::map_of("IsFinite", x); }
///@}

/// `then` where `condition` holds, and `otherwise` elsewhere. The side not taken cannot spoil a gradient.
inline Output where(Input condition, Input then, Input otherwise) {
  return detail::map_of("SelectV2", condition, then, otherwise);
}

/// e to the power `x`.
inline Output exp(Input x) { return detail::map_of("Exp", x); }
/// The natural logarithm: -inf at 0, and NaN below.
inline Output log(Input x) { return detail::map_of("Log", x); }
/// The square root, which is NaN below 0. The derivative at 0 is inf.
inline Output sqrt(Input x) { return detail::map_of("Sqrt", x); }
/// `x * x`.
inline Output square(Input x) { return detail::map_of("Square", x); }
/// The hyperbolic tangent.
inline Output tanh(Input x) { return detail::map_of("Tanh", x); }
/// `1 / (1 + exp(-x))`.
inline Output sigmoid(Input x) { return detail::map_of("Sigmoid", x); }
/// `maximum(x, 0)`. The derivative at 0 is 0.
inline Output relu(Input x) { return detail::map_of("Relu", x); }
/// The absolute value. The derivative at 0 is 0.
inline Output abs(Input x) { return detail::map_of("Abs", x); }
/// `1 / x`.
inline Output reciprocal(Input x) { return detail::map_of("Reciprocal", x); }
/// `1 / sqrt(x)`.
inline Output rsqrt(Input x) { return detail::map_of("Rsqrt", x); }
/// `exp(x) - 1`, accurate near 0.
inline Output expm1(Input x) { return detail::map_of("Expm1", x); }
/// `log(1 + x)`, accurate near 0.
inline Output log1p(Input x) { return detail::map_of("Log1p", x); }
///@{
/// The circular functions and their inverses. Angles are in radians, and may have any size.
inline Output sin(Input x) { return detail::map_of("Sin", x); }
inline Output cos(Input x) { return detail::map_of("Cos", x); }
inline Output tan(Input x) { return detail::map_of("Tan", x); }
inline Output asin(Input x) { return detail::map_of("Asin", x); }
inline Output acos(Input x) { return detail::map_of("Acos", x); }
inline Output atan(Input x) { return detail::map_of("Atan", x); }
///@}
///@{
/// The hyperbolic sine and cosine, and the inverse hyperbolic functions.
inline Output sinh(Input x) { return detail::map_of("Sinh", x); }
inline Output cosh(Input x) { return detail::map_of("Cosh", x); }
inline Output asinh(Input x) { return detail::map_of("Asinh", x); }
inline Output acosh(Input x) { return detail::map_of("Acosh", x); }
inline Output atanh(Input x) { return detail::map_of("Atanh", x); }
///@}
/// The error function.
inline Output erf(Input x) { return detail::map_of("Erf", x); }
/// `1 - erf(x)`, accurate for large `x`.
inline Output erfc(Input x) { return detail::map_of("Erfc", x); }
/// `log |Γ(x)|`.
inline Output lgamma(Input x) { return detail::map_of("Lgamma", x); }
/// The derivative of `lgamma`.
inline Output digamma(Input x) { return detail::map_of("Digamma", x); }
/// Derivative `order` of `digamma`. NaN unless the order, a float that gets no gradient, is a whole number up to 170.
inline Output polygamma(Input order, Input x) { return detail::map_of("Polygamma", order, x); }

///@{
/// The sign, and rounding down, up or to the nearest integer. No gradient flows through them. `round` takes a half to
/// the even neighbour.
inline Output sign(Input x) { return detail::map_of("Sign", x); }
inline Output floor(Input x) { return detail::map_of("Floor", x); }
inline Output ceil(Input x) { return detail::map_of("Ceil", x); }
inline Output round(Input x) { return detail::map_of("Round", x); }
///@}

/// Converts `x` to `dtype`. Floats round towards zero when they become integers, and anything but 0 becomes true.
Output cast(Input x, DType dtype);
/// Converts `x` to the dtype of `T`.
template <Element T>
Output cast(Input x) {
  return cast(x, dtype_of<T>);
}

}  // namespace symgrad
