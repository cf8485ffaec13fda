// What the backward and the forward walk do around a node's rule.
#pragma once

#include "../autodiff/graph/node_data.hpp"

namespace symgrad::detail {

/// While it lives, new nodes count as part of a gradient, and are in the scope of the gradient of `node`.
class GradientRuleScope {
 public:
  GradientRuleScope(GraphData& graph, const NodeData& node) : graph_(graph), outer_length_(graph.prefix.size()) {
    // The name of a node that a rule copied already starts with the current prefix. Repeating the prefix would double
    // the length of names at each level of nesting.
    const std::string_view name = node.origin->name;
    graph_.prefix.append(name.substr(name.starts_with(graph_.prefix) ? outer_length_ : 0)).append("_grad/");
    ++graph_.open_gradient_rules;
  }
  ~GradientRuleScope() {
    --graph_.open_gradient_rules;
    graph_.prefix.resize(outer_length_);
  }
  GradientRuleScope(const GradientRuleScope&) = delete;
  GradientRuleScope& operator=(const GradientRuleScope&) = delete;

 private:
  GraphData& graph_;
  std::size_t outer_length_;
};

/// Records that the rules built from node `first_built` on take the types of `node` and its inputs for granted: the
/// extents that are known, and which unknown ones are equal.
inline void rely_on_types(NodeData& node, int first_built) {
  const auto mark = [&](NodeData& each) { each.reliance.gradients = std::min(each.reliance.gradients, first_built); };
  mark(node);
  for (const Value input : node.inputs) mark(*input.node);
}

[[noreturn]] inline void refuse_missing_rule(const NodeData& node) {
  throw NotFound(
      located(node.location, fmt::format("{}: the op {} has no gradient. Add a rule for it to a GradientRegistry, "
                                         "mark it as not differentiable there, or use stop_gradient",
                                         describe(node), node.op->name)));
}

}  // namespace symgrad::detail
