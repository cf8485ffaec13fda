#include "shaped_body.hpp"

#include "../../graph/add_node.hpp"
#include "../../graph/core_ops.hpp"

namespace symgrad::detail {

ShapedBody::ShapedBody(const GraphData& graph, std::span<const Value> arguments, std::span<const Operand> types) {
  first_.reserve(graph.nodes.size());
  types_.reserve(graph.nodes.size());
  for (const NodeData& node : graph.nodes) {
    first_.push_back(count());
    for (const ValueType& type : node.outputs) types_.push_back(&type);
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (is_plain(arguments[i].type())) continue;
    types_[number(arguments[i])] = types[i].type;
    if (!inferred_) inferred_.emplace(types_.size());
  }
  if (!inferred_) return;
  for (const NodeData& node : graph.nodes) {
    const auto has_changed = [&](Value input) { return &type(input) != &input.type(); };
    if (std::ranges::none_of(node.inputs, has_changed)) continue;
    const std::span<ValueType> outputs(inferred_->begin() + first_[node.id], node.outputs.size());
    std::ranges::copy(node.outputs, outputs.begin());
    infer_node(node, operands(node), outputs);
    for (int slot = 0; slot < node.output_count(); ++slot) types_[first_[node.id] + slot] = &outputs[slot];
  }
}

List<Operand> ShapedBody::operands(const NodeData& node) const {
  List<Operand> operands;
  operands.reserve(node.inputs.size());
  for (const Value input : node.inputs) operands.push_back(operand_of(input, type(input)));
  return operands;
}

}  // namespace symgrad::detail
