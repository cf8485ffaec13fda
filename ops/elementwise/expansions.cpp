#include "expansions.hpp"

#include <limits>

#include "../../autodiff/graph/node_data.hpp"
#include "../special/special_expansions.hpp"
#include "activation_constants.hpp"
#include "apply_map.hpp"
#include "check.hpp"
#include "elementwise.hpp"

namespace symgrad::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A function of the first two operands; a unary op has its one operand twice.
using Formula = Output (*)(const Output& x, const Output& y);
using X = const Output&;

// Checks for a divisor of zero. A known divisor gets no check node, which would hide it from the shape rules, and with
// it a quotient of extents.
Output divisor(X y) {
  const std::vector<Extent>& known = type_of(y).values;
  const auto is_safe = [](Extent each) { return each.is_known() && !(each == 0); };
  if (!known.empty() && std::ranges::all_of(known, is_safe)) return y;
  return checked(y, not_equal(y, 0), "integer division by zero");
}

Output integer_quotient(X x, X y) { return apply_map("UncheckedDiv", {x, divisor(y)}); }

Output expand_floor_div(X x, X y) {
  return is_float(x.dtype()) ? floor(x / y) : apply_map("UncheckedFloorDiv", {x, divisor(y)});
}

Output expand_truncate_div(X x, X y) {
  if (!is_float(x.dtype())) return integer_quotient(x, y);
  const Output quotient = x / y;
  return where(quotient < 0, ceil(quotient), floor(quotient));
}

Output expand_pow(X x, X y) {
  if (is_float(x.dtype())) return pow(x, y);
  return apply_map("UncheckedPow", {x, checked(y, y >= 0, "an integer cannot be raised to a negative power")});
}

// Only an inf or NaN is replaced, so the derivative with respect to a zero x is still y.
Output expand_zero_product(X x, X y) {
  return multiply_no_nan(x, where(logical_or(not_equal(x, 0), is_finite(y)), y, 0));
}

Output expand_over_root_of_squares(X x, X y) {
  const double largest = limits_of(y.dtype()).largest;
  return xdivy(x, maximum(sqrt(minimum(y, largest)), abs(x)));
}

Output gelu_gate(X x) { return sigmoid(x * (2 * gelu_linear + 2 * gelu_cubic * square(x))); }
Output gelu_gate_slope(X x, X gate) { return gate * (1 - gate) * (2 * gelu_linear + 6 * gelu_cubic * square(x)); }
Output normal_cdf(X x) { return apply_map("Ndtr", {x}); }
Output normal_density(X x, X /*cdf*/) { return apply_map("NormalDensity", {x}); }
Output silu_gate(X x) { return sigmoid(x); }
Output silu_gate_slope(X /*x*/, X gate) { return gate * (1 - gate); }
Output mish_gate(X x) { return tanh(apply_map("Softplus", {x})); }
Output mish_gate_slope(X x, X gate) { return (1 - square(gate)) * sigmoid(x); }

template <auto Gate>
Output gated(X x, X /*x*/) {
  return multiply_no_nan(x, Gate(x));
}

template <auto Gate, auto Slope>
Output gated_grad(X dy, X features) {
  const Output x = clip_by_value(features, -gate_limit, gate_limit);
  const Output gate = Gate(x);
  return multiply_no_nan(gate + x * Slope(x, gate), dy);
}

