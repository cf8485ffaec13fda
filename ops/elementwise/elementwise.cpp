#include "elementwise.hpp"

#include "../../autodiff/graph/op_def.hpp"
#include "apply_map.hpp"
#include "map_ops.hpp"

namespace symgrad {

using detail::apply_map;

Output detail::apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs) {
  return apply_op(map_op(op_name), operands, std::move(attrs))[0];
}

Output operator+(Input x, Input y) { return apply_map("AddV2", {x, y}); }
Output operator-(Input x, Input y) { return apply_map("Sub", {x, y}); }
Output operator*(Input x, Input y) { return apply_map("Mul", {x, y}); }

// TensorFlow has no RealDiv kernel for integers.
Output operator/(Input x, Input y) {
  return apply_map(is_float((x.has_dtype() ? x : y).dtype()) ? "RealDiv" : "Div", {x, y});
}

Output& operator+=(Output& x, Input y) { return x = x + y; }
Output& operator-=(Output& x, Input y) { return x = x - y; }
Output& operator*=(Output& x, Input y) { return x = x * y; }
Output& operator/=(Output& x, Input y) { return x = x / y; }

// FloorDiv rounds a quotient of floats before it takes the floor, so one that is just below a whole number becomes that
// number. The remainder is exact, and is then nearly all of y.
Output floor_div(Input x, Input y) {
  Output quotient = apply_map("FloorDiv", {x, y});
  if (!is_float(quotient.dtype())) return quotient;
  const Output divisor = y.output_like(quotient);
  const Output is_whole = logical_and(equal(x / divisor, quotient), equal(quotient - (quotient - 1), 1));
  const Output was_rounded_up = logical_and(is_whole, 2 * abs(floor_mod(x, divisor)) >= abs(divisor));
  return where(was_rounded_up, quotient - 1, quotient);
}

Output floor_mod(Input x, Input y) { return apply_map("FloorMod", {x, y}); }
Output pow(Input x, Input y) { return apply_map("Pow", {x, y}); }
Output squared_difference(Input x, Input y) { return apply_map("SquaredDifference", {x, y}); }
Output xlogy(Input x, Input y) { return apply_map("Xlogy", {x, y}); }
Output xlog1py(Input x, Input y) { return apply_map("Xlog1py", {x, y}); }
Output atan2(Input y, Input x) { return apply_map("Atan2", {y, x}); }
Output polygamma(Input order, Input x) { return apply_map("Polygamma", {order, x}); }
Output divide_no_nan(Input x, Input y) { return apply_map("DivNoNan", {x, y}); }
Output maximum(Input x, Input y) { return apply_map("Maximum", {x, y}); }
Output minimum(Input x, Input y) { return apply_map("Minimum", {x, y}); }
Output multiply_no_nan(Input x, Input y) { return apply_map("MulNoNan", {x, y}); }
Output zero_product(Input x, Input y) { return apply_map("ZeroProduct", {x, y}); }
Output xdivy(Input x, Input y) { return apply_map("Xdivy", {x, y}); }

Output operator<(Input x, Input y) { return apply_map("Less", {x, y}); }
Output operator<=(Input x, Input y) { return apply_map("LessEqual", {x, y}); }
Output operator>(Input x, Input y) { return apply_map("Greater", {x, y}); }
Output operator>=(Input x, Input y) { return apply_map("GreaterEqual", {x, y}); }
Output equal(Input x, Input y) { return apply_map("Equal", {x, y}); }
Output not_equal(Input x, Input y) { return apply_map("NotEqual", {x, y}); }
Output logical_and(Input x, Input y) { return apply_map("LogicalAnd", {x, y}); }
Output logical_or(Input x, Input y) { return apply_map("LogicalOr", {x, y}); }

Output operator-(Input x) { return apply_map("Neg", {x}); }
Output logical_not(Input x) { return apply_map("LogicalNot", {x}); }
Output exp(Input x) { return apply_map("Exp", {x}); }
Output log(Input x) { return apply_map("Log", {x}); }
Output sqrt(Input x) { return apply_map("Sqrt", {x}); }
Output square(Input x) { return apply_map("Square", {x}); }
Output tanh(Input x) { return apply_map("Tanh", {x}); }
Output sigmoid(Input x) { return apply_map("Sigmoid", {x}); }
Output relu(Input x) { return apply_map("Relu", {x}); }
Output abs(Input x) { return apply_map("Abs", {x}); }
Output reciprocal(Input x) { return apply_map("Reciprocal", {x}); }
Output rsqrt(Input x) { return apply_map("Rsqrt", {x}); }
Output expm1(Input x) { return apply_map("Expm1", {x}); }
Output log1p(Input x) { return apply_map("Log1p", {x}); }
Output sin(Input x) { return apply_map("Sin", {x}); }
Output cos(Input x) { return apply_map("Cos", {x}); }
Output tan(Input x) { return apply_map("Tan", {x}); }
Output asin(Input x) { return apply_map("Asin", {x}); }
Output acos(Input x) { return apply_map("Acos", {x}); }
Output atan(Input x) { return apply_map("Atan", {x}); }
Output sinh(Input x) { return apply_map("Sinh", {x}); }
Output cosh(Input x) { return apply_map("Cosh", {x}); }
Output asinh(Input x) { return apply_map("Asinh", {x}); }
Output acosh(Input x) { return apply_map("Acosh", {x}); }
Output atanh(Input x) { return apply_map("Atanh", {x}); }
Output erf(Input x) { return apply_map("Erf", {x}); }
Output erfc(Input x) { return apply_map("Erfc", {x}); }
Output lgamma(Input x) { return apply_map("Lgamma", {x}); }
Output digamma(Input x) { return apply_map("Digamma", {x}); }
Output sign(Input x) { return apply_map("Sign", {x}); }
Output floor(Input x) { return apply_map("Floor", {x}); }
Output ceil(Input x) { return apply_map("Ceil", {x}); }
Output round(Input x) { return apply_map("Round", {x}); }
Output is_nan(Input x) { return apply_map("IsNan", {x}); }
Output is_inf(Input x) { return apply_map("IsInf", {x}); }
Output is_finite(Input x) { return apply_map("IsFinite", {x}); }

Output clip_by_value(Input x, Input low, Input high) { return maximum(minimum(x, high), low); }

Output where(Input condition, Input then, Input otherwise) {
  return apply_map("SelectV2", {condition, then, otherwise});
}

Output cast(Input x, DType dtype) {
  Output value = x.output();
  if (value.dtype() == dtype) return value;
  return apply_map("Cast", {value}, {{"DstT", dtype}});
}

}  // namespace symgrad
