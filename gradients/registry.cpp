#include "registry.hpp"

#include <algorithm>
#include <set>

#include "../autodiff/graph/add_node.hpp"
#include "../autodiff/graph/core_ops.hpp"
#include "../autodiff/graph/node_data.hpp"
#include "../autodiff/graph/short_floats.hpp"
#include "../ops/array/fill.hpp"
#include "../ops/op_table.hpp"
#include "../ops/reduce/gradient_ops.hpp"
#include "../ops/reduce/reduce.hpp"
#include "backpropagate.hpp"
#include "gradient_parts.hpp"
#include "reserved_op_names.hpp"
#include "zero_guards.hpp"

namespace symgrad {
namespace {

const GradientFunction* entry_in(const auto& rules, std::string_view op_type) {
  const auto found = rules.find(op_type);
  return found == rules.end() ? nullptr : &found->second;
}

using detail::Handles;

// Applies the rule to a float32 copy of the node. So no rule meets a 16-bit float, and only final gradients are
// rounded.
detail::MaybeGradients results_in_float32(const GradientContext& c, const GradientFunction& rule) {
  detail::GraphData& graph = Handles::graph(c.node());
  const Node twin = Handles::wrap(graph, create_node(graph, float32_twin(graph, Handles::node(c.node()))));
  detail::MaybeGradients incoming(c.outputs());
  for (int i = 0; i < c.outputs(); ++i) {
    if (const std::optional<Gradient>& gradient = c.incoming(i)) {
      incoming[i] = detail::cast_gradient(*gradient, detail::arithmetic_dtype(gradient->dtype()));
    }
  }
  std::vector<bool> needs(c.inputs());
  for (int i = 0; i < c.inputs(); ++i) needs[i] = c.needs(i);
  GradientContext in_float32(twin, std::move(incoming), std::move(needs), c.registry());
  in_float32.call_rule(rule);
  detail::MaybeGradients results(c.inputs());
  for (int i = 0; i < c.inputs(); ++i) {
    if (const std::optional<Gradient>& result = in_float32.results()[i]) {
      results[i] = detail::cast_gradient(detail::blame_if_dense(*result, c.node()), c.input(i).dtype());
    }
  }
  return results;
}

}  // namespace

GradientContext::GradientContext(Node node, std::vector<std::optional<Gradient>> incoming, std::vector<bool> needs,
                                 const GradientRegistry& registry)
    : node_(std::move(node)),
      incoming_(std::move(incoming)),
      needs_(std::move(needs)),
      results_(needs_.size()),
      registry_(&registry) {}

void GradientContext::check_index(int i, int count, const char* what) const {
  if (i < 0 || i >= count)
    detail::throw_for_node(Handles::node(node_), fmt::format("its gradient rule asks for {} {} of {}", what, i, count));
}

Output GradientContext::input(int i) const {
  check_index(i, inputs(), "input");
  return Handles::wrap(Handles::graph(node_), Handles::node(node_).inputs[i]);
}

Output GradientContext::output(int i) const {
  check_index(i, outputs(), "output");
  return Handles::wrap(Handles::graph(node_), detail::Value{&Handles::node(node_), i});
}

const std::optional<Gradient>& GradientContext::incoming(int i) const {
  check_index(i, outputs(), "output");
  return incoming_[i];
}

Output GradientContext::grad(int i) const {
  const std::optional<Gradient>& gradient = incoming(i);
  return gradient ? gradient->dense() : zeros_like(output(i));
}

bool GradientContext::needs(int i) const {
  check_index(i, inputs(), "input");
  return needs_[i];
}

void GradientContext::set(int i, const Gradient& gradient) {
  if (!needs(i)) return;
  const detail::NodeData& node = Handles::node(node_);
  const detail::ValueType& wanted = node.inputs[i].type();
  const bool is_sparse = gradient.is_sparse();
  const bool is_broadcast = !is_sparse && (node.op->engine->map || node.dependence.broadcasts) && inputs() > 1;
  Output values = is_sparse ? gradient.slices().values : gradient.dense();
  if (is_broadcast && !(detail::type_of(values).shape == wanted.shape)) values = detail::sum_like(values, input(i));
  detail::require_in_graph(values, Handles::graph(node_));
  const detail::ValueType& given = detail::type_of(values);
  bool fits = given.dtype == wanted.dtype && given.shape.size() == wanted.shape.size();
  for (int axis = is_sparse ? 1 : 0; fits && axis < given.shape.size(); ++axis) {
    fits = !known_less(given.shape[axis], wanted.shape[axis]) && !known_less(wanted.shape[axis], given.shape[axis]);
  }
  if (!fits) {
    detail::throw_for_node(
        node, fmt::format("its gradient rule gives {} for input {}, {}", to_string(values), i, to_string(input(i))));
  }
  results_[i] = is_broadcast ? Gradient(std::move(values)) : gradient;
}

void GradientContext::call_rule(const GradientFunction& rule) {
  const detail::NodeData& node = Handles::node(node_);
  if (has_float32_twin(node)) {
    results_ = results_in_float32(*this, rule);
    return;
  }
  if (registry_->keeps_zeros_) return rule(*this);
  Outputs gradients;
  for (std::optional<Gradient>& gradient : incoming_) {
    if (!gradient) continue;
    // WithoutZeroGuards sees only new nodes, and tells the cotangent by its identity. So drop a cached dense form, and
    // alias a cotangent that is also an input or an output of the node.
    if (gradient->is_sparse()) {
      gradient = Gradient(gradient->slices());
    } else if (const detail::Value value = Handles::value(gradient->dense());
               value.node == &node || std::ranges::count(node.inputs, value) > 0) {
      gradient = detail::fresh_alias(*gradient);
    }
    gradients.push_back(gradient->is_sparse() ? gradient->slices().values : gradient->dense());
  }
  const detail::WithoutZeroGuards unguarded(Handles::graph(node_), gradients);
  rule(*this);
}

detail::RulesInUse::RulesInUse(const GradientRegistry* registry, bool keep_zeros)
    : given_(registry_or_standard(registry)) {
  if (!keep_zeros && given_.keeps_zeros_) changed_.emplace(given_).keeps_zeros_ = false;
}

void GradientRegistry::add_entry(std::string_view op_type, GradientFunction rule, Location location) {
  const bool is_reserved = standard_rules_.contains(op_type) && detail::is_reserved_op_name(op_type);
  if (!is_reserved && rules_.emplace(op_type, std::move(rule)).second) return;
  throw InvalidArgument(
      detail::located(location, fmt::format("the op {} already has a gradient entry; use replace()", op_type)));
}

void GradientRegistry::add(std::string_view op_type, GradientFunction rule, Location location) {
  if (!rule)
    throw InvalidArgument(detail::located(location, fmt::format("the gradient rule for {} is empty", op_type)));
  add_entry(op_type, std::move(rule), location);
}

void GradientRegistry::replace(std::string_view op_type, GradientFunction rule, Location location) {
  if (rule) {
    standard_rules_.erase(std::string(op_type));
    rules_.erase(std::string(op_type));
  }
  add(op_type, std::move(rule), location);
}

void GradientRegistry::add_non_differentiable(std::string_view op_type, Location location) {
  add_entry(op_type, {}, location);
}

std::vector<std::string> GradientRegistry::differentiable_ops() const {
  std::set<std::string> names;
  for (const auto* rules : {&standard_rules_, &rules_}) {
    for (const auto& [name, rule] : *rules) {
      if (rule) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

const GradientFunction* GradientRegistry::find(std::string_view op_type) const {
  const GradientFunction* added = entry_in(rules_, op_type);
  return added != nullptr ? added : entry_in(standard_rules_, op_type);
}

const GradientFunction* GradientRegistry::rule_for(const OpDef& op) const {
  const GradientFunction* standard = entry_in(standard_rules_, op.name);
  if (standard != nullptr && detail::standard_ops().find(op.name) == &op) return standard;
  if (const GradientFunction* added = entry_in(rules_, op.name)) return added;
  if (op.gradient) return &op.gradient;
  return standard != nullptr && detail::is_reserved_op_name(op.name) ? standard : nullptr;
}

}  // namespace symgrad
