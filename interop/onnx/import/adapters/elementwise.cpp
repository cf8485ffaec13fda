#include "../../../../autodiff/io/context.hpp"
#include "../../../../ops/array/gather.hpp"
#include "../../../../ops/array/join.hpp"
#include "../../../../ops/elementwise/apply_map.hpp"
#include "../../../../ops/nn/activations.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

template <Output (*function)(Input)>
Output unary(OnnxNode& n) {
  return function(n[0]);
}

template <Output (*function)(Input, Input)>
Output binary(OnnxNode& n) {
  return function(n[0], n[1]);
}

template <Output (*function)(Input, Input)>
Output of_all_inputs(OnnxNode& n) {
  Output result = n[0];
  for (int i = 1; i < n.input_count(); ++i) result = function(result, n[i]);
  return result;
}

Output sum_of(Input x, Input y) { return x + y; }
Output times(Input x, Input y) { return x * y; }

bool has_non_negative_operands(const OnnxNode& n) {
  return n.known().is_never_negative(n[0]) && n.known().is_never_negative(n[1]);
}

template <Output (*function)(Input, Input)>
Output noting_non_negative(OnnxNode& n) {
  const Output result = function(n[0], n[1]);
  if (has_non_negative_operands(n)) n.known().note_never_negative(result);
  return result;
}

// For non-negative operands, truncating division equals floor division, which shape inference can evaluate.
Output import_div(OnnxNode& n) {
  return has_non_negative_operands(n) ? noting_non_negative<symgrad::floor_div>(n) : n[0] / n[1];
}

Output import_mod(OnnxNode& n) {
  return n.flag("fmod") ? apply_map("TruncateMod", {n[0], n[1]}) : noting_non_negative<floor_mod>(n);
}

// The exponent may have another dtype, and must not be rounded to that of an integer or 16-bit base.
Output import_pow(OnnxNode& n) {
  const DType dtype = n[0].dtype();
  if (n[1].dtype() == dtype) return pow(n[0], n[1]);
  const DType working = !is_float(dtype) && is_float(n[1].dtype()) ? DType::float64 : arithmetic_dtype(dtype);
  return cast(pow(cast(n[0], working), cast(n[1], working)), dtype);
}

// TorchScript compares a shape with -1 before it expands to it. The answer is known although the batch size is not.
Output import_equal(OnnxNode& n) {
  const Output result = equal(n[0], n[1]);
  const std::vector<Extent>& a = type_of(n[0]).values;
  const std::vector<Extent>& b = type_of(n[1]).values;
  const std::int64_t count = result.shape().elements();
  const auto fits = [&](const std::vector<Extent>& values) {
    return values.size() == 1 || std::ssize(values) == count;
  };
  if (a.empty() || b.empty() || !fits(a) || !fits(b)) return result;
  const auto is_below = [&](Extent x, Extent y) { return known_less(x, 0) && n.known().is_never_negative(y); };
  std::vector<bool> truths;
  for (std::int64_t i = 0; i < count; ++i) {
    const Extent x = a[i % a.size()];
    const Extent y = b[i % b.size()];
    if (x.is_opaque() || y.is_opaque()) return result;
    if (!(x == y) && !(x.is_known() && y.is_known()) && !is_below(x, y) && !is_below(y, x)) return result;
    truths.push_back(x == y);
  }
  return n.graph().constant(Tensor::from(truths, result.shape()));
}

// With a constant condition, a `Where` on extents is built as a gather, which shape inference can evaluate.
Output import_where(OnnxNode& n) {
  const Output result = where(n[0], n[1], n[2]);
  const std::int64_t count = result.shape().elements();
  const bool is_short_list = is_index(result.dtype()) && rank_of(result) <= 1 && count > 0 &&
                             2 * count <= ValueType::most_values && n[0].shape() == result.shape();
  const std::optional<Tensor> choices = is_short_list ? n.known().take(n[0]) : std::nullopt;
  if (!choices) return result;
  Integers places;
  for (std::int64_t i = 0; i < count; ++i) places.push_back(elements_of<bool>(*choices)[i] ? i : count + i);
  const auto list = [&](int input) {
    const Output x = n[input];
    return x.shape() == Shape{count} ? x : stack(std::vector<Input>(count, reshape(x, Shape())));
  };
  return gather(concat({list(1), list(2)}, 0), Tensor::from(places, result.shape()));
}

Output import_clip(OnnxNode& n) {
  const auto bound = [&](std::string_view name, int input) -> std::optional<Output> {
    if (n.has(name)) return Input(n.number(name)).output_like(n[0]);
    return n.has_input(input) ? std::optional(n.scalar(input)) : std::nullopt;
  };
  const std::optional<Output> low = bound("min", 1);
  const std::optional<Output> high = bound("max", 2);
  if (low && high) return clip_by_value(n[0], minimum(*low, *high), *high);
  return low ? maximum(n[0], *low) : high ? minimum(n[0], *high) : n[0];
}

Output import_is_inf(OnnxNode& n) {
  const bool positive = n.flag("detect_positive", true);
  if (positive != n.flag("detect_negative", true)) return logical_and(is_inf(n[0]), positive ? n[0] > 0 : n[0] < 0);
  return positive ? is_inf(n[0]) : logical_and(is_inf(n[0]), false);
}

// The exponential's operand is clamped to 0, since an overflow in the unselected branch could spoil the gradient.
Output exponential_linear(const Output& x, double alpha, double inner_scale) {
  if (alpha == 1 && inner_scale == 1) return elu(x);
  return where(x > 0, x, alpha * expm1(minimum(x, 0) * inner_scale));
}

