#include "into_lanes.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "../cpu/dispatch.hpp"
#include "../graph/forms.hpp"
#include "connected_groups.hpp"
#include "fused_op.hpp"
#include "joined_node.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// How a node runs with a row in each lane.
struct LaneRole {
  Extent rows;                    // Axis 0 of its split inputs and its outputs is a multiple of this, after a reshape.
  std::vector<int> split_inputs;  // Ascending.

  bool splits(int input) const { return std::ranges::binary_search(split_inputs, input); }

  std::optional<int64_t> multiple_in(const ValueType& type) const {
    for (int64_t multiple = 1; !type.shape.empty() && multiple <= costs::most_lane_elements; ++multiple) {
      if (rows * multiple == type.shape[0]) return multiple;
    }
    return {};
  }

  /// The elements of one row, or 0 if they cannot be told.
  int64_t width_of(const ValueType& type) const {
    return multiple_in(type).value_or(0) * std::max<int64_t>(product(type.shape, 1).value(), 0);
  }
};

std::optional<RowRule> lane_rule_of(const NodeData& node) {
  const Engine& engine = *node.op->engine;
  if (engine.lanes == nullptr) return row_rule_of(node);
  RowContext c(node);
  if (!engine.lanes(c)) return {};
  return RowRule{std::move(ContextAccess::split_inputs(c)), ContextAccess::first_summed(c)};
}

class LaneRoles {
 public:
  LaneRoles(const Program& program, const std::vector<NodeData*>& nodes) : roles_(program.graph->nodes.size()) {
    for (const NodeData* node : nodes) {
      if (may_run_in_lanes(*node)) roles_[node->id] = role_of(*node);
    }
  }

  bool contains(const NodeData& node) const { return roles_[node.id].has_value(); }
  const LaneRole& of_member(const NodeData& node) const { return roles_[node.id].value(); }

  bool can_join(const NodeData& node, int input) const {
    const std::optional<LaneRole>& own = roles_[node.id];
    const std::optional<LaneRole>& maker = roles_[node.inputs[input].node->id];
    return own && maker && own->rows == maker->rows && own->splits(input);
  }

 private:
  std::optional<LaneRole> role_of(const NodeData& node) const {
    std::optional<RowRule> rule = lane_rule_of(node);
    if (!rule || rule->is_summed(node.output_count() - 1)) return {};
    LaneRole role = {node.outputs[0].shape[0], std::move(rule->split_inputs)};
    std::ranges::sort(role.split_inputs);
    if (!role.split_inputs.empty()) {
      const Value first = node.inputs[role.split_inputs[0]];
      const std::optional<LaneRole>& maker = roles_[first.node->id];
      role.rows = maker ? maker->rows : first.type().shape[0];
    }
    if (known_less(role.rows, costs::least_lane_rows)) return {};
    // Taking scalars out of a long row, or putting them into one, makes no code.
    const bool only_moves = node.op->engine->view || node.op->engine->pieces;
    const auto fits = [&](const ValueType& type) {
      const int64_t width = role.width_of(type);
      return width > 0 && width <= (only_moves ? costs::most_moved_lane_elements : costs::most_lane_elements);
    };
    for (int i = 0; i < node.input_count(); ++i) {
      const ValueType& type = node.inputs[i].type();
      if (role.splits(i) ? !fits(type) : node.reads_data(i) && !has_at_most(type, costs::most_lane_elements)) return {};
      // One kernel serves any number of rows, so only a subscript or an extent for axis 0 may be unknown.
      if (!node.reads_data(i) && !std::ranges::all_of(type.values | std::views::drop(1), &Extent::is_known)) return {};
    }
    return std::ranges::all_of(node.outputs, fits) ? std::optional(std::move(role)) : std::nullopt;
  }

  std::vector<std::optional<LaneRole>> roles_;
};

/// What a set of nodes does to one row.
struct RowWork {
  int64_t nodes = 0;  // Other than views.
  int64_t ops = 0;
  int64_t cuts = 0;  // The nodes at which a region would end or be cut into boxes.
  int64_t cut_elements = 0;
  int64_t copied_elements = 0;  // Of the operands whose rows are wider than a scalar.
  bool has_narrow_pieces = false;
  bool has_small_matrices = false;
  bool prefers_lanes = false;

