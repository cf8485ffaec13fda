#include "simplify_rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "../../autodiff/graph/core_ops.hpp"
#include "../array/shape.hpp"
#include "elementwise.hpp"

namespace symgrad::detail {
namespace {

using Rule = std::optional<Output> (*)(const Outputs& in, const Output& out);

// True for a view that makes no check in the run, whatever its unknown extents turn out to be.
bool only_rearranges(const Output& value) {
  const Node node = value.node();
  const std::string& op = node.op_type();
  if (op != "BroadcastTo" && op != "Reshape" && op != "ExpandDims" && op != "Squeeze" && op != "Transpose")
    return false;
  const Extents& from = type_of(node.inputs()[0]).shape;
  const Extents& to = type_of(value).shape;
  if (op != "BroadcastTo") return product(from) == product(to);
  const auto fits = [](Extent a, Extent b) { return a == 1 || a == b; };
  return std::equal(from.begin(), from.end(), to.end() - from.size(), fits);
}

// As `is_uniformly`, also for unknown extents, which the seed of a gradient often has.
bool repeats_number(Output value, double number) {
  while (only_rearranges(value)) value = value.node().inputs()[0];
  return is_uniformly(value, number);
}

// `operand`, if `other` is `neutral` everywhere and broadcasting adds nothing to it.
std::optional<Output> unless_neutral(const Output& operand, const Output& other, double neutral, const Output& out) {
  if (!repeats_number(other, neutral) || !(type_of(operand).shape == type_of(out).shape)) return {};
  return other.shape().elements() == 1 || type_of(other).shape == type_of(out).shape ? std::optional(operand)
                                                                                     : std::nullopt;
}

template <int Neutral>
std::optional<Output> drop_right(const Outputs& in, const Output& out) {
  return unless_neutral(in[0], in[1], Neutral, out);
}

template <int Neutral>
std::optional<Output> drop_either(const Outputs& in, const Output& out) {
  const std::optional<Output> left = drop_right<Neutral>(in, out);
  return left ? left : unless_neutral(in[1], in[0], Neutral, out);
}

std::optional<Output> simplify_add(const Outputs& in, const Output& out) {
  if (in[1].node().op_type() == "Neg") return in[0] - in[1].node().inputs()[0];
  if (in[0].node().op_type() == "Neg") return in[1] - in[0].node().inputs()[0];
  return drop_either<0>(in, out);
}

std::optional<Output> simplify_sub(const Outputs& in, const Output& out) {
  if (in[1].node().op_type() == "Neg") return in[0] + in[1].node().inputs()[0];
  return drop_right<0>(in, out);
}

std::optional<double> finite_scalar(const Output& x) {
  const Tensor* constant = constant_of(x);
  if (constant == nullptr || constant->shape().rank() > 0 || !is_float(x.dtype())) return {};
  const double value = element_as_double(*constant, 0);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

/// A value as a constant times another.
struct Scaled {
  double factor;
  Output rest;
};

Scaled as_scaled(const Output& x) {
  const Node node = x.node();
  if (node.op_type() == "Neg") return {-1, node.inputs()[0]};
  for (int i = 0; i < 2 && node.op_type() == "Mul"; ++i) {
    if (const std::optional<double> factor = finite_scalar(node.inputs()[i])) return {*factor, node.inputs()[1 - i]};
  }
  return {1, x};
}

// Gradients leave signs, and constants that cancel, such as the 2 and the half from x² / 2. A sign moves outwards until
// a constant, a sum or another sign takes it. Other factors stay where they are, since they may prevent an overflow.
std::optional<Output> simplify_product(const Outputs& in, const Output& out) {
  if (const std::optional<Output> rest = drop_either<1>(in, out); rest || !is_float(out.dtype())) return rest;
  const std::array parts = {as_scaled(in[0]), as_scaled(in[1])};
  const bool is_guarded = out.node().op_type() != "Mul";
  if (is_guarded && finite_scalar(in[0])) return in[0] * in[1];
  for (int i = 0; i < 2 && !is_guarded; ++i) {
    if (finite_scalar(in[i]) && parts[1 - i].factor == -1) return -in[i] * parts[1 - i].rest;
  }
  const double factor = parts[0].factor * parts[1].factor;
  const auto is_plain = [](const Output& x) { return as_scaled(x).factor == 1; };
  const bool cancels = std::abs(factor) == 1 && !std::ranges::all_of(in, is_plain);
  if (!cancels || !is_plain(parts[0].rest) || !is_plain(parts[1].rest)) return {};
  const Output product = apply_op(out.node().op(), {parts[0].rest, parts[1].rest})[0];
  return factor < 0 ? -product : product;
}

std::optional<Output> simplify_neg(const Outputs& in, const Output& /*out*/) {
  return in[0].node().op_type() == "Neg" ? std::optional(in[0].node().inputs()[0]) : std::nullopt;
}

std::optional<Output> simplify_cast(const Outputs& in, const Output& out) {
  return in[0].dtype() == out.dtype() ? std::optional(in[0]) : std::nullopt;
}

// Small constant exponents, which are also what the gradient of such a power has.
std::optional<Output> simplify_pow(const Outputs& in, const Output& out) {
  const Output& x = in[0];
  if (!is_float(x.dtype())) return {};
  const auto is_exponent = [&](double exponent) { return unless_neutral(x, in[1], exponent, out).has_value(); };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto root = [&] { return where(equal(x, -infinity), infinity, abs(sqrt(x))); };
  if (is_exponent(1)) return x;
  if (is_exponent(2)) return square(x);
  if (is_exponent(3)) return square(x) * x;
  if (is_exponent(4)) return square(square(x));
  if (is_exponent(-1)) return 1 / x;
  if (is_exponent(-2)) return square(1 / x);
  if (is_exponent(0.5)) return root();
  if (is_exponent(-0.5)) return 1 / root();
  return {};
}

// An op whose operands are all repeated scalars does its work once, and repeats the result.
std::optional<Output> hoist_above_broadcast(const Node& node) {
  Inputs scalars;
  std::optional<Output> shape;
  for (const Output& input : node.inputs()) {
    const bool is_spread = input.node().op_type() == "BroadcastTo" && input.node().inputs()[0].shape().rank() == 0;
    if (!is_spread && input.shape().rank() > 0) return {};
    if (is_spread && !(type_of(input).shape == type_of(node.outputs()[0]).shape)) return {};
    if (is_spread) shape = input.node().inputs()[1];
    scalars.push_back(is_spread ? input.node().inputs()[0] : input);
  }
  if (!shape) return {};
  return broadcast_to(apply_op(node.op(), scalars, Handles::node(node).attrs)[0], *shape);
}

}  // namespace

std::function<std::optional<Outputs>(const SimplifyContext&)> simplify_rule_for(std::string_view op_name) {
  static const std::unordered_map<std::string_view, Rule> rules = {
      {"AddV2", simplify_add},        {"Sub", simplify_sub},           {"Mul", simplify_product},
      {"MulNoNan", simplify_product}, {"ZeroProduct", drop_either<1>}, {"RealDiv", drop_right<1>},
      {"Xdivy", drop_right<1>},       {"Neg", simplify_neg},           {"Cast", simplify_cast},
      {"Pow", simplify_pow}};
  const auto found = rules.find(op_name);
  return [rule = found == rules.end() ? nullptr : found->second](const SimplifyContext& c) -> std::optional<Outputs> {
    std::optional<Output> result = rule != nullptr ? rule(c.node.inputs(), c.node.outputs()[0]) : std::nullopt;
    if (!result) result = hoist_above_broadcast(c.node);
    return result ? std::optional(Outputs{*result}) : std::nullopt;
  };
}

}  // namespace symgrad::detail
