#include "reliance.hpp"

#include <algorithm>
#include <ranges>

#include "add_node.hpp"
#include "core_ops.hpp"

namespace symgrad::detail {
namespace {

/// The types of the values that would be known less well, had the feeds been placeholders.
using VaguerTypes = std::unordered_map<Value, ValueType, ValueHash>;

// The node's outputs, given the vaguer types of its inputs. None if its shape rule cannot do without what was known.
std::optional<std::vector<ValueType>> infer_again(const NodeData& node, const VaguerTypes& vaguer) {
  std::vector<Operand> operands;
  for (const Value input : node.inputs) {
    const auto found = vaguer.find(input);
    const Tensor* constant = found == vaguer.end() ? constant_of(input) : nullptr;
    operands.push_back(
        {found == vaguer.end() ? &input.type() : &found->second, constant != nullptr ? bytes_of(*constant) : nullptr});
  }
  std::vector<ValueType> outputs = node.outputs;
  try {
    infer_node(node, operands, outputs);
  } catch (const Error&) {
    return {};
  }
  return outputs;
}

void propagate(NodeData& node, VaguerTypes& vaguer) {
  if (std::ranges::none_of(node.inputs, [&](Value input) { return vaguer.contains(input); })) return;
  const std::optional<std::vector<ValueType>> types = infer_again(node, vaguer);
  for (const Value output : values_of(node)) {
    const ValueType& known = output.type();
    ValueType type = types ? (*types)[output.slot] : ValueType{known.dtype, known.shape};
    if (!types) std::ranges::generate(type.shape, [] { return Extent::symbol(); });
    if (!types || !(type.shape == known.shape) || type.values != known.values) vaguer.emplace(output, std::move(type));
  }
}

}  // namespace

void rely_on_shape(GraphData& graph, Value value) {
  int& first = value.node->reliance.shapes_from;
  first = std::min(first, static_cast<int>(graph.nodes.size()));
}

void rely_on_shape(const Output& value) { rely_on_shape(Handles::graph(value), Handles::value(value)); }

void rely_on_elements(Value constant) { constant.node->reliance.elements = true; }

std::vector<const NodeData*> find_reliance(GraphData& graph, std::span<const Value> feeds, int last_needed) {
  VaguerTypes vaguer;
  for (const Value feed : feeds) {
    if (constant_of(feed) == nullptr && std::ranges::none_of(feed.type().values, &Extent::is_known)) continue;
    vaguer[feed] = {feed.type().dtype, feed.type().shape};
  }
  std::vector<const NodeData*> found(feeds.size());
  if (vaguer.empty()) return found;
  for (NodeData& node : graph.nodes) propagate(node, vaguer);

  // Each mark goes back to the feeds, through the values that they leave vaguer.
  std::unordered_map<Value, const NodeData*, ValueHash> relying;
  for (NodeData& node : graph.nodes | std::views::reverse) {
    for (const Value output : values_of(node)) {
      const auto type = vaguer.find(output);
      if (type == vaguer.end()) continue;
      const bool loses_extents = !(type->second.shape == output.type().shape) || !infer_again(node, vaguer);
      if (node.reliance.elements || (loses_extents && node.reliance.shapes_from <= last_needed))
        relying[output] = &node;
      if (!relying.contains(output)) continue;
      for (const Value input : node.inputs) relying.emplace(input, relying.at(output));
    }
  }
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    if (vaguer.contains(feeds[i]) && relying.contains(feeds[i])) found[i] = relying.at(feeds[i]);
  }
  return found;
}

bool has_known_elements(Value value, const std::byte* data) {
  if (const Tensor* constant = constant_of(value))
    return std::equal(data, data + byte_size(*constant), bytes_of(*constant));
  const std::vector<Extent>& known = value.type().values;
  const Ints given({&value.type(), data}, static_cast<int>(known.size()), 0);
  for (int i = 0; i < given.size(); ++i) {
    if (known[i].is_known() && !(known[i] == given[i])) return false;
  }
  return true;
}

}  // namespace symgrad::detail
