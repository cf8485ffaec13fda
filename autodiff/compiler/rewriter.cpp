#include "rewriter.hpp"

#include <algorithm>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/liveness.hpp"
#include "../graph/look_ahead.hpp"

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

std::span<const Value> Rewriter::borrow_inputs_of(const NodeData& node) {
  if (borrowed_.size() < node.inputs.size()) borrowed_.resize(node.inputs.size());
  for (std::size_t i = 0; i < node.inputs.size(); ++i) borrowed_[i] = (*this)[node.inputs[i]];
  return std::span(borrowed_).first(node.inputs.size());
}

NodeData& Rewriter::keep(NodeData& node) {
  prefetch_beyond(*source_.graph, node, 1);
  NodeData& copy = copy_node(target(), node, borrow_inputs_of(node));
  for (int slot = 0; slot < node.output_count(); ++slot) replace(Value{&node, slot}, Value{&copy, slot});
  return copy;
}

void Rewriter::replace(NodeData& node, const std::vector<Value>& outputs) {
  std::ranges::copy(outputs, mapped_.begin() + numbers_.first_of(node));
}

Program Rewriter::finish() {
  for (const Value result : source_.results) target_.results.push_back((*this)[result]);
  for (const Value kept : source_.kept) target_.kept.push_back((*this)[kept]);
  for (const auto& [argument, value] : source_.commits) target_.commits.push_back({argument, (*this)[value]});
  target_.carries = source_.carries;
  target().observer = nullptr;
  return std::move(target_);
}

}  // namespace symgrad::detail
