#include "body_rows.hpp"

#include <ranges>

#include "../../graph/core_ops.hpp"

namespace symgrad::detail {

std::optional<BodyRows> split_rows(const Body& body) {
  using Use = BodyRows::Use;
  BodyRows rows = {std::vector<Use>(body.graph->nodes.size()), static_cast<int>(body.results.size())};
  std::vector<bool> is_read(rows.nodes.size());
  const auto use = [&](Value value, Use how) {
    const Use before = std::exchange(rows.nodes[value.node->id], how);
    const Extents& shape = value.type().shape;
    const bool can_split = !shape.empty() && !(shape[0] == 1) && constant_of(value) == nullptr;
    return (before == Use::unused || before == how) && (how == Use::whole || can_split);
  };
  for (int i = rows.first_summed - 1; i >= 0; --i) {
    const Value result = body.results[i];
    const std::optional<RowRule> rule = result.node->inputs.empty() ? std::nullopt : row_rule_of(*result.node);
    if (rule && rule->is_summed(result.slot)) {
      if (rows.first_summed-- != i + 1) return {};
      rows.nodes[result.node->id] = Use::split;
    } else if (!use(result, Use::split)) {
      return {};
    }
  }
  for (const NodeData& node : body.graph->nodes | std::views::reverse) {
    if (rows.nodes[node.id] == Use::unused || node.inputs.empty()) continue;
    const std::optional<RowRule> rule = rows.nodes[node.id] == Use::split ? row_rule_of(node) : RowRule();
    if (!rule || (rule->is_summed(node.output_count() - 1) && is_read[node.id])) return {};
    for (int i = 0; i < node.input_count(); ++i) {
      if (!node.reads_data(i)) continue;
      is_read[node.inputs[i].node->id] = true;
      if (!use(node.inputs[i], std::ranges::count(rule->split_inputs, i) > 0 ? Use::split : Use::whole)) return {};
    }
  }
  return rows;
}

}  // namespace symgrad::detail
