#include "fusions.hpp"

#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../autodiff/graph/forms.hpp"
#include "onnx_op.hpp"

namespace symgrad::detail::onnx_export {
namespace {

// The inputs with which `producer` absorbs a following Add or Mul (`step`) by `operand`, if it can.
std::optional<std::vector<Value>> fused_inputs(const NodeData& producer, std::string_view step, Value operand) {
  const std::string_view type = onnx_type(producer);
  const bool is_convolution = type == "Conv" || type == "ConvTranspose";
  const bool is_norm = type == "LayerNormalization";
  if ((!is_convolution && !is_norm && type != "Gemm") || producer.input_count() != 2) return {};
  const Extents& shape = producer.outputs[0].shape;
  const std::optional<Value> vector = vector_along(operand, shape, is_convolution ? 1 : shape.size() - 1);
  if (!vector) return {};
  if (step == "Add") return std::vector{producer.inputs[0], producer.inputs[1], *vector};
  const Tensor* gain = is_norm ? uniform_element(producer.inputs[1]) : nullptr;
  if (gain == nullptr || element_as_double(*gain, 0) != 1) return {};
  return std::vector{producer.inputs[0], *vector};
}

}  // namespace

std::optional<Value> vector_along(Value value, const Extents& whole, int axis) {
  const Extents& shape = value.type().shape;
  const int own_axis = axis - (whole.size() - shape.size());
  const Value vector = before_reshapes(value);
  const bool fits = own_axis >= 0 && shape.size() <= whole.size() && shape[own_axis] == whole[axis];
  return fits && vector.type().shape == Extents{whole[axis]} ? std::optional(vector) : std::nullopt;
}

std::vector<int> count_readers(const Body& body) {
  std::vector<int> readers(body.graph->nodes.size());
  for (const Value result : body.results) ++readers[result.node->id];
  needed_nodes(body).sweep([&](const NodeData& node) {
    for (const Value input : node.inputs) ++readers[input.node->id];
  });
  return readers;
}

void fuse(const Body& body) {
  find_formulas(body);
  const std::vector<int> readers = count_readers(body);
  for (NodeData& node : body.graph->nodes) {
    const std::string_view step = onnx_type(node);
    if (readers[node.id] == 0 || (step != "Add" && step != "Mul")) continue;
    for (const int i : {0, 1}) {
      const Value made = node.inputs[i];
      if (made.slot != 0 || readers[made.node->id] != 1) continue;
      const std::optional<std::vector<Value>> inputs = fused_inputs(*made.node, step, node.inputs[1 - i]);
      if (!inputs) continue;
      become_like(*body.graph, node, *made.node, *inputs);
      break;
    }
  }
}

}  // namespace symgrad::detail::onnx_export
