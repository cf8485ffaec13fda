#include "optimizer.hpp"

#include <algorithm>
#include <unordered_set>

#include "../autodiff/graph/add_node.hpp"
#include "../ops/array/shape.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/random/init.hpp"
#include "../ops/state/state.hpp"
#include "../ops/state/update.hpp"

namespace symgrad {
namespace {

using detail::Handles;

Variable add_state(const Variable& like, const std::string& name, const Shape& shape, double initial) {
  Graph graph = like.graph();
  const Graph::NameScope root = Handles::absolute_scope(graph, "");
  return graph.variable(detail::unused_name(Handles::graph(graph), name), like.dtype(), shape, init::constant(initial),
                        {.trainable = false});
}

void check_pair(const GradientAndVariable& pair, const detail::GraphData& graph) {
  const auto& [gradient, variable] = pair;
  const Output values = gradient.is_sparse() ? gradient.slices().values : gradient.dense();
  detail::require_in_graph(Output(variable), graph);
  detail::require_in_graph(values, graph);
  const Shape given = values.shape();
  const Shape wanted = variable.shape();
  bool fits = values.dtype() == variable.dtype() && is_float(values.dtype()) && given.rank() == wanted.rank();
  for (int axis = gradient.is_sparse() ? 1 : 0; fits && axis < given.rank(); ++axis)
    fits = given[axis] == any || given[axis] == wanted[axis];
  if (!fits) detail::fail("{} cannot be the gradient of {}", to_string(values), to_string(variable));
}

// Indices that were checked against another extent than the variable's are checked again.
IndexedSlices distinct_rows(const Gradient& gradient, const Variable& variable) {
  const auto [values, indices, dense_shape] = gradient.slices();
  const std::vector<Extent>& extents = detail::type_of(dense_shape).values;
  const Outputs sources = indices.node().inputs();
  const bool is_checked = !sources.empty() && !extents.empty() && extents[0] == variable.shape()[0] &&
                          detail::type_of(sources.back()).values == std::vector{extents[0]};
  const Output unchecked = is_checked ? indices : indices + 0;
  return Gradient(IndexedSlices{values, unchecked, shape_of(variable)}).merged().slices();
}

}  // namespace

Optimizer::Optimizer(std::string name) : name_(std::move(name)) {}

Operation Optimizer::minimize(Input loss) { return apply_gradients(compute_gradients(loss), loss.location()); }

Operation Optimizer::minimize(Input loss, const std::vector<Variable>& variables) {
  return apply_gradients(compute_gradients(loss, variables), loss.location());
}

std::vector<GradientAndVariable> Optimizer::compute_gradients(Input loss) {
  return compute_gradients(loss, loss.output().graph().trainable_variables());
}

std::vector<GradientAndVariable> Optimizer::compute_gradients(Input loss, const std::vector<Variable>& variables,
                                                              const GradientOptions& options) {
  const auto found = detail::connected_gradients(loss.output(), Outputs(variables.begin(), variables.end()), options);
  std::vector<GradientAndVariable> pairs;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (const std::optional<Gradient>& gradient = found[i]) {
      pairs.push_back({*gradient, variables[i]});
    } else if (options.unconnected == Unconnected::error) {
      detail::fail("{} does not depend on {}", to_string(loss.output()), to_string(variables[i]));
    }
  }
  return pairs;
}

Operation Optimizer::apply_gradients(const std::vector<GradientAndVariable>& gradients, Location location) {
  detail::set_current_location(location);
  location = detail::current_location();
  if (gradients.empty()) detail::fail("no gradients provided for any variable: the loss depends on none of them");
  Graph graph = gradients[0].variable.graph();
  std::unordered_set<Variable> seen;
  for (const GradientAndVariable& pair : gradients) {
    check_pair(pair, Handles::graph(graph));
    if (!seen.insert(pair.variable).second) detail::fail("variable \"{}\" is listed twice", pair.variable.name());
  }
  outer_scope_ = Handles::graph(graph).prefix;
  advances_.clear();
  std::vector<Operation> writes;
  for (const auto& [gradient, variable] : gradients) {
    detail::set_current_location(location);
    const Graph::NameScope scope = graph.scope(name_ + "/update_" + variable.name());
    writes.push_back(update(variable, gradient));
  }
  for (const Variable& state : variables()) {
    if (const auto advance = advances_.find(state); advance != advances_.end()) writes.push_back(advance->second);
  }
  return group(writes, name_, location);
}

std::vector<Variable> Optimizer::variables() const {
  std::vector<Variable> all;
  for (const auto& [name, state] : states_) all.push_back(state);
  for (const auto& [name, by_variable] : slots_) {
    for (const auto& [variable, slot] : by_variable) all.push_back(slot);
  }
  std::ranges::sort(all, {}, [](const Variable& variable) { return variable.name() + ":0"; });
  return all;
}

std::optional<Variable> Optimizer::get_slot(const Variable& variable, std::string_view slot) const {
  const auto named = slots_.find(slot);
  if (named == slots_.end() || !named->second.contains(variable)) return {};
  return named->second.at(variable);
}

std::vector<std::string> Optimizer::get_slot_names() const {
  std::vector<std::string> names;
  for (const auto& [name, by_variable] : slots_) names.push_back(name);
  return names;
}

Variable Optimizer::slot(const Variable& variable, std::string_view slot, double initial) {
  if (const std::optional<Variable> known = get_slot(variable, slot)) return *known;
  Variable made = add_state(variable, variable.name() + "/" + name_, variable.shape(), initial);
  slots_[std::string(slot)].emplace(variable, made);
  return made;
}

Variable Optimizer::state(const Variable& like, std::string_view name, double initial) {
  for (auto [known, end] = states_.equal_range(name); known != end; ++known) {
    if (known->second.graph() == like.graph()) return known->second;
  }
  return states_.emplace(name, add_state(like, outer_scope_ + std::string(name), {}, initial))->second;
}

Output Optimizer::power_of_step(const Variable& like, std::string_view name, double base) {
  const Variable power = state(like, name, base);
  if (!advances_.contains(power)) {
    const auto multiply = [](Outputs& values, const Output& factor) { values[0] = values[0] * factor; };
    advances_.emplace(power, detail::apply_update({power}, Hyperparameter(base).like(power), {}, multiply));
  }
  return cast(power, like.dtype());
}

Operation Optimizer::apply(const Variable& variable, const std::vector<Variable>& slots, const Gradient& gradient,
                           bool lazy, const Formula& formula) {
  std::vector<Variable> written = {variable};
  written.insert(written.end(), slots.begin(), slots.end());
  const auto on_all = [&](Outputs& values, const Output& g) {
    Outputs slot_values(values.begin() + 1, values.end());
    formula(values[0], slot_values, g);
    if (slot_values.size() != slots.size()) detail::fail("an update formula must not add or remove slots");
    std::ranges::copy(slot_values, values.begin() + 1);
  };
  if (!gradient.is_sparse()) return detail::apply_update(written, gradient.dense(), {}, on_all);
  const IndexedSlices rows = distinct_rows(gradient, variable);
  return detail::apply_update(written, rows.values, detail::GradientRows{rows.indices, lazy}, on_all);
}

std::vector<Variable> get_optimizer_variables(const Optimizer& optimizer) { return optimizer.variables(); }

}  // namespace symgrad
