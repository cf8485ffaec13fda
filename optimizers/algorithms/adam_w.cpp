#include "adam_w.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"
#include "running_mean.hpp"

namespace symgrad {

AdamW::AdamW(AdamWOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("AdamW", location);
  checks.like_adam(options_);
  checks.not_negative("weight_decay", options_.weight_decay);
}

Operation AdamW::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const Output beta1_power = power_of_step(variable, "beta1_power", options_.beta1);
  const Output beta2_power = power_of_step(variable, "beta2_power", options_.beta2);
  const Output step = rate * sqrt(1 - beta2_power) / (1 - beta1_power);
  const Output epsilon = options_.epsilon * sqrt(1 - beta2_power);
  const Output kept = 1 - rate * (!options_.decays || options_.decays(variable) ? options_.weight_decay : 0);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& m = slots[0];
    Output& v = slots[1];
    m = detail::running_mean(m, g, options_.beta1);
    v = detail::running_mean(v, g * g, options_.beta2);
    x = kept * x - step * xdivy(m, sqrt(v) + epsilon);
  };
  return apply(variable, {slot(variable, "m"), slot(variable, "v")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
