#include "moving_average.hpp"

#include <unordered_set>

#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/random/init.hpp"
#include "../../ops/state/last_write.hpp"
#include "../../ops/state/state.hpp"
#include "../../ops/state/update.hpp"
#include "../option_checks.hpp"
#include "../state_variables.hpp"

namespace symgrad {

using detail::Handles;

MovingAverage::MovingAverage(const std::vector<Variable>& variables, MovingAverageOptions options, Location location)
    : options_(std::move(options)), sources_(variables) {
  detail::OptionChecks("MovingAverage", location).share("decay", options_.decay);
  if (variables.empty()) detail::fail("MovingAverage needs at least one variable");
  const Graph graph = variables[0].graph();
  detail::GraphData& data = Handles::graph(graph);
  std::unordered_set<Variable> seen;
  for (const Variable& variable : variables) {
    detail::require_in_graph(Output(variable), data);
    if (!is_float(variable.dtype())) detail::fail("only floats can be averaged, not {}", to_string(variable));
    if (!seen.insert(variable).second) detail::fail("variable \"{}\" is listed twice", variable.name());
  }
  updates_ = detail::add_state(graph, options_.name + "_updates", DType::int64, {}, init::zeros(),
                               {options_.name, "updates", {}});
  for (const Variable& variable : variables) {
    const Output first = Handles::wrap(data, data.variables[Handles::node(variable).variable].initial);
    const Initializer as_variable = [&](Graph&, const Shape&, DType dtype) { return cast(first, dtype); };
    averages_.emplace(variable, detail::add_slot(variable, options_.name, "average", as_variable));
    if (!detail::is_short_float(variable.dtype())) continue;
    masters_.emplace(variable, detail::add_master(variable, options_.name, init::zeros()));
  }
}

Operation MovingAverage::accumulate(const Outputs& values, std::vector<Operation> writes) const {
  const Graph::NameScope scope = updates_.graph().scope(options_.name);
  const Output count = cast<double>(updates_);
  Output decay = options_.decay.like(count);
  if (options_.warm_up) decay = minimum(decay, (1 + count) / (10 + count));
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const Variable& slot = averages_.at(sources_[i]);
    const Output share = cast(1 - decay, slot.dtype());
    const Output is_first = equal(count, 0);
    const auto formula = [&](Outputs& average, const Output& value) {
      average[0] = where(is_first, value, average[0] + multiply_no_nan(value - average[0], share));
    };
    writes.push_back(detail::apply_update({slot}, cast(values[i], slot.dtype()), {}, formula));
  }
  writes.emplace_back(assign_add(updates_, 1));
  return group(writes, "update");
}

Operation MovingAverage::update(Location location) const {
  detail::set_current_location(location);
  return accumulate({sources_.begin(), sources_.end()}, {});
}

Operation MovingAverage::update_after(const Operation& train, Location location) const {
  detail::set_current_location(location);
  detail::require_in_graph(train, Handles::graph(updates_.graph()));
  Outputs values;
  for (const Variable& variable : sources_) {
    const detail::Value write = detail::last_write({&Handles::node(train)}, Handles::node(variable));
    values.push_back(write.node != nullptr ? Handles::wrap(Handles::graph(train), write) : variable);
  }
  return accumulate(values, {train});
}

Operation MovingAverage::swap(Location location) const {
  detail::set_current_location(location);
  const Graph::NameScope scope = updates_.graph().scope(options_.name);
  std::vector<Operation> writes;
  for (const Variable& variable : sources_) {
    const Variable& average = averages_.at(variable);
    Output value = variable;
    if (const auto master = masters_.find(variable); master != masters_.end()) {
      value = detail::master_value(variable, master->second);
      writes.emplace_back(assign(master->second, average));
    }
    writes.emplace_back(assign(variable, cast(average, variable.dtype())));
    writes.emplace_back(assign(average, value));
  }
  return group(writes, "swap");
}

std::optional<Variable> MovingAverage::average(const Variable& variable) const {
  const auto found = averages_.find(variable);
  return found == averages_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Variable> MovingAverage::variables() const {
  std::vector<Variable> all = {updates_};
  for (const Variable& variable : sources_) all.push_back(averages_.at(variable));
  for (const auto& [variable, master] : masters_) all.push_back(master);
  return detail::sorted_by_name(std::move(all));
}

}  // namespace symgrad
