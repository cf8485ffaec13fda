#include "hoisting_guard.hpp"

#include <set>

#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "cond.hpp"

namespace symgrad::detail {
namespace {

bool needs_guard(const NodeData* node) {
  if (node->op->engine->map) return !is_map(*node) || may_fail(*node);
  const bool is_shape_arithmetic = node->output_count() == 1 && !node->outputs[0].values.empty();
  const auto is_known = [](Value input) { return to_shape(input.type().shape).is_known(); };
  const bool is_checked_view =
      node->op->engine->view && !node->dependence.is_dynamic && std::ranges::all_of(node->inputs, is_known);
  return !is_shape_arithmetic && !is_checked_view && node->op->shape_only_inputs == 0;
}

// The nodes that were built for the loop and that it needs, in order, with the loop itself last.
std::vector<NodeData*> nodes_built_for(const BuiltLoop& loop) {
  GraphData& graph = Handles::graph(loop.node);
  std::vector<NodeData*> nodes;
  for (std::set<int> pending = {Handles::node(loop.node).id}; !pending.empty(); pending.erase(nodes.back()->id)) {
    for (const Value input : nodes.emplace_back(&graph.nodes[*pending.rbegin()])->inputs) {
      if (input.node->id >= loop.first_node && !input.node->inputs.empty()) pending.insert(input.node->id);
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace

Outputs guard_hoisted_work(const BuiltLoop& loop) {
  const std::vector<NodeData*> nodes = nodes_built_for(loop);
  if (std::none_of(nodes.begin(), nodes.end() - 1, needs_guard)) return loop.last;
  GraphData& graph = Handles::graph(loop.node);
  std::unordered_map<const NodeData*, NodeData*> copies;
  const auto copy_of = [&](Value value) {
    return copies.contains(value.node) ? Value{copies[value.node], value.slot} : value;
  };
  const auto again = [&] {
    for (NodeData* node : nodes) {
      std::vector<Value> inputs = node->inputs;
      std::ranges::transform(inputs, inputs.begin(), copy_of);
      copies[node] = clone_node(graph, *node, std::move(inputs))[0].node;
      copies[node]->controls = node->controls;
      node->is_sealed = true;
    }
    Outputs last;
    for (const Output& value : loop.last) last.push_back(Handles::wrap(graph, copy_of(Handles::value(value))));
    return last;
  };
  return cond(loop.starts, again, [&] { return loop.initial; });
}

}  // namespace symgrad::detail
