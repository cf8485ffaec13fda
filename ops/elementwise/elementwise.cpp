#include "elementwise.hpp"

#include <algorithm>

#include "../../autodiff/graph/add_node.hpp"
#include "map_ops.hpp"
#include "short_floats.hpp"

namespace symgrad {

using detail::apply_map;
using detail::map_of;

namespace {

// Returns the 16-bit operand if the op combines it with a C++ number that 16 bits would round, and otherwise null. Such
// an op is computed in float32, since 1e-8 would even become 0.
const Output* operand_too_short(const OpDef& op, std::span<const Input* const> operands) {
  const auto is_short = [](const Input* x) {
    return x->value() != nullptr && detail::is_short_float(x->value()->dtype());
  };
  const auto found = std::ranges::find_if(operands, is_short);
  if (found == operands.end() || op.signature.outputs()[0].variable.empty()) return nullptr;
  const auto is_rounded = [dtype = (*found)->dtype()](const Input* x) {
    if (x->has_dtype() || x->dtype() == DType::boolean) return false;
    return !detail::same_bits(x->constant(dtype).cast(DType::float32), x->constant(DType::float32));
  };
  const auto fits = [&](const Input* x) { return !x->has_dtype() || x->dtype() == (*found)->dtype(); };
  return std::ranges::any_of(operands, is_rounded) && std::ranges::all_of(operands, fits) ? (*found)->value() : nullptr;
}

}  // namespace

Output detail::apply_map_to(std::string_view op_name, std::span<const Input* const> operands) {
  const OpDef& op = map_op(op_name);
  const Output* model = operand_too_short(op, operands);
  if (model == nullptr) return apply_for_value(op, operands);
  Outputs wide;
  for (const Input* operand : operands) wide.push_back(widened_like(*operand, *model));
  return cast(apply_op(op, wide)[0], model->dtype());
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