Output import_gelu(OnnxNode& n) {
  const std::string form = n.text("approximate", "none");
  if (form != "none" && form != "tanh") fail("approximate must be none or tanh, not {}", quote(form));
  return form == "tanh" ? gelu(n[0]) : gelu_erf(n[0]);
}

Output import_selu(OnnxNode& n) {
  constexpr float alpha = 1.6732632423543772F;
  constexpr float gamma = 1.0507009873554805F;
  if (n.number("alpha", alpha) == alpha && n.number("gamma", gamma) == gamma) return selu(n[0]);
  return n.number("gamma", gamma) * exponential_linear(n[0], n.number("alpha", alpha), 1);
}

Output import_shrink(OnnxNode& n) {
  const double bias = n.number("bias", 0);
  const double limit = n.number("lambd", 0.5);
  const Output x = is_float(n[0].dtype()) ? n[0] : cast<double>(n[0]);
  return cast(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), n[0].dtype());
}

constexpr int many = Adapter::any_count;

constexpr Adapter elementwise_table[] = {
    {"Abs", [](OnnxNode& n) { return n[0].dtype() == DType::uint8 ? n[0] : abs(n[0]); }},
    {"Acos", unary<acos>},
    {"Acosh", unary<acosh>},
    {"Add", noting_non_negative<sum_of>, 2},
    {"And", binary<logical_and>, 2},
    {"Asin", unary<asin>},
    {"Asinh", unary<asinh>},
    {"Atan", unary<atan>},
    {"Atanh", unary<atanh>},
    {"Cast", [](OnnxNode& n) { return cast(n[0], n.dtype("to")); }, 1, "to saturate round_mode", 7, "to"},
    {"CastLike", [](OnnxNode& n) { return cast(n[0], n[1].dtype()); }, 2, "saturate round_mode"},
    {"Ceil", unary<ceil>},
    {"Celu", [](OnnxNode& n) { return exponential_linear(n[0], n.number("alpha", 1), 1 / n.number("alpha", 1)); }, 1,
     "alpha"},
    {"Clip", import_clip, 3, "min max"},
    {"Cos", unary<cos>},
    {"Cosh", unary<cosh>},
    {"Div", import_div, 2},
    {"Elu", [](OnnxNode& n) { return exponential_linear(n[0], n.number("alpha", 1), 1); }, 1, "alpha"},
    {"Equal", import_equal, 2},
    {"Erf", unary<erf>},
    {"Exp", unary<exp>},
    {"Floor", unary<floor>},
    {"Gelu", import_gelu, 1, "approximate"},
    {"Greater", [](OnnxNode& n) { return n[0] > n[1]; }, 2},
    {"GreaterOrEqual", [](OnnxNode& n) { return n[0] >= n[1]; }, 2},
    {"IsInf", import_is_inf, 1, "detect_negative detect_positive"},
    {"IsNaN", unary<is_nan>},
    {"LeakyRelu", [](OnnxNode& n) { return leaky_relu(n[0], n.number("alpha", 0.01F)); }, 1, "alpha"},
    {"Less", [](OnnxNode& n) { return n[0] < n[1]; }, 2},
    {"LessOrEqual", [](OnnxNode& n) { return n[0] <= n[1]; }, 2},
    {"Log", unary<log>},
    {"Max", of_all_inputs<maximum>, many},
    {"Mean", [](OnnxNode& n) { return of_all_inputs<sum_of>(n) / n.input_count(); }, many},
    {"Min", of_all_inputs<minimum>, many},
    {"Mod", import_mod, 2, "fmod"},
    {"Mul", noting_non_negative<times>, 2},
    {"Neg", [](OnnxNode& n) { return -n[0]; }},
    {"Not", unary<logical_not>},
    {"Or", binary<logical_or>, 2},
    {"Pow", import_pow, 2},
    {"Reciprocal", unary<reciprocal>},
    {"Relu", [](OnnxNode& n) { return is_float(n[0].dtype()) ? relu(n[0]) : maximum(n[0], 0); }},
    {"Round", unary<round>},
    {"Selu", import_selu, 1, "alpha gamma"},
    {"Shrink", import_shrink, 1, "bias lambd"},
    {"Sigmoid", unary<sigmoid>},
    {"Sign", [](OnnxNode& n) { return n[0].dtype() == DType::uint8 ? minimum(n[0], 1) : sign(n[0]); }},
    {"Sin", unary<sin>},
    {"Sinh", unary<sinh>},
    {"Softplus", unary<softplus>},
    {"Softsign", unary<softsign>},
    {"Sqrt", unary<sqrt>},
    {"Sub", [](OnnxNode& n) { return n[0] - n[1]; }, 2},
    {"Sum", of_all_inputs<sum_of>, many},
    {"Swish",
     [](OnnxNode& n) { return n.number("alpha", 1) == 1 ? silu(n[0]) : n[0] * sigmoid(n.number("alpha") * n[0]); }, 1,
     "alpha"},
    {"Tan", unary<tan>},
    {"Tanh", unary<tanh>},
    {"ThresholdedRelu", [](OnnxNode& n) { return where(n[0] > n.number("alpha", 1), n[0], 0); }, 1, "alpha"},
    {"Where", import_where, 3},
    {"Xor", binary<not_equal>, 2},
};

}  // namespace

Adapters elementwise_adapters() { return elementwise_table; }

}  // namespace symgrad::detail::onnx_import
