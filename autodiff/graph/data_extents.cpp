#include "data_extents.hpp"

#include <algorithm>

#include "add_node.hpp"
#include "core_ops.hpp"

namespace symgrad::detail {

// A shape rule gives a fresh symbol for such an extent, each time that it runs.
bool has_extents_from_data(const NodeData& node) {
  const auto is_given = [&](Extent extent) {
    const auto has_it = [&](Value input) { return std::ranges::count(input.type().shape, extent) > 0; };
    return extent.is_known() || std::ranges::any_of(node.inputs, has_it);
  };
  const auto has_given_extents = [&](const ValueType& type) { return std::ranges::all_of(type.shape, is_given); };
  if (node.inputs.empty() || std::ranges::all_of(node.outputs, has_given_extents)) return false;
  std::vector<Operand> operands;
  for (const Value input : node.inputs) operands.push_back(operand_of(input, input.type()));
  std::vector<ValueType> again(node.outputs.begin(), node.outputs.end());
  infer_node(node, operands, again);
  return !std::ranges::equal(node.outputs, again, {}, &ValueType::shape, &ValueType::shape);
}

}  // namespace symgrad::detail
