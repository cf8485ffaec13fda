#include "reliance.hpp"

#include <algorithm>
#include <ranges>

#include "add_node.hpp"
#include "core_ops.hpp"
#include "liveness.hpp"

namespace symgrad::detail {
namespace {

/// The less precise types that values would have if the feeds were placeholders.
using VaguerTypes = std::unordered_map<Value, ValueType, ValueHash>;

// The node's outputs, given the vaguer types of its inputs. None if its shape rule cannot do without what was known.
std::optional<std::vector<ValueType>> infer_again(const NodeData& node, const VaguerTypes& vaguer) {
  std::vector<Operand> operands;
  for (const Value input : node.inputs) {
    const auto found = vaguer.find(input);
    operands.push_back(found == vaguer.end() ? operand_of(input, input.type()) : Operand{&found->second, nullptr});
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

/// The ids of the last nodes that a run needs, for each kind of mark.
struct LastNeeded {
  int any_node = -1;
  int gradient = -1;
  int body = -1;
};

LastNeeded find_last_needed(NeededNodes needed) {
  LastNeeded last;
  needed.sweep([&](const NodeData& node) {
    last.any_node = std::max(last.any_node, node.id);
    if (node.is_in_gradient) last.gradient = std::max(last.gradient, node.id);
    if (node.has_body()) last.body = std::max(last.body, node.id);
  });
  return last;
}

// Whether a needed node may rely on what `vaguer` no longer knows about `value`.
bool is_relied_on(Value value, const VaguerTypes& vaguer, const LastNeeded& last) {
  const Reliance& marks = value.node->reliance;
  const bool is_in_body = marks.bodies <= last.body;
  if (marks.is_read || (marks.is_copied && is_in_body)) return true;
  const bool all_axes_count = is_in_body || marks.gradients <= last.gradient;
  const Extents& shape = vaguer.at(value).shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool counts = all_axes_count || (marks.any_node <= last.any_node && (marks.axes >> axis & 1) != 0);
    if (counts && !(shape[axis] == value.type().shape[axis])) return true;
  }
  return all_axes_count && !infer_again(*value.node, vaguer);
}

}  // namespace

void rely_on_extents(const Output& value, int first_axis, int end_axis) {
  Reliance& marks = Handles::value(value).node->reliance;
  const GraphData& graph = Handles::graph(value);
  const bool is_for_gradient = graph.open_gradient_rules > 0;
  int& first = is_for_gradient ? marks.gradients : marks.any_node;
  first = std::min(first, static_cast<int>(graph.nodes.size()));
  for (int axis = first_axis; axis < end_axis && !is_for_gradient; ++axis) {
    if (type_of(value).shape[axis].is_known()) marks.axes |= 1U << axis;
  }
}

void rely_on_elements(Value constant) { constant.node->reliance.is_read = true; }

void rely_in_body(GraphData& graph, Value value) {
  int& first = value.node->reliance.bodies;
  first = std::min(first, static_cast<int>(graph.nodes.size()));
}

std::vector<const NodeData*> find_reliance(GraphData& graph, std::span<const Value> feeds,
                                           std::span<const NodeData* const> roots) {
  VaguerTypes vaguer;
  for (const Value feed : feeds) {
    if (constant_of(feed) == nullptr && std::ranges::none_of(feed.type().values, &Extent::is_known)) continue;
    vaguer[feed] = {feed.type().dtype, feed.type().shape};
  }
  std::vector<const NodeData*> found(feeds.size());
  if (vaguer.empty()) return found;
  for (NodeData& node : graph.nodes) propagate(node, vaguer);
  const LastNeeded last = find_last_needed(needed_by_run(graph, roots, feeds));

  // Each mark propagates back to the feeds, through the values whose types depend on them.
  std::unordered_map<Value, const NodeData*, ValueHash> relying;
  for (NodeData& node : graph.nodes | std::views::reverse) {
    for (const Value output : values_of(node)) {
      if (!vaguer.contains(output)) continue;
      if (is_relied_on(output, vaguer, last)) relying[output] = &node;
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
