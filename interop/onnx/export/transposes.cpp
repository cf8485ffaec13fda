#include <algorithm>

#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/array/views.hpp"
#include "shortcuts.hpp"

namespace symgrad::detail::onnx_export {
namespace {

using Order = std::vector<int>;

Output before_transpose(const Output& x) { return x.node().inputs()[0]; }

Output same_op(const Node& node, const Inputs& inputs) {
  return apply_op(node.op(), inputs, Handles::node(node).attrs)[0];
}

Order inverse_of(const Order& order) {
  Order inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

int long_axes(const Output& x) { return x.shape().rank() - static_cast<int>(std::ranges::count(x.shape(), 1)); }

// The operand of a map, as it must be to meet the others before their transpose.
Output untransposed(const Output& x, const Order& order) {
  if (permutation_of(Handles::value(x)) == order) return before_transpose(x);
  if (x.shape().rank() == 0) return x;
  std::vector<Input> extents = dims_of(x);
  extents.insert(extents.begin(), order.size() - extents.size(), 1);
  if (long_axes(x) > 1) return transpose(reshape(x, extents), inverse_of(order));
  std::vector<Input> moved;
  for (const int axis : inverse_of(order)) moved.push_back(extents[axis]);
  return reshape(x, moved);
}

std::optional<Output> sink_through_map(const Node& node) {
  Outputs in = node.inputs();
  const Output result = node.outputs()[0];
  std::optional<Order> order;
  for (const Output& operand : in) {
    if (long_axes(operand) < long_axes(result)) continue;
    const std::optional<Order> own = permutation_of(Handles::value(operand));
    if (!own || std::ssize(*own) != result.shape().rank() || (order && own != order)) return {};
    order = own;
  }
  if (!order) return {};
  for (Output& operand : in) operand = untransposed(operand, *order);
  return transpose(same_op(node, in), *order);
}

Output sink_through_reduction(const Node& node, const Order& order) {
  Order axes = fixed_axes(node.inputs()[1], static_cast<int>(order.size()));
  for (int& axis : axes) axis = order[axis];
  const Output reduced = same_op(node, {before_transpose(node.inputs()[0]), axes});
  if (node.attr<bool>("keep_dims")) return transpose(reduced, order);
  Order rest;
  for (const int axis : order) {
    const auto earlier = static_cast<int>(std::ranges::count_if(axes, [&](int other) { return other < axis; }));
    if (std::ranges::count(axes, axis) == 0) rest.push_back(axis - earlier);
  }
  return transposed_once(reduced, rest);
}

std::optional<Output> sink_through_concat(const Node& node, const Order& order) {
  const Outputs in = node.inputs();
  Inputs parts;
  for (std::size_t i = 0; i + 1 < in.size(); ++i) {
    if (permutation_of(Handles::value(in[i])) != order) return {};
    parts.push_back(before_transpose(in[i]));
  }
  parts.push_back(order[fixed_axes(in.back(), static_cast<int>(order.size()))[0]]);
  return transpose(same_op(node, parts), order);
}

}  // namespace

std::optional<Output> sink_transposes(const Node& node) {
  if (node.op().engine->map) return sink_through_map(node);
  const std::optional<Order> order = permutation_of(Handles::node(node).inputs[0]);
  if (!order) return {};
  const std::string& op = node.op_type();
  if (node.op().engine->reducer || op == "Mean") return sink_through_reduction(node, *order);
  if (op == "ConcatV2") return sink_through_concat(node, *order);
  Outputs in = node.inputs();
  in[0] = before_transpose(in[0]);
  if (op == "Size") return same_op(node, in);
  if (op == "Shape") return gather(same_op(node, in), *order);
  if (op != "Pad" && op != "PadV2") return {};
  in[1] = gather(in[1], inverse_of(*order));
  return transpose(same_op(node, in), *order);
}

}  // namespace symgrad::detail::onnx_export
