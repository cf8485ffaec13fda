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
  const bool has_rows = takes_rows && takes_rows(node, i);
  Boundary& boundary = has_rows ? rows_ : node.reads_data(i) || input.type().values.empty() ? data_ : shapes_;
  const auto [entry, is_new] = boundary.inner.try_emplace(input);
  if (!is_new) return entry->second;
  graph_->origin = input.node->origin;
  const Tensor* constant = constant_of(input);
  if (constant != nullptr && !has_rows && (!node.reads_data(i) || constant->size() <= most_constant_elements_)) {
    return entry->second = add_constant(*graph_, *constant);
  }
  boundary.inputs.push_back(rewriter_[input]);
  return entry->second = boundary.arguments.emplace_back(add_argument(*graph_, input.type()));
}

void NodeJoiner::join(std::span<NodeData* const> nodes, std::span<const Value> results, Attrs attrs) {
  ++bodies_;
  graph_ = make_unnamed_graph();
  for (Boundary* boundary : {&shapes_, &data_, &rows_}) *boundary = Boundary();
  std::vector<Value> operands;
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    prefetch_beyond(nodes, k);
    NodeData& node = *nodes[k];
    operands.clear();
    for (int i = 0; i < node.input_count(); ++i) operands.push_back(operand_for(node, i));
    std::fill_n(&copies_[rewriter_.numbers().first_of(node)], node.output_count(),
                Copy{&copy_node(*graph_, node, operands), bodies_});
  }
  const auto body = std::make_shared<Body>(Body{graph_, {}, {}});
  NodeSpec spec = {&op_, {}, std::move(attrs)};
  for (const Boundary* boundary : {&shapes_, &data_, &rows_}) {
    body->arguments.insert(body->arguments.end(), boundary->arguments.begin(), boundary->arguments.end());
    spec.inputs.insert(spec.inputs.end(), boundary->inputs.begin(), boundary->inputs.end());
  }
  std::vector<DType> dtypes;
  for (const Value result : results) {
    body->results.push_back({copies_[rewriter_.numbers()(result)].node, result.slot});
    dtypes.push_back(result.type().dtype);
  }
  spec.attrs.insert(spec.attrs.end(),
                    {{"body", BodyPointer(body)}, {"Tout", dtypes}, {"shape_inputs", std::ssize(shapes_.inputs)}});
  if (takes_rows) spec.attrs.push_back({"row_inputs", std::ssize(rows_.inputs)});
  rewriter_.target().origin = nodes.back()->origin;
  const std::vector<Value> outputs = add_node(rewriter_.target(), std::move(spec));
  for (std::size_t i = 0; i < outputs.size(); ++i) rewriter_.replace(results[i], outputs[i]);
}

}  // namespace symgrad::detail
