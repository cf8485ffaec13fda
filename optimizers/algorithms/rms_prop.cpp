#include "rms_prop.hpp"

#include "../../ops/elementwise/elementwise.hpp"
#include "../option_checks.hpp"
#include "running_mean.hpp"

namespace symgrad {

RMSProp::RMSProp(RMSPropOptions options, Location location)
    : Optimizer(options.name, location), options_(std::move(options)) {
  const detail::OptionChecks checks("RMSProp", location);
  checks.not_negative("learning_rate", options_.learning_rate);
  checks.share("decay", options_.decay);
  checks.not_negative("momentum", options_.momentum);
  checks.not_negative("epsilon", options_.epsilon);
}

Operation RMSProp::update(const Variable& variable, const Gradient& gradient) {
  const Output rate = options_.learning_rate.like(variable);
  const auto formula = [&](Output& x, Outputs& slots, const Output& g) {
    Output& r = slots.front();
    Output& p = slots.back();
    r = detail::running_mean_square(r, g, options_.decay);
    Output variance = r;
    if (options_.centered) {
      Output& c = slots[1];
      c = detail::running_mean(c, g, options_.decay);
      variance = maximum(r - c * c, 0);  // Under a steady gradient, rounding can take it below 0.
    }
    p = options_.momentum * p + xdivy(rate * g, sqrt(variance + options_.epsilon));
    x = x - p;
  };
  std::vector<Variable> slots = {slot(variable, "rms", 1)};
  if (options_.centered) slots.push_back(slot(variable, "mg"));
  slots.push_back(slot(variable, "momentum"));
  return apply(variable, slots, gradient, options_.lazy, formula);
}

}  // namespace symgrad
