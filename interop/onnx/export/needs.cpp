#include "needs.hpp"

#include <algorithm>

#include "../../../autodiff/graph/core_ops.hpp"
#include "../../../ops/array/views.hpp"
#include "onnx_op.hpp"

namespace symgrad::detail::onnx_export {

int written_inputs(NodeData& node) {
  if (!onnx_type(node).empty() && node.has_body()) return get_attr<int>(node, "operands");
  return permutation_of({&node}) ? 1 : node.input_count();
}

bool Needs::has_output(NodeData& node, int slot) const {
  const bool is_carry = onnx_type(node) == "Loop" && slot < written_inputs(node) - 2;
  return !node.has_body() || is_carry || read.contains({&node, slot});
}

Needs::Needs(const Body& whole, std::vector<Value> wanted, const ValueSet& given)
    : body(&whole), results(std::move(wanted)) {
  std::vector<bool> is_needed(whole.graph->nodes.size());
  const auto add = [&](Value value) {
    read.insert(value);
    is_needed[value.node->id] = !given.contains(value) && value.node->op != &placeholder_op();
  };
  std::ranges::for_each(results, add);
  for (auto id = std::ssize(is_needed) - 1; id >= 0; --id) {
    if (!is_needed[id]) continue;
    NodeData& node = *nodes.emplace_back(&whole.graph->nodes[id]);
    std::for_each_n(node.inputs.begin(), written_inputs(node), add);
    if (onnx_type(node).empty() || !node.has_body()) continue;
    for (const char* name : {"body", "otherwise"}) {
      const BodyPointer& inner = get_attr<BodyPointer>(node, name);
      if (!inner) continue;
      // A step gives the condition before the outputs.
      const auto first = inner->results.end() - node.output_count();
      std::vector<Value> kept(inner->results.begin(), first);
      for (int slot = 0; slot < node.output_count(); ++slot) {
        if (has_output(node, slot)) kept.push_back(first[slot]);
      }
      const Needs& needs = bodies.emplace(node.id, Needs(*inner, std::move(kept)))->second;
      for (int i = written_inputs(node); i < node.input_count(); ++i) {
        if (needs.read.contains(inner->arguments[i])) add(node.inputs[i]);
      }
    }
  }
  std::ranges::reverse(nodes);
}

}  // namespace symgrad::detail::onnx_export
