#include "carry_updates.hpp"

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../array/gradient_ops.hpp"
#include "scan_builder.hpp"

namespace symgrad::detail {

std::vector<NodeData*> updates_of_carry(const Body& step, int carry) {
  Value value = step.results[carry];
  if (has_at_most(value.type(), costs::most_small_elements)) return {};
  std::vector<NodeData*> updates;
  for (; value.node->op == &scatter_update_op(); value = value.node->inputs[0]) updates.push_back(value.node);
  if (value != step.arguments[ScanLayout::first_carry + carry]) updates.clear();
  return updates;
}

Value add_overwritten(const Body& step, const NodeData& update) {
  step.graph->origin = update.origin;
  return add_node(*step.graph, {&gather_nd_op(), {update.inputs[0], update.inputs[1]}})[0];
}

std::optional<Value> find_overwritten(const Body& step, const NodeData& update) {
  const auto found = std::ranges::find_if(step.results, [&](Value result) {
    return result.node->op == &gather_nd_op() && std::ranges::equal(result.node->inputs, update.inputs.first(2));
  });
  return found == step.results.end() ? std::nullopt : std::optional(*found);
}

}  // namespace symgrad::detail
