#include "push_forward.hpp"

#include <algorithm>
#include <unordered_set>

#include "../autodiff/graph/liveness.hpp"
#include "../autodiff/graph/node_map.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/array/gather.hpp"
#include "../ops/elementwise/check.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "body_tangents.hpp"
#include "rule_scope.hpp"

namespace symgrad::detail {
namespace {

void add_term(std::optional<Output>& sum, const Output& term) { sum = sum ? *sum + term : term; }

class ForwardWalk {
 public:
  ForwardWalk(GraphData& graph, ForwardPass& pass)
      : graph_(graph), pass_(pass), registry_(pass.registry), first_built_(static_cast<int>(graph.nodes.size())) {}

  void add(const Output& x, const Output& tangent) {
    require_in_graph(x, graph_);
    first_id_ = std::min(first_id_, Handles::value(x).node->id);
    add_term(tangents_[Handles::value(x)], tangent);
  }

  Tangents run(const Outputs& ys) {
    NodeMap<bool> ancestors(first_id_, first_built_);
    const auto reach = [&](Value value) {
      if (value.node->id <= first_id_ || !is_float(value.type().dtype)) return;
      ancestors[*value.node] = true;
      if (value.node->output_count() > 1) wanted_.insert(value);
    };
    for (const Output& y : ys) reach(Handles::value(y));
    ancestors.sweep([&](const NodeData& node, bool) { std::ranges::for_each(node.inputs, reach); });
    const Location call = current_location();
    ancestors.for_each([&](NodeData& node, bool) { visit(node); });
    set_current_location(call);
    Tangents results;
    for (const Output& y : ys) results.push_back(tangent_of(Handles::value(y)));
    return results;
  }

 private:
  std::optional<Output> tangent_of(Value value) const {
    const auto found = tangents_.find(value);
    return found == tangents_.end() ? std::nullopt : found->second;
  }

  void visit(NodeData& node) {
    Tangents inputs;
    for (const Value input : node.inputs) inputs.push_back(tangent_of(input));
    if (std::ranges::none_of(inputs, &std::optional<Output>::has_value)) return;
    const GradientFunction* rule = registry_.rule_for(*node.op);
    if (rule != nullptr && !*rule) return;
    std::vector<bool> wanted;
    for (const Value value : values_of(node)) wanted.push_back(node.output_count() == 1 || wanted_.contains(value));
    rely_on_types(node, first_built_);
    const GradientRuleScope in_rule(graph_, node);
    set_current_location(node.location);
    const Node handle = Handles::wrap(graph_, node);
    Tangents outputs;
    try {
      if (rule == nullptr) refuse_missing_rule(node);
      outputs = tangents_of_node(handle, *rule, inputs, wanted);
    } catch (const NotFound&) {
      for (const Output& output : handle.outputs()) {
        if (!is_float(output.dtype())) {
          outputs.emplace_back();
          continue;
        }
        const Output stand_in = Input(0).output_like(output);
        pass_.missing_rules.emplace_back(Handles::value(stand_in).node, std::current_exception());
        outputs.emplace_back(fill(shape_of(output), stand_in));
      }
    }
    for (int slot = 0; slot < node.output_count(); ++slot) {
      if (wanted[slot] && outputs[slot]) add_term(tangents_[{&node, slot}], *outputs[slot]);
    }
  }

  Tangents tangents_of_node(const Node& node, const GradientFunction& rule, const Tangents& inputs,
                            const std::vector<bool>& wanted) const {
    const NodeData& data = Handles::node(node);
    bool is_diagonal = data.op->engine->map != nullptr;
    for (int i = 0; i < data.input_count() && is_diagonal; ++i) {
      const ValueType& type = data.inputs[i].type();
      is_diagonal = !inputs[i] || (type.dtype == data.outputs[0].dtype && type.shape == data.outputs[0].shape);
    }
    if (is_diagonal) return {through_map(node, rule, inputs)};
    std::optional<Tangents> found = tangents_through_body(node, inputs, wanted, pass_);
    return found ? *found : through_rule(node, rule, inputs, wanted);
  }

  // An elementwise op's Jacobian is diagonal, so its gradient rule maps tangents just as it maps cotangents.
  std::optional<Output> through_map(const Node& node, const GradientFunction& rule, const Tangents& inputs) const {
    std::optional<Output> sum;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      std::vector<bool> needs(inputs.size());
      needs[i] = true;
      GradientContext context(node, {Gradient(*inputs[i])}, std::move(needs), registry_);
      context.call_rule(rule);
      if (const std::optional<Gradient>& term = context.results()[i]) add_term(sum, term->dense());
    }
    return sum;
  }

  Tangents through_rule(const Node& node, const GradientFunction& rule, const Tangents& inputs,
                        const std::vector<bool>& wanted) const {
    const Outputs values = node.outputs();
    MaybeGradients incoming(values.size());
    Outputs seeds;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (wanted[i]) incoming[i] = seeds.emplace_back(fresh_alias(zeros_like(values[i])));
    }
    std::vector<bool> needs;
    for (const std::optional<Output>& tangent : inputs) needs.push_back(tangent.has_value());
    GradientContext context(node, std::move(incoming), std::move(needs), registry_);
    context.call_rule(rule);
    const MaybeGradients found = backpropagate(seeds_along(context.results(), inputs), seeds, registry_);
    Tangents outputs(values.size());
    auto next = found.begin();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!wanted[i]) continue;
      if (const std::optional<Gradient>& tangent = *next++)
        outputs[i] = with_checked_shape(tangent->dense(), shape_of(values[i]));
    }
    return outputs;
  }

  GraphData& graph_;
  ForwardPass& pass_;
  const GradientRegistry& registry_;
  int first_built_;
  int first_id_ = first_built_;
  std::unordered_map<Value, std::optional<Output>, ValueHash> tangents_;
  std::unordered_set<Value, ValueHash> wanted_;  // The needed outputs of nodes that have several.
};

}  // namespace

Tangents ForwardPass::walk(const Outputs& xs, const Tangents& tangents, const Outputs& ys) {
  if (ys.empty()) return {};
  ForwardWalk nodes(Handles::graph(ys[0]), *this);
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (const std::optional<Output>& tangent = tangents[i]) nodes.add(xs[i], *tangent);
  }
  return nodes.run(ys);
}

Tangents push_forward(const Outputs& xs, const Tangents& tangents, const Outputs& ys,
                      const GradientRegistry& registry) {
  ForwardPass pass = {registry};
  Tangents results = pass.walk(xs, tangents, ys);
  if (pass.missing_rules.empty()) return results;
  NeededNodes needed(Handles::graph(ys[0]));
  for (const std::optional<Output>& result : results) {
    if (result) needed.add(*Handles::value(*result).node);
  }
  needed.add_inputs();
  for (const auto& [stand_in, error] : pass.missing_rules) {
    if (needed.contains(*stand_in)) std::rethrow_exception(error);
  }
  return results;
}

std::vector<Seed> seeds_along(const MaybeGradients& gradients, const Tangents& tangents) {
  std::vector<Seed> seeds;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const std::optional<Gradient>& gradient = gradients[i];
    const std::optional<Output>& tangent = tangents[i];
    if (!gradient || !tangent) continue;
    if (gradient->is_sparse()) {
      seeds.push_back({gradient->slices().values, gather(*tangent, gradient->slices().indices)});
    } else {
      seeds.push_back({gradient->dense(), *tangent});
    }
  }
  return seeds;
}

}  // namespace symgrad::detail