constexpr std::pair<std::string_view, Formula> formulas[] = {
    // For the dtypes that have no loop.
    {"Abs", [](X x, X) { return maximum(x, -x); }},
    {"Sign", [](X x, X) { return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype()); }},
    {"Round", [](X x, X) { return is_float(x.dtype()) ? round(x) : x; }},
    {"RealDiv", [](X x, X y) { return apply_map("Div", {x, y}); }},
    {"FloorMod", [](X x, X y) { return x - floor_div(x, y) * y; }},
    {"TruncateMod", [](X x, X y) { return x - apply_map("TruncateDiv", {x, y}) * y; }},
    {"Pow", expand_pow},
    {"ReluGrad", [](X dy, X x) { return where(x > 0, dy, 0); }},

    // For the ops that have no loop at all.
    {"Div", [](X x, X y) { return is_float(x.dtype()) ? x / y : integer_quotient(x, y); }},
    {"FloorDiv", expand_floor_div},
    {"TruncateDiv", expand_truncate_div},
    {"Reciprocal", [](X x, X) { return 1 / x; }},
    {"Ceil", [](X x, X) { return -floor(-x); }},
    {"SquaredDifference", [](X x, X y) { return square(x - y); }},
    {"Xlogy", [](X x, X y) { return multiply_no_nan(log(y), x); }},
    {"Xlog1py", [](X x, X y) { return multiply_no_nan(log1p(y), x); }},
    {"IsNan", [](X x, X) { return not_equal(x, x); }},
    {"IsInf", [](X x, X) { return equal(abs(x), infinity); }},
    {"IsFinite", [](X x, X) { return abs(x) < infinity; }},
    {"Relu6", [](X x, X) { return minimum(relu(x), 6); }},
    {"Relu6Grad", [](X dy, X x) { return where(logical_and(x > 0, x < 6), dy, 0); }},
    {"Selu", [](X x, X) { return selu_scale * where(x < 0, selu_alpha * expm1(x), x); }},
    {"SeluGrad", [](X dy, X y) { return where(y < 0, y + selu_scale * selu_alpha, selu_scale) * dy; }},
    {"SoftplusGrad", [](X dy, X x) { return multiply_no_nan(sigmoid(x), dy); }},
    {"Softsign", [](X x, X) { return x / (1 + abs(x)); }},
    {"SoftsignGrad", [](X dy, X x) { return xdivy(dy, square(1 + abs(x))); }},

    // For the ops that TensorFlow lacks.
    {"ZeroProduct", expand_zero_product},
    {"OverRootOfSquares", expand_over_root_of_squares},
    {"Gelu", gated<gelu_gate>},
    {"GeluGrad", gated_grad<gelu_gate, gelu_gate_slope>},
    {"GeluErf", gated<normal_cdf>},
    {"GeluErfGrad", gated_grad<normal_cdf, normal_density>},
    {"Silu", gated<silu_gate>},
    {"SiluGrad", gated_grad<silu_gate, silu_gate_slope>},
    {"Mish", gated<mish_gate>},
    {"MishGrad", gated_grad<mish_gate, mish_gate_slope>}};

constexpr const char* unary = "x: T -> y: T";
constexpr const char* binary = "x: T, y: T -> z: T";
constexpr const char* test = "x: T -> y: bool";
constexpr const char* activation = "features: T -> activations: T";
constexpr const char* from_features = "gradients: T, features: T -> backprops: T";

// An op that multiplies its first operand, the incoming gradient, by a derivative.
constexpr MapOp gradient_op(const char* name, const char* arguments, const char* dtypes, std::uint8_t zero_guards = 0) {
  return {name, arguments, dtypes, /*broadcasts=*/false, zero_guards, /*factors=*/0b01};
}

constexpr MapOp ops_without_loops[] = {
    {.name = "Div", .arguments = binary, .dtypes = "number", .factors = 0b01},
    {.name = "FloorDiv", .arguments = binary, .dtypes = "number", .on_extents = floor_quotient},
    {"TruncateDiv", binary, "number"},
    {"Reciprocal", unary, "signed"},
    {"Ceil", unary, "float"},
    {"SquaredDifference", binary, "signed"},
    {.name = "Xlogy", .arguments = binary, .dtypes = "float", .factors = 0b01},
    {.name = "Xlog1py", .arguments = binary, .dtypes = "float", .factors = 0b01},
    {"IsNan", test, "float"},
    {"IsInf", test, "float"},
    {"IsFinite", test, "float"},
    {"Relu6", activation, "number"},
    {"Selu", activation, "float"},
    {"Softsign", activation, "float"},
    gradient_op("Relu6Grad", from_features, "number"),
    gradient_op("SeluGrad", "gradients: T, outputs: T -> backprops: T", "float"),
    gradient_op("SoftplusGrad", from_features, "float", /*zero_guards=*/0b01),
    gradient_op("SoftsignGrad", from_features, "float", /*zero_guards=*/0b01)};

}  // namespace

std::span<const MapOp> expanded_ops() { return ops_without_loops; }

std::function<Outputs(const Node&)> expansion_for(const MapOp& op) {
  for (const auto& [name, formula] : formulas) {
    if (name != op.name) continue;
    return [formula = formula, broadcasts = op.broadcasts](const Node& node) {
      const Outputs in = node.inputs();
      return Outputs{formula(broadcasts ? in.front() : scalar_or_shaped_like(in.front(), in.back()), in.back())};
    };
  }
  return special_expansion_for(op.name);
}

}  // namespace symgrad::detail
