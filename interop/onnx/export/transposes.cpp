#include <algorithm>

#include "../../../autodiff/graph/forms.hpp"
#include "../../../ops/array/gather.hpp"
#include "../../../ops/array/shape.hpp"
#include "../../../ops/array/sink_transposes.hpp"
#include "../../../ops/array/views.hpp"
#include "shortcuts.hpp"

namespace symgrad::detail::onnx_export {
namespace {

using Order = std::vector<int>;

// The order of the axes, without those of extent 1, which can be anywhere. `shape` is that after the transpose.
Order order_of_long_axes(const Order& order, const Extents& shape) {
  Order kept;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!(shape[axis] == 1)) kept.push_back(order[axis]);
  }
  return kept;
}

// Merges a transpose that moves only axes of extent 1 into the reshape before it.
std::optional<Outputs> join_with_reshape(const Node& node) {
  const Output x = node.inputs()[0];
  const Order order = *permutation_of({&Handles::node(node)});
  const bool moves_elements = !std::ranges::is_sorted(order_of_long_axes(order, Handles::node(node).outputs[0].shape));
  if (moves_elements || x.node().op_type() != "Reshape") return {};
  std::vector<Input> extents;
  for (const int axis : order) extents.emplace_back(dim(x, axis));
  return Outputs{reshape(x, extents)};
}

}  // namespace

std::optional<Outputs> sink_transposes(const Node& node) {
  const NodeData& data = Handles::node(node);
  const std::string& op = node.op_type();
  if (op == "Transpose") return join_with_reshape(node);
  // A transpose of 16-bit floats would be widened again, and so on without end.
  if (std::ranges::any_of(data.outputs, is_short_float, &ValueType::dtype)) return {};
  if (node.op().engine->map) return sink_transposes_of_map(node);
  if (op == "ConcatV2") return sink_transposes_along(node, data.input_count() - 1, data.input_count() - 1);
  const std::optional<Order> order = permutation_of(data.inputs[0]);
  if (!order) return {};
  if (node.op().engine->reducer || op == "Mean") return sink_transposes_of_reduction(node);
  if (is_reshape(data)) return sink_transposes_of_reshape(node);
  if (op == "Pad" || op == "PadV2") return sink_transposes_by_axes(node, 1);
  if (op != "Size" && op != "Shape") return {};
  const Output measure = apply_op(node.op(), {node.inputs()[0].node().inputs()[0]}, data.attrs)[0];
  return Outputs{op == "Size" ? measure : gather(measure, *order)};
}

}  // namespace symgrad::detail::onnx_export
