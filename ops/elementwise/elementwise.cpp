#include "elementwise.hpp"

#include "../../autodiff/graph/add_node.hpp"
#include "apply_map.hpp"
#include "map_ops.hpp"

namespace symgrad {
namespace {

using detail::apply_map;

// As `apply_map`, but it copies no operand, since scalar code calls it very often.
Output map_of(std::string_view op_name, const std::same_as<Input> auto&... operands) {
  const Input* const inputs[] = {&operands...};
  return detail::apply_for_value(detail::map_op(op_name), inputs);
}

}  // namespace

Output detail::apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs) {
  return apply_op(map_op(op_name), operands, std::move(attrs))[0];
}

Output operator+(Input x, Input y) { return map_of("AddV2", x, y); }
Output operator-(Input x, Input y) { return map_of("Sub", x, y); }
Output operator*(Input x, Input y) { return map_of("Mul", x, y); }

// TensorFlow has no RealDiv kernel for integers.
Output operator/(Input x, Input y) {
  return map_of(is_float((x.has_dtype() ? x : y).dtype()) ? "RealDiv" : "Div", x, y);
}

Output& operator+=(Output& x, Input y) { return x = x + y; }
Output& operator-=(Output& x, Input y) { return x = x - y; }
Output& operator*=(Output& x, Input y) { return x = x * y; }
Output& operator/=(Output& x, Input y) { return x = x / y; }

// FloorDiv rounds a quotient of floats before it takes the floor, so one that is just below a whole number becomes that
// number. The remainder is exact, and is then nearly all of y.
Output floor_div(Input x, Input y) {
  Output quotient = map_of("FloorDiv", x, y);
  if (!is_float(quotient.dtype())) return quotient;
  const Output divisor = y.output_like(quotient);
  const Output is_whole = logical_and(equal(x / divisor, quotient), equal(quotient - (quotient - 1), 1));
  const Output was_rounded_up = logical_and(is_whole, 2 * abs(floor_mod(x, divisor)) >= abs(divisor));
  return where(was_rounded_up, quotient - 1, quotient);
}

Output floor_mod(Input x, Input y) { return map_of("FloorMod", x, y); }
Output pow(Input x, Input y) { return map_of("Pow", x, y); }
Output squared_difference(Input x, Input y) { return map_of("SquaredDifference", x, y); }
Output xlogy(Input x, Input y) { return map_of("Xlogy", x, y); }
Output xlog1py(Input x, Input y) { return map_of("Xlog1py", x, y); }
Output atan2(Input y, Input x) { return map_of("Atan2", y, x); }
Output polygamma(Input order, Input x) { return map_of("Polygamma", order, x); }
Output divide_no_nan(Input x, Input y) { return map_of("DivNoNan", x, y); }
Output maximum(Input x, Input y) { return map_of("Maximum", x, y); }
Output minimum(Input x, Input y) { return map_of("Minimum", x, y); }
Output multiply_no_nan(Input x, Input y) { return map_of("MulNoNan", x, y); }
Output zero_product(Input x, Input y) { return map_of("ZeroProduct", x, y); }
Output xdivy(Input x, Input y) { return map_of("Xdivy", x, y); }

Output operator<(Input x, Input y) { return map_of("Less", x, y); }
Output operator<=(Input x, Input y) { return map_of("LessEqual", x, y); }
Output operator>(Input x, Input y) { return map_of("Greater", x, y); }
Output operator>=(Input x, Input y) { return map_of("GreaterEqual", x, y); }
Output equal(Input x, Input y) { return map_of("Equal", x, y); }
Output not_equal(Input x, Input y) { return map_of("NotEqual", x, y); }
Output logical_and(Input x, Input y) { return map_of("LogicalAnd", x, y); }
Output logical_or(Input x, Input y) { return map_of("LogicalOr", x, y); }

Output operator-(Input x) { return map_of("Neg", x); }
Output logical_not(Input x) { return map_of("LogicalNot", x); }
Output exp(Input x) { return map_of("Exp", x); }
Output log(Input x) { return map_of("Log", x); }
Output sqrt(Input x) { return map_of("Sqrt", x); }
Output square(Input x) { return map_of("Square", x); }
Output tanh(Input x) { return map_of("Tanh", x); }
Output sigmoid(Input x) { return map_of("Sigmoid", x); }
Output relu(Input x) { return map_of("Relu", x); }
Output abs(Input x) { return map_of("Abs", x); }
Output reciprocal(Input x) { return map_of("Reciprocal", x); }
Output rsqrt(Input x) { return map_of("Rsqrt", x); }
Output expm1(Input x) { return map_of("Expm1", x); }
Output log1p(Input x) { return map_of("Log1p", x); }
Output sin(Input x) { return map_of("Sin", x); }
Output cos(Input x) { return map_of("Cos", x); }
Output tan(Input x) { return map_of("Tan", x); }
Output asin(Input x) { return map_of("Asin", x); }
Output acos(Input x) { return map_of("Acos", x); }
Output atan(Input x) { return map_of("Atan", x); }
Output sinh(Input x) { return map_of("Sinh", x); }
Output cosh(Input x) { return map_of("Cosh", x); }
Output asinh(Input x) { return map_of("Asinh", x); }
Output acosh(Input x) { return map_of("Acosh", x); }
Output atanh(Input x) { return map_of("Atanh", x); }
Output erf(Input x) { return map_of("Erf", x); }
Output erfc(Input x) { return map_of("Erfc", x); }
Output lgamma(Input x) { return map_of("Lgamma", x); }
Output digamma(Input x) { return map_of("Digamma", x); }
Output sign(Input x) { return map_of("Sign", x); }
Output floor(Input x) { return map_of("Floor", x); }
Output ceil(Input x) { return map_of("Ceil", x); }
Output round(Input x) { return map_of("Round", x); }
Output is_nan(Input x) { return map_of("IsNan", x); }
Output is_inf(Input x) { return map_of("IsInf", x); }
Output is_finite(Input x) { return map_of("IsFinite", x); }

Output clip_by_value(Input x, Input low, Input high) { return maximum(minimum(x, high), low); }

Output where(Input condition, Input then, Input otherwise) { return map_of("SelectV2", condition, then, otherwise); }

Output cast(Input x, DType dtype) {
  Output value = x.output();
  if (value.dtype() == dtype) return value;
  return apply_map("Cast", {value}, {{"DstT", dtype}});
}

}  // namespace symgrad
