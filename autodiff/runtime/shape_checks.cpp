#include "shape_checks.hpp"

#include <algorithm>
#include <unordered_map>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/node_map.hpp"
#include "../graph/scratch_list.hpp"

namespace symgrad::detail {
namespace {

using ValueNumbering = std::unordered_map<Value, int, ValueHash>;

bool has_unknown_extents(Value value) { return !std::ranges::all_of(value.type().shape, &Extent::is_known); }

// False if all that its shape rule reads was plain numbers when it was built.
bool has_open_checks(NodeData& node) { return !std::ranges::all_of(node.inputs, is_plain, &Value::type); }

// A feed that hides its producer can contradict what the graph knows, or takes to be equal, further on.
bool hides_known_type(Value feed) {
  if (feed.node->op == &placeholder_op()) return false;
  return constant_of(feed) != nullptr || !feed.type().values.empty() || has_unknown_extents(feed);
}

void require_equalities_kept(const NodeData& node, std::span<const Operand> inputs, const Extents& output) {
  const Extents& built_output = node.outputs[0].shape;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Extents& built = node.inputs[i].type().shape;
    const Extents& given = inputs[i].type->shape;
    for (int back = 1; back <= std::min(built.size(), output.size()); ++back) {
      const Extent was = built.end()[-back];
      if (was.is_known() || !(was == built_output.end()[-back])) continue;
      if (given.end()[-back] != 1 || !output.end()[-back].is_known() || output.end()[-back] == 1) continue;
      throw_for_node(node, "a fed value makes it broadcast, but its gradient was built for equal extents", inputs);
    }
  }
}

/// Nodes in their order, and the id of the last gradient node that the run needs.
struct CheckedNodes {
  std::vector<NodeData*> nodes;
  int last_gradient = -1;
};

// The nodes with open checks that a plan may drop, whole or in part, and their ancestors that have open checks.
CheckedNodes nodes_to_check(const Request& request, const ValueNumbering& feeds, bool all_are_open) {
  struct Need {
    bool is_computed = false;
    bool feeds_check = false;
  };
  NodeMap<Need> needs(0, end_of_ids(request));
  const auto need = [&](NodeData* node, bool is_computed, bool feeds_check) {
    Need& known = needs[*node];
    known = {known.is_computed || is_computed, known.feeds_check || feeds_check};
  };
  for (const Value fetch : request.fetches) {
    if (!feeds.contains(fetch)) need(fetch.node, true, false);
  }
  for (NodeData* target : request.targets) need(target, true, false);
  CheckedNodes checked;
  needs.sweep([&](NodeData& node, Need of_node) {
    const auto [is_computed, feeds_check] = of_node;
    if (node.is_in_gradient) checked.last_gradient = std::max(checked.last_gradient, node.id);
    const bool is_differentiated = node.reliance.gradients <= checked.last_gradient;
    const bool is_dropped =
        (!is_computed && node.op->shape_only_inputs == 0) || (is_differentiated && (all_are_open || node.has_body()));
    const bool is_checked =
        (feeds_check || is_dropped) && (all_are_open ? !node.inputs.empty() : has_open_checks(node));
    if (is_checked) checked.nodes.push_back(&node);
    for (int i = 0; i < node.input_count(); ++i) {
      if (!feeds.contains(node.inputs[i])) need(node.inputs[i].node, is_computed && node.reads_data(i), is_checked);
    }
    for (NodeData* control : node.controls) need(control, is_computed, false);
    // What has moved into a branch is checked when that is taken.
    if (node.seeds != nullptr && !node.seeds->is_sealed) need(node.seeds, false, false);
  });
  std::ranges::reverse(checked.nodes);
  return checked;
}

}  // namespace

ShapeChecks::ShapeChecks(const Request& request) : feeds_(request.feeds) {
  const bool all_are_open = std::ranges::any_of(feeds_, hides_known_type);
  if (!all_are_open && std::ranges::none_of(feeds_, has_unknown_extents)) return;
  ValueNumbering numbers;
  for (const Value feed : feeds_) numbers.emplace(feed, values_++);
  const auto [nodes, last_gradient] = nodes_to_check(request, numbers, all_are_open);
  for (NodeData* node : nodes) {
    const bool may_broadcast = node->op->engine->map || node->dependence.broadcasts;
    Step& step = steps_.emplace_back(Step{node, {}, may_broadcast && node->reliance.gradients <= last_gradient});
    for (const Value input : node->inputs) step.inputs.push_back(numbers.contains(input) ? numbers[input] : -1);
    for (const Value output : values_of(*node)) numbers.emplace(output, values_++);
  }
}

void ShapeChecks::run(std::span<const FedValue> fed) const {
  if (steps_.empty()) return;
  const ScratchList<ValueType> types(values_);
  ValueType* next = types.begin();
  for (std::size_t i = 0; i < feeds_.size(); ++i, ++next) {
    next->dtype = feeds_[i].type().dtype;
    next->shape = to_extents(fed[i].shape);
    const Ints given({next, fed[i].data}, static_cast<int>(feeds_[i].type().values.size()), 0);
    next->values.clear();
    for (int element = 0; element < given.size(); ++element) next->values.push_back(given[element]);
  }
  for (const auto& [node, inputs, keeps_equalities] : steps_) {
    const ScratchList<Operand> operands(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Value input = node->inputs[i];
      operands[i] = inputs[i] < 0 ? operand_of(input, input.type()) : Operand{&types[inputs[i]], nullptr};
    }
    std::ranges::copy(node->outputs, next);
    infer_node(*node, operands, {next, node->outputs.size()});
    if (keeps_equalities) require_equalities_kept(*node, operands, next->shape);
    next += node->output_count();
  }
}

}  // namespace symgrad::detail
