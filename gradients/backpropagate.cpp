#include "backpropagate.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "../autodiff/graph/core_ops.hpp"
#include "../autodiff/graph/node_map.hpp"
#include "rule_scope.hpp"

namespace symgrad {
namespace detail {
namespace {

// No node that depends on `xs` can come before the first of them.
int first_id_among(const Outputs& xs, const GraphData& graph) {
  int first = static_cast<int>(graph.nodes.size());
  for (const Output& x : xs) {
    require_in_graph(x, graph);
    first = std::min(first, Handles::value(x).node->id);
  }
  return first;
}

class Walk {
 public:
  Walk(GraphData& graph, const Outputs& xs, const GradientRegistry& registry)
      : graph_(graph),
        registry_(registry),
        first_id_(first_id_among(xs, graph)),
        first_built_(static_cast<int>(graph.nodes.size())),
        states_(first_id_, first_built_) {
    for (const Output& x : xs) {
      xs_.insert(Handles::value(x));
      states_[*Handles::value(x).node].has_x = true;
    }
  }

  void run(const std::vector<Seed>& seeds) {
    for (const Seed& seed : seeds) {
      if (&Handles::graph(seed.value) != &graph_) require_in_graph(seed.value, graph_);
      const NodeData* ones = seed.gradient.is_sparse() ? nullptr : Handles::value(seed.gradient.dense()).node;
      if (ones != nullptr && ones->seeds != nullptr) first_built_ = std::min(first_built_, ones->id);
    }
    find_dependents(seeds);
    for (const Seed& seed : seeds) add(Handles::value(seed.value), seed.gradient);
    const Location call = current_location();
    states_.sweep([&](NodeData& node, const State& state) {
      if (state.is_dependent && state.totals >= 0) visit(node, state);
    });
    set_current_location(call);
  }

  std::optional<Gradient> gradient_of(Value x) const {
    const int totals = states_.find(*x.node)->totals;
    return totals < 0 ? std::nullopt : totals_[totals][x.slot];
  }

 private:
  struct State {
    bool has_x = false;        // One of its outputs is an x.
    bool is_ancestor = false;  // A seeded value depends on it.
    bool is_dependent = false;
    int totals = -1;  // Its index in `totals_`, once a gradient has reached it.
  };

  bool depends_on_xs(Value value) const {
    const State* state = states_.find(*value.node);
    if (state == nullptr || !is_float(value.type().dtype)) return false;
    return state->is_dependent || (state->has_x && xs_.contains(value));
  }

  // Caches `GradientRegistry::rule_for`, which compares names.
  const GradientFunction* rule_for(const OpDef& op) {
    const auto [entry, is_new] = rules_.try_emplace(&op);
    if (is_new) entry->second = registry_.rule_for(op);
    return entry->second;
  }

  // Marks the ancestors of the seeds that depend on an x through differentiable ops.
  void find_dependents(const std::vector<Seed>& seeds) {
    const auto reach = [&](Value value) {
      if (value.node->id > first_id_ && is_float(value.type().dtype)) states_[*value.node].is_ancestor = true;
    };
    for (const Seed& seed : seeds) reach(Handles::value(seed.value));
    states_.sweep([&](const NodeData& node, const State& state) {
      if (state.is_ancestor) std::ranges::for_each(node.inputs, reach);
    });
    states_.for_each([&](const NodeData& node, State& state) {
      if (!state.is_ancestor) return;
      const GradientFunction* rule = rule_for(*node.op);
      if (rule != nullptr && !*rule) return;
      state.is_dependent = std::ranges::any_of(node.inputs, [&](Value input) { return depends_on_xs(input); });
    });
  }

  int unused_totals() {
    if (free_totals_.empty()) {
      totals_.emplace_back();
      return static_cast<int>(totals_.size()) - 1;
    }
    const int place = free_totals_.back();
    free_totals_.pop_back();
    return place;
  }

  void add(Value value, Gradient term) {
    if (!depends_on_xs(value)) return;
    State& state = states_[*value.node];
    if (state.totals < 0) {
      state.totals = unused_totals();
      totals_[state.totals] = MaybeGradients(value.node->outputs.size());
    }
    std::optional<Gradient>& total = totals_[state.totals][value.slot];
    total = total ? total->plus(term) : std::move(term);
  }

  // Takes the cotangents of a node's outputs. Those of an x are copied, since they are also results.
  MaybeGradients take_totals(const State& state) {
    if (state.has_x) return totals_[state.totals];
    free_totals_.push_back(state.totals);
    return std::move(totals_[state.totals]);
  }

