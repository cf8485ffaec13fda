#include "roles.hpp"

#include <algorithm>

#include "../composed/tensor_lists.hpp"

namespace symgrad::detail::dataflow {

Role role_of(const proto::NodeDef& node) {
  std::string_view op = node.op();
  if (op.starts_with("Ref")) op.remove_prefix(3);
  if (op == "Switch" || op == "_SwitchN") return Role::choice;
  if (op == "Merge") return Role::merge;
  if (op == "Enter") return Role::enter;
  if (op == "Exit") return Role::exit;
  if (op == "NextIteration") return Role::next_iteration;
  return op == "LoopCond" ? Role::loop_condition : Role::other;
}

std::vector<bool> find_array_carriers(const NodeIndex& index) {
  std::vector<bool> carries(index.size());
  const auto is_array = [&](Edge edge) { return edge.slot != Edge::control && carries[edge.node]; };
  for (const int node : index.order()) {
    const bool passes_on = index[node].op() == "Identity" || role_of(index[node]) != Role::other;
    carries[node] = passes_on ? std::ranges::any_of(index.inputs(node), is_array) : gives_array(index[node].op());
  }
  return carries;
}

std::vector<bool> find_changed_nodes(const NodeIndex& index) {
  std::vector<bool> changed = find_array_carriers(index);
  for (int node = 0; node < index.size(); ++node) {
    const Role role = role_of(index[node]);
    const bool may_be_hoisted = index[node].op() == "Const" && !index.inputs(node).empty();
    if (may_be_hoisted || role == Role::choice || role == Role::enter || uses_lists(index[node])) changed[node] = true;
  }
  return changed;
}

}  // namespace symgrad::detail::dataflow
