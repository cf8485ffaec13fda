#include <algorithm>

#include "../../../autodiff/graph/forms.hpp"
#include "../../../ops/array/dims.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/array/views.hpp"
#include "../../../ops/reduce/reduce.hpp"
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

// The order of the axes, without those of extent 1, which can be anywhere. `shape` is that after the transpose.
Order order_of_long_axes(const Order& order, const Extents& shape) {
  Order kept;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!(shape[axis] == 1)) kept.push_back(order[axis]);
  }
  return kept;
}

// The operand of a map, as it must be to meet the others before their transpose.
Output untransposed(const Output& x, const Order& order) {
  if (permutation_of(Handles::value(x)) == order) return before_transpose(x);
  if (x.shape().rank() == 0) return x;
  std::vector<Input> extents = dims_of(x);
  extents.insert(extents.begin(), order.size() - extents.size(), 1);
  const Output turned = transpose(reshape(x, extents), inverse_of(order));
  if (!std::ranges::is_sorted(order_of_long_axes(inverse_of(order), type_of(turned).shape))) return turned;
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

// For a reshape that only adds or drops axes of extent 1, as a convolution of sequences does. A transpose that moves
// only such axes is a reshape itself.
std::optional<Output> sink_through_reshape(const Node& node, const Order& order) {
  const Output source = before_transpose(node.inputs()[0]);
  const Extents& from = type_of(source).shape;
  const Extents& to = Handles::node(node).outputs[0].shape;
  const Order long_order = order_of_long_axes(order, type_of(node.inputs()[0]).shape);
  if (std::ranges::is_sorted(long_order) && node.op_type() == "Reshape") return reshape(source, node.inputs()[1]);
  // For each axis of the result, its axis of the source. New ones come first.
  Order sources;
  auto next = long_order.begin();
  for (const Extent extent : to) {
    if (!(extent == 1) && (next == long_order.end() || !(from[*next] == extent))) return {};
    sources.push_back(extent == 1 ? -1 : *next++);
  }
  if (next != long_order.end() || to.empty()) return {};
  Order by_source = Axes().for_rank(to.size());
  std::ranges::stable_sort(by_source, {}, [&](int axis) { return sources[axis]; });
  std::vector<Input> extents;
  for (const int axis : by_source) extents.push_back(sources[axis] < 0 ? Input(1) : Input(dim(source, sources[axis])));
  return transposed_once(reshape(source, extents), inverse_of(by_source));
}

// A transpose that moves only axes of extent 1, after a reshape, is part of that.
std::optional<Output> join_with_reshape(const Node& node) {
  const Output x = node.inputs()[0];
  const Order order = *permutation_of({&Handles::node(node)});
  const bool moves_elements = !std::ranges::is_sorted(order_of_long_axes(order, Handles::node(node).outputs[0].shape));
  if (moves_elements || x.node().op_type() != "Reshape") return {};
  std::vector<Input> extents;
  for (const int axis : order) extents.emplace_back(dim(x, axis));
  return reshape(x, extents);
}

}  // namespace

std::optional<Output> sink_transposes(const Node& node) {
  if (node.op().engine->map) return sink_through_map(node);
  if (node.op_type() == "Transpose") return join_with_reshape(node);
  const std::optional<Order> order = permutation_of(Handles::node(node).inputs[0]);
  if (!order) return {};
  const std::string& op = node.op_type();
  if (node.op().engine->reducer || op == "Mean") return sink_through_reduction(node, *order);
  if (is_reshape(Handles::node(node))) return sink_through_reshape(node, *order);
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
