#include "simplify.hpp"

#include <utility>

#include "../graph/look_ahead.hpp"
#include "../graph/short_floats.hpp"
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

class Simplifier {
 public:
  Simplifier(const Program& program, const CompileOptions& options)
      : options_(options),
        rewriter_(program),
        graph_(rewriter_.target()),
        merger_(options.optimize ? rewriter_.nodes().size() : 0) {}

  Program run() {
    graph_.observer = [this](NodeData& node) { return treat_new(node); };
    const std::vector<NodeData*>& nodes = rewriter_.nodes();
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (i + 1 < nodes.size()) prefetch_for(*nodes[i + 1]);
      copy_and_treat(*nodes[i]);
    }
    graph_.is_simplified = options_.optimize && !may_drop_outputs_;
    return rewriter_.finish();
  }

 private:
  // Some of its inputs may not have been copied yet.
  void prefetch_for(const NodeData& source) {
    const std::span<const Value> inputs = rewriter_.borrow_inputs_of(source);
    merger_.prefetch(source, inputs);
    for (const Value input : inputs) {
      if (input.node != nullptr) prefetch_node(*input.node);
    }
  }

  // A node that equals an earlier one is not even copied.
  void copy_and_treat(NodeData& source) {
    if (const auto earlier = merger_.find(source, rewriter_.borrow_inputs_of(source))) {
      for (int slot = 0; slot < source.output_count(); ++slot) rewriter_.replace({&source, slot}, (*earlier)[slot]);
      return;
    }
    graph_.origin = source.origin;
    if (const Replacement outputs = treat(rewriter_.keep(source), &source)) rewriter_.replace(source, *outputs);
  }

  // For a node that a rule or an expansion has built.
  Replacement treat_new(NodeData& node) {
    const auto earlier = merger_.find(node, node.inputs);
    return earlier ? std::vector(earlier->begin(), earlier->end()) : treat(node, nullptr);
  }

  // `source` is the node of which `node` is a copy, if there is one.
  Replacement treat(NodeData& node, NodeData* source) {
    if (needs_float32_twin(node)) return through_float32(graph_, node);
    if (!options_.optimize) return expand(graph_, node);
    Replacement outputs = fold(graph_, node, options_.evaluate);
    if (!outputs) outputs = apply_rule(node, source);
    if (!outputs) outputs = apply_rule_of_producer(node);
    if (!outputs) outputs = expand(graph_, node);
    if (outputs) {
      merger_.remember(node, *outputs);
    } else {
      merger_.remember(node);
    }
    return outputs;
  }

  Replacement apply_rule(NodeData& node, NodeData* source) {
    if (!node.op->simplify) return {};
    may_drop_outputs_ = may_drop_outputs_ || node.output_count() > 1;
    SimplifyContext context = {Handles::wrap(graph_, node), std::move(spare_flags_)};
    context.used.clear();
    for (int slot = 0; slot < node.output_count(); ++slot) {
      context.used.push_back(source == nullptr || rewriter_.is_used({source, slot}));
    }
    const std::optional<Outputs> outputs = node.op->simplify(context);
    spare_flags_ = std::move(context.used);
    return outputs ? Replacement(unwrap(*outputs)) : std::nullopt;
  }

  Replacement apply_rule_of_producer(NodeData& node) {
    if (node.inputs.empty() || !node.inputs[0].node->op->engine->before_reader) return {};
    NodeData& producer = *node.inputs[0].node;
    const auto output =
        producer.op->engine->before_reader(Handles::wrap(graph_, producer), Handles::wrap(graph_, node));
    return output ? Replacement(unwrap({*output})) : std::nullopt;
  }

  const CompileOptions& options_;
  Rewriter rewriter_;
  GraphData& graph_;
  Merger merger_;
  bool may_drop_outputs_ = false;  // Another sweep might find more unused outputs for a rule to drop.
  std::vector<bool> spare_flags_;  // Saves an allocation for each node.
};

}  // namespace

Program simplify(const Program& program, const CompileOptions& options) {
  return program.graph->is_simplified ? program : Simplifier(program, options).run();
}

}  // namespace symgrad::detail
