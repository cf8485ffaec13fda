#include "straighten.hpp"

#include <algorithm>
#include <ranges>

#include "../graph/forms.hpp"
#include "connected_groups.hpp"
#include "fused_op.hpp"
#include "joined_node.hpp"

namespace symgrad::detail {
namespace {

bool is_small(const ValueType& type) { return has_at_most(type, costs::most_small_elements); }

bool has_several_ops(const std::vector<NodeData*>& group) {
  auto ops = group | std::views::filter([](const NodeData* node) { return !node->op->engine->view; });
  return std::ranges::next(ops.begin(), 1, ops.end()) != ops.end();
}

bool keeps_rows_apart(const NodeData& node) {
  const std::optional<RowRule> rule = row_rule_of(node);
  return rule && !rule->is_summed(0) && !node.outputs[0].shape.empty() && !(node.outputs[0].shape[0] == 1);
}

// A few ops on the sums of long rows, as in a norm, stay nodes: a `Straight` node would split their row phase in two.
bool belongs_to_rows(const std::vector<NodeData*>& group) {
  const auto is_total = [](Value input) {
    const NodeData& made = *input.node;
    return made.op->engine->reducer && !is_small(made.inputs[0].type()) && keeps_rows_apart(made);
  };
  const auto reads_total = [&](const NodeData* node) { return std::ranges::any_of(node->inputs, is_total); };
  return std::ssize(group) <= costs::most_region_nodes && std::ranges::any_of(group, reads_total);
}

}  // namespace

// A view may take scalars out of a large value, and a join may put them into one.
bool is_straight(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  if (node.dependence.is_dynamic || node.inputs.empty() || node.outputs.empty()) return false;
  if (!engine.map && !engine.view && !engine.reducer && !engine.pieces &&
      !(engine.lower && (engine.never_fails || !node.has_body())))
    return false;
  // A few rows, such as the tangents of a Jacobian, are inlined, so the scalars that they share stay in registers.
  if (node.op == &lanes_op()) {
    const Extent most_rows = costs::most_inlined_lane_rows * get_attr<std::int64_t>(node, "multiple");
    return get_attr<int>(node, "sums") == 0 && known_less(node.outputs[0].shape[0], most_rows + 1) &&
           std::ranges::all_of(node.inputs, is_plain, &Value::type);
  }
  std::int64_t given = 0;
  for (int i = 0; i < node.input_count(); ++i) {
    const ValueType& type = node.inputs[i].type();
    if (!is_plain(type) || !(is_small(type) || engine.view || !node.reads_data(i))) return false;
    if (engine.pieces && node.reads_data(i)) given += product(type.shape).value();
  }
  const auto fits = [&](const ValueType& type) {
    return is_plain(type) && (is_small(type) || has_at_most(type, given));
  };
  return std::ranges::all_of(node.outputs, fits);
}

Program straighten(const Program& program) {
  Rewriter rewriter(program);
  std::vector<char> joins(program.graph->nodes.size());
  for (const NodeData* node : rewriter.nodes()) joins[node->id] = is_straight(*node) ? 1 : 0;
  const ConnectedGroups groups(program, rewriter, [&](const NodeData& node, int i) {
    return joins[node.id] != 0 && joins[node.inputs[i].node->id] != 0 && is_small(node.inputs[i].type());
  });
  NodeJoiner joiner(rewriter, straight_op(), costs::most_small_elements);
  for (const std::vector<NodeData*>& group : groups.all()) {
    if (!has_several_ops(group) || belongs_to_rows(group)) {
      for (NodeData* node : group) rewriter.keep(*node);
      continue;
    }
    joiner.join(group, groups.results_of(group));
  }
  return rewriter.finish();
}

}  // namespace symgrad::detail
