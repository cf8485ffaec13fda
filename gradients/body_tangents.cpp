#include "body_tangents.hpp"

#include "../ops/array/fill.hpp"
#include "../ops/control/block.hpp"
#include "../ops/control/if_builder.hpp"
#include "../ops/control/scan_builder.hpp"
#include "../ops/elementwise/check.hpp"
#include "reach.hpp"
#include "recompute.hpp"

namespace symgrad::detail {
namespace {

Reach reach_of_tangents(const GradientRegistry& registry) {
  return Reach([&registry](Value output, int input) {
    const GradientFunction* rule = registry.rule_for(*output.node->op);
    return is_float(output.type().dtype) && is_float(output.node->inputs[input].type().dtype) && (!rule || *rule);
  });
}

Reach::Flags present(const Tangents& tangents) {
  Reach::Flags flags;
  for (const std::optional<Output>& tangent : tangents) flags.push_back(tangent.has_value());
  return flags;
}

// The node's inputs, with an alias for each that has a tangent. If one input is computed from another, its tangent
// already includes that path, which the walk through the body must not add again.
Outputs aliased_inputs(const Node& node, const Tangents& tangents, int first) {
  Outputs inputs = node.inputs();
  for (int i = first; i < std::ssize(inputs); ++i) {
    if (tangents[i]) inputs[i] = fresh_alias(inputs[i]);
  }
  return inputs;
}

// The tangents of the `chosen` results, one after the other.
Outputs dense_tangents(const Outputs& arguments, const Tangents& tangents, const Outputs& results,
                       const Reach::Flags& chosen, ForwardPass& pass) {
  Outputs ys;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (chosen[i]) ys.push_back(results[i]);
  }
  const Tangents found = pass.walk(arguments, tangents, ys);
  for (std::size_t i = 0; i < ys.size(); ++i) ys[i] = found[i] ? *found[i] : zeros_like(ys[i]);
  return ys;
}

Tangents through_loop(const Node& node, Tangents tangents, Reach::Flags chosen, Reach& reach, ForwardPass& pass) {
  const ScanLayout layout{NodeContext(Handles::node(node))};
  const bool is_while = &node.op() == &while_op();
  const Reach::Flags moves = reach.of_step(Handles::node(node), present(tangents));
  const Outputs inputs = aliased_inputs(node, tangents, layout.first_capture);
  const Reach::Flags wanted = chosen;
  Reach::Flags wanted_values(layout.carries);
  if (is_while) wanted_values[0] = true;
  ScanBuilder loop(inputs[0], node.attr<bool>("reverse"));
  const auto [arguments, results] = loop.copy_step(node, inputs, wanted_values);
  for (int i = ScanLayout::first_carry; i < layout.first_capture; ++i) {
    if (i < layout.first_slice) chosen[i - ScanLayout::first_carry] = moves[i];
    if (!moves[i]) continue;
    const Output outer = tangents[i] ? *tangents[i] : zeros_like(inputs[i]);
    tangents[i] = i < layout.first_slice ? loop.add_carry(outer) : loop.add_slice(outer);
  }
  const Outputs found = dense_tangents(arguments, tangents, results, chosen, pass);
  std::vector<int> stacks(results.size());
  auto next = found.begin();
  for (int i = 0; i < std::ssize(results); ++i) {
    if (chosen[i] && i < layout.carries) loop.set_next(*tangents[ScanLayout::first_carry + i], *next++, wanted[i]);
    if (chosen[i] && i >= layout.carries) stacks[i] = loop.add_stack(*next++);
  }
  if (is_while) {
    loop.finish_while();
  } else {
    loop.finish(true);
  }
  Tangents outputs(wanted.size());
  for (int i = 0; i < std::ssize(results); ++i) {
    if (wanted[i])
      outputs[i] = i < layout.carries ? loop.last(*tangents[ScanLayout::first_carry + i]) : loop.stacked(stacks[i]);
  }
  return outputs;
}

Outputs through_block(const Node& node, const Body& body, int first_argument, const Tangents& tangents,
                      const Reach::Flags& chosen, ForwardPass& pass) {
  const Outputs inputs = aliased_inputs(node, tangents, first_argument);
  const InlinedBody twin(node.graph(), body, {inputs.begin() + first_argument, inputs.end()});
  return dense_tangents(inputs, tangents, twin.results(), chosen, pass);
}

Outputs through_if(const Node& node, const Tangents& tangents, const Reach::Flags& chosen, ForwardPass& pass) {
  IfBuilder builder(node.inputs()[0]);
  const auto build = [&](bool taken) {
    const Body& body = branch_of(NodeContext(Handles::node(node)), taken);
    return builder.build(taken, [&] { return through_block(node, body, first_if_capture, tangents, chosen, pass); });
  };
  const Outputs then = build(true);
  return builder.finish(then, build(false));
}

}  // namespace

std::optional<Tangents> tangents_through_body(const Node& node, const Tangents& inputs, const std::vector<bool>& wanted,
                                              ForwardPass& pass) {
  const OpDef* op = &node.op();
  const bool is_loop = op == &scan_op() || op == &while_op();
  if (!is_loop && op != &if_op() && op != &recompute_op()) return {};
  Reach reach = reach_of_tangents(pass.registry);
  Reach::Flags chosen = reach.of_outputs(Handles::node(node), present(inputs));
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = chosen[i] && wanted[i];
  Tangents outputs(chosen.size());
  if (std::ranges::none_of(chosen, std::identity())) return outputs;
  if (is_loop) return through_loop(node, inputs, chosen, reach, pass);
  const auto block = [&](const Outputs& /*inputs*/) {
    return through_block(node, *node.attr<BodyPointer>("body"), 0, inputs, chosen, pass);
  };
  const Outputs found = op == &if_op() ? through_if(node, inputs, chosen, pass) : recompute(block, node.inputs());
  const Outputs values = node.outputs();
  auto next = found.begin();
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) outputs[i] = with_checked_shape(*next++, shape_of(values[i]));
  }
  return outputs;
}

}  // namespace symgrad::detail
