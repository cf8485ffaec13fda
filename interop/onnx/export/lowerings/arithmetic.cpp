// Arithmetic, logic and casts.
#include <cmath>

#include "../../../../autodiff/graph/core_ops.hpp"
#include "../../../../ops/elementwise/elementwise.hpp"
#include "../../dtypes.hpp"
#include "lowerings.hpp"

namespace symgrad::detail::onnx_export {
namespace {

// True for a constant of one element that is finite and not 0.
bool is_nonzero_constant(const Output& x) {
  const Tensor* element = uniform_element(Handles::value(x));
  return element != nullptr && std::isnormal(element_as_double(*element, 0));
}

Output zero_where_zero(const Output& guard, const Output& value) {
  return is_nonzero_constant(guard) ? value : where(equal(guard, 0), 0, value);
}

Output guarded_product(const Output& x, const Output& guard) {
  return is_nonzero_constant(x) ? x * guard : zero_where_zero(guard, x * guard);
}

// Replaces a zero divisor by 1. The file has no check for one, and an engine would trap on it.
Output safe_divisor(const Output& y) { return is_nonzero_constant(y) ? y : where(equal(y, 0), 1, y); }

Output lower_floor_quotient(const Call& c) {
  const Output y = safe_divisor(c.in[1]);
  const auto of_operands = [&](std::string_view op) {
    return onnx_node(op, {c.in[0], y}, {{y.dtype(), type_of(c.out).shape}})[0];
  };
  // Div truncates, while Mod is the remainder of floor division, so the two disagree when the quotient was rounded up.
  // Subtracting the remainder before dividing could overflow.
  const Output quotient = of_operands("Div");
  const Output was_rounded_up = not_equal(c.in[0] - quotient * y, of_operands("Mod"));
  return c.onnx("Sub", {quotient, cast(was_rounded_up, y.dtype())});
}

Output lower_truncate_mod(const Call& c) {
  if (is_float(c.out.dtype())) return c.onnx("Mod", c.in, {{"fmod", std::int64_t{1}}});
  return c.in[0] - c.in[0] / c.in[1] * c.in[1];
}

Output lower_floor_mod(const Call& c) {
  const Output& y = c.in[1];
  if (!is_float(y.dtype())) return c.onnx("Mod", {c.in[0], safe_divisor(y)});
  const Output rest = lower_truncate_mod(c);
  return where(logical_and(not_equal(rest, 0), not_equal(rest < 0, y < 0)), rest + y, rest);
}

Output lower_cast(const Call& c) {
  // symgrad's cast from a float to uint8 wraps around, so it goes through int32.
  const bool wraps = is_float(c.in[0].dtype()) && c.out.dtype() == DType::uint8;
  return c.onnx("Cast", {wraps ? cast<std::int32_t>(c.in[0]) : c.in[0]}, {{"to", onnx_dtype(c.out.dtype())}});
}

Output lower_select(const Call& c) {
  if (c.out.dtype() != DType::boolean) return c.onnx("Where");
  return logical_or(logical_and(c.in[0], c.in[1]), logical_and(logical_not(c.in[0]), c.in[2]));
}

// ONNX Runtime's Max and Min of int64 go wrong from 2^31 on, which extents stay below.
Output extreme_of_two(const Call& c, const char* type, const Output& takes_first) {
  const bool may_be_large = c.out.dtype() == DType::int64 && type_of(c.out).values.empty();
  return may_be_large ? where(takes_first, c.in[0], c.in[1]) : c.onnx(type);
}

Output lower_round(const Call& c) { return is_float(c.out.dtype()) ? c.onnx("Round") : c.in[0]; }

Output first_input(const Call& c) { return c.in[0]; }

}  // namespace

std::span<const NamedLowering> arithmetic_lowerings() {
  using C = const Call&;
  static const NamedLowering table[] = {
      {"Add", +[](C c) { return c.in[0] + c.in[1]; }},
      {"AddV2", "Add"},
      {"Sub", "Sub"},
      {"Mul", "Mul"},
      {"Neg", "Neg"},
      {"Abs", "Abs"},
      {"Sign", "Sign"},
      {"Maximum", +[](C c) { return extreme_of_two(c, "Max", c.in[0] > c.in[1]); }},
      {"Minimum", +[](C c) { return extreme_of_two(c, "Min", c.in[0] < c.in[1]); }},
      {"Floor", "Floor"},
      {"Ceil", "Ceil"},
      {"Round", lower_round},
      {"Rint", lower_round},
      {"Pow", "Pow"},
      {"Square", +[](C c) { return c.in[0] * c.in[0]; }},
      {"RealDiv", +[](C c) { return is_float(c.out.dtype()) ? c.onnx("Div") : c.expanded(); }},
      {"UncheckedDiv", +[](C c) { return c.onnx("Div", {c.in[0], safe_divisor(c.in[1])}); }},
      {"UncheckedFloorDiv", lower_floor_quotient},
      {"FloorMod", lower_floor_mod},
      {"TruncateMod", lower_truncate_mod},
      {"Mod", lower_truncate_mod},
      {"MulNoNan", +[](C c) { return guarded_product(c.in[0], c.in[1]); }},
      {"ZeroProduct", +[](C c) { return zero_where_zero(c.in[0], guarded_product(c.in[0], c.in[1])); }},
      {"Xdivy",
       +[](C c) {
         return is_nonzero_constant(c.in[1]) ? c.in[0] / c.in[1] : zero_where_zero(c.in[0], c.in[0] / c.in[1]);
       }},
      {"DivNoNan", +[](C c) { return zero_where_zero(c.in[1], c.in[0] / c.in[1]); }},
      {"Less", "Less"},
      {"LessEqual", "LessOrEqual"},
      {"Greater", "Greater"},
      {"GreaterEqual", "GreaterOrEqual"},
      {"Equal", "Equal"},
      {"NotEqual", +[](C c) { return logical_not(equal(c.in[0], c.in[1])); }},
      {"LogicalAnd", "And"},
      {"LogicalOr", "Or"},
      {"LogicalNot", "Not"},
      {"IsNan", "IsNaN"},
      {"IsInf", "IsInf"},
      {"SelectV2", lower_select},
      {"Cast", lower_cast},
      {"Identity", first_input},
      {"StopGradient", first_input},
      {"After", first_input}};
  return table;
}

}  // namespace symgrad::detail::onnx_export
