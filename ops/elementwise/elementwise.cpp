#include "elementwise.hpp"

#include "../../autodiff/graph/add_node.hpp"
#include "map_ops.hpp"

namespace symgrad {

using detail::apply_map;
using detail::map_of;

Output detail::apply_map_to(std::string_view op_name, std::span<const Input* const> operands) {
  return apply_for_value(map_op(op_name), operands);
}

Output detail::apply_map(std::string_view op_name, const Inputs& operands, Attrs attrs) {
  return apply_op(map_op(op_name), operands, std::move(attrs))[0];
}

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

Output clip_by_value(Input x, Input low, Input high) { return maximum(minimum(x, high), low); }

Output cast(Input x, DType dtype) {
  Output value = x.output();
  if (value.dtype() == dtype) return value;
  return apply_map("Cast", {value}, {{"DstT", dtype}});
}

}  // namespace symgrad
