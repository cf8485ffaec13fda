#include "block_effects.hpp"

#include <algorithm>
#include <unordered_set>

#include "../autodiff/graph/add_node.hpp"
#include "../ops/state/state.hpp"

namespace symgrad::detail {

BlockEffects::BlockEffects(const Graph& graph)
    : graph_(Handles::graph(graph)), first_node_(static_cast<int>(graph_.nodes.size())) {}

// Seals the writes that are only control inputs, so that the builder leaves them out of the body.
void BlockEffects::seal_effects(const Outputs& results) {
  std::unordered_set<NodeData*> effects;
  for (auto node = graph_.nodes.begin() + first_node_; node != graph_.nodes.end(); ++node) {
    for (NodeData* control : node->controls) {
      if (control->id >= first_node_ && control->written_variables() > 0) effects.insert(control);
    }
  }
  if (effects.empty()) return;
  for (auto node = graph_.nodes.begin() + first_node_; node != graph_.nodes.end(); ++node) {
    for (const Value input : node->inputs) effects.erase(input.node);
  }
  for (const Output& result : results) effects.erase(Handles::value(result).node);
  for (NodeData* write : effects) write->is_sealed = true;
}

Closure BlockEffects::finish(BodyBuilder& builder, Outputs results) {
  result_count_ = results.size();
  NeededNodes needed(graph_, first_node_);
  const auto need = [&](const NodeData* node) {
    if (node->id >= first_node_) needed.add(*node);
  };
  for (const Output& result : results) {
    require_in_graph(result, graph_);
    need(Handles::value(result).node);
  }
  std::vector<NodeData*> earlier_effects;
  needed.sweep([&](const NodeData& node) {
    for (const Value input : node.inputs) need(input.node);
    for (NodeData* control : node.controls) {
      need(control);
      if (control->id < first_node_) earlier_effects.push_back(control);
    }
    if (node.written_variables() > 0) writes_.push_back(&node);
  });
  std::ranges::reverse(writes_);
  seal_effects(results);
  for (const NodeData* write : writes_) {
    for (const Value input : write->inputs) {
      const Output operand = Handles::wrap(graph_, input);
      if (builder.is_inside(operand) && result_index_.emplace(input, results.size()).second) results.push_back(operand);
    }
  }
  Closure closure = builder.finish({}, results);
  // Keep only controls from before the block, since a group made inside it depends on the sealed writes.
  if (!writes_.empty()) closure.controls = std::move(earlier_effects);
  return closure;
}

Outputs BlockEffects::attach_to(Outputs results) const {
  std::vector<Operation> writes;
  for (const NodeData* write : writes_) {
    std::vector<Value> operands(write->inputs.begin(), write->inputs.end());
    for (Value& operand : operands) {
      const auto index = result_index_.find(operand);
      if (index != result_index_.end()) operand = Handles::value(results[index->second]);
    }
    writes.push_back(Handles::wrap(graph_, copy_node(graph_, *write, operands)));
  }
  results.resize(result_count_);
  for (Output& result : results) result = with_effects(result, writes);
  return results;
}

}  // namespace symgrad::detail
