#include "reach.hpp"

#include <algorithm>

#include "../ops/control/block.hpp"
#include "../ops/control/if_builder.hpp"
#include "../ops/control/scan_builder.hpp"

namespace symgrad::detail {

std::vector<Reach::Flags> Reach::of_nodes(const Body& body, const Flags& arguments) {
  std::vector<Flags> flags(body.graph->nodes.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) flags[body.arguments[i].node->id] = {arguments[i]};
  Flags inputs;
  for (NodeData& node : body.graph->nodes) {
    if (!flags[node.id].empty()) continue;
    inputs.clear();
    for (const Value input : node.inputs) inputs.push_back(flags[input.node->id][input.slot]);
    flags[node.id] = of_outputs(node, inputs);
  }
  return flags;
}

const Reach::Flags& Reach::of_results(const BodyPointer& body, const Flags& arguments) {
  const auto [entry, is_new] = known_.try_emplace({body, arguments});
  if (!is_new) return entry->second;
  const std::vector<Flags> flags = of_nodes(*body, arguments);
  for (const Value result : body->results) entry->second.push_back(flags[result.node->id][result.slot]);
  return entry->second;
}

Reach::Flags Reach::of_step(const NodeData& loop, Flags inputs) {
  const ScanLayout layout{NodeContext(loop)};
  inputs[0] = false;
  for (Flags before; before != inputs;) {
    before = inputs;
    const Flags& results = of_results(get_attr<BodyPointer>(loop, "body"), inputs);
    // If the condition of a While has the property, so has the number of steps, and with it every carry.
    const bool reaches_all = loop.op == &while_op() && inputs[ScanLayout::first_carry];
    for (int i = 0; i < layout.carries; ++i) {
      if (results[i] || reaches_all) inputs[ScanLayout::first_carry + i] = true;
    }
  }
  return inputs;
}

Reach::Flags Reach::of_outputs(NodeData& node, const Flags& inputs) {
  Flags outputs(node.outputs.size());
  if (std::ranges::none_of(inputs, std::identity())) return outputs;
  const bool is_loop = node.op == &scan_op() || node.op == &while_op();
  if (node.op == &recompute_op()) return of_results(get_attr<BodyPointer>(node, "body"), inputs);
  if ((is_loop || node.op == &if_op()) && inputs[0]) {
    outputs.flip();
  } else if (is_loop) {
    const Flags step = of_step(node, inputs);
    outputs = of_results(get_attr<BodyPointer>(node, "body"), step);
    std::copy_n(step.begin() + ScanLayout::first_carry, get_attr<int>(node, "carries"), outputs.begin());
    if (node.op == &while_op()) outputs.push_back(step[ScanLayout::first_carry]);
  } else if (node.op == &if_op()) {
    const Flags captures(inputs.begin() + first_if_capture, inputs.end());
    const Flags& then = of_results(get_attr<BodyPointer>(node, "then_branch"), captures);
    const Flags& otherwise = of_results(get_attr<BodyPointer>(node, "else_branch"), captures);
    std::transform(then.begin(), then.end(), otherwise.begin(), outputs.begin(), std::logical_or());
  } else {
    for (int slot = 0; slot < node.output_count(); ++slot) {
      for (int i = 0; i < node.input_count() && !outputs[slot]; ++i)
        outputs[slot] = inputs[i] && passes_({&node, slot}, i);
    }
  }
  return outputs;
}

}  // namespace symgrad::detail
