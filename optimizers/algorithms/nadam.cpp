#include "nadam.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"
#include "running_mean.hpp"

namespace symgrad {

Nadam::Nadam(AdamOptions options, Location location)
    : Optimizer(options.name.empty() ? "Nadam" : options.name, location), options_(std::move(options)) {
  detail::OptionChecks("Nadam", location).like_adam(options_);
}

Operation Nadam::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const Output beta1_power = power_of_step(variable, "beta1_power", options_.beta1);
  const Output beta2_power = power_of_step(variable, "beta2_power", options_.beta2);
  const Output step = rate * sqrt(1 - beta2_power) / (1 - beta1_power);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& m = slots[0];
    Output& v = slots[1];
    m = detail::running_mean(m, g, options_.beta1);
    v = detail::running_mean(v, g * g, options_.beta2);
    x = x - step * xdivy(detail::running_mean(m, g, options_.beta1), sqrt(v) + options_.epsilon);
  };
  return apply(variable, {slot(variable, "m"), slot(variable, "v")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
