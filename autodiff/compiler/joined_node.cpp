#include "joined_node.hpp"

#include "../graph/add_node.hpp"
#include "../graph/body.hpp"
#include "../graph/core_ops.hpp"
#include "../graph/look_ahead.hpp"

namespace symgrad::detail {

NodeJoiner::NodeJoiner(Rewriter& rewriter, const OpDef& op, std::int64_t most_constant_elements)
    : rewriter_(rewriter),
      op_(op),
      most_constant_elements_(most_constant_elements),
      copies_(rewriter.numbers().count()) {}

// A value that is read both as data and as a shape has an argument for each.
Value NodeJoiner::operand_for(const NodeData& node, int i) {
  const Value input = node.inputs[i];
  if (const Copy& copy = copies_[rewriter_.numbers()(input)]; copy.body == bodies_) return {copy.node, input.slot};
  Boundary& boundary = node.reads_data(i) || input.type().values.empty() ? data_ : shapes_;
  const auto [entry, is_new] = boundary.inner.try_emplace(input);
  if (!is_new) return entry->second;
  graph_->origin = input.node->origin;
  const Tensor* constant = constant_of(input);
  if (constant != nullptr && (!node.reads_data(i) || constant->size() <= most_constant_elements_)) {
    return entry->second = add_constant(*graph_, *constant);
  }
  boundary.inputs.push_back(rewriter_[input]);
  return entry->second = boundary.arguments.emplace_back(add_argument(*graph_, input.type()));
}

void NodeJoiner::join(std::span<NodeData* const> nodes, std::span<const Value> results) {
  ++bodies_;
  graph_ = make_unnamed_graph();
  data_ = Boundary();
  shapes_ = Boundary();
  std::vector<Value> operands;
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    prefetch_beyond(nodes, k);
    NodeData& node = *nodes[k];
    operands.clear();
    for (int i = 0; i < node.input_count(); ++i) operands.push_back(operand_for(node, i));
    std::fill_n(&copies_[rewriter_.numbers().first_of(node)], node.output_count(),
                Copy{&copy_node(*graph_, node, operands), bodies_});
  }
  const auto body = std::make_shared<Body>(Body{graph_, shapes_.arguments, {}});
  body->arguments.insert(body->arguments.end(), data_.arguments.begin(), data_.arguments.end());
  std::vector<DType> dtypes;
  for (const Value result : results) {
    body->results.push_back({copies_[rewriter_.numbers()(result)].node, result.slot});
    dtypes.push_back(result.type().dtype);
  }
  NodeSpec spec = {&op_,
                   shapes_.inputs,
                   {{"body", BodyPointer(body)}, {"Tout", dtypes}, {"shape_inputs", std::ssize(shapes_.inputs)}}};
  spec.inputs.insert(spec.inputs.end(), data_.inputs.begin(), data_.inputs.end());
  rewriter_.target().origin = nodes.back()->origin;
  const std::vector<Value> outputs = add_node(rewriter_.target(), std::move(spec));
  for (std::size_t i = 0; i < outputs.size(); ++i) rewriter_.replace(results[i], outputs[i]);
}

}  // namespace symgrad::detail
