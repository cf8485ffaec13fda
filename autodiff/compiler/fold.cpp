#include "fold.hpp"

#include <algorithm>

#include "../cpu/costs.hpp"
#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"

namespace symgrad::detail {
namespace {

bool is_worth_evaluating(const NodeData& node) {
  // A small constant result lets a serial kernel fold further, as with the zeros in a Jacobian's seeds.
  std::int64_t largest_input = node.op->engine->map ? costs::most_small_elements : 1;
  for (const Value input : node.inputs) {
    const Tensor* constant = constant_of(input);
    if (constant == nullptr) return false;
    if (constant->dtype() == node.outputs[0].dtype) largest_input = std::max(largest_input, constant->size());
  }
  return std::ranges::all_of(node.outputs, [&](const ValueType& type) {
    const std::int64_t elements = to_shape(type.shape).elements();
    return elements != any && elements <= std::min(largest_input, costs::most_folded_elements);
  });
}

// Empty if the kernel fails. The node then stays, and fails in the run that needs it.
std::vector<Tensor> outputs_of(const NodeData& node, Evaluator evaluate) {
  Program program = {make_unnamed_graph()};
  std::vector<Value> inputs;
  for (const Value input : node.inputs) inputs.push_back(clone_node(*program.graph, *input.node, {})[0]);
  program.results = clone_node(*program.graph, node, std::move(inputs));
  try {
    return evaluate(std::move(program));
  } catch (const InvalidArgument&) {
    return {};
  }
}

}  // namespace

std::optional<Tensor> known_tensor(const ValueType& type) {
  const bool is_empty_list = is_index(type.dtype) && type.shape.size() == 1 && type.shape[0] == 0;
  if ((type.values.empty() && !is_empty_list) || !std::ranges::all_of(type.values, &Extent::is_known)) return {};
  const Tensor tensor = allocate_tensor(type.dtype, to_shape(type.shape));
  with_index(type.dtype, [&]<class T>(T) {
    std::ranges::transform(type.values, elements_of<T>(tensor),
                           [](Extent value) { return static_cast<T>(value.value()); });
  });
  return tensor;
}

std::optional<std::vector<Value>> fold(GraphData& graph, const NodeData& node, Evaluator evaluate) {
  if (!node.op->pure || node.inputs.empty() || node.outputs.empty()) return {};
  std::vector<Tensor> tensors;
  if (auto tensor = node.output_count() == 1 ? known_tensor(node.outputs[0]) : std::nullopt) {
    tensors.push_back(*tensor);
  } else if (evaluate != nullptr && is_worth_evaluating(node)) {
    tensors = outputs_of(node, evaluate);
  }
  if (tensors.empty()) return {};
  std::vector<Value> constants;
  for (const Tensor& tensor : tensors) constants.push_back(add_constant(graph, tensor));
  return constants;
}

}  // namespace symgrad::detail
