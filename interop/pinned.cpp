#include "pinned.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_set>

#include "../autodiff/compiler/fold.hpp"
#include "../autodiff/executor/evaluate.hpp"
#include "../autodiff/graph/add_node.hpp"
#include "../autodiff/graph/body.hpp"
#include "../autodiff/graph/core_ops.hpp"
#include "../ops/array/imported/imported.hpp"
#include "../ops/op_table.hpp"

namespace symgrad::detail {
namespace {

bool is_any_of(const NodeData& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return node.op == standard_ops().find(op); });
}

/// Maps each value to the simplest one that equals it after broadcasting. Zero times anything counts as zero.
class Equalities {
 public:
  Value operator[](Value value) const {
    const auto found = simpler_.find(value);
    return found == simpler_.end() ? value : found->second;
  }
  void equate(Value value, Value other) { simpler_[value] = (*this)[other]; }
  void pin(NodeData& node, const Tensor& value) { equate({&node}, add_constant(*constants_, value)); }

  /// Simplifies one node. Call it in topological order.
  void note(NodeData& node) {
    if (const std::optional<int> input = equal_input(node)) return equate({&node}, node.inputs[*input]);
    const auto is_scalar = [&](Value input) {
      const Tensor* constant = constant_of((*this)[input]);
      return constant != nullptr && constant->shape().rank() == 0;
    };
    if (!node.op->engine->map || !std::ranges::all_of(node.inputs, is_scalar)) return;
    std::vector<Value> inputs;
    for (const Value input : node.inputs) inputs.push_back(add_constant(*constants_, *constant_of((*this)[input])));
    const Value copy = clone_node(*constants_, node, std::move(inputs))[0];
    if (const auto folded = fold(*constants_, *copy.node, evaluate_program)) equate({&node}, folded->front());
  }

  /// For a Select with a constant condition, the input that it selects.
  std::optional<int> chosen_input(const NodeData& node) const {
    if (!is_any_of(node, {"Select", "SelectV2"})) return {};
    return is(node.inputs[0], 1) ? std::optional(1) : is(node.inputs[0], 0) ? std::optional(2) : std::nullopt;
  }

  bool changes_nothing(const NodeData& write) {
    if (is_any_of(write, {"Assign"})) return (*this)[write.inputs[1]] == write.inputs[0];
    if (is_any_of(write, {"AssignAdd", "AssignSub", "ScatterAdd", "ScatterSub"})) return is(write.inputs.back(), 0);
    if (!is_any_of(write, {"ApplyUpdate", "SparseApplyUpdate"})) return false;
    const Body& formula = *get_attr<BodyPointer>(write, "formula");
    const int count = write.written_variables();
    for (NodeData& node : formula.graph->nodes) simpler_.erase({&node});  // Several updates may share a formula.
    for (int i = count; i < std::ssize(formula.arguments); ++i) equate(formula.arguments[i], write.inputs[i]);
    for (NodeData& node : formula.graph->nodes) note(node);
    return std::equal(formula.results.begin(), formula.results.end(), formula.arguments.begin(),
                      [&](Value result, Value old) { return (*this)[result] == old; });
  }

 private:
  bool is(Value value, double number) const {
    const Tensor* element = uniform_element((*this)[value]);
    return element != nullptr && element_as_double(*element, 0) == number;
  }

  std::optional<int> equal_input(const NodeData& node) const {
    if (is_any_of(node, {"Identity", "StopGradient", "BroadcastTo", "Checked", "CheckedShape"})) return 0;
    const bool is_product = is_any_of(node, {"Mul", "MulNoNan", "ZeroProduct"});
    const bool is_sum = is_any_of(node, {"Add", "AddV2"});
    for (int i = 0; i < 2 && (is_product || is_sum); ++i) {
      if (is(node.inputs[i], 0)) return is_product ? i : 1 - i;
      if (is_product && is(node.inputs[i], 1)) return 1 - i;
    }
    if (is_any_of(node, {"Sub"}) && is(node.inputs[1], 0)) return 0;
    if (is_any_of(node, {"Neg", "RealDiv", "DivNoNan"}) && is(node.inputs[0], 0)) return 0;
    return chosen_input(node);
  }

  std::shared_ptr<GraphData> constants_ = make_unnamed_graph();
  std::unordered_map<Value, Value, ValueHash> simpler_;
};

const NodeData* find_unpinned_flag(const NodeData& write, const PinnedValues& pinned) {
  std::vector<const NodeData*> pending = {&write};
  std::unordered_set<const NodeData*> seen;
  while (!pending.empty()) {
    const NodeData& node = *pending.back();
    pending.pop_back();
    if (!seen.insert(&node).second || pinned.contains(&node)) continue;
    if (is_placeholder(node) && node.outputs[0].dtype == DType::boolean && node.outputs[0].shape.empty()) return &node;
    for (const Value input : node.inputs) pending.push_back(input.node);
  }
  return nullptr;
}

}  // namespace

bool is_placeholder(const NodeData& node) {
  return node.op == &placeholder_op() || node.op == &placeholder_with_default_op();
}

PinnedValues pinned_values(const GraphData& graph, const std::vector<Feed>& feeds) {
  PinnedValues pinned;
  for (const Feed& feed : feeds) {
    require_in_graph(feed.target, graph);
    const NodeData& node = *Handles::value(feed.target).node;
    if (!is_placeholder(node)) fail("ExportOptions::pinned takes placeholders, not {}", describe(node));
    FedValue fed;
    feed.value.match(node, 0, fed);
    if (!pinned.emplace(&node, feed.value.owned(node.outputs[0].dtype, fed)).second) {
      fail("{} is pinned twice", describe(node));
    }
  }
  return pinned;
}

ForwardedInputs find_forwarded_inputs(GraphData& graph, const PinnedValues& pinned) {
  ForwardedInputs forwarded;
  if (pinned.empty()) return forwarded;
  Equalities equalities;
  for (NodeData& node : graph.nodes) {
    if (const auto found = pinned.find(&node); found != pinned.end()) {
      equalities.pin(node, found->second);
    } else if (node.written_variables() == 0) {
      equalities.note(node);
      // Only a directly pinned condition is safe here: a derived one may have assumed that 0 * NaN is 0.
      const std::optional<int> chosen = equalities.chosen_input(node);
      if (!chosen || !pinned.contains(node.inputs[0].node)) continue;
      if (node.inputs[*chosen].type().shape == node.outputs[0].shape) forwarded[&node] = {*chosen};
    } else if (equalities.changes_nothing(node)) {
      std::vector<int>& variables = forwarded[&node] = std::vector<int>(node.written_variables());
      std::iota(variables.begin(), variables.end(), 0);
    }
  }
  return forwarded;
}

void refuse_frozen_write(const NodeData& write, const PinnedValues& pinned) {
  std::string message =
      "a frozen graph cannot write a variable; list in ExportOptions::outputs only values that do not need this write";
  if (const NodeData* flag = find_unpinned_flag(write, pinned)) {
    message += fmt::format(". If the flag \"{}\" turns it off, give that value in ExportOptions::pinned", flag->name);
  }
  throw_for_node(write, message);
}

}  // namespace symgrad::detail
