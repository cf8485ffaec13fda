#include "backpropagate.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "../autodiff/graph/core_ops.hpp"

namespace symgrad {
namespace detail {
namespace {

/// While it lives, new nodes count as part of a gradient.
class GradientRuleScope {
 public:
  explicit GradientRuleScope(GraphData& graph) : graph_(graph) { ++graph_.open_gradient_rules; }
  ~GradientRuleScope() { --graph_.open_gradient_rules; }
  GradientRuleScope(const GradientRuleScope&) = delete;
  GradientRuleScope& operator=(const GradientRuleScope&) = delete;

 private:
  GraphData& graph_;
};

class Walk {
 public:
  Walk(GraphData& graph, const Outputs& xs, const GradientRegistry& registry) : graph_(graph), registry_(registry) {
    for (const Output& x : xs) {
      require_in_graph(x, graph);
      xs_.insert(Handles::value(x));
      first_id_ = std::min(first_id_, Handles::value(x).node->id);
    }
  }

  void run(const std::vector<Seed>& seeds) {
    for (const Seed& seed : seeds) {
      const NodeData* ones = seed.gradient.is_sparse() ? nullptr : Handles::value(seed.gradient.dense()).node;
      if (ones != nullptr && ones->seeds != nullptr) first_built_ = std::min(first_built_, ones->id);
    }
    find_dependents(seeds);
    for (const Seed& seed : seeds) add(Handles::value(seed.value), seed.gradient);
    const Location call = current_location();
    for (; !pending_.empty(); pending_.pop()) visit(graph_.nodes[pending_.top()]);
    set_current_location(call);
  }

  std::optional<Gradient> gradient_of(Value value) const {
    const auto found = gradients_.find(value.node);
    return found == gradients_.end() ? std::nullopt : found->second[value.slot];
  }

 private:
  bool depends_on_xs(Value value) const {
    return is_float(value.type().dtype) && (dependents_.contains(value.node) || xs_.contains(value));
  }

  // Rules build on the extents that are known, and on which unknown ones are equal.
  void rely_on(NodeData& node) const { node.reliance.gradients = std::min(node.reliance.gradients, first_built_); }

  // Among the ancestors of the seeds. None can come before the first x.
  void find_dependents(const std::vector<Seed>& seeds) {
    std::vector<const NodeData*> ancestors;
    std::unordered_set<const NodeData*> seen;
    const auto reach = [&](Value value) {
      if (value.node->id > first_id_ && is_float(value.type().dtype) && seen.insert(value.node).second)
        ancestors.push_back(value.node);
    };
    for (const Seed& seed : seeds) reach(Handles::value(seed.value));
    for (std::size_t next = 0; next < ancestors.size(); ++next) std::ranges::for_each(ancestors[next]->inputs, reach);
    std::ranges::sort(ancestors, {}, &NodeData::id);
    for (const NodeData* node : ancestors) {
      const GradientFunction* rule = registry_.find(node->op->name);
      if (rule != nullptr && !*rule) continue;
      if (std::ranges::any_of(node->inputs, [&](Value input) { return depends_on_xs(input); }))
        dependents_.insert(node);
    }
  }

  void add(Value value, const Gradient& term) {
    if (!depends_on_xs(value)) return;
    const auto [entry, is_new] = gradients_.try_emplace(value.node, value.node->outputs.size());
    if (is_new && dependents_.contains(value.node)) pending_.push(value.node->id);
    std::optional<Gradient>& total = entry->second[value.slot];
    total = total ? total->plus(term) : term;
  }

  // A twin's name already starts with the current prefix. Repeating that would double names at each level of nesting.
  std::string scope_for(const NodeData& node) const {
    const std::string& name = node.origin->name;
    return name.substr(name.starts_with(graph_.prefix) ? graph_.prefix.size() : 0) + "_grad";
  }

  // All of the node's readers come later in the graph, so their gradients have been added by now.
  void visit(NodeData& node) {
    const GradientFunction* rule = registry_.find(node.op->name);
    if (rule == nullptr) {
      throw NotFound(
          located(node.location, fmt::format("{}: the op {} has no gradient. Add a rule for it to a GradientRegistry, "
                                             "mark it as not differentiable there, or use stop_gradient",
                                             describe(node), node.op->name)));
    }
    std::vector<bool> needs;
    rely_on(node);
    for (const Value input : node.inputs) {
      rely_on(*input.node);
      needs.push_back(depends_on_xs(input));
    }
    const Node handle = Handles::wrap(graph_, node);
    GradientContext context(handle, gradients_.at(&node), std::move(needs), registry_);
    set_current_location(node.location);
    const Graph::NameScope scope = handle.graph().scope(scope_for(node));
    const GradientRuleScope in_rule(graph_);
    (*rule)(context);
    set_current_location(node.location);
    for (int i = 0; i < node.input_count(); ++i) {
      if (const std::optional<Gradient>& result = context.results()[i])
        add(node.inputs[i], blame_if_dense(*result, handle));
    }
    if (std::ranges::none_of(values_of(node), [&](Value output) { return xs_.contains(output); }))
      gradients_.erase(&node);
  }

  GraphData& graph_;
  const GradientRegistry& registry_;
  std::unordered_set<Value, ValueHash> xs_;
  int first_id_ = std::numeric_limits<int>::max();
  int first_built_ = static_cast<int>(graph_.nodes.size());
  std::unordered_set<const NodeData*> dependents_;
  std::unordered_map<const NodeData*, MaybeGradients> gradients_;
  std::priority_queue<int> pending_;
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
