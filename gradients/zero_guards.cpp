#include "zero_guards.hpp"

#include <algorithm>
#include <utility>

#include "../autodiff/graph/engine.hpp"
#include "../ops/array/dims.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/reduce/cumulative.hpp"
#include "../ops/reduce/gradient_ops.hpp"

namespace symgrad::detail {
namespace {

/// Builds what `node` does without its test of the cotangent `g` for 0. Finite results must have the same bits.
using Unguarded = Output (*)(const Node& node, const Output& g, const Output& other);

// The formula of an op whose last step multiplies its first operand by a slope: op(g, x) = op(1, x) g.
Output times_slope(const Node& node, const Output& g, const Output& x) {
  return apply_op(node.op(), {ones_like(x), x})[0] * g;
}

// The recurrence guards its products of a factor and the state. So this adds 0 times the factor wherever the state is
// 0, which is NaN if the factor is not finite. The first state is left out, as it is 0 by definition.
Output unguarded_recurrence(const Node& node, const Output& g, const Output& factors) {
  const Output axis = node.inputs()[2];
  const Output steps_before =
      cumsum(ones_like(g), fixed_axes(axis, g.shape().rank())[0], {true, node.attr<bool>("reverse")});
  const Output was_guarded = logical_and(equal(node.outputs()[0], 0), steps_before > 0);
  const Output hidden = where(was_guarded, 0 * stop_gradient(factors), 0);
  return apply_op(node.op(), {factors, g + hidden, axis}, Handles::node(node).attrs)[0];
}

using Of = const Output&;

// Gradient ops for which `times_slope` would not give the same bits as their kernel. `y` is the forward op's result.
constexpr std::pair<std::string_view, Unguarded> unguarded_formulas[] = {
    {"SqrtGrad", [](const Node&, Of g, Of y) { return g / (y + y); }},
    {"RsqrtGrad", [](const Node&, Of g, Of y) { return -0.5 * (g * y) * (y * y); }},
    {"ReciprocalGrad", [](const Node&, Of g, Of y) { return -g * y * y; }},
    {"TanhGrad", [](const Node&, Of g, Of y) { return (1 - y * y) * g; }},
    {"SigmoidGrad", [](const Node&, Of g, Of y) { return y * (1 - y) * g; }},
    {"SoftsignGrad", [](const Node&, Of g, Of x) { return g / square(1 + abs(x)); }}};

// `node` must have a zero guard.
Unguarded unguarded_formula(const NodeData& node) {
  if (node.op == &recurrence_op()) return unguarded_recurrence;
  const MapInstruction map = node.op->engine->map(NodeContext(node));
  if (map.algebra == MapAlgebra::quotient) return [](const Node&, Of g, Of x) { return g / x; };
  if (map.algebra == MapAlgebra::product) {
    if (map.zero_guards == 0b11) return [](const Node&, Of g, Of x) { return multiply_no_nan(g, x); };
    return [](const Node&, Of g, Of x) { return x * g; };
  }
  for (const auto& [name, formula] : unguarded_formulas) {
    if (name == node.op->name) return formula;
  }
  return times_slope;
}

// A bit for each operand that the node tests for 0.
unsigned zero_guards_of(const NodeData& node) {
  if (node.op->engine->map) return node.op->engine->map(NodeContext(node)).zero_guards;
  return node.op == &recurrence_op() ? 0b10 : 0;
}

}  // namespace

WithoutZeroGuards::WithoutZeroGuards(GraphData& graph, const Outputs& gradients)
    : graph_(graph), first_node_(static_cast<int>(graph.nodes.size())) {
  for (const Output& gradient : gradients) gradients_.push_back(Handles::value(gradient));
  outer_ = std::exchange(graph_.observer, [this](NodeData& node) { return replace(node); });
}

WithoutZeroGuards::~WithoutZeroGuards() { graph_.observer = std::move(outer_); }

bool WithoutZeroGuards::is_from_gradients(Value value) {
  const auto is_marked = [&](Value earlier) {
    if (earlier.node->id < first_node_) return std::ranges::count(gradients_, earlier) > 0;
    return is_float(earlier.type().dtype) && from_gradients_[earlier.node->id - first_node_];
  };
  while (std::ssize(from_gradients_) <= value.node->id - first_node_) {
    const NodeData& node = graph_.nodes[first_node_ + from_gradients_.size()];
    // A view's elements come from its first input alone. Its other inputs are indices, or only order it, as in `after`.
    const bool is_view = node.op->engine->view != nullptr;
    from_gradients_.push_back(is_view ? is_marked(node.inputs[0]) : std::ranges::any_of(node.inputs, is_marked));
  }
  return is_marked(value);
}

// The nodes of a replacement come through here too, since they may have a guard on the other operand.
std::optional<std::vector<Value>> WithoutZeroGuards::replace(NodeData& node) {
  const unsigned guards = zero_guards_of(node);
  const auto tests_gradient = [&](int i) { return (guards >> i & 1) != 0 && is_from_gradients(node.inputs[i]); };
  const int operand = tests_gradient(0) ? 0 : 1;
  if (!tests_gradient(operand) || node.op == replaced_op_) return {};
  const Node handle = Handles::wrap(graph_, node);
  const Outputs inputs = handle.inputs();
  const OpDef* const outer = std::exchange(replaced_op_, node.op);
  const Output result = unguarded_formula(node)(handle, inputs[operand], inputs[1 - operand]);
  replaced_op_ = outer;
  return std::vector{Handles::value(result)};
}

}  // namespace symgrad::detail
