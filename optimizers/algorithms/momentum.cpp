#include "momentum.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"

namespace symgrad {

Momentum::Momentum(MomentumOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("Momentum", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.not_negative("momentum", options_.momentum);
}

Operation Momentum::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& a = slots[0];
    a = options_.momentum * a + g;
    x = x - rate * (options_.use_nesterov ? g + options_.momentum * a : a);
  };
  return apply(variable, {slot(variable, "momentum")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
