#include "optimizer.hpp"

#include <algorithm>

#include "../autodiff/graph/add_node.hpp"
#include "../gradients/gradient_parts.hpp"
#include "../ops/elementwise/elementwise.hpp"
#include "../ops/random/init.hpp"
#include "../ops/state/state.hpp"
#include "../ops/state/update.hpp"
#include "forecast/forecaster.hpp"
#include "optimizer_access.hpp"
#include "state_variables.hpp"

namespace symgrad {

using detail::Handles;

Optimizer::Optimizer(std::string name, Location location) : name_(std::move(name)) {
  detail::set_current_location(location);
  detail::require_valid_name(name_);
}

Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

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
  Graph graph = detail::checked_graph_of(gradients);
  widest_ = std::ranges::max(gradients, {}, [](const auto& pair) { return size_of(pair.variable.dtype()); }).variable;
  outer_scope_ = Handles::graph(graph).prefix;
  advances_.clear();
  std::vector<Operation> writes;
  for (const auto& [gradient, variable] : detail::with_wide_gradients(gradients)) {
    detail::set_current_location(location);
    const Graph::NameScope scope = graph.scope(name_ + "/update_" + variable.name());
    applied_.reset();
    writes.push_back(update(variable, gradient));
    detail::note_update(name_, variable, gradient, applied_);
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
  return detail::sorted_by_name(std::move(all));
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
  if (slot == detail::master_slot && detail::is_short_float(variable.dtype())) {
    detail::fail("the slot \"{}\" is taken: it holds the float32 copy of {}", slot, to_string(variable));
  }
  if (const std::optional<Variable> known = get_slot(variable, slot)) return *known;
  Variable made = detail::add_slot(variable, name_, slot, init::constant(initial));
  slots_[std::string(slot)].emplace(variable, made);
  return made;
}

Variable Optimizer::shaped_slot(const Variable& variable, std::string_view slot, DType dtype, const Shape& shape,
                                double initial) {
  if (const std::optional<Variable> known = get_slot(variable, slot)) return *known;
  Variable made = detail::add_shaped_slot(variable, name_, slot, dtype, shape, init::constant(initial));
  slots_[std::string(slot)].emplace(variable, made);
  return made;
}

Variable Optimizer::state(const Variable& like, std::string_view name, double initial) {
  for (auto [known, end] = states_.equal_range(name); known != end; ++known) {
    if (known->second.graph() == like.graph()) return known->second;
  }
  const Variable made =
      detail::add_state(like.graph(), outer_scope_ + std::string(name), detail::arithmetic_dtype(like.dtype()), {},
                        init::constant(initial), {name_, std::string(name), {}});
  return states_.emplace(name, made)->second;
}

Output Optimizer::power_of_step(const Variable& like, std::string_view name, double base) {
  return cast(advanced_each_step(state(widest_.value_or(like), name, base), name, base),
              detail::arithmetic_dtype(like.dtype()));
}

Output detail::OptimizerAccess::power(Optimizer& optimizer, const Variable& variable, std::string_view name,
                                      double base, bool is_own) {
  if (!is_own) return optimizer.power_of_step(variable, name, base);
  const Variable own = optimizer.shaped_slot(variable, name, arithmetic_dtype(variable.dtype()), {}, base);
  return optimizer.advanced_each_step(own, name, base);
}

Output detail::OptimizerAccess::working_value(Optimizer& optimizer, const Variable& variable) {
  return is_short_float(variable.dtype()) ? master_value(variable, optimizer.master(variable)) : variable;
}

// The master copy is initialized from the variable's current value, which may have been restored from a file.
Variable Optimizer::master(const Variable& variable) {
  if (const std::optional<Variable> known = get_slot(variable, detail::master_slot)) return *known;
  const Initializer as_variable = [&](Graph&, const Shape&, DType dtype) { return cast(variable, dtype); };
  Variable made = detail::add_master(variable, name_, as_variable);
  slots_[std::string(detail::master_slot)].emplace(variable, made);
  return made;
}

Output Optimizer::advanced_each_step(const Variable& power, std::string_view name, double base) {
  bases_.emplace(name, base);
  if (!advances_.contains(power)) {
    const auto multiply = [](Outputs& values, const Output& factor) { values[0] = values[0] * factor; };
    advances_.emplace(power, detail::apply_update({power}, Hyperparameter(base).like(power), {}, multiply));
  }
  return power;
}

Operation Optimizer::apply(const Variable& variable, const std::vector<Variable>& slots, const Gradient& gradient,
                           bool lazy, const Formula& formula) {
  std::vector<Variable> written = {variable};
  const bool has_master = detail::is_short_float(variable.dtype());
  if (has_master) written.push_back(master(variable));
  written.insert(written.end(), slots.begin(), slots.end());
  const auto on_all = [&](Outputs& values, const Output& g) {
    Outputs slot_values(values.begin() + 1, values.end());
    formula(values[0], slot_values, g);
    if (slot_values.size() != slots.size()) detail::fail("an update formula must not add or remove slots");
    std::ranges::copy(slot_values, values.begin() + 1);
  };
  const Gradient wide = has_master ? detail::cast_gradient(gradient, DType::float32) : gradient;
  if (!wide.is_sparse()) return applied_.emplace(detail::apply_update(written, wide.dense(), {}, on_all));
  const IndexedSlices rows = detail::distinct_rows(wide, variable);
  return applied_.emplace(detail::apply_update(written, rows.values, detail::GradientRows{rows.indices, lazy}, on_all));
}

std::vector<Variable> get_optimizer_variables(const Optimizer& optimizer) { return optimizer.variables(); }

}  // namespace symgrad
