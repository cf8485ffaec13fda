#include "lion.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"
#include "running_mean.hpp"

namespace symgrad {

Lion::Lion(LionOptions options, Location location) : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("Lion", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.share("beta1", options_.beta1);
  checks.share("beta2", options_.beta2);
  checks.not_negative("weight_decay", options_.weight_decay);
}

Operation Lion::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& m = slots[0];
    x = x - rate * (sign(detail::running_mean(m, g, options_.beta1)) + options_.weight_decay * x);
    m = detail::running_mean(m, g, options_.beta2);
  };
  return apply(variable, {slot(variable, "m")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
