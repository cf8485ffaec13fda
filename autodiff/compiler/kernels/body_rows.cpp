#include "body_rows.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "../../graph/core_ops.hpp"
#include "../../graph/forms.hpp"

namespace symgrad::detail {
namespace {

// Ranges are cut by the rows of the arguments and the results. An inner reshape may have fewer, longer rows, and a
// range must not end inside one. Sets `inner_rows` to their number, or returns false if that is unknown.
bool count_inner_rows(const Body& body, BodyRows& rows) {
  std::vector<Extent> outer;
  const auto add = [&](Value value) {
    const Extent count = value.type().shape[0];
    if (std::ranges::count(outer, count) == 0) outer.push_back(count);
  };
  for (const Value argument : body.arguments) {
    if (rows.is_split(argument)) add(argument);
  }
  std::for_each_n(body.results.begin(), rows.first_summed, add);
  for (NodeData& node : body.graph->nodes) {
    if (!rows.is_split({&node}) || !is_reshape(node)) continue;
    const Extents& from = node.inputs[0].type().shape;
    const Extents& to = node.outputs[0].shape;
    const bool is_finer = known_less(product(to, 1), product(from, 1)) && std::ranges::count(outer, from[0]) > 0;
    if (!is_finer && std::ranges::count(outer, to[0]) == 0) {
      if (!to[0].is_known()) return false;
      rows.inner_rows = std::gcd(rows.inner_rows, to[0].value());
    }
    add({&node});
  }
  return true;
}

}  // namespace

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
    rows.inner_rows = std::gcd(rows.inner_rows, rule->inner_rows);
    for (int i = 0; i < node.input_count(); ++i) {
      if (!node.reads_data(i)) continue;
      is_read[node.inputs[i].node->id] = true;
      if (!use(node.inputs[i], std::ranges::count(rule->split_inputs, i) > 0 ? Use::split : Use::whole)) return {};
    }
  }
  return count_inner_rows(body, rows) ? std::optional(std::move(rows)) : std::nullopt;
}

}  // namespace symgrad::detail