  RowWork(const std::vector<NodeData*>& group, const std::vector<Value>& results, const LaneRoles& roles) {
    const std::unordered_set<const NodeData*> members(group.begin(), group.end());
    std::unordered_set<Value, ValueHash> operands(results.begin(), results.end());
    for (const NodeData* node : group) {
      add(*node, roles.of_member(*node));
      for (const int i : roles.of_member(*node).split_inputs) {
        if (!members.contains(node->inputs[i].node)) operands.insert(node->inputs[i]);
      }
    }
    for (const Value operand : operands) {
      const int64_t width = roles.of_member(*group[0]).width_of(operand.type());
      copied_elements += width > 1 ? width : 0;
    }
  }

  void add(const NodeData& node, const LaneRole& role) {
    const Engine& engine = *node.op->engine;
    const int64_t width = role.width_of(node.outputs[0]);
    nodes += engine.view ? 0 : 1;
    ops += engine.view || engine.pieces ? 0 : width;
    if (engine.map || (engine.view && !engine.is_part)) return;
    int64_t widest_input = 0;
    for (const int i : role.split_inputs) widest_input = std::max(widest_input, role.width_of(node.inputs[i].type()));
    ++cuts;
    cut_elements += engine.view ? width * node.output_count() : std::max(width, widest_input);
    has_narrow_pieces |= engine.pieces && widest_input < std::min(width, costs::most_tiny_elements);
    prefers_lanes |= engine.prefers_lanes;
    has_small_matrices |= engine.lanes != nullptr && !engine.updates_first_input && node.outputs[0].shape.size() > 2;
  }
};

// Lanes copy each wide operand on its way in or out. Regions copy at each cut, and all their operands if they hold
// narrow pieces, and they hold only so many nodes. But on long rows they are as fast, with far less code.
bool is_worth_lanes(const RowWork& work, Extent rows) {
  if (work.prefers_lanes && !known_less(rows, costs::least_preferred_lane_rows)) return true;
  if (work.ops == 0 || work.ops > costs::most_mean_lane_elements * work.nodes) return false;
  if (work.nodes > costs::most_region_nodes) return true;
  if (known_less(rows, costs::most_small_elements + 1)) return false;
  return work.has_small_matrices || (work.has_narrow_pieces && work.nodes >= costs::least_lane_cuts) ||
         (work.cuts >= costs::least_lane_cuts && work.cut_elements >= 2 * work.copied_elements);
}

}  // namespace

bool may_run_in_lanes(const NodeData& node) {
  if (node.inputs.empty() || node.outputs.empty() || node.outputs[0].shape.empty() || node.dependence.is_dynamic)
    return false;
  const Engine& engine = *node.op->engine;
  // Where kernels are emitted, one op without a trace would leave the whole of this one to the interpreter.
  if (engine.map)
    return engine.map(NodeContext(node)).trace != nullptr ||
           (active_isa() == Isa::baseline && is_map(node) && !may_fail(node));
  if (engine.reducer || engine.lanes != nullptr) return is_float(node.outputs[0].dtype);
  // What shape rules know of an integer would be lost.
  return (engine.view || (engine.pieces && engine.borders(node) >= 0)) && node.outputs[0].values.empty();
}

Program into_lanes(const Program& program) {
  Rewriter rewriter(program);
  const LaneRoles roles(program, rewriter.nodes());
  const ConnectedGroups groups(program, rewriter, [&](const NodeData& node, int i) { return roles.can_join(node, i); });
  const auto is_joined = [&](const std::vector<NodeData*>& group) {
    return roles.contains(*group[0]) &&
           is_worth_lanes(RowWork(group, groups.results_of(group), roles), roles.of_member(*group[0]).rows);
  };
  if (std::ranges::none_of(groups.all(), is_joined)) return program;
  NodeJoiner joiner(rewriter, lanes_op(), costs::most_small_elements);
  joiner.takes_rows = [&](const NodeData& node, int input) { return roles.of_member(node).splits(input); };
  for (const std::vector<NodeData*>& group : groups.all()) {
    if (!is_joined(group)) {
      for (NodeData* node : group) rewriter.keep(*node);
      continue;
    }
    const std::vector<Value> results = groups.results_of(group);
    joiner.join(group, results, {{"multiple", roles.of_member(*group[0]).multiple_in(results[0].type()).value()}});
  }
  return rewriter.finish();
}

}  // namespace symgrad::detail
