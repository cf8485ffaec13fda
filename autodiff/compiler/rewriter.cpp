#include "rewriter.hpp"

#include <algorithm>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/liveness.hpp"

namespace symgrad::detail {

Rewriter::Rewriter(const Program& source)
    : source_(source),
      numbers_(*source.graph),
      used_(numbers_.count()),
      mapped_(numbers_.count()),
      target_{make_unnamed_graph()} {
  NeededNodes needed(*source.graph);
  const auto use = [&](Value value) {
    used_[numbers_(value)] = true;
    needed.add(*value.node);
  };
  source.for_each_root(use);
  needed.sweep([&](NodeData& node) {
    if (node.op == &placeholder_op()) return;
    nodes_.push_back(&node);
    std::ranges::for_each(node.inputs, use);
  });
  std::ranges::reverse(nodes_);
  for (const Value argument : source.arguments) {
    target().origin = argument.node->origin;
    replace(argument, target_.arguments.emplace_back(add_argument(target(), argument.type())));
  }
}

std::vector<Value> Rewriter::inputs_of(const NodeData& node) const {
  std::vector<Value> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value input : node.inputs) inputs.push_back((*this)[input]);
  return inputs;
}

void Rewriter::keep(NodeData& node) { replace(node, clone_node(target(), node, inputs_of(node))); }

void Rewriter::replace(NodeData& node, const std::vector<Value>& outputs) {
  std::ranges::copy(outputs, mapped_.begin() + numbers_.first_of(node));
}

Program Rewriter::finish() {
  for (const Value result : source_.results) target_.results.push_back((*this)[result]);
  for (const Value kept : source_.kept) target_.kept.push_back((*this)[kept]);
  for (const auto& [argument, value] : source_.commits) target_.commits.push_back({argument, (*this)[value]});
  target().observer = nullptr;
  return std::move(target_);
}

}  // namespace symgrad::detail
