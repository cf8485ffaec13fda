#include "adam.hpp"

#include "../ops/elementwise/elementwise.hpp"
#include "option_checks.hpp"

namespace symgrad {

Adam::Adam(AdamOptions options, Location location)
    : Optimizer(options.name.empty() ? "Adam" : options.name), options_(std::move(options)) {
  const detail::OptionChecks checks("Adam", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.fraction("beta1", options_.beta1);
  checks.fraction("beta2", options_.beta2);
  checks.not_negative("epsilon", options_.epsilon);
}

Operation Adam::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const Output beta1 = Hyperparameter(options_.beta1).like(variable);
  const Output beta2 = Hyperparameter(options_.beta2).like(variable);
  const Output beta1_power = power_of_step(variable, "beta1_power", options_.beta1);
  const Output step = rate * sqrt(1 - power_of_step(variable, "beta2_power", options_.beta2)) / (1 - beta1_power);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& m = slots[0];
    Output& v = slots[1];
    m = beta1 * m + (1 - beta1) * g;
    v = beta2 * v + (1 - beta2) * (g * g);
    x = x - step * xdivy(m, sqrt(v) + options_.epsilon);
  };
  return apply(variable, {slot(variable, "m"), slot(variable, "v")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