  // All of the node's readers come later in the graph, so their gradients have been added by now.
  void visit(NodeData& node, const State& state) {
    const GradientFunction* rule = rule_for(*node.op);
    if (rule == nullptr) refuse_missing_rule(node);
    rely_on_types(node, first_built_);
    std::vector<bool> needs(node.inputs.size());
    for (int i = 0; i < node.input_count(); ++i) needs[i] = depends_on_xs(node.inputs[i]);
    const Node handle = Handles::wrap(graph_, node);
    GradientContext context(handle, take_totals(state), std::move(needs), registry_);
    set_current_location(node.location);
    const GradientRuleScope in_rule(graph_, node);
    context.call_rule(*rule);
    set_current_location(node.location);
    for (int i = 0; i < node.input_count(); ++i) {
      if (const std::optional<Gradient>& result = context.results()[i])
        add(node.inputs[i], blame_if_dense(*result, handle));
    }
  }

  GraphData& graph_;
  const GradientRegistry& registry_;
  int first_id_;
  int first_built_;
  NodeMap<State> states_;
  std::unordered_set<Value, ValueHash> xs_;
  std::unordered_map<const OpDef*, const GradientFunction*> rules_;
  std::vector<MaybeGradients> totals_;  // For each output of a node, the sum of what has reached it.
  std::vector<int> free_totals_;
};

}  // namespace

MaybeGradients backpropagate(const std::vector<Seed>& seeds, const Outputs& xs, const GradientRegistry& registry) {
  if (seeds.empty()) return MaybeGradients(xs.size());
  Walk walk(Handles::graph(seeds[0].value), xs, registry);
  walk.run(seeds);
  MaybeGradients gradients;
  for (const Output& x : xs) gradients.push_back(walk.gradient_of(Handles::value(x)));
  return gradients;
}

Output fresh_alias(const Output& value) { return apply_op(identity_op(), {value})[0]; }

MaybeGradients gradients_of_twin(const GradientContext& c, Outputs inputs,
                                 const std::function<Outputs(const Outputs&)>& twin) {
  Outputs xs;
  for (int i = 0; i < c.inputs(); ++i) {
    if (c.needs(i)) xs.push_back(inputs[i] = fresh_alias(inputs[i]));
  }
  const Outputs outputs = twin(inputs);
  std::vector<Seed> seeds;
  for (int i = 0; i < c.outputs(); ++i) {
    if (const std::optional<Gradient>& gradient = c.incoming(i)) seeds.push_back({outputs[i], *gradient});
  }
  const MaybeGradients found = backpropagate(seeds, xs, c.registry());
  MaybeGradients gradients(c.inputs());
  auto next = found.begin();
  for (int i = 0; i < c.inputs(); ++i) {
    if (c.needs(i)) gradients[i] = *next++;
  }
  return gradients;
}

void set_gradients(GradientContext& c, const MaybeGradients& gradients) {
  for (int i = 0; i < std::ssize(gradients); ++i) {
    if (const std::optional<Gradient>& gradient = gradients[i]) c.set(i, *gradient);
  }
}

FlatGradients FlatGradients::from(const MaybeGradients& gradients) {
  FlatGradients flat;
  for (const std::optional<Gradient>& gradient : gradients) {
    const auto before = std::ssize(flat.parts);
    if (gradient && gradient->is_sparse()) {
      const auto [values, indices, shape] = gradient->slices();
      flat.parts.insert(flat.parts.end(), {values, indices, shape});
    } else if (gradient) {
      flat.parts.push_back(gradient->dense());
    }
    flat.counts.push_back(std::ssize(flat.parts) - before);
  }
  return flat;
}

MaybeGradients FlatGradients::gradients() const {
  MaybeGradients all;
  auto part = parts.begin();
  for (const std::int64_t count : counts) {
    std::optional<Gradient>& gradient = all.emplace_back();
    if (count > 0) gradient = count == 1 ? Gradient(*part) : Gradient(IndexedSlices{part[0], part[1], part[2]});
    part += count;
  }
  return all;
}

}  // namespace detail

void gradient_of_expansion(GradientContext& c) {
  const Node node = c.node();
  const detail::NodeData& data = detail::Handles::node(node);
  if (!node.op().expand) detail::throw_for_node(data, "the op has no expansion to differentiate");
  const auto expand = [&](const Outputs& inputs) {
    return node.op().expand(apply_op(node.op(), inputs, data.attrs)[0].node());
  };
  detail::set_gradients(c, detail::gradients_of_twin(c, node.inputs(), expand));
}

}  // namespace symgrad
