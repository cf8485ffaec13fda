#include "simplify.hpp"

#include <utility>

#include "fold.hpp"
#include "merge.hpp"
#include "rewriter.hpp"

namespace symgrad::detail {
namespace {

using Replacement = std::optional<std::vector<Value>>;

std::vector<Value> unwrap(const Outputs& outputs) {
  std::vector<Value> values;
  for (const Output& output : outputs) values.push_back(Handles::is_empty(output) ? Value() : Handles::value(output));
  return values;
}

Replacement expand(GraphData& graph, NodeData& node) {
  if (node.op->prepare || node.op->engine->view || node.inputs.empty()) return {};
  if (node.op->engine->map && node.op->engine->map(NodeContext(node)).loop != nullptr) return {};
  if (!node.op->expand) throw_for_node(node, "the op has no kernel");
  return unwrap(node.op->expand(Handles::wrap(graph, node)));
}

Replacement apply_rule(GraphData& graph, NodeData& node, std::vector<bool> used) {
  if (!node.op->simplify) return {};
  const std::optional<Outputs> outputs = node.op->simplify({Handles::wrap(graph, node), std::move(used)});
  return outputs ? Replacement(unwrap(*outputs)) : std::nullopt;
}

}  // namespace

Program simplify(const Program& program, const CompileOptions& options) {
  Rewriter rewriter(program);
  GraphData& graph = rewriter.target();
  Merger merger;
  NodeData* being_copied = nullptr;
  graph.observer = [&](NodeData& node) -> Replacement {
    NodeData* source = std::exchange(being_copied, nullptr);
    if (!options.optimize) return expand(graph, node);
    if (const std::vector<Value>* earlier = merger.find(node)) return *earlier;
    std::vector<bool> used(node.outputs.size(), true);
    for (int slot = 0; source != nullptr && slot < node.output_count(); ++slot) {
      used[slot] = rewriter.is_used({source, slot});
    }
    Replacement outputs = fold(graph, node, options.evaluate);
    if (!outputs) outputs = apply_rule(graph, node, std::move(used));
    if (!outputs) outputs = expand(graph, node);
    merger.remember(node, outputs ? *outputs : values_of(node));
    return outputs;
  };
  for (NodeData* node : rewriter.nodes()) {
    being_copied = node;
    rewriter.keep(*node);
  }
  return rewriter.finish();
}

}  // namespace symgrad::detail
