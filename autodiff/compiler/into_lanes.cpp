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
  bool is_summed = false;         // Its output is a sum over all rows.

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

  bool is_summed(const NodeData& node) const { return contains(node) && of_member(node).is_summed; }

  /// A node that reduces is best joined with the producer of its input, so that the larger value is never stored.
  bool shrinks(const NodeData& node) const { return is_summed(node) || (contains(node) && node.op->engine->reducer); }

  bool can_join(const NodeData& node, int input) const {
    const std::optional<LaneRole>& own = roles_[node.id];
    const std::optional<LaneRole>& producer = roles_[node.inputs[input].node->id];
    return own && producer && !producer->is_summed && own->rows == producer->rows && own->splits(input);
  }

 private:
  std::optional<LaneRole> role_of(const NodeData& node) const {
    std::optional<RowRule> rule = lane_rule_of(node);
    if (!rule) return {};
    LaneRole role = {0, std::move(rule->split_inputs), rule->is_summed(node.output_count() - 1)};
    if (role.is_summed && (role.split_inputs.empty() || node.output_count() > 1)) return {};
    if (!role.is_summed && node.outputs[0].shape.empty()) return {};
    if (!role.is_summed) role.rows = node.outputs[0].shape[0];
    std::ranges::sort(role.split_inputs);
    if (!role.split_inputs.empty()) {
      const Value first = node.inputs[role.split_inputs[0]];
      const std::optional<LaneRole>& producer = roles_[first.node->id];
      role.rows = producer && !producer->is_summed ? producer->rows : first.type().shape[0];
    }
    if (known_less(role.rows, costs::least_lane_rows)) return {};
    // Views and pieces emit no code, so their rows may be longer.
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
    // Each element of a sum has an accumulator. A few rows stay out, to join the serial kernel around them.
    const bool is_fit = role.is_summed ? has_at_most(node.outputs[0], costs::most_lane_elements) &&
                                             !known_less(role.rows, costs::most_inlined_lane_rows + 1)
                                       : std::ranges::all_of(node.outputs, fits);
    return is_fit ? std::optional(std::move(role)) : std::nullopt;
  }

  std::vector<std::optional<LaneRole>> roles_;
};

/// What a set of nodes does to one row.
struct RowWork {
  int64_t nodes = 0;  // Views do not count.
  int64_t ops = 0;
  int64_t cuts = 0;  // The nodes at which a region would end or be cut into boxes.
  int64_t cut_elements = 0;
  int64_t folds = 0;            // The elements that reductions within a row produce.
  int64_t copied_elements = 0;  // The elements of operands with rows wider than a scalar, which are transposed.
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
      if (members.contains(operand.node) && roles.is_summed(*operand.node)) continue;
      const int64_t width = roles.of_member(*group[0]).width_of(operand.type());
      copied_elements += width > 1 ? width : 0;
    }
  }

  void add(const NodeData& node, const LaneRole& role) {
    const Engine& engine = *node.op->engine;
    const int64_t width = role.is_summed ? product(node.outputs[0].shape).value() : role.width_of(node.outputs[0]);
    nodes += engine.view ? 0 : 1;
    ops += engine.view || engine.pieces ? 0 : width;
    if (engine.map || role.is_summed || (engine.view && !engine.is_part)) return;
    int64_t widest_input = 0;
    for (const int i : role.split_inputs) widest_input = std::max(widest_input, role.width_of(node.inputs[i].type()));
    ++cuts;
    folds += engine.reducer && widest_input > width ? width : 0;
    cut_elements += engine.view ? width * node.output_count() : std::max(width, widest_input);
    has_narrow_pieces |= engine.pieces && widest_input < std::min(width, costs::most_tiny_elements);
    prefers_lanes |= engine.prefers_lanes;
    has_small_matrices |= engine.lanes != nullptr && !engine.updates_first_input && node.outputs[0].shape.size() > 2;
  }
};

// A `Lanes` node transposes each wide operand on its way in or out. Regions store their values at each cut, buffer all
// their operands if they hold narrow pieces, and are limited in size. But on long rows they are as fast, with far less
// code.
bool is_worth_lanes(const RowWork& work, Extent rows) {
  if (work.prefers_lanes && !known_less(rows, costs::least_preferred_lane_rows)) return true;
  const double copying = costs::buffered_element_cost * static_cast<double>(work.copied_elements);
  const bool saves_folds = work.folds >= costs::least_lane_folds && !known_less(rows, costs::most_small_elements + 1) &&
                           costs::fold_cost * static_cast<double>(work.folds) >= copying;
  if (saves_folds && work.ops <= costs::most_lane_ops_per_fold * work.folds) return true;
  if (work.ops == 0 || work.ops > costs::most_mean_lane_elements * work.nodes) return false;
  if (saves_folds || work.nodes > costs::most_region_nodes) return true;
  if (known_less(rows, costs::most_small_elements + 1)) return false;
  const bool copies_little = work.copied_elements <= costs::most_tiny_elements * work.nodes;
  return work.has_small_matrices || (work.has_narrow_pieces && work.nodes >= costs::least_lane_cuts && copies_little) ||
         (work.cuts >= costs::least_lane_cuts && work.cut_elements >= 2 * work.copied_elements);
}

// The attr "multiple": axis 0 of the first result that has rows, or else of the first such input, divided by the rows.
std::optional<int64_t> row_multiple_of(const std::vector<NodeData*>& group, const std::vector<Value>& results,
                                       const LaneRoles& roles) {
  const LaneRole& role = roles.of_member(*group[0]);
  for (const Value result : results) {
    if (!roles.is_summed(*result.node)) return role.multiple_in(result.type());
  }
  for (const NodeData* node : group) {
    for (const int i : roles.of_member(*node).split_inputs) {
      if (std::ranges::count(group, node->inputs[i].node) == 0) return role.multiple_in(node->inputs[i].type());
    }
  }
  return {};
}

}  // namespace

bool may_run_in_lanes(const NodeData& node) {
  if (node.inputs.empty() || node.outputs.empty() || node.dependence.is_dynamic) return false;
  const Engine& engine = *node.op->engine;
  if ((engine.reducer ? node.inputs[0].type() : node.outputs[0]).shape.empty()) return false;
  // Where kernels are emitted, one op without a trace would leave the whole of this one to the interpreter.
  if (engine.map)
    return engine.map(NodeContext(node)).trace != nullptr ||
           (active_isa() == Isa::baseline && is_map(node) && !may_fail(node));
  if (engine.reducer || engine.lanes != nullptr) return is_float(node.outputs[0].dtype);
  // Shape rules follow the values of some integers, which they could not do inside the node.
  return (engine.view || (engine.pieces && engine.borders(node) >= 0)) && node.outputs[0].values.empty();
}

Program into_lanes(const Program& program) {
  Rewriter rewriter(program);
  const LaneRoles roles(program, rewriter.nodes());
  const ConnectedGroups groups(
      program, rewriter, [&](const NodeData& node, int i) { return roles.can_join(node, i); },
      [&](const NodeData& node) { return roles.shrinks(node); });
  const auto is_joined = [&](const std::vector<NodeData*>& group) {
    return roles.contains(*group[0]) && row_multiple_of(group, groups.results_of(group), roles) &&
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
    std::vector<Value> results = groups.results_of(group);
    const int64_t multiple = row_multiple_of(group, results, roles).value();
    const auto sums = std::ranges::stable_partition(results, [&](Value each) { return !roles.is_summed(*each.node); });
    joiner.join(group, results, {{"multiple", multiple}, {"sums", std::ssize(sums)}});
  }
  return rewriter.finish();
}

}  // namespace symgrad::detail
