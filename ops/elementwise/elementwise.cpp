#include "elementwise.hpp"

#include "../../autodiff/graph/op_def.hpp"
#include "map_ops.hpp"

namespace symgrad {

using detail::apply_map;

Output detail::apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs) {
  return apply_op(map_op(op_name), operands, std::move(attrs))[0];
}

Output operator+(Input x, Input y) { return apply_map("AddV2", {x, y}); }
Output operator-(Input x, Input y) { return apply_map("Sub", {x, y}); }
Output operator*(Input x, Input y) { return apply_map("Mul", {x, y}); }
Output operator/(Input x, Input y) { return apply_map("RealDiv", {x, y}); }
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

Output where(Input condition, Input then, Input otherwise) {
  return apply_map("SelectV2", {condition, then, otherwise});
}

Output cast(Input x, DType dtype) {
  const Output value = x.output();
  return value.dtype() == dtype ? value : apply_map("Cast", {value}, {{"DstT", dtype}});
}

}  // namespace symgrad
