#include "schedules.hpp"

#include <algorithm>
#include <numbers>

#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/random/init.hpp"
#include "../../ops/state/state.hpp"
#include "../option_checks.hpp"
#include "../state_variables.hpp"

namespace symgrad {

Variable global_step(const Graph& graph, Location location) {
  detail::set_current_location(location);
  const std::string name = "global_step";
  detail::GraphData& data = detail::Handles::graph(graph);
  detail::NodeData* found = data.names.find(name);
  if (found == nullptr) return detail::add_state(graph, name, DType::int64, {}, init::zeros(), {});
  detail::NodeData& node = *found;
  if (node.variable < 0 || node.outputs[0].dtype != DType::int64 || !node.outputs[0].shape.empty()) {
    detail::fail("the global step is an int64 scalar variable, but its name is taken by {}",
                 detail::located(node.location, detail::describe(node)));
  }
  return detail::Handles::wrap_variable(data, node);
}

Operation count_step(const Operation& train, Location location) {
  return group({train, assign_add(global_step(train.graph(), location), 1)}, "count_step");
}

namespace schedule {
namespace {

Output steps_done(const Input& step) {
  const Output value = step.output();
  if (value.shape().rank() != 0) detail::fail("a schedule's step must be a scalar, not {}", to_string(value));
  return maximum(cast<double>(value), 0);
}

// From 0 at the first step to 1 at `steps`, and no further.
Output progress(const Input& step, std::int64_t steps) { return minimum(steps_done(step) / steps, 1); }

}  // namespace

Output piecewise_constant(Input step, const std::vector<std::int64_t>& boundaries, const std::vector<double>& values) {
  const detail::OptionChecks checks("piecewise_constant", step.location());
  for (const double value : values) checks.finite("each value", value);
  if (values.size() != boundaries.size() + 1) {
    detail::fail("piecewise_constant: {} boundaries need {} values, not {}", boundaries.size(), boundaries.size() + 1,
                 values.size());
  }
  if (const auto fall = std::ranges::adjacent_find(boundaries, std::greater_equal()); fall != boundaries.end())
    detail::fail("piecewise_constant: the boundaries must rise, but {} follows {}", fall[1], fall[0]);
  const Output done = steps_done(step);
  Output rate = Input(values[0]).output_like(done);
  for (std::size_t i = 0; i < boundaries.size(); ++i) rate = where(done > boundaries[i], values[i + 1], rate);
  return rate;
}

Output exponential_decay(Input step, const ExponentialOptions& options) {
  const detail::OptionChecks checks("exponential_decay", step.location());
  checks.finite("initial", options.initial);
  checks.positive("decay_steps", options.decay_steps);
  checks.positive("decay_rate", options.decay_rate);
  const Output periods = steps_done(step) / options.decay_steps;
  return options.initial * pow(options.decay_rate, options.staircase ? floor(periods) : periods);
}

Output polynomial_decay(Input step, const PolynomialOptions& options) {
  const detail::OptionChecks checks("polynomial_decay", step.location());
  checks.finite("initial", options.initial);
  checks.positive("decay_steps", options.decay_steps);
  checks.finite("end", options.end);
  checks.positive("power", options.power);
  return options.end + (options.initial - options.end) * pow(1 - progress(step, options.decay_steps), options.power);
}

Output cosine_decay(Input step, const CosineOptions& options) {
  const detail::OptionChecks checks("cosine_decay", step.location());
  checks.finite("initial", options.initial);
  checks.positive("decay_steps", options.decay_steps);
  checks.finite("end", options.end);
  const Output wave = 1 + cos(std::numbers::pi * progress(step, options.decay_steps));
  return options.end + (options.initial - options.end) / 2 * wave;
}

Output warm_up(Input step, std::int64_t steps, const Hyperparameter& rate) {
  const detail::OptionChecks checks("warm_up", step.location());
  checks.not_negative("steps", steps);
  checks.finite("rate", rate);
  const Output share = progress(steps_done(step) + 1, std::max<std::int64_t>(steps, 1));
  return share * rate.like(share);
}

}  // namespace schedule
}  // namespace symgrad
