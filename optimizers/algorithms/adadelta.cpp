#include "adadelta.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"
#include "running_mean.hpp"

namespace symgrad {

Adadelta::Adadelta(AdadeltaOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("Adadelta", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.share("rho", options_.rho);
  checks.not_negative("epsilon", options_.epsilon);
}

Operation Adadelta::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& a = slots[0];
    Output& d = slots[1];
    a = detail::running_mean_square(a, g, options_.rho);
    const Output u = xdivy(g * sqrt(d + options_.epsilon), sqrt(a + options_.epsilon));
    d = detail::running_mean_square(d, u, options_.rho);
    x = x - rate * u;
  };
  return apply(variable, {slot(variable, "accum"), slot(variable, "accum_update")}, gradient, options_.lazy, formula);
}

}  // namespace symgrad
