#include "simplify_rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../../autodiff/graph/short_floats.hpp"
#include "../array/dims.hpp"
#include "../array/shape.hpp"
#include "../array/sink_transposes.hpp"
#include "../array/views.hpp"
#include "elementwise.hpp"
#include "map_ops.hpp"

namespace symgrad::detail {
namespace {

/// The node that a rule looks at. Most rules find nothing to do, so they look at plain values, and make handles only to
/// build something.
struct MapNode {
  GraphData& graph;
  NodeData& node;

  Value in(int i) const { return node.inputs[i]; }
  const ValueType& type() const { return node.outputs[0]; }
  Output handle(Value value) const { return Handles::wrap(graph, value); }
  Output operand(int i) const { return handle(in(i)); }
};

using Rule = std::optional<Output> (*)(const MapNode& map);

bool is_negation(Value value) {
  static const OpDef& op = map_op("Neg");
  return value.node->op == &op;
}

bool is_plain_product(Value value) {
  static const OpDef& op = map_op("Mul");
  return value.node->op == &op;
}

Value first_operand_of(Value value) { return value.node->inputs[0]; }

// As `is_uniformly`, also for unknown extents, which the seed of a gradient often has.
bool repeats_number(Value value, double number) {
  if (!value.node->inputs.empty() && !value.node->op->engine->view) return false;
  while (only_rearranges(value)) value = first_operand_of(value);
  const Tensor* element = uniform_element(value);
  return element != nullptr && element_as_double(*element, 0) == number;
}

// True if operand `i` is `number` everywhere, and broadcasting adds nothing to the other one.
bool operand_equals(const MapNode& map, int i, double number) {
  if (!repeats_number(map.in(i), number) || !(map.in(1 - i).type().shape == map.type().shape)) return false;
  const Extents& shape = map.in(i).type().shape;
  return to_shape(shape).elements() == 1 || shape == map.type().shape;
}

template <int Neutral>
std::optional<Output> drop_right(const MapNode& map) {
  return operand_equals(map, 1, Neutral) ? std::optional(map.operand(0)) : std::nullopt;
}

template <int Neutral>
std::optional<Output> drop_either(const MapNode& map) {
  if (operand_equals(map, 1, Neutral)) return map.operand(0);
  return operand_equals(map, 0, Neutral) ? std::optional(map.operand(1)) : std::nullopt;
}

std::optional<Output> simplify_add(const MapNode& map) {
  if (is_negation(map.in(1))) return map.operand(0) - map.handle(first_operand_of(map.in(1)));
  if (is_negation(map.in(0))) return map.operand(1) - map.handle(first_operand_of(map.in(0)));
  return drop_either<0>(map);
}

std::optional<Output> simplify_sub(const MapNode& map) {
  if (is_negation(map.in(1))) return map.operand(0) + map.handle(first_operand_of(map.in(1)));
  return drop_right<0>(map);
}

std::optional<double> finite_scalar(Value x) {
  const Tensor* constant = constant_of(x);
  if (constant == nullptr || !x.type().shape.empty() || !is_float(x.type().dtype)) return {};
  const double value = element_as_double(*constant, 0);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

/// A value as a constant times another.
struct Scaled {
  double factor;
  Value rest;
};

Scaled as_scaled(Value x) {
  if (is_negation(x)) return {-1, first_operand_of(x)};
  for (int i = 0; i < 2 && is_plain_product(x); ++i) {
    if (const std::optional<double> factor = finite_scalar(x.node->inputs[i])) return {*factor, x.node->inputs[1 - i]};
  }
  return {1, x};
}

// Gradient rules leave negations, and constants that cancel, such as the 2 and the 1/2 from x² / 2. A negation moves
// out of products until a constant, a sum or another negation absorbs it. Other factors stay where they are, since they
// may prevent an overflow.
std::optional<Output> simplify_product(const MapNode& map) {
  if (std::optional<Output> rest = drop_either<1>(map); rest || !is_float(map.type().dtype)) return rest;
  const bool is_guarded = !is_plain_product({&map.node});
  if (is_guarded && finite_scalar(map.in(0))) return map.operand(0) * map.operand(1);
  const std::array parts = {as_scaled(map.in(0)), as_scaled(map.in(1))};
  for (int i = 0; i < 2 && !is_guarded; ++i) {
    if (parts[1 - i].factor == -1 && finite_scalar(map.in(i))) return -map.operand(i) * map.handle(parts[1 - i].rest);
  }
  const double factor = parts[0].factor * parts[1].factor;
  const bool cancels = std::abs(factor) == 1 && (parts[0].factor != 1 || parts[1].factor != 1);
  if (!cancels || as_scaled(parts[0].rest).factor != 1 || as_scaled(parts[1].rest).factor != 1) return {};
  const Output product = apply_op(*map.node.op, {map.handle(parts[0].rest), map.handle(parts[1].rest)})[0];
  return factor < 0 ? -product : product;
}

std::optional<Output> simplify_neg(const MapNode& map) {
  return is_negation(map.in(0)) ? std::optional(map.handle(first_operand_of(map.in(0)))) : std::nullopt;
}

std::optional<Output> simplify_cast(const MapNode& map) {
  if (map.in(0).type().dtype == map.type().dtype) return map.operand(0);
  const NodeData& earlier = *map.in(0).node;
  const bool undoes_widening = is_widening(earlier) && earlier.inputs[0].type().dtype == map.type().dtype;
  return undoes_widening ? std::optional(map.handle(earlier.inputs[0])) : std::nullopt;
}

// Replaces powers with small constant exponents by cheaper ops. The gradient of such a power has one too.
std::optional<Output> simplify_pow(const MapNode& map) {
  const Output x = map.operand(0);
  if (!is_float(x.dtype())) return {};
  const auto is_exponent = [&](double exponent) { return operand_equals(map, 1, exponent); };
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

bool is_scalar(Value value) { return value.type().shape.empty(); }

// The same op, with each operand that is not a scalar replaced by what it is a view of.
Output apply_before_views(const MapNode& map) {
  Inputs sources;
  for (const Value input : map.node.inputs) {
    sources.push_back(map.handle(is_scalar(input) ? input : first_operand_of(input)));
  }
  return apply_op(*map.node.op, sources, map.node.attrs)[0];
}

// If all operands are broadcast scalars, applies the op to the scalars once, and broadcasts the result.
std::optional<Output> hoist_above_broadcast(const MapNode& map) {
  std::optional<Value> shape;
  for (const Value input : map.node.inputs) {
    if (is_scalar(input)) continue;
    const bool is_spread = is_broadcast(input) && is_scalar(first_operand_of(input));
    if (!is_spread || !(input.type().shape == map.type().shape)) return {};
    shape = input.node->inputs[1];
  }
  if (!shape) return {};
  return broadcast_to(apply_before_views(map), map.handle(*shape));
}

std::optional<Output> sink_transposes(const MapNode& map) {
  if (std::ranges::none_of(map.node.inputs, [](Value input) { return permutation_of(input).has_value(); })) return {};
  const std::optional<Outputs> sunk = sink_transposes_of_map(Handles::wrap(map.graph, map.node));
  return sunk ? std::optional(sunk->front()) : std::nullopt;
}

// An operand that is broadcast along a short last axis, as a group's mean is along its channels, would limit the
// kernel's contiguous runs to that length. If the operand is small, this stores it expanded along that axis.
std::optional<Output> materialize_broadcast(const MapNode& map, int i) {
  const bool is_view = is_broadcast(map.in(i)) && only_rearranges(map.in(i));
  const Value source = is_view ? first_operand_of(map.in(i)) : map.in(i);
  const Extents& whole = map.type().shape;
  Extents wide = source.type().shape;
  const int skipped = whole.size() - wide.size();
  int axis = wide.size() - 1;
  for (; axis >= 0 && wide[axis] == 1; --axis) wide[axis] = whole[skipped + axis];
  const Extent row = product(wide, axis + 1);
  if (axis < 0 || !known_less(1, row) || !known_less(row, costs::least_row_elements)) return {};
  Extent repeats = product(Extents(whole.begin(), whole.begin() + skipped));
  for (int outer = 0; outer <= axis; ++outer) {
    if (!(wide[outer] == 1) && !(wide[outer] == whole[skipped + outer])) return {};
    if (wide[outer] == 1) repeats = repeats * whole[skipped + outer];
  }
  if (known_less(repeats, costs::least_repeats)) return {};
  const Output operand = map.handle(source);
  const int first_widened = axis + 1;
  std::vector<Input> extents = dims_of(operand, 0, first_widened);
  for (++axis; axis < wide.size(); ++axis) extents.emplace_back(wide[axis].value());
  const Output copy = apply_op(copy_op(), {broadcast_to(operand, extents)})[0];
  if (!is_view) return copy;
  // The view may still have an extent of 1 where the copy has been expanded.
  std::vector<Input> view = dims_of(map.handle(map.in(i)));
  std::copy(extents.begin() + first_widened, extents.end(), view.end() - (wide.size() - first_widened));
  return broadcast_to(copy, view);
}

std::optional<Output> materialize_broadcasts(const MapNode& map) {
  if (has_at_most(map.type(), costs::most_unarranged_elements)) return {};
  for (int i = 0; i < map.node.input_count(); ++i) {
    const std::optional<Output> wide = materialize_broadcast(map, i);
    if (!wide) continue;
    Outputs operands = Handles::wrap(map.graph, map.node.inputs);
    operands[i] = *wide;
    return apply_op(*map.node.op, operands, map.node.attrs)[0];
  }
  return {};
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
    const MapNode map = {Handles::graph(c.node), Handles::node(c.node)};
    std::optional<Output> result = rule != nullptr ? rule(map) : std::nullopt;
    if (!result) result = hoist_above_broadcast(map);
    if (!result) result = sink_transposes(map);
    if (!result) result = materialize_broadcasts(map);
    return result ? std::optional(Outputs{*result}) : std::nullopt;
  };
}

}  // namespace symgrad::detail
