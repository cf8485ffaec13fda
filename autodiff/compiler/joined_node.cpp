#include "joined_node.hpp"

#include "../graph/add_node.hpp"
#include "../graph/body.hpp"
#include "../graph/core_ops.hpp"

namespace symgrad::detail {

void join_nodes(Rewriter& rewriter, const OpDef& op, std::span<NodeData* const> nodes, std::span<const Value> results,
                std::int64_t most_constant_elements) {
  const auto body = std::make_shared<Body>(Body{make_unnamed_graph(), {}, {}});
  GraphData& graph = *body->graph;
  // A value that is read both as data and as a shape has an argument for each.
  std::unordered_map<Value, Value, ValueHash> inner[2];
  std::vector<Value> inputs[2];
  std::vector<Value> arguments[2];
  for (NodeData* node : nodes) {
    std::vector<Value> operands;
    for (int i = 0; i < node->input_count(); ++i) {
      const Value input = node->inputs[i];
      const int is_data = node->reads_data(i) || input.type().values.empty() ? 1 : 0;
      const auto [entry, is_new] = inner[is_data].try_emplace(input);
      const Tensor* constant = is_new ? constant_of(input) : nullptr;
      graph.origin = input.node->origin;
      if (constant != nullptr &&
          (!node->reads_data(i) || constant->size() == 1 || constant->size() <= most_constant_elements)) {
        entry->second = add_constant(graph, *constant);
      } else if (is_new) {
        entry->second = arguments[is_data].emplace_back(add_argument(graph, input.type()));
        inputs[is_data].push_back(rewriter[input]);
      }
      operands.push_back(entry->second);
    }
    const std::vector<Value> outputs = clone_node(graph, *node, std::move(operands));
    for (int slot = 0; slot < node->output_count(); ++slot) {
      inner[1][{node, slot}] = outputs[slot];
      if (!outputs[slot].type().values.empty()) inner[0][{node, slot}] = outputs[slot];
    }
  }
  std::vector<DType> dtypes;
  for (const Value result : results) dtypes.push_back(body->results.emplace_back(inner[1].at(result)).type().dtype);
  Attrs attrs = {{"body", BodyPointer(body)}, {"Tout", dtypes}, {"shape_inputs", std::ssize(inputs[0])}};
  body->arguments = arguments[0];
  body->arguments.insert(body->arguments.end(), arguments[1].begin(), arguments[1].end());
  inputs[0].insert(inputs[0].end(), inputs[1].begin(), inputs[1].end());
  rewriter.target().origin = nodes.back()->origin;
  const std::vector<Value> outputs = add_node(rewriter.target(), {&op, std::move(inputs[0]), std::move(attrs)});
  for (std::size_t i = 0; i < outputs.size(); ++i) rewriter.replace(results[i], outputs[i]);
}

}  // namespace symgrad::detail
